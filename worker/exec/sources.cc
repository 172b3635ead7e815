#include "worker/exec/sources.h"

#include <algorithm>
#include <utility>

#include "common/column/reshape.h"

namespace hearth {
namespace {

class FunctionSource : public MorselSource {
 public:
  FunctionSource(std::vector<int32_t> partitions, MorselReader read, bool blocking)
      : partitions_(std::move(partitions)), read_(std::move(read)), blocking_(blocking) {}

  StatusOr<std::vector<int32_t>> Prepare() override { return partitions_; }
  Status Read(size_t morsel, int, const BatchConsumer& emit) override { return read_(morsel, emit); }
  bool blocking() const override { return blocking_; }

 private:
  std::vector<int32_t> partitions_;
  MorselReader read_;
  bool blocking_;
};

class RenumberedSource : public MorselSource {
 public:
  RenumberedSource(std::shared_ptr<MorselSource> source, std::function<void(std::vector<int32_t>&)> renumber)
      : source_(std::move(source)), renumber_(std::move(renumber)) {}

  StatusOr<std::vector<int32_t>> Prepare() override {
    HEARTH_ASSIGN_OR_RETURN(std::vector<int32_t> partitions, source_->Prepare());
    renumber_(partitions);
    return partitions;
  }
  Status Read(size_t morsel, int lane, const BatchConsumer& emit) override { return source_->Read(morsel, lane, emit); }
  bool blocking() const override { return source_->blocking(); }

 private:
  std::shared_ptr<MorselSource> source_;
  std::function<void(std::vector<int32_t>&)> renumber_;
};

}  // namespace

StatusOr<bool> EmitHeld(std::span<const HeldBatch> batches, Counters* counters, const BatchConsumer& emit) {
  constexpr size_t kSmall = kBatchRows / 4, kMostBytes = 1 << 20;
  while (!batches.empty()) {
    ThreadPool::Checkpoint();
    size_t count = 0, rows = 0, bytes = 0;
    for (; count < batches.size() && batches[count].rows() < kSmall && rows < kBatchRows && bytes < kMostBytes;
         ++count) {
      rows += batches[count].rows();
      bytes += batches[count].bytes();
    }
    count = std::max<size_t>(count, 1);
    HEARTH_ASSIGN_OR_RETURN(const Batch joined,
                            LoadAsOne(batches.first(count), counters ? &counters->spilled_bytes : nullptr));
    HEARTH_ASSIGN_OR_RETURN(const bool more, EmitInSlices(joined, emit));
    if (!more) return false;
    batches = batches.subspan(count);
  }
  return true;
}

StatusOr<bool> EmitInSlices(const Batch& batch, const BatchConsumer& emit) {
  if (batch.rows <= 2 * kBatchRows) return emit(batch);
  for (size_t begin = 0; begin < batch.rows; begin += kBatchRows) {
    HEARTH_ASSIGN_OR_RETURN(const bool more, emit(Slice(batch, begin, std::min(kBatchRows, batch.rows - begin))));
    if (!more) return false;
  }
  return true;
}

std::shared_ptr<MorselSource> MakeSource(std::vector<int32_t> partitions, MorselReader read) {
  return std::make_shared<FunctionSource>(std::move(partitions), std::move(read), /*blocking=*/false);
}

std::shared_ptr<MorselSource> MakeBatchSource(HeldBatches batches, Counters* counters) {
  std::vector<int32_t> partitions;
  std::vector<HeldBatches> morsels;
  size_t rows = 0;
  for (HeldBatch& batch : batches) {
    if (batch.rows() == 0) continue;
    if (partitions.empty() || partitions.back() != batch.partition() || rows >= kMorselRows) {
      partitions.push_back(batch.partition());
      morsels.emplace_back();
      rows = 0;
    }
    rows += batch.rows();
    morsels.back().push_back(std::move(batch));
  }
  return MakeSource(std::move(partitions),
                    [morsels = std::move(morsels), counters](size_t morsel, const BatchConsumer& emit) mutable {
                      return EmitHeld(std::exchange(morsels[morsel], {}), counters, emit).status();
                    });
}

std::shared_ptr<MorselSource> MakeSplitSource(const ScanJob& job, const TaskContext& task, Counters& counters) {
  std::vector<int32_t> partitions;
  for (const Split& split : job.splits) partitions.push_back(split.partition);
  const auto read = [&](size_t morsel, const BatchConsumer& emit) -> Status {
    HEARTH_ASSIGN_OR_RETURN(const int64_t bytes,
                            ReadSplit(job, job.splits[morsel], task.eval, task.cancellation,
                                      [&](const Batch& batch) { return EmitInSlices(batch, emit); }));
    counters.source_bytes += bytes;
    return OkStatus();
  };
  return std::make_shared<FunctionSource>(std::move(partitions), read, job.blocking);
}

std::shared_ptr<MorselSource> MakeRowRangeSource(size_t rows, int32_t partition,
                                                 std::function<StatusOr<Batch>(size_t, size_t)> make) {
  std::vector<int32_t> partitions((rows + kMorselRows - 1) / kMorselRows, partition);
  return MakeSource(std::move(partitions),
                    [rows, make = std::move(make)](size_t morsel, const BatchConsumer& emit) -> Status {
                      const size_t end = std::min(rows, (morsel + 1) * kMorselRows);
                      for (size_t begin = morsel * kMorselRows; begin < end; begin += kBatchRows) {
                        HEARTH_ASSIGN_OR_RETURN(Batch batch, make(begin, std::min(kBatchRows, end - begin)));
                        HEARTH_ASSIGN_OR_RETURN(const bool more, emit(std::move(batch)));
                        if (!more) break;
                      }
                      return OkStatus();
                    });
}

std::shared_ptr<MorselSource> Renumbered(std::shared_ptr<MorselSource> source,
                                         std::function<void(std::vector<int32_t>&)> renumber) {
  return std::make_shared<RenumberedSource>(std::move(source), std::move(renumber));
}

}  // namespace hearth
