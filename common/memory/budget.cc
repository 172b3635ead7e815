#include "common/memory/budget.h"

#include <atomic>
#include <limits>
#include <mutex>
#include <new>
#include <utility>

#include "absl/cleanup/cleanup.h"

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
thread_local int64_t released = 0;  // Net, and of meaning only as a difference while reclaiming.

// Counts the bytes only if they fit, so that a request that is refused cannot make another thread's fail.
bool TryCharge(int64_t bytes) {
  for (int64_t seen = in_use; seen <= limit - bytes;) {
    if (in_use.compare_exchange_weak(seen, seen + bytes)) return true;
  }
  return false;
}

// Other threads may take what is freed, so this goes on for as long as there is something to free.
bool ReclaimAndCharge(int64_t bytes) {
  const std::lock_guard lock(reclaim_mutex);
  for (bool progress = reclaim_memory != nullptr; !TryCharge(bytes);) {
    if (!progress) return false;
    const int64_t before = released;
    reclaiming = true;
    const absl::Cleanup done = [] { reclaiming = false; };
    reclaim_memory(in_use + bytes - limit + limit / 16);
    in_use += std::exchange(unsettled.bytes, 0);
    progress = released > before;
  }
  return true;
}

}  // namespace

void SetMemoryLimit(int64_t bytes, std::function<void(int64_t)> reclaim) {
  const std::lock_guard lock(reclaim_mutex);
  limit = bytes;
  reclaim_memory = std::move(reclaim);
}

int64_t MemoryLimit() { return limit; }
int64_t MemoryInUse() { return in_use + unsettled.bytes; }

void ChargeMemory(size_t bytes) {
  if (bytes > static_cast<size_t>(limit.load(std::memory_order_relaxed))) throw std::bad_alloc();
  const int64_t owed = unsettled.bytes + bytes;
  // Moving data to disk may itself need a little memory.
  if (owed < kStep || reclaiming) {
    unsettled.bytes = owed;
    released -= bytes;
    return;
  }
  in_use += std::exchange(unsettled.bytes, 0);
  if (!TryCharge(bytes) && !ReclaimAndCharge(bytes)) throw std::bad_alloc();
}

void ReleaseMemory(size_t bytes) noexcept {
  released += bytes;
  unsettled.bytes -= bytes;
  if (unsettled.bytes < -kStep) in_use += std::exchange(unsettled.bytes, 0);
}

}  // namespace hearth
