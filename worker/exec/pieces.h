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

// One pass cuts rows into at most so many pieces. More would leave each morsel too few rows for any one of them.
inline constexpr size_t kMostPiecesInOnePass = 128;

// How much memory a piece may take, so that every thread and every running query can work on one at once.
size_t BytesForEachPiece(const Execution& execution);
// How many pieces to cut so many bytes into.
size_t PiecesToFit(const Execution& execution, size_t bytes);
// About how much memory it takes to sort these rows.
size_t BytesToSort(std::span<const HeldBatch> batches);
// How many pieces to sort them in. Sorting also does best on pieces that fit the processor's cache.
size_t PiecesToSort(const Execution& execution, const HeldBatches& batches);

// Piece i has the rows whose keys, the `key_count` columns from `first_key`, hash to i. There may be a few more
// pieces than were asked for. Rows that have been cut before need a `pass` higher than any that was used for them.
StatusOr<std::vector<HeldBatches>> CutByHash(Execution& execution, const Pipeline& input, size_t first_key,
                                             size_t key_count, size_t pieces, int pass = 0);
// Cuts each piece again.
StatusOr<std::vector<HeldBatches>> CutEachByHash(Execution& execution, std::vector<HeldBatches> pieces,
                                                 const Attributes& columns, size_t first_key, size_t key_count,
                                                 size_t count, int pass);
// Neighbouring batches, as many at a time as take at most so many bytes by `measure`, and at least one.
std::vector<std::span<const HeldBatch>> RunsWithin(std::span<const HeldBatch> batches, size_t bytes,
                                                   size_t (*measure)(std::span<const HeldBatch>));
// The batches of each partition below `count`.
std::vector<HeldBatches> ByPartition(const HeldBatches& batches, size_t count);

// Calls `run` with each piece that has rows, and the piece's number, and lets go of the piece afterwards.
using PieceRunner = std::function<Status(const HeldBatches& piece, size_t number, const BatchConsumer& emit)>;
std::shared_ptr<MorselSource> MakePieceSource(std::vector<HeldBatches> pieces, int32_t partition, PieceRunner run);

}  // namespace hearth
