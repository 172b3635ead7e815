#pragma once

#include "worker/exec/execution.h"

namespace hearth {

// A window over partitions that may be too large for memory. Its rows hold the keys, the columns that are passed on,
// and then for each call its arguments, its filter and the values at its frame's bounds, as far as it has them.
struct LargeWindow {
  struct Call {
    const WindowCall& call;
    size_t inputs = 0;  // How many columns it reads.
    // Computes it over rows that hold the keys and its inputs, as if they were all the rows.
    std::function<StatusOr<Batch>(const Batch&)> compute;
  };

  std::vector<SortKey> keys;
  size_t partition_keys = 0;
  size_t passed = 0;
  std::vector<Call> calls;
  // Yields the passed columns and all calls, for rows that are whole partitions.
  std::function<StatusOr<Batch>(const Batch&)> compute;
};

// Whether the call needs only some neighbours of each row, or else only a running total.
bool WorksInChunks(const WindowCall& call);

// Sorts the rows, on disk if it must, and computes the calls a chunk at a time. All must work in chunks.
StatusOr<std::shared_ptr<MorselSource>> WindowInChunks(Execution& execution, LargeWindow window, HeldBatches rows,
                                                       const Attributes& columns, Counters& counters);

}  // namespace hearth
