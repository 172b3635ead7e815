#include "common/memory/budget.h"

#include <algorithm>
#include <atomic>
#include <chrono>
#include <exception>
#include <limits>
#include <mutex>
#include <new>
#include <thread>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "common/memory/lasting.h"
#include "common/memory/query_scope.h"

namespace hearth {
namespace {

// Threads settle up in steps of this size, so that they do not fight over one counter.
constexpr int64_t kStep = 1 << 20;
// Reclaiming frees more than is needed, so that it is seldom done. Meanwhile allocations wait, cancelled ones too.
constexpr int64_t kMostSlack = 64 << 20;
// A query that has to stop may still need small allocations to tidy up.
constexpr size_t kSmallestRefused = 16 << 10;
// A query that was stopped for its memory normally lets go of it within milliseconds.
constexpr auto kLongestWait = std::chrono::seconds(10);

constexpr int64_t kNoLimit = std::numeric_limits<int64_t>::max();

std::atomic<int64_t> in_use = 0;
std::atomic<int64_t> grown_since_look = 0;
alignas(64) std::atomic<int64_t> limit = kNoLimit;
std::mutex reclaim_mutex;
std::function<void(int64_t)> reclaim_memory;

struct ThreadState {
  int64_t unsettled = 0;
  int64_t unsettled_by_owner = 0;
  int64_t released = 0;  // Net, and of meaning only as a difference while reclaiming.
  int64_t settled_by_owners = 0;
  QueryOwner owner;
  uint64_t payer = 0;
  bool reclaiming = false;

  void Settle() {
    in_use += std::exchange(unsettled, 0);
    SettleWithOwner();
  }
  void SettleWithOwner() {
    const int64_t owed = std::exchange(unsettled_by_owner, 0);
    settled_by_owners += owed;
    if (owed != 0 && owner.account) owner.account->Add(owed);
  }
  void WorkFor(QueryOwner next) {
    SettleWithOwner();
    owner = next;
    payer = next.account ? next.account->id() : 0;
  }
  ~ThreadState() { Settle(); }
};
thread_local ThreadState thread;

// Counts the bytes only if they fit, so that a request that is refused cannot make another thread's fail.
bool TryCharge(int64_t bytes) {
  for (int64_t seen = in_use; seen <= limit - bytes;) {
    if (in_use.compare_exchange_weak(seen, seen + bytes)) return true;
  }
  return false;
}

// Needs the mutex. Returns whether anything was freed.
bool Reclaim(int64_t bytes) {
  if (!reclaim_memory) return false;
  const int64_t before = thread.released;
  const QueryScope nobody({});
  thread.reclaiming = true;
  const absl::Cleanup done = [] { thread.reclaiming = false; };
  reclaim_memory(bytes + std::min(limit / 16, kMostSlack));
  thread.Settle();
  return thread.released > before;
}

// Other threads may take what is freed, so this goes on for as long as there is something to free.
bool ReclaimAndCharge(int64_t bytes) {
  const std::lock_guard lock(reclaim_mutex);
  for (bool progress = true; !TryCharge(bytes); progress = Reclaim(in_use + bytes - limit)) {
    if (!progress) return false;
  }
  return true;
}

// The allocator keeps what is freed for a while, and cannot give back pages that are partly in use. So every so often
// the process's real size is held against the budget too. It makes data move to disk, but never fails a query.
void WatchResidentMemory(int64_t coming) {
  constexpr int64_t kShortestStride = 4 << 20, kUncounted = 32 << 20;
  const int64_t budget = limit;
  if (budget == kNoLimit || (grown_since_look += coming) < std::clamp(budget / 32, kShortestStride, kMostSlack)) return;
  grown_since_look = 0;
  const auto excess = [&] { return ResidentBytes() + coming - budget - budget / 8 - kUncounted; };
  if (excess() <= 0) return;
  const std::lock_guard lock(reclaim_mutex);
  ReturnFreeMemory();
  // Whatever else makes the process large, most of the budget stays usable.
  const int64_t to_free = std::min(excess(), in_use + coming - budget / 3 * 2);
  if (to_free > 0 && Reclaim(to_free)) ReturnFreeMemory();
}

// When nothing more can move to disk, the query that holds most has to go.
[[gnu::noinline]] void ChargeUnderPressure(int64_t bytes) {
  const auto deadline = std::chrono::steady_clock::now() + kLongestWait;
  while (!ReclaimAndCharge(bytes)) {
    if (thread.owner.stopped() || std::chrono::steady_clock::now() > deadline ||
        !MemoryAccount::StopGreediest(thread.owner.account, bytes)) {
      throw std::bad_alloc();
    }
    std::this_thread::sleep_for(std::chrono::milliseconds(2));
  }
}

}  // namespace

void SetMemoryLimit(int64_t bytes, std::function<void(int64_t)> reclaim) {
  const std::lock_guard lock(reclaim_mutex);
  limit = bytes;
  reclaim_memory = std::move(reclaim);
}

int64_t MemoryLimit() { return limit; }
int64_t MemoryInUse() { return in_use + thread.unsettled; }
int64_t ChargedOnThisThread() { return thread.settled_by_owners + thread.unsettled_by_owner; }
uint64_t CurrentPayer() { return thread.payer; }

void ChargeMemory(size_t bytes) {
  if (bytes > static_cast<size_t>(limit.load(std::memory_order_relaxed))) throw std::bad_alloc();
  ThreadState& self = thread;
  if (bytes >= kSmallestRefused && self.owner.stopped() && std::uncaught_exceptions() == 0) throw std::bad_alloc();
  const int64_t owed = self.unsettled + bytes;
  // Moving data to disk may itself need a little memory.
  if (owed < kStep || self.reclaiming) {
    self.unsettled = owed;
    self.released -= bytes;
  } else {
    self.Settle();
    WatchResidentMemory(owed);
    if (!TryCharge(bytes)) ChargeUnderPressure(bytes);
  }
  if ((self.unsettled_by_owner += bytes) >= kStep) self.SettleWithOwner();
}

void OverdrawMemory(size_t bytes) noexcept {
  thread.unsettled += bytes;
  thread.unsettled_by_owner += bytes;
  thread.Settle();
}

void ReleaseMemory(size_t bytes) noexcept { ReleaseMemory(bytes, thread.payer); }

void ReleaseMemory(size_t bytes, uint64_t payer) noexcept {
  ThreadState& self = thread;
  if (payer == self.payer) {
    self.unsettled_by_owner -= bytes;
  } else if (payer != 0) {
    MemoryAccount::Credit(payer, bytes);
  }
  self.released += bytes;
  self.unsettled -= bytes;
  if (self.unsettled < -kStep) self.Settle();
}

// These are here because each allocation reads what they set.
QueryScope::QueryScope(QueryOwner owner) : outer_(thread.owner) { thread.WorkFor(owner); }
QueryScope::~QueryScope() { thread.WorkFor(outer_); }
QueryOwner QueryScope::Current() { return thread.owner; }

}  // namespace hearth
