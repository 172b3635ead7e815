#pragma once

#include "common/expr/function.h"
#include "common/plan/plan.h"
#include "worker/exec/held_batch.h"

namespace hearth {
class ThreadPool;
namespace proto {
class Piece;
class Selection;
}  // namespace proto
}  // namespace hearth

namespace hearth::exchange {

// Some of a task's output, in the order in which it was made.
struct Chunk {
  HeldBatch batch;        // In the partition of its first row.
  int64_t first_row = 0;  // Within the task's output.
  // After a shuffle, bucket b is the rows from starts[b] up to starts[b + 1]. Otherwise it is empty, and the batch's
  // partition is the bucket of all rows.
  std::vector<RowIndex> starts;
};

// A task's output, which waits for the stages that read it. Immutable once built.
struct HeldRows {
  std::vector<Chunk> chunks;
  size_t columns = 0;
  int64_t rows = 0;
  int64_t bytes = 0;  // Decoded.
  std::vector<int64_t> bucket_bytes;
};

struct Piece {
  HeldBatch batch;
  int32_t source_partition = 0;
};

StatusOr<HeldRows> Hold(HeldBatches batches, const Attributes& columns, ThreadPool& pool);
// Orders each chunk by bucket. `how`, `columns` and `bounds` are as for Partitioner::Make.
StatusOr<HeldRows> Shuffle(HeldBatches batches, const Repartition& how, const Attributes& columns, const Batch& bounds,
                           const EvalContext& eval, ThreadPool& pool);
// The bounds for a range shuffle. Every task that is given the same sample gets the same.
StatusOr<Batch> RangeBounds(const HeldBatches& sample, const Repartition& how, const Attributes& columns,
                            const EvalContext& eval);

// Bounds a column of integers that has rows.
StatusOr<Range> RangeOf(const HeldRows& held, size_t column);

// Appends what `selection` asks for of one chunk. Whole batches and single ranges are not copied.
Status Select(const HeldRows& held, size_t index, const proto::Selection& selection, std::vector<Piece>& pieces);
// Orders pieces by partition and then by where they came from, and joins small neighbours.
StatusOr<HeldBatches> Assemble(std::vector<Piece> pieces, ThreadPool& pool);

Status Encode(const Piece& piece, proto::Piece& message);

}  // namespace hearth::exchange
