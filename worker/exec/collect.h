#pragma once

#include <mutex>

#include "worker/exec/executor.h"

namespace hearth {

// Keeps all rows, in their order.
class CollectSink : public Sink {
 public:
  StatusOr<std::unique_ptr<MorselWriter>> Open(const Morsel& morsel) override;
  HeldBatches TakeBatches();

 private:
  std::mutex mutex_;
  std::vector<std::unique_ptr<HeldBatches>> morsels_;
};

}  // namespace hearth
