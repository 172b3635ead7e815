#include <algorithm>
#include <mutex>
#include <utility>

#include "common/column/reshape.h"
#include "common/expr/evaluator.h"
#include "worker/exec/execution.h"
#include "worker/exec/partitioner.h"
#include "worker/exec/sources.h"

namespace hearth {
namespace {

// Neighbouring partitions become one.
void MergePartitions(std::vector<int32_t>& partitions, int32_t count, int32_t first) {
  std::vector<int32_t> distinct = partitions;
  std::ranges::sort(distinct);
  distinct.erase(std::ranges::unique(distinct).begin(), distinct.end());
  const size_t merged = std::min<size_t>(count, distinct.size());
  for (int32_t& partition : partitions) {
    partition = first + (std::ranges::lower_bound(distinct, partition) - distinct.begin()) * merged / distinct.size();
  }
}

StatusOr<Batch> SampleBounds(const Repartition& how, const std::vector<PartitionBatch>& batches,
                             const Attributes& input, const EvalContext& context) {
  constexpr size_t kSamplesForEachPartition = 100;
  if (how.kind != Repartition::Kind::kRange || batches.empty()) return Batch{};
  size_t rows = 0;
  for (const PartitionBatch& part : batches) rows += part.batch.rows;
  const size_t stride = rows / (kSamplesForEachPartition * *how.partitions) + 1;
  std::vector<Batch> samples;
  for (size_t next = 0; const auto& [partition, batch] : batches) {
    Array<RowIndex> picked;
    for (; next < batch.rows; next += stride) picked.Push(next);
    next -= batch.rows;
    samples.push_back(Take(batch, picked));
  }
  Exprs exprs;
  for (const SortKey& key : how.keys) exprs.push_back(key.expr);
  HEARTH_ASSIGN_OR_RETURN(const auto evaluator, Evaluator::Make(exprs, IdsOf(input), context));
  Batch sample = Concatenate(samples);
  HEARTH_ASSIGN_OR_RETURN(sample.columns, evaluator->Evaluate(sample));
  return ChooseRangeBounds(sample, how.keys, *how.partitions);
}

// Orders each morsel's rows by their new partition.
class RegroupSink : public Sink {
 public:
  RegroupSink(const Repartition& how, const Attributes& input, const Batch& bounds, const EvalContext& context)
      : how_(how), input_(input), bounds_(bounds), context_(context) {}

  StatusOr<std::unique_ptr<MorselWriter>> Open(const Morsel& morsel) override {
    HEARTH_ASSIGN_OR_RETURN(Partitioner * partitioner, lanes_.Get(morsel.lane, [this] {
      return Partitioner::Make(how_, input_, bounds_, context_);
    }));
    return std::make_unique<Writer>(*this, *partitioner, morsel);
  }

  std::vector<PartitionBatch> TakeBatches() {
    std::ranges::sort(pieces_, {}, [](const Piece& piece) { return std::pair(piece.rows.partition, piece.morsel); });
    std::vector<PartitionBatch> batches;
    for (Piece& piece : std::exchange(pieces_, {})) batches.push_back(std::move(piece.rows));
    return batches;
  }

 private:
  struct Piece {
    size_t morsel;
    PartitionBatch rows;
  };

  class Writer : public MorselWriter {
   public:
    Writer(RegroupSink& sink, Partitioner& partitioner, Morsel morsel)
        : sink_(sink), partitioner_(partitioner), morsel_(morsel) {}

    StatusOr<bool> Write(Batch batch) override {
      batches_.push_back(Compact(batch));
      return true;
    }

    Status Close() override {
      if (batches_.empty()) return OkStatus();
      const Batch all = Concatenate(std::exchange(batches_, {}));
      HEARTH_ASSIGN_OR_RETURN(const Array<RowIndex> partitions, partitioner_.Assign(all, morsel_.position));
      const auto [grouped, starts] = GroupByPartition(all, partitions, *sink_.how_.partitions);
      const std::lock_guard lock(sink_.mutex_);
      for (int32_t p = 0; p < *sink_.how_.partitions; ++p) {
        if (starts[p] < starts[p + 1])
          sink_.pieces_.push_back({morsel_.index, {p, Slice(grouped, starts[p], starts[p + 1] - starts[p])}});
      }
      return OkStatus();
    }

   private:
    RegroupSink& sink_;
    Partitioner& partitioner_;
    Morsel morsel_;
    std::vector<Batch> batches_;
  };

  const Repartition& how_;
  const Attributes& input_;
  const Batch& bounds_;
  const EvalContext& context_;
  PerLane<Partitioner> lanes_;
  std::mutex mutex_;
  std::vector<Piece> pieces_;
};

}  // namespace

StatusOr<std::vector<PartitionBatch>> Regroup(Execution& execution, const Pipeline& input, const Repartition& how,
                                              const Batch& bounds) {
  RegroupSink sink(how, input.output, bounds, execution.eval());
  HEARTH_RETURN_IF_ERROR(execution.Run(input, sink));
  return sink.TakeBatches();
}

StatusOr<Pipeline> StartRepartition(Execution& execution, const Plan& plan, const Demand& demand) {
  const Repartition& how = *plan.As<Repartition>();
  Demand below = demand;
  for (const SortKey& key : how.keys) below.Add(*key.expr);
  // Where a row goes depends on the other rows, unless it goes by hash.
  if (how.kind != Repartition::Kind::kHash) below.filters.clear();
  HEARTH_ASSIGN_OR_RETURN(Pipeline input, execution.Start(plan.input(), std::move(below)));
  if (!how.partitions || input.streams.empty()) return input;

  const bool coalesces = how.kind == Repartition::Kind::kCoalesce;
  Batch bounds;
  if (how.kind == Repartition::Kind::kRange || (coalesces && input.streams.size() > 1)) {
    HEARTH_ASSIGN_OR_RETURN(std::vector<PartitionBatch> batches, execution.Collect(input));
    HEARTH_ASSIGN_OR_RETURN(bounds, SampleBounds(how, batches, input.output, execution.eval()));
    input = Pipeline::From(MakeBatchSource(std::move(batches)), input.output);
  }
  if (coalesces) {
    const auto merge = [count = *how.partitions, first = execution.task().home_partition](
                           std::vector<int32_t>& partitions) { MergePartitions(partitions, count, first); };
    input.streams[0].source = Renumbered(input.streams[0].source, merge);
    AppendProjection(input, ColumnRefs(input.output), execution.eval(), input.output, &execution.counters(plan));
    return input;
  }
  HEARTH_ASSIGN_OR_RETURN(std::vector<PartitionBatch> regrouped, Regroup(execution, input, how, bounds));
  return Pipeline::From(MakeBatchSource(std::move(regrouped)), input.output, &execution.counters(plan));
}

}  // namespace hearth
