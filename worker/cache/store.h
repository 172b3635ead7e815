#pragma once

#include <compare>
#include <filesystem>
#include <memory>
#include <vector>

#include "common/base/error.h"
#include "common/types/cache_report.h"
#include "common/types/type.h"

namespace hearth {

class CachedPartition;
class Residency;

// No two caches have a generation in common, and a generation keeps its number when another master adopts it.
struct CacheKey {
  int64_t generation = 0;
  auto operator<=>(const CacheKey&) const = default;
};

struct CacheOptions {
  bool compressed = true;
  int64_t batch_rows = 10000;
  bool in_memory = true;  // Otherwise batches go to disk at once.
};

struct CacheUsage {
  CacheKey key;
  std::vector<int32_t> slots;  // Ascending, and without those whose rows came back damaged from disk.
  int64_t memory_bytes = 0;
  int64_t disk_bytes = 0;
};

// A worker's cached partitions. Batches beyond its budget move to disk, least recently used first, so a partition is
// never lost while the worker lives. Thread-safe.
class CacheStore {
 public:
  // Files go in `folder`, and have no names, so that none outlasts the process.
  CacheStore(int64_t memory_budget, std::filesystem::path folder);
  ~CacheStore();

  // Returns its slot, a number that no other partition of `key` has had here. A partition's id would not do: several
  // workers may make rows of one, and a partition may come back while its former self is still being read.
  int32_t Put(CacheKey key, std::shared_ptr<const CachedPartition> partition);
  // Holding the result keeps it readable, even after Drop.
  StatusOr<std::shared_ptr<const CachedPartition>> Find(CacheKey key, int32_t slot) const;
  void Drop(CacheKey key);
  void Drop(CacheKey key, int32_t slot);
  std::vector<CacheKey> Keys() const;
  std::vector<CacheUsage> Usage() const;
  // Moves about so many bytes to disk, for SetMemoryLimit.
  Status Reclaim(int64_t bytes);

  Residency& residency() const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace hearth
