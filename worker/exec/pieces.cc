#include "worker/exec/pieces.h"

#include <algorithm>
#include <cmath>
#include <mutex>
#include <numeric>
#include <utility>

#include "common/column/reshape.h"
#include "common/expr/evaluator.h"
#include "common/memory/budget.h"
#include "common/memory/query_scope.h"
#include "worker/exec/partitioner.h"
#include "worker/exec/sources.h"

namespace hearth {
namespace {

// Whoever loads a slice keeps its whole batch in memory, so rows are copied out once memory is getting short.
Batch RowsOfPiece(const Batch& batch, size_t begin, size_t count) {
  if (MemoryInUse() < MemoryLimit() / 4) return Slice(batch, begin, count);
  Array<RowIndex> rows(count);
  std::iota(rows.begin(), rows.end(), static_cast<RowIndex>(begin));
  return Compact(Take(batch, rows));
}

// Orders each morsel's rows by their new partition.
class RegroupSink : public Sink {
 public:
  RegroupSink(const Repartition& how, const Attributes& input, const Batch& bounds, const Execution& execution)
      : how_(how),
        input_(input),
        bounds_(bounds),
        context_(execution.eval()),
        bytes_at_once_(std::min<size_t>(4 << 20, BytesForEachPiece(execution) / 2)) {}

  StatusOr<std::unique_ptr<MorselWriter>> Open(const Morsel& morsel) override {
    HEARTH_ASSIGN_OR_RETURN(Partitioner * partitioner, lanes_.Get(morsel.lane, [this] {
      return Partitioner::Make(how_, input_, bounds_, context_);
    }));
    return std::make_unique<Writer>(*this, *partitioner, morsel);
  }

  HeldBatches TakeBatches() {
    std::ranges::stable_sort(pieces_, {},
                             [](const Piece& piece) { return std::pair(piece.rows.partition(), piece.morsel); });
    HeldBatches batches;
    for (Piece& piece : std::exchange(pieces_, {})) batches.push_back(std::move(piece.rows));
    return batches;
  }

 private:
  struct Piece {
    size_t morsel;
    HeldBatch rows;
  };

  class Writer : public MorselWriter {
   public:
    Writer(RegroupSink& sink, Partitioner& partitioner, Morsel morsel)
        : sink_(sink), partitioner_(partitioner), morsel_(morsel) {}

    StatusOr<bool> Write(Batch batch) override {
      batches_.push_back(Compact(batch));
      if ((bytes_ += FlatBytes(batch)) > sink_.bytes_at_once_) HEARTH_RETURN_IF_ERROR(Close());
      return true;
    }

    Status Close() override {
      if (batches_.empty()) return OkStatus();
      const Batch all = Concatenate(std::exchange(batches_, {}));
      HEARTH_ASSIGN_OR_RETURN(const Array<RowIndex> partitions, partitioner_.Assign(all, morsel_.position));
      morsel_.position.row += all.rows;
      bytes_ = 0;
      const auto [grouped, starts] = GroupByPartition(all, partitions, *sink_.how_.partitions);
      const Batch tight = Compact(grouped);
      std::vector<Piece> pieces;
      for (int32_t p = 0; p < *sink_.how_.partitions; ++p) {
        if (starts[p] < starts[p + 1])
          pieces.push_back({morsel_.index, HeldBatch(p, RowsOfPiece(tight, starts[p], starts[p + 1] - starts[p]))});
      }
      const std::lock_guard lock(sink_.mutex_);
      std::ranges::move(pieces, std::back_inserter(sink_.pieces_));
      return OkStatus();
    }

   private:
    RegroupSink& sink_;
    Partitioner& partitioner_;
    Morsel morsel_;
    std::vector<Batch> batches_;
    size_t bytes_ = 0;
  };

  const Repartition& how_;
  const Attributes& input_;
  const Batch& bounds_;
  const EvalContext& context_;
  const size_t bytes_at_once_;  // Ordering these takes a few copies of them.
  PerLane<Partitioner> lanes_;
  std::mutex mutex_;
  std::vector<Piece> pieces_;
};

}  // namespace

StatusOr<HeldBatches> Regroup(Execution& execution, const Pipeline& input, const Repartition& how,
                              const Batch& bounds) {
  RegroupSink sink(how, input.output, bounds, execution);
  HEARTH_RETURN_IF_ERROR(execution.Run(input, sink));
  return sink.TakeBatches();
}

StatusOr<Batch> SampleBounds(const Repartition& how, const HeldBatches& batches, const Attributes& input,
                             const EvalContext& context) {
  constexpr size_t kSamplesForEachPartition = 100;
  if (how.kind != Repartition::Kind::kRange || batches.empty()) return Batch{};
  const size_t stride = RowsIn(batches) / (kSamplesForEachPartition * *how.partitions) + 1;
  std::vector<Batch> samples;
  for (size_t next = 0; const HeldBatch& held : batches) {
    Array<RowIndex> picked;
    for (; next < held.rows(); next += stride) picked.Push(next);
    next -= held.rows();
    if (picked.empty()) continue;
    HEARTH_ASSIGN_OR_RETURN(const Batch batch, held.Load());
    samples.push_back(Compact(Take(batch, picked)));
  }
  Exprs exprs;
  for (const SortKey& key : how.keys) exprs.push_back(key.expr);
  HEARTH_ASSIGN_OR_RETURN(const auto evaluator, Evaluator::Make(exprs, IdsOf(input), context));
  Batch sample = Concatenate(samples);
  HEARTH_ASSIGN_OR_RETURN(sample.columns, evaluator->Evaluate(sample));
  return ChooseRangeBounds(sample, how.keys, *how.partitions);
}

size_t BytesToSort(std::span<const HeldBatch> batches) {
  constexpr size_t kWorkBytesForEachRow = 32;
  return BytesIn(batches) + kWorkBytesForEachRow * RowsIn(batches);
}

size_t PiecesToSort(const Execution& execution, const HeldBatches& batches) {
  // More pieces than this would leave each morsel too few rows for any one of them.
  constexpr size_t kMostForSpeed = 64;
  const size_t rows = RowsIn(batches);
  return std::max(std::min(kMostForSpeed, rows / (2 * kMorselRows)), PiecesToFit(execution, BytesToSort(batches)));
}

size_t BytesForEachPiece(const Execution& execution) {
  // Sorting a larger piece would keep a core, and a cancelled query, for too long.
  constexpr size_t kMostBytes = 256 << 20;
  const size_t at_once = execution.task().pool.threads() + std::max(MemoryAccount::Running() - 1, 0);
  return std::min(kMostBytes, execution.operator_budget() / 2 / at_once + 1);
}

size_t PiecesToFit(const Execution& execution, size_t bytes) { return bytes / BytesForEachPiece(execution) + 1; }

StatusOr<std::vector<HeldBatches>> CutByHash(Execution& execution, const Pipeline& input, size_t first_key,
                                             size_t key_count, size_t pieces, int pass) {
  if (pieces > kMostPiecesInOnePass) {
    const size_t first = std::min<size_t>(kMostPiecesInOnePass, std::sqrt(pieces));
    HEARTH_ASSIGN_OR_RETURN(auto large, CutByHash(execution, input, first_key, key_count, first, pass));
    return CutEachByHash(execution, std::move(large), input.output, first_key, key_count, (pieces - 1) / first + 1,
                         pass + 1);
  }
  // A shuffle or an earlier pass may have brought these rows together for having similar hashes. One more key gives
  // them unrelated ones.
  Repartition how{.keys = {{MakeInt(pass)}}, .partitions = pieces};
  for (size_t i = 0; i < key_count; ++i) how.keys.push_back({MakeColumnRef(input.output[first_key + i])});
  HEARTH_ASSIGN_OR_RETURN(const HeldBatches batches, Regroup(execution, input, how));
  return ByPartition(batches, pieces);
}

StatusOr<std::vector<HeldBatches>> CutEachByHash(Execution& execution, std::vector<HeldBatches> pieces,
                                                 const Attributes& columns, size_t first_key, size_t key_count,
                                                 size_t count, int pass) {
  std::vector<HeldBatches> smaller;
  for (HeldBatches& piece : pieces) {
    const Pipeline rows = Pipeline::From(MakeBatchSource(std::move(piece)), columns);
    HEARTH_ASSIGN_OR_RETURN(auto parts, CutByHash(execution, rows, first_key, key_count, count, pass));
    std::ranges::move(parts, std::back_inserter(smaller));
  }
  return smaller;
}

std::vector<std::span<const HeldBatch>> RunsWithin(std::span<const HeldBatch> batches, size_t bytes,
                                                   size_t (*measure)(std::span<const HeldBatch>)) {
  std::vector<std::span<const HeldBatch>> runs;
  while (!batches.empty()) {
    size_t count = 1, taken = measure(batches.first(1));
    while (count < batches.size() && (taken += measure(batches.subspan(count, 1))) <= bytes) ++count;
    runs.push_back(batches.first(count));
    batches = batches.subspan(count);
  }
  return runs;
}

std::vector<HeldBatches> ByPartition(const HeldBatches& batches, size_t count) {
  std::vector<HeldBatches> pieces(count);
  for (const HeldBatch& batch : batches) pieces[batch.partition()].push_back(batch);
  return pieces;
}

std::shared_ptr<MorselSource> MakePieceSource(std::vector<HeldBatches> pieces, int32_t partition, PieceRunner run) {
  std::vector<int32_t> partitions(pieces.size(), partition);
  return MakeSource(std::move(partitions), [pieces = std::move(pieces), run = std::move(run)](
                                               size_t number, const BatchConsumer& emit) mutable {
    return pieces[number].empty() ? OkStatus() : run(std::exchange(pieces[number], {}), number, emit);
  });
}

}  // namespace hearth
