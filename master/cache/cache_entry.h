#pragma once

#include <atomic>
#include <condition_variable>
#include <mutex>
#include <set>

#include "common/base/cancellation.h"
#include "common/plan/fingerprint.h"
#include "common/settings/settings.h"
#include "master/cache/cache_manager.h"

namespace hearth {

// One generation of a cache: a whole snapshot, and where it is. Immutable; holding it keeps the rows on the workers.
struct CacheContents {
  struct Copy {
    int64_t worker = 0;
    std::vector<int32_t> slots;   // One for each partition of its part.
    std::shared_ptr<void> lease;  // The worker drops it, and may finish draining, when this is destroyed.
  };
  // What moves between workers as one: a partition, unless the rows of a bucket are spread over several.
  struct Part {
    std::vector<CachedPartitionReport> partitions;
    std::vector<Copy> copies;  // Queries read the first that is alive.
  };

  int64_t generation = 0;
  int32_t partitions = 0;
  std::vector<Part> parts;
  // If rows were placed by a hash: the fields that hold each key, and the part that has each bucket.
  std::vector<std::vector<int>> key_fields;
  std::vector<int> part_of_bucket;
  std::vector<int64_t> spread_over;  // The workers that there were when the parts were placed. Ascending.
  // Of the sources that have one. Absent if rows came from another cache, which may have been older.
  std::optional<std::vector<std::string>> source_versions;
  // If single partitions can be made again while the source has that version: the cores that they were cut for.
  std::optional<int> recipe_cores;
  std::vector<CachedColumnReport> columns;
  std::shared_ptr<const Statistics> statistics;
  absl::Time filled_at;
  std::shared_ptr<void> lease;  // The workers drop the generation when this is destroyed.

  std::set<int64_t> Holders() const;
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

  // For the log: "cache 3 of sales".
  std::string label() const { return absl::StrCat("cache ", id, name.empty() ? "" : " of ", name); }
  // Whether it reads from there, or from above or below it.
  bool ReadsFrom(std::string_view location) const;
  // Whether it reads from there, or from below it.
  bool ReadsWithin(std::string_view location) const;

  // Null until filled.
  CacheContentsPtr contents() const;
  // Returns the contents if they are `usable`. Otherwise one caller at a time gets to `fill`, which is given what
  // there is, and the others wait for it.
  StatusOr<CacheContentsPtr> GetOrFill(const std::function<bool(const CacheContents&)>& usable,
                                       const std::function<StatusOr<CacheContentsPtr>(const CacheContentsPtr&)>& fill,
                                       const Cancellation& cancellation);
  // Forgets the rows. A fill in progress then serves only the query that began it.
  void Invalidate();
  // For the same rows in other places. Does nothing, and returns false, unless the contents are `expected` and no fill
  // is in progress.
  bool Replace(const CacheContentsPtr& expected, CacheContents replacement);
  // Notes that it is no longer cached. Queries that have it already may still read it.
  void Drop();
  bool dropped() const { return dropped_; }
  // `observer` is called after each change, before the call that made it returns and before any rows are released.
  void OnChange(std::function<void()> observer);

 private:
  void UnlockAndTell(std::unique_lock<std::mutex>& lock) const;

  std::atomic<bool> dropped_ = false;
  mutable std::mutex mutex_;
  std::condition_variable fill_ended_;
  CacheContentsPtr contents_;
  std::function<void()> observer_;
  bool filling_ = false;
  int64_t invalidations_ = 0;
};

}  // namespace hearth
