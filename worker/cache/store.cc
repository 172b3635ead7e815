#include "worker/cache/store.h"

#include <map>
#include <set>

#include "common/base/lost_rows.h"
#include "worker/cache/partition.h"

namespace hearth {

struct CacheStore::State {
  struct Cache {
    std::map<int32_t, std::shared_ptr<const CachedPartition>> by_slot;
    int32_t next_slot = 0;
  };
  std::shared_ptr<Residency> residency;
  std::mutex mutex;
  std::map<CacheKey, Cache> caches;
};

CacheStore::CacheStore(int64_t memory_budget, std::filesystem::path folder)
    : state_(std::make_unique<State>(std::make_shared<Residency>(memory_budget, std::move(folder)))) {}

CacheStore::~CacheStore() = default;

Residency& CacheStore::residency() const { return *state_->residency; }

int32_t CacheStore::Put(CacheKey key, std::shared_ptr<const CachedPartition> partition) {
  const std::lock_guard lock(state_->mutex);
  State::Cache& cache = state_->caches[key];
  cache.by_slot[cache.next_slot] = std::move(partition);
  return cache.next_slot++;
}

StatusOr<std::shared_ptr<const CachedPartition>> CacheStore::Find(CacheKey key, int32_t slot) const {
  const std::lock_guard lock(state_->mutex);
  const auto cache = state_->caches.find(key);
  if (cache != state_->caches.end() && cache->second.by_slot.contains(slot)) return cache->second.by_slot.at(slot);
  return SqlError(kCachedRowsLost, "A worker no longer holds a partition of a cache.");
}

void CacheStore::Drop(CacheKey key) {
  std::unique_lock lock(state_->mutex);
  const auto freed_after_unlocking = state_->caches.extract(key);
  lock.unlock();
}

void CacheStore::Drop(CacheKey key, int32_t slot) {
  std::unique_lock lock(state_->mutex);
  const auto cache = state_->caches.find(key);
  if (cache == state_->caches.end()) return;
  const auto freed_after_unlocking = cache->second.by_slot.extract(slot);
  lock.unlock();
}

std::vector<CacheKey> CacheStore::Keys() const {
  const std::lock_guard lock(state_->mutex);
  std::vector<CacheKey> keys;
  for (const auto& [key, cache] : state_->caches) keys.push_back(key);
  return keys;
}

std::vector<CacheUsage> CacheStore::Usage() const {
  const std::lock_guard lock(state_->mutex);
  std::vector<CacheUsage> all;
  for (const auto& [key, cache] : state_->caches) {
    if (cache.by_slot.empty()) continue;
    CacheUsage& usage = all.emplace_back(key);
    std::set<const int64_t*> counted;
    for (const auto& [slot, partition] : cache.by_slot) {
      if (counted.insert(partition->shared_bytes.get()).second) usage.memory_bytes += *partition->shared_bytes;
      bool damaged = false;
      for (const CachedBatch& batch : partition->batches) {
        const int64_t in_memory = batch.block->memory_bytes();
        usage.memory_bytes += in_memory;
        usage.disk_bytes += batch.block->bytes() - in_memory;
        damaged |= batch.block->damaged();
      }
      if (!damaged) usage.slots.push_back(slot);
    }
  }
  return all;
}

Status CacheStore::Reclaim(int64_t bytes) { return state_->residency->Evict(bytes); }

}  // namespace hearth
