#pragma once

#include "common/plan/nodes.h"
#include "worker/exec/sink.h"

namespace hearth {

// Says which partition each row goes to. Each thread has its own.
class Partitioner {
 public:
  // `how.partitions` must be set, and kCoalesce is not accepted. For kRange, `bounds` has a column for each key and
  // the first row of each partition but the first, in order; it may have fewer.
  static StatusOr<std::unique_ptr<Partitioner>> Make(const Repartition& how, const Attributes& input,
                                                     const Batch& bounds, const EvalContext& context);
  virtual ~Partitioner() = default;
  virtual StatusOr<Array<RowIndex>> Assign(const Batch& batch, RowPosition position) = 0;
};

// Rows ordered by partition, and otherwise as they came.
struct PartitionedRows {
  Batch batch;
  std::vector<RowIndex> starts;  // Partition p is the rows from starts[p] up to starts[p + 1].
};
PartitionedRows GroupByPartition(const Batch& batch, Rows partition_of_row, int32_t partitions);

// Bounds that cut `sample`, which has a column for each key, into even parts.
Batch ChooseRangeBounds(const Batch& sample, const std::vector<SortKey>& keys, int32_t partitions);

}  // namespace hearth
