#include "common/memory/budget.h"

#include <atomic>
#include <limits>
#include <mutex>
#include <new>
#include <utility>

namespace hearth {
namespace {

// Threads settle up in steps of this size, so that they do not fight over one counter.
constexpr int64_t kStep = 1 << 20;

std::atomic<int64_t> in_use = 0;
std::atomic<int64_t> limit = std::numeric_limits<int64_t>::max();
std::mutex reclaim_mutex;
std::function<void(int64_t)> reclaim_memory;

struct Unsettled {
  int64_t bytes = 0;
  ~Unsettled() { in_use += std::exchange(bytes, 0); }
};
thread_local Unsettled unsettled;
thread_local bool reclaiming = false;

bool Reclaim() {
  // Moving data to disk may itself need a little memory.
  if (reclaiming) return true;
  const std::lock_guard lock(reclaim_mutex);
  if (in_use > limit && reclaim_memory) {
    reclaiming = true;
    reclaim_memory(in_use - limit + limit / 16);
    reclaiming = false;
    in_use += std::exchange(unsettled.bytes, 0);
  }
  return in_use <= limit;
}

}  // namespace

void SetMemoryLimit(int64_t bytes, std::function<void(int64_t)> reclaim) {
  const std::lock_guard lock(reclaim_mutex);
  limit = bytes;
  reclaim_memory = std::move(reclaim);
}

int64_t MemoryLimit() { return limit; }
int64_t MemoryInUse() { return in_use; }

void ChargeMemory(size_t bytes) {
  if (bytes > static_cast<size_t>(limit.load(std::memory_order_relaxed))) throw std::bad_alloc();
  unsettled.bytes += bytes;
  if (unsettled.bytes < kStep) return;
  if ((in_use += std::exchange(unsettled.bytes, 0)) > limit && !Reclaim()) {
    in_use -= bytes;
    throw std::bad_alloc();
  }
}

void ReleaseMemory(size_t bytes) noexcept {
  unsettled.bytes -= bytes;
  if (unsettled.bytes < -kStep) in_use += std::exchange(unsettled.bytes, 0);
}

}  // namespace hearth
