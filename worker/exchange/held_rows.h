#pragma once

#include "worker/exec/executor.h"

namespace hearth::proto {
class Selection;
}

namespace hearth::exchange {

// Some of a task's output, in the order in which it was made.
struct Chunk {
  int32_t partition = 0;  // Of its first row.
  int64_t first_row = 0;  // Within the task's output.
  Batch batch;
  // After a shuffle, bucket b is the rows from starts[b] up to starts[b + 1]. Otherwise it is empty, and all rows are
  // in the bucket `partition`.
  std::vector<RowIndex> starts;
};

// A task's output, which waits for the stages that read it. Immutable once built.
struct HeldRows {
  std::vector<Chunk> chunks;
  int64_t rows = 0;
  int64_t bytes = 0;  // Decoded.
  std::vector<int64_t> bucket_bytes;
};

struct Piece {
  int32_t partition = 0;
  int32_t source_partition = 0;
  Batch batch;
};

StatusOr<HeldRows> Hold(std::vector<PartitionBatch> batches, ThreadPool& pool);
// Orders each chunk by bucket. `how`, `columns` and `bounds` are as for Partitioner::Make.
StatusOr<HeldRows> Shuffle(std::vector<PartitionBatch> batches, const Repartition& how, const Attributes& columns,
                           const Batch& bounds, const EvalContext& eval, ThreadPool& pool);
// The bounds for a range shuffle. Every task that is given the same sample gets the same.
StatusOr<Batch> RangeBounds(const std::vector<PartitionBatch>& sample, const Repartition& how,
                            const Attributes& columns, const EvalContext& eval);

// Appends what `selection` asks for of one chunk. Whole batches and single ranges are not copied.
Status Select(const Chunk& chunk, const proto::Selection& selection, std::vector<Piece>& pieces);
// Orders pieces by partition and then by where they came from, and joins small neighbours.
StatusOr<std::vector<PartitionBatch>> Assemble(std::vector<Piece> pieces, ThreadPool& pool);

}  // namespace hearth::exchange
