#pragma once

#include "common/expr/function.h"
#include "common/plan/nodes.h"

namespace hearth {

// Whole window partitions, one after the other, each in its order.
struct WindowRows {
  size_t size = 0;
  // For each row, where its partition and its peers (the rows that tie with it) begin and end. The peers are
  // needed only if a call ReadsPeers.
  Array<RowIndex> partition_begin, partition_end, peers_begin, peers_end;
  Columns order_keys;
};

// What one call reads, for the same rows.
struct WindowInputs {
  Columns args;
  ColumnPtr filter;  // These are null unless the call has them.
  ColumnPtr start_value;
  ColumnPtr end_value;
};

// The rows from begin[i] up to end[i] are row i's frame.
struct Frames {
  Array<RowIndex> begin, end;
};

bool ReadsPeers(const WindowCall& call);
StatusOr<ColumnPtr> ComputeWindowCall(const WindowCall& call, std::span<const SortKey> order, const WindowRows& rows,
                                      const WindowInputs& inputs, const EvalContext& context);

// An ordinary aggregate over each row's frame.
StatusOr<ColumnPtr> AggregateFrames(const Expr& call, const WindowInputs& inputs, const Frames& frames,
                                    const EvalContext& context);

}  // namespace hearth
