#include "master/advisor/advisor.h"

#include "master/advisor/evidence.h"

namespace hearth {

int64_t advisor::Evidence::cores() const {
  int64_t total = 0;
  for (const WorkerInfo& worker : workers) total += worker.cores;
  return total;
}

int64_t advisor::Evidence::memory_limit() const {
  int64_t total = 0;
  for (const WorkerInfo& worker : workers) total += worker.memory_limit;
  return total;
}

std::vector<Advice> Advise(Engine& engine) {
  advisor::Evidence evidence{engine.history().Queries(), engine.caches().Reports(), engine.Workers()};
  std::erase_if(evidence.queries,
                [](const QueryInfoPtr& query) { return query->state != QueryState::kFinished || query->runs.empty(); });
  std::erase_if(evidence.workers, [](const WorkerInfo& worker) { return !worker.alive; });
  std::vector<Advice> advice;
  if (evidence.workers.empty()) return advice;
  AdviseOnTables(evidence, advice);
  AdviseOnCaches(evidence, advice);
  AdviseOnQueries(evidence, advice);
  return advice;
}

}  // namespace hearth
