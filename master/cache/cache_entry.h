#pragma once

#include <atomic>
#include <condition_variable>
#include <mutex>

#include "common/base/cancellation.h"
#include "common/plan/fingerprint.h"
#include "common/settings/settings.h"
#include "master/cache/cache_manager.h"

namespace hearth {

// One generation of a cache: a whole snapshot, and where it is. Immutable; holding it keeps the rows on the workers.
struct CacheContents {
  // What one task made.
  struct Part {
    std::vector<int64_t> holders;  // Each of these workers has all of it.
    std::vector<CachedPartitionReport> partitions;
  };
  // Lets single partitions be made again, for as long as the source has this version.
  struct Recipe {
    PlanPtr plan;  // Optimized.
    int cores = 1;
    std::string source_version;
  };

  int64_t generation = 0;
  int32_t partitions = 0;
  std::vector<Part> parts;
  // If rows were placed by a hash: the fields that hold each key, and the part that has each bucket.
  std::vector<std::vector<int>> key_fields;
  std::vector<int> part_of_bucket;
  std::optional<Recipe> recipe;
  std::vector<CachedColumnReport> columns;
  std::shared_ptr<const Statistics> statistics;
  absl::Time filled_at;
  std::shared_ptr<void> lease;  // The workers drop the generation when this is destroyed.
};
using CacheContentsPtr = std::shared_ptr<const CacheContents>;

// Exact in rows and bytes.
Statistics StatisticsOfContents(const CacheContents& contents);

// A cached plan. Its fields are fixed when it is made, and its methods are thread-safe.
struct CacheEntry {
  int64_t id = 0;
  std::string name;
  StorageLevel level;
  PlanPtr plan;
  Settings settings;
  EvalContext eval;
  Fingerprint fingerprint;
  bool depends_on_time_zone = false;
  std::vector<Fingerprint> subplans;
  std::vector<std::string> locations;
  std::atomic<int64_t> hits = 0;

  // Null until filled.
  CacheContentsPtr contents() const;
  // Returns the contents if they are `usable`. Otherwise one caller at a time gets to `fill`, which is given what
  // there is, and the others wait for it.
  StatusOr<CacheContentsPtr> GetOrFill(const std::function<bool(const CacheContents&)>& usable,
                                       const std::function<StatusOr<CacheContentsPtr>(const CacheContentsPtr&)>& fill,
                                       const Cancellation& cancellation);
  // Forgets the rows. A fill in progress then serves only the query that began it.
  void Invalidate();

 private:
  mutable std::mutex mutex_;
  std::condition_variable fill_ended_;
  CacheContentsPtr contents_;
  bool filling_ = false;
  int64_t invalidations_ = 0;
};

}  // namespace hearth
