#include "worker/exchange/held_rows.h"

#include <algorithm>

#include "common/column/reshape.h"
#include "common/encoding/batch_codec.h"
#include "common/expr/evaluator.h"
#include "proto/cluster.pb.h"
#include "worker/exec/partitioner.h"
#include "worker/exec/thread_pool.h"

namespace hearth::exchange {
namespace {

// Large enough that each of 200 buckets gets a useful number of rows.
constexpr size_t kShuffleChunkRows = 64 << 10;
constexpr size_t kMaxChunkBytes = 4 << 20;
// One thread reads a whole piece.
constexpr size_t kMaxPieceRows = 32 << 10;

// Cuts batches into runs of neighbours that are to become one.
std::vector<HeldBatches> CutIntoRuns(HeldBatches batches, size_t max_rows, bool across_partitions) {
  std::vector<HeldBatches> runs;
  size_t rows = 0;
  size_t bytes = 0;
  for (HeldBatch& batch : batches) {
    rows += batch.rows();
    bytes += batch.bytes();
    if (runs.empty() || rows > max_rows || bytes > kMaxChunkBytes ||
        (!across_partitions && runs.back()[0].partition() != batch.partition())) {
      runs.emplace_back();
      rows = batch.rows();
      bytes = batch.bytes();
    }
    runs.back().push_back(std::move(batch));
  }
  return runs;
}

StatusOr<HeldBatches> JoinSmallNeighbours(HeldBatches batches, ThreadPool& pool) {
  std::vector<HeldBatches> runs = CutIntoRuns(std::move(batches), kBatchRows, /*across_partitions=*/false);
  const auto join = [&](size_t i, int /*lane*/) -> Status {
    if (runs[i].size() == 1) return OkStatus();
    HEARTH_ASSIGN_OR_RETURN(Batch joined, LoadAsOne(runs[i]));
    runs[i] = {HeldBatch(runs[i][0].partition(), std::move(joined))};
    return OkStatus();
  };
  // A little work is done sooner than it is handed over.
  if (std::ranges::count_if(runs, [](const HeldBatches& run) { return run.size() > 1; }) > 4) {
    HEARTH_RETURN_IF_ERROR(pool.ForEach(runs.size(), join));
  }
  HeldBatches joined;
  for (size_t i = 0; i < runs.size(); ++i) {
    HEARTH_RETURN_IF_ERROR(join(i, 0));
    joined.push_back(std::move(runs[i][0]));
  }
  return joined;
}

void AddChunk(const HeldBatches& run, HeldRows& held) {
  held.chunks.push_back({run[0], held.rows});
  held.rows += RowsIn(run);
  held.bytes += BytesIn(run);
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
  } else if (range.begin() <= chunk.batch.partition() && chunk.batch.partition() < range.end()) {
    all.end = chunk.batch.rows();
  }
  const size_t rows = all.end - all.begin;
  return {all.begin + rows * range.piece() / range.pieces(), all.begin + rows * (range.piece() + 1) / range.pieces()};
}

// The rows of a chunk that go to one partition.
struct Share {
  int32_t partition = 0;
  std::vector<RowSpan> spans;
};

std::vector<Share> SharesOf(const Chunk& chunk, const proto::Selection& selection) {
  std::vector<Share> shares;
  for (const proto::BucketRange& range : selection.ranges()) {
    const RowSpan span = SpanOf(chunk, range);
    if (span.begin == span.end) continue;
    const int32_t partition = range.partition() < 0 ? chunk.batch.partition() : range.partition();
    if (shares.empty() || shares.back().partition != partition) shares.push_back({partition});
    shares.back().spans.push_back(span);
  }
  return shares;
}

Batch TakeSpans(const Batch& batch, const std::vector<RowSpan>& spans, int64_t first_row, size_t stride) {
  if (spans.size() == 1 && stride == 1) return Slice(batch, spans[0].begin, spans[0].end - spans[0].begin);
  Array<RowIndex> rows;
  for (const auto [begin, end] : spans) {
    const size_t skipped = (stride - (first_row + begin) % stride) % stride;
    for (size_t row = begin + skipped; row < end; row += stride) rows.Push(row);
  }
  return Take(batch, rows);
}

// The range that a column carries may be that of all its neighbours.
ColumnPtr WithTightRange(const ColumnPtr& column) {
  return column->is_flat() ? MakeNarrowIntegers(column->size, column->width, column->data, column->nulls) : column;
}

Batch WithValuesIn(const Batch& batch, const proto::ValueRange& values) {
  const ColumnPtr keys = WithTightRange(batch.columns[values.column()]);
  const Column& column = *keys;
  const Range wanted{values.min(), values.max()};
  if (!column.may_have_nulls() && wanted.Contains(column.range)) return batch;
  if (!column.may_have_nulls() && !wanted.Overlaps(column.range)) return {};
  Array<RowIndex> rows;
  for (size_t row = 0; row < batch.rows; ++row) {
    const int64_t value = column.IsNull(row) ? INT64_MIN : column.Int64At(row);
    if (values.min() <= value && value <= values.max()) rows.Push(row);
  }
  return rows.size() == batch.rows ? batch : Take(batch, rows);
}

Status Validate(const proto::Selection& selection, size_t columns) {
  const auto is_valid = [](const proto::BucketRange& range) {
    return range.begin() <= range.end() && range.piece() >= 0 && range.piece() < range.pieces();
  };
  const bool has_column =
      !selection.has_values() || static_cast<size_t>(selection.values().column()) < selection.columns_size();
  if (selection.stride() >= 1 && has_column && std::ranges::all_of(selection.ranges(), is_valid) &&
      std::ranges::all_of(selection.columns(), [&](size_t column) { return column < columns; })) {
    return OkStatus();
  }
  return SqlError(kInternalError, "A fetch asks for columns or buckets that stage {} does not have.",
                  selection.stage());
}

}  // namespace

StatusOr<HeldRows> Hold(HeldBatches batches, const Attributes& columns, ThreadPool& pool) {
  // Joining would bring them back into memory.
  if (std::ranges::none_of(batches, &HeldBatch::on_disk)) {
    HEARTH_ASSIGN_OR_RETURN(batches, JoinSmallNeighbours(std::move(batches), pool));
  }
  HeldRows held{.columns = columns.size()};
  for (const HeldBatch& batch : batches) AddChunk({batch}, held);
  return held;
}

StatusOr<HeldRows> Shuffle(HeldBatches batches, const Repartition& how, const Attributes& columns, const Batch& bounds,
                           const EvalContext& eval, ThreadPool& pool) {
  std::vector<HeldBatches> runs = CutIntoRuns(std::move(batches), kShuffleChunkRows, /*across_partitions=*/true);
  HeldRows held{.columns = columns.size()};
  for (const HeldBatches& run : runs) AddChunk(run, held);
  HEARTH_RETURN_IF_ERROR(pool.ForEach(runs.size(), [&](size_t i, int /*lane*/) -> Status {
    Chunk& chunk = held.chunks[i];
    HEARTH_ASSIGN_OR_RETURN(const auto partitioner, Partitioner::Make(how, columns, bounds, eval));
    HEARTH_ASSIGN_OR_RETURN(const Batch batch, LoadAsOne(std::exchange(runs[i], {})));
    HEARTH_ASSIGN_OR_RETURN(const Array<RowIndex> buckets,
                            partitioner->Assign(batch, {chunk.batch.partition(), 0, chunk.first_row}));
    PartitionedRows grouped = GroupByPartition(batch, buckets, *how.partitions);
    chunk.batch = HeldBatch(chunk.batch.partition(), std::move(grouped.batch));
    chunk.starts = std::move(grouped.starts);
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

StatusOr<Batch> RangeBounds(const HeldBatches& sample, const Repartition& how, const Attributes& columns,
                            const EvalContext& eval) {
  if (sample.empty()) return Batch();
  Exprs keys;
  for (const SortKey& key : how.keys) keys.push_back(key.expr);
  HEARTH_ASSIGN_OR_RETURN(const auto evaluator, Evaluator::Make(keys, IdsOf(columns), eval));
  HEARTH_ASSIGN_OR_RETURN(const Batch rows, LoadAsOne(sample));
  HEARTH_ASSIGN_OR_RETURN(Columns values, evaluator->Evaluate(rows));
  return ChooseRangeBounds({std::move(values), rows.rows}, how.keys, *how.partitions);
}

StatusOr<Range> RangeOf(const HeldRows& held, size_t column) {
  if (column >= held.columns) return SqlError(kInternalError, "A task's output has no column {}.", column);
  Range range{INT64_MAX, INT64_MIN};
  for (const Chunk& chunk : held.chunks) {
    HEARTH_ASSIGN_OR_RETURN(const Batch batch, chunk.batch.Load());
    range = range.Union(WithTightRange(batch.columns[column])->range);
  }
  return range;
}

Status Select(const HeldRows& held, size_t index, const proto::Selection& selection, std::vector<Piece>& pieces) {
  HEARTH_RETURN_IF_ERROR(Validate(selection, held.columns));
  const Chunk& chunk = held.chunks[index];
  const std::vector<Share> shares = SharesOf(chunk, selection);
  if (shares.empty()) return OkStatus();
  const RowSpan first = shares[0].spans[0];
  if (first.end - first.begin == chunk.batch.rows() && chunk.batch.rows() <= kMaxPieceRows && selection.stride() == 1 &&
      !selection.has_values() && selection.columns_size() == held.columns &&
      std::ranges::is_sorted(selection.columns())) {
    pieces.push_back({chunk.batch.InPartition(shares[0].partition), chunk.batch.partition()});
    return OkStatus();
  }

  HEARTH_ASSIGN_OR_RETURN(const Batch whole, chunk.batch.Load());
  Batch batch{.rows = whole.rows};
  for (const int column : selection.columns()) batch.columns.push_back(whole.columns[column]);
  for (const Share& share : shares) {
    Batch rows = TakeSpans(batch, share.spans, chunk.first_row, selection.stride());
    if (selection.has_values()) rows = WithValuesIn(rows, selection.values());
    for (size_t begin = 0; begin < rows.rows; begin += kMaxPieceRows) {
      pieces.push_back(
          {{share.partition, Slice(rows, begin, std::min(kMaxPieceRows, rows.rows - begin))}, chunk.batch.partition()});
    }
  }
  return OkStatus();
}

StatusOr<HeldBatches> Assemble(std::vector<Piece> pieces, ThreadPool& pool) {
  std::ranges::stable_sort(
      pieces, {}, [](const Piece& piece) { return std::pair(piece.batch.partition(), piece.source_partition); });
  HeldBatches batches;
  for (Piece& piece : pieces) batches.push_back(std::move(piece.batch));
  return JoinSmallNeighbours(std::move(batches), pool);
}

Status Encode(const Piece& piece, proto::Piece& message) {
  HEARTH_ASSIGN_OR_RETURN(const Batch batch, piece.batch.Load());
  message.set_partition(piece.batch.partition());
  message.set_source_partition(piece.source_partition);
  message.set_batch(SerializeBatch(Compact(batch)));
  return OkStatus();
}

}  // namespace hearth::exchange
