#pragma once

#include "master/cache/cache_entry.h"
#include "master/engine/cluster.h"
#include "master/stages/planner.h"

namespace hearth {

// An optimized plan, and the workers and snapshots that one attempt runs it on.
struct PreparedQuery {
  PlanPtr plan;
  Members members;
  int cores = 0;
  PlannerOptions options;
  std::vector<CacheContentsPtr> snapshots;
};

// Gets queries ready to be cut into stages, which includes filling the caches that they read. Thread-safe.
class Preparer {
 public:
  Preparer(Cluster& cluster, const CacheManager& caches) : cluster_(cluster), caches_(caches) {}

  // Fills or repairs the caches first. `filling` is the cache, if any, whose own plan this is.
  StatusOr<PreparedQuery> Prepare(const PlanPtr& plan, const QueryContext& context,
                                  const CacheEntry* filling = nullptr);
  // Runs nothing and needs no worker, so the result is only good for showing.
  StatusOr<PreparedQuery> Preview(const PlanPtr& plan, const QueryContext& context);
  // Returns the contents of each of `caches`.
  StatusOr<std::vector<CacheContentsPtr>> Fill(const std::vector<std::shared_ptr<CacheEntry>>& caches,
                                               const QueryContext& context);

 private:
  StatusOr<CacheContentsPtr> FillOrRepair(const CacheEntry& entry, const CacheContentsPtr& damaged,
                                          const QueryContext& reader);
  StatusOr<CacheContentsPtr> FillWhole(const CacheEntry& entry, const QueryContext& context);
  // Null if the lost rows cannot be made again as they were.
  StatusOr<CacheContentsPtr> Repair(const CacheEntry& entry, CacheContents contents, const QueryContext& reader);
  WorkerId EmptiestWorker(const Members& members);

  Cluster& cluster_;
  const CacheManager& caches_;
};

}  // namespace hearth
