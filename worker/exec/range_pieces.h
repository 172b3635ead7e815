#pragma once

#include "worker/exec/execution.h"

namespace hearth {

// Cuts rows, which start with a column for each of `keys`, into pieces that follow each other in the order of the keys
// and can each be sorted in memory. Rows that tie keep their order, even where there are too many for one piece.
StatusOr<std::vector<HeldBatches>> CutByRange(Execution& execution, const std::vector<SortKey>& keys,
                                              HeldBatches batches, const Attributes& columns);

// Emits the first `limit` rows of one such piece in order, without their first `dropped` columns.
Status EmitSorted(const HeldBatches& piece, const std::vector<SortKey>& keys, size_t limit, size_t dropped,
                  Counters& counters, const BatchConsumer& emit);

// Sorts such rows on all threads.
StatusOr<HeldBatches> SortWhole(Execution& execution, const std::vector<SortKey>& keys, HeldBatches batches,
                                const Attributes& columns, Counters& counters);

}  // namespace hearth
