#pragma once

#include <limits>
#include <mutex>

#include "worker/exec/executor.h"

namespace hearth {

// Keeps all rows, in their order.
class CollectSink : public Sink {
 public:
  // Rows beyond so many bytes go straight to disk.
  explicit CollectSink(int64_t memory_bytes = std::numeric_limits<int64_t>::max()) : room_(memory_bytes) {}

  StatusOr<std::unique_ptr<MorselWriter>> Open(const Morsel& morsel) override;
  HeldBatches TakeBatches();

 private:
  std::atomic<int64_t> room_;
  std::mutex mutex_;
  std::vector<std::unique_ptr<HeldBatches>> morsels_;
};

}  // namespace hearth
