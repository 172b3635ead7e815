#pragma once

#include <atomic>

#include "common/base/error.h"

namespace hearth {

// Asks long work to stop. Any thread may set or read it.
class Cancellation {
 public:
  void Cancel() { cancelled_.store(true, std::memory_order_relaxed); }
  bool cancelled() const { return cancelled_.load(std::memory_order_relaxed); }
  Status Check() const { return cancelled() ? SqlError(kCancelled, "The query was cancelled.") : OkStatus(); }

 private:
  std::atomic<bool> cancelled_ = false;
};

}  // namespace hearth
