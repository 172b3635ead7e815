#include "worker/exec/collect.h"

#include "common/column/reshape.h"

namespace hearth {
namespace {

class CollectWriter : public MorselWriter {
 public:
  CollectWriter(HeldBatches& out, int32_t partition, std::atomic<int64_t>& room)
      : out_(out), partition_(partition), room_(room) {}

  StatusOr<bool> Write(Batch batch) override {
    if (room_ > 0) {
      room_ -= out_.emplace_back(partition_, Compact(batch)).bytes();
      return true;
    }
    HEARTH_ASSIGN_OR_RETURN(HeldBatch spilled, HeldBatch::OnDisk(partition_, Compact(batch)));
    out_.push_back(std::move(spilled));
    return true;
  }

 private:
  HeldBatches& out_;
  int32_t partition_;
  std::atomic<int64_t>& room_;
};

}  // namespace

StatusOr<std::unique_ptr<MorselWriter>> CollectSink::Open(const Morsel& morsel) {
  const std::lock_guard lock(mutex_);
  if (morsels_.size() <= morsel.index) morsels_.resize(morsel.index + 1);
  morsels_[morsel.index] = std::make_unique<HeldBatches>();
  return std::make_unique<CollectWriter>(*morsels_[morsel.index], morsel.position.partition, room_);
}

HeldBatches CollectSink::TakeBatches() {
  HeldBatches batches;
  for (const auto& morsel : morsels_) {
    if (morsel) std::move(morsel->begin(), morsel->end(), std::back_inserter(batches));
  }
  morsels_.clear();
  return batches;
}

}  // namespace hearth
