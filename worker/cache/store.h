#pragma once

#include <compare>
#include <filesystem>
#include <memory>
#include <vector>

#include "common/types/cache_report.h"
#include "common/types/type.h"

namespace hearth {

class CachedPartition;
class Residency;

struct CacheKey {
  int64_t cache = 0;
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
  std::vector<int32_t> partitions;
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

  void Put(CacheKey key, std::shared_ptr<const CachedPartition> partition);
  // Null if it is not here. Holding the result keeps it readable, even after Drop.
  std::shared_ptr<const CachedPartition> Find(CacheKey key, int32_t partition) const;
  void Drop(CacheKey key);
  std::vector<CacheUsage> Usage() const;
  // Moves about so many bytes to disk, for SetMemoryLimit.
  void Reclaim(int64_t bytes);

  Residency& residency() const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace hearth
