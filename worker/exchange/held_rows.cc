#include "worker/exchange/held_rows.h"

#include <algorithm>

#include "common/column/reshape.h"
#include "common/expr/evaluator.h"
#include "proto/cluster.pb.h"
#include "worker/exec/partitioner.h"
#include "worker/exec/thread_pool.h"

namespace hearth::exchange {
namespace {

// Large enough that each of 200 buckets gets a useful number of rows.
constexpr size_t kShuffleChunkRows = 128 << 10;
constexpr size_t kMaxChunkBytes = 8 << 20;

// Neighbouring batches that are to become one.
struct Run {
  int32_t partition = 0;
  std::vector<Batch> parts;
  size_t rows = 0;
  size_t bytes = 0;

  Batch Merge() {
    const std::vector<Batch> spent = std::move(parts);
    return spent.size() == 1 ? spent[0] : Concatenate(spent);
  }
};

std::vector<Run> CutIntoRuns(std::vector<PartitionBatch> batches, size_t max_rows, bool across_partitions) {
  std::vector<Run> runs;
  for (auto& [partition, batch] : batches) {
    const size_t bytes = FlatBytes(batch);
    const bool joins = !runs.empty() && (across_partitions || runs.back().partition == partition) &&
                       runs.back().rows + batch.rows <= max_rows && runs.back().bytes + bytes <= kMaxChunkBytes;
    Run& run = joins ? runs.back() : runs.emplace_back(partition);
    run.rows += batch.rows;
    run.bytes += bytes;
    run.parts.push_back(std::move(batch));
  }
  return runs;
}

// Merges on this thread where the work is too little to hand over.
Status MergeEach(std::vector<Run>& runs, ThreadPool& pool) {
  const auto merge = [&](size_t i, int /*lane*/) {
    runs[i].parts = {runs[i].Merge()};
    return OkStatus();
  };
  if (std::ranges::count_if(runs, [](const Run& run) { return run.parts.size() > 1; }) > 2) {
    return pool.ForEach(runs.size(), merge);
  }
  for (size_t i = 0; i < runs.size(); ++i) HEARTH_RETURN_IF_ERROR(merge(i, 0));
  return OkStatus();
}

HeldRows EmptyChunksFor(const std::vector<Run>& runs) {
  HeldRows held;
  for (const Run& run : runs) {
    held.chunks.push_back({.partition = run.partition, .first_row = held.rows});
    held.rows += run.rows;
    held.bytes += run.bytes;
  }
  return held;
}

struct RowSpan {
  size_t begin = 0;
  size_t end = 0;
};

RowSpan SpanOf(const Chunk& chunk, const proto::BucketRange& range) {
  RowSpan all;
  if (!chunk.starts.empty()) {
    const auto start_of = [&](int64_t bucket) {
      return chunk.starts[std::clamp<int64_t>(bucket, 0, chunk.starts.size() - 1)];
    };
    all = {start_of(range.begin()), start_of(range.end())};
  } else if (range.begin() <= chunk.partition && chunk.partition < range.end()) {
    all.end = chunk.batch.rows;
  }
  const size_t rows = all.end - all.begin;
  return {all.begin + rows * range.piece() / range.pieces(), all.begin + rows * (range.piece() + 1) / range.pieces()};
}

Batch TakeSpans(const Batch& batch, const std::vector<RowSpan>& spans, int64_t first_row, size_t stride) {
  if (spans.size() == 1 && stride == 1) {
    const size_t rows = spans[0].end - spans[0].begin;
    return rows == batch.rows ? batch : Slice(batch, spans[0].begin, rows);
  }
  Array<RowIndex> rows;
  for (const auto [begin, end] : spans) {
    const size_t skipped = (stride - (first_row + begin) % stride) % stride;
    for (size_t row = begin + skipped; row < end; row += stride) rows.Push(row);
  }
  return Take(batch, rows);
}

bool IsValid(const proto::BucketRange& range) {
  return range.begin() <= range.end() && range.piece() >= 0 && range.piece() < range.pieces();
}

}  // namespace

StatusOr<HeldRows> Hold(std::vector<PartitionBatch> batches, ThreadPool& pool) {
  std::vector<Run> runs = CutIntoRuns(std::move(batches), kBatchRows, /*across_partitions=*/false);
  HEARTH_RETURN_IF_ERROR(MergeEach(runs, pool));
  HeldRows held = EmptyChunksFor(runs);
  for (size_t i = 0; i < runs.size(); ++i) held.chunks[i].batch = runs[i].Merge();
  return held;
}

StatusOr<HeldRows> Shuffle(std::vector<PartitionBatch> batches, const Repartition& how, const Attributes& columns,
                           const Batch& bounds, const EvalContext& eval, ThreadPool& pool) {
  std::vector<Run> runs = CutIntoRuns(std::move(batches), kShuffleChunkRows, /*across_partitions=*/true);
  HeldRows held = EmptyChunksFor(runs);
  HEARTH_RETURN_IF_ERROR(pool.ForEach(runs.size(), [&](size_t i, int /*lane*/) -> Status {
    HEARTH_ASSIGN_OR_RETURN(const auto partitioner, Partitioner::Make(how, columns, bounds, eval));
    const Batch batch = runs[i].Merge();
    const RowPosition position{runs[i].partition, 0, held.chunks[i].first_row};
    HEARTH_ASSIGN_OR_RETURN(const Array<RowIndex> buckets, partitioner->Assign(batch, position));
    PartitionedRows grouped = GroupByPartition(batch, buckets, *how.partitions);
    held.chunks[i].batch = std::move(grouped.batch);
    held.chunks[i].starts = std::move(grouped.starts);
    return OkStatus();
  }));

  held.bucket_bytes.resize(*how.partitions);
  const int64_t row_bytes = held.bytes / std::max<int64_t>(held.rows, 1) + 1;
  for (const Chunk& chunk : held.chunks) {
    for (size_t b = 0; b < held.bucket_bytes.size(); ++b)
      held.bucket_bytes[b] += row_bytes * (chunk.starts[b + 1] - chunk.starts[b]);
  }
  return held;
}

StatusOr<Batch> RangeBounds(const std::vector<PartitionBatch>& sample, const Repartition& how,
                            const Attributes& columns, const EvalContext& eval) {
  Exprs keys;
  for (const SortKey& key : how.keys) keys.push_back(key.expr);
  HEARTH_ASSIGN_OR_RETURN(const auto evaluator, Evaluator::Make(keys, IdsOf(columns), eval));
  std::vector<Batch> parts;
  for (const auto& [partition, batch] : sample) {
    HEARTH_ASSIGN_OR_RETURN(Columns values,
                            evaluator->Evaluate(batch, {.partition = partition, .morsel = std::ssize(parts)}));
    parts.push_back({std::move(values), batch.rows});
  }
  return parts.empty() ? Batch() : ChooseRangeBounds(Concatenate(parts), how.keys, *how.partitions);
}

Status Select(const Chunk& chunk, const proto::Selection& selection, std::vector<Piece>& pieces) {
  const auto exists = [&](size_t column) { return column < chunk.batch.columns.size(); };
  if (!std::ranges::all_of(selection.columns(), exists) || !std::ranges::all_of(selection.ranges(), IsValid)) {
    return SqlError(kInternalError, "A fetch asks for columns or buckets that stage {} does not have.",
                    selection.stage());
  }
  Batch batch{.rows = chunk.batch.rows};
  for (const int column : selection.columns()) batch.columns.push_back(chunk.batch.columns[column]);

  std::vector<RowSpan> spans;
  for (int i = 0; i < selection.ranges_size(); ++i) {
    const int32_t partition = selection.ranges(i).partition();
    if (const RowSpan span = SpanOf(chunk, selection.ranges(i)); span.begin < span.end) spans.push_back(span);
    if (spans.empty() || (i + 1 < selection.ranges_size() && selection.ranges(i + 1).partition() == partition))
      continue;
    Batch rows = TakeSpans(batch, spans, chunk.first_row, std::max<int64_t>(selection.stride(), 1));
    if (rows.rows > 0)
      pieces.push_back({partition < 0 ? chunk.partition : partition, chunk.partition, std::move(rows)});
    spans.clear();
  }
  return OkStatus();
}

StatusOr<std::vector<PartitionBatch>> Assemble(std::vector<Piece> pieces, ThreadPool& pool) {
  std::ranges::stable_sort(pieces, {},
                           [](const Piece& piece) { return std::pair(piece.partition, piece.source_partition); });
  std::vector<PartitionBatch> batches;
  for (Piece& piece : pieces) batches.push_back({piece.partition, std::move(piece.batch)});
  std::vector<Run> runs = CutIntoRuns(std::exchange(batches, {}), kBatchRows, /*across_partitions=*/false);
  HEARTH_RETURN_IF_ERROR(MergeEach(runs, pool));
  for (Run& run : runs) batches.push_back({run.partition, run.Merge()});
  return batches;
}

}  // namespace hearth::exchange
