#pragma once

#include "worker/exec/execution.h"

namespace hearth {

// An operator whose input is too large for memory, or for one thread, cuts it into pieces that have no key in common,
// and then handles each piece as a morsel.

// The pipeline's rows, ordered by the partition that `how` gives them. `bounds` is as for a Partitioner.
StatusOr<HeldBatches> Regroup(Execution& execution, const Pipeline& input, const Repartition& how,
                              const Batch& bounds = {});
// For `how`, which is by range, from a sample of `batches`.
StatusOr<Batch> SampleBounds(const Repartition& how, const HeldBatches& batches, const Attributes& columns,
                             const EvalContext& context);

// How many pieces to cut so many bytes into, so that every thread can work on one at once.
size_t PiecesToFit(const Execution& execution, size_t bytes);
// The same for sorting, which also does best on pieces that fit the processor's cache.
size_t PiecesToSort(const Execution& execution, const HeldBatches& batches);

// Piece i has the rows whose keys, the `key_count` columns from `first_key`, hash to i.
StatusOr<std::vector<HeldBatches>> CutByHash(Execution& execution, const Pipeline& input, size_t first_key,
                                             size_t key_count, size_t pieces);
// The batches of each partition below `count`.
std::vector<HeldBatches> ByPartition(const HeldBatches& batches, size_t count);

// Calls `run` with each piece that has rows, and the piece's number, and lets go of the piece afterwards.
using PieceRunner = std::function<Status(const HeldBatches& piece, size_t number, const BatchConsumer& emit)>;
std::shared_ptr<MorselSource> MakePieceSource(std::vector<HeldBatches> pieces, int32_t partition, PieceRunner run);

}  // namespace hearth
