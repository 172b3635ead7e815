#include "worker/cache/store.h"

#include <map>

#include "worker/cache/partition.h"

namespace hearth {

struct CacheStore::State {
  std::shared_ptr<Residency> residency;
  std::mutex mutex;
  std::map<CacheKey, std::map<int32_t, std::shared_ptr<const CachedPartition>>> caches;
};

CacheStore::CacheStore(int64_t memory_budget, std::filesystem::path folder)
    : state_(std::make_unique<State>(std::make_shared<Residency>(memory_budget, std::move(folder)))) {}

CacheStore::~CacheStore() = default;

Residency& CacheStore::residency() const { return *state_->residency; }

void CacheStore::Put(CacheKey key, std::shared_ptr<const CachedPartition> partition) {
  const std::lock_guard lock(state_->mutex);
  state_->caches[key][partition->id].swap(partition);
}

std::shared_ptr<const CachedPartition> CacheStore::Find(CacheKey key, int32_t partition) const {
  const std::lock_guard lock(state_->mutex);
  const auto cache = state_->caches.find(key);
  if (cache == state_->caches.end()) return nullptr;
  const auto found = cache->second.find(partition);
  return found == cache->second.end() ? nullptr : found->second;
}

void CacheStore::Drop(CacheKey key) {
  std::unique_lock lock(state_->mutex);
  const auto freed_after_unlocking = state_->caches.extract(key);
  lock.unlock();
}

std::vector<CacheUsage> CacheStore::Usage() const {
  const std::lock_guard lock(state_->mutex);
  std::vector<CacheUsage> all;
  for (const auto& [key, partitions] : state_->caches) {
    CacheUsage& usage = all.emplace_back(key);
    for (const auto& [id, partition] : partitions) {
      usage.partitions.push_back(id);
      usage.memory_bytes += partition->shared_bytes;
      for (const CachedBatch& batch : partition->batches) {
        const int64_t in_memory = batch.block->memory_bytes();
        usage.memory_bytes += in_memory;
        usage.disk_bytes += batch.block->bytes() - in_memory;
      }
    }
  }
  return all;
}

// If the disk fails too, the allocation that asked for room reports that memory ran out.
void CacheStore::Reclaim(int64_t bytes) { state_->residency->Evict(bytes).IgnoreError(); }

}  // namespace hearth
