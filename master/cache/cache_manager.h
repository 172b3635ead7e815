#pragma once

#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "common/expr/function.h"
#include "common/plan/plan.h"
#include "common/types/cache_report.h"
#include "common/types/statistics.h"
#include "master/cache/storage_level.h"

namespace hearth {

struct CacheEntry;
struct Settings;

// One worker's share of a cache.
struct CacheShare {
  int64_t worker = 0;
  int64_t partitions = 0;
  int64_t rows = 0;
  int64_t batches = 0;
  int64_t memory_bytes = 0;
  int64_t disk_bytes = 0;
};

// A cache as the system tables show it.
struct CacheReport {
  int64_t id = 0;
  std::string name;  // Empty for the cache of a DataFrame.
  StorageLevel level;
  Schema schema;
  bool filled = false;
  int64_t generation = 0;
  int64_t hits = 0;  // Queries that read it.
  // The rest is zero or empty until it is filled. Replicas count only in `shares`.
  absl::Time filled_at;
  int64_t rows = 0;
  int64_t partitions = 0;
  int64_t raw_bytes = 0;
  int64_t stored_bytes = 0;
  std::vector<CachedColumnReport> columns;
  std::vector<CacheShare> shares;
};

// A plan that reads caches, with the caches that it reads.
struct PlanWithCaches {
  PlanPtr plan;
  std::vector<std::shared_ptr<CacheEntry>> caches;
};

// Which analyzed plans are cached, for all sessions. Plans match if they differ only in column ids and names.
// Filling is the engine's job. Thread-safe.
class CacheManager {
 public:
  // What a worker holds of a generation of a cache, in memory and on disk.
  struct Usage {
    int64_t worker = 0;
    int64_t generation = 0;
    int64_t memory_bytes = 0;
    int64_t disk_bytes = 0;
  };
  explicit CacheManager(std::function<std::vector<Usage>()> ask_workers);

  // Marks `plan` as cached; the first query that reads it fills it. False, and no change, if it already is.
  bool Cache(const PlanPtr& plan, std::string name, StorageLevel level, const Settings& settings,
             const EvalContext& eval);
  // Absent unless `plan` as a whole is cached.
  std::optional<StorageLevel> Lookup(const PlanPtr& plan, const EvalContext& eval) const;
  // Null unless `plan` as a whole is cached and filled.
  std::shared_ptr<const Statistics> StatisticsOf(const PlanPtr& plan, const EvalContext& eval) const;
  // With `cascade`, as for a table, also drops the caches whose plans contain `plan`, whether or not it is cached.
  void Uncache(const PlanPtr& plan, const EvalContext& eval, bool cascade);
  // Drops the caches that read from there, as when a table is dropped. Locations are as in Source::Locations.
  void UncacheLocation(std::string_view location);
  void Clear();

  // These keep caches marked and forget their rows, so that the next query takes a new snapshot.
  // The caches whose plans contain `plan`, or read any source that it reads.
  void Refresh(const PlanPtr& plan, const EvalContext& eval);
  // The caches that read from there, or from above or below it.
  void RefreshLocation(std::string_view location);

  std::vector<CacheReport> Reports() const;

  // Replaces the largest cached parts of `plan`, subqueries included, with CacheScans. Never uses `except`, nor, if
  // that is set, a cache that is `plan` as a whole.
  PlanWithCaches UseCaches(const PlanPtr& plan, const EvalContext& eval, const CacheEntry* except = nullptr) const;

  using Entries = std::vector<std::shared_ptr<CacheEntry>>;
  Entries entries() const;
  // Null unless `plan` as a whole is cached.
  std::shared_ptr<CacheEntry> Find(const PlanPtr& plan, const EvalContext& eval) const;

 private:
  void RemoveIf(const std::function<bool(const CacheEntry&)>& test);

  const std::function<std::vector<Usage>()> ask_workers_;
  mutable std::mutex mutex_;
  Entries entries_;
  int64_t next_id_ = 1;
};

}  // namespace hearth
