#pragma once

#include "worker/exec/executor.h"
#include "worker/exec/pipeline.h"

namespace hearth {

// Morsels aim at this many rows: enough to hide the cost of handing one out, and few enough to share work evenly.
inline constexpr size_t kMorselRows = 4 * kBatchRows;

// Yields the rows in their order, in batches of a good size.
std::shared_ptr<MorselSource> MakeBatchSource(HeldBatches batches, Counters* counters = nullptr);
// `job` must outlive the source.
std::shared_ptr<MorselSource> MakeSplitSource(const ScanJob& job, const TaskContext& task, Counters& counters);

using MorselReader = std::function<Status(size_t morsel, const BatchConsumer& emit)>;
// A morsel for each of `partitions`.
std::shared_ptr<MorselSource> MakeSource(std::vector<int32_t> partitions, MorselReader read);
// Cuts `rows` rows into morsels and batches, which `make` computes when their turn comes.
std::shared_ptr<MorselSource> MakeRowRangeSource(size_t rows, int32_t partition,
                                                 std::function<StatusOr<Batch>(size_t begin, size_t count)> make);
// The same morsels, with the partitions that `renumber` gives them.
std::shared_ptr<MorselSource> Renumbered(std::shared_ptr<MorselSource> source,
                                         std::function<void(std::vector<int32_t>& partitions)> renumber);

// Emits the rows in batches of a good size.
StatusOr<bool> EmitHeld(std::span<const HeldBatch> batches, Counters* counters, const BatchConsumer& emit);
// Emits a batch of any size in slices of at most about kBatchRows.
StatusOr<bool> EmitInSlices(const Batch& batch, const BatchConsumer& emit);

}  // namespace hearth
