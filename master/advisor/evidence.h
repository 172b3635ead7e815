#pragma once

#include "master/advisor/advisor.h"
#include "master/cache/cache_manager.h"
#include "master/engine/engine.h"
#include "master/history/history.h"

namespace hearth::advisor {

struct Evidence {
  std::vector<QueryInfoPtr> queries;  // Those that succeeded and ran something, oldest first.
  std::vector<CacheReport> caches;
  std::vector<WorkerInfo> workers;  // Those that are alive.

  int64_t cores() const;
  int64_t memory_limit() const;
};

// How tables are read and shuffled.
void AdviseOnTables(const Evidence& evidence, std::vector<Advice>& advice);
void AdviseOnCaches(const Evidence& evidence, std::vector<Advice>& advice);
// Each query is judged by its latest run.
void AdviseOnQueries(const Evidence& evidence, std::vector<Advice>& advice);

}  // namespace hearth::advisor
