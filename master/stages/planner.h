#pragma once

#include "master/stages/runtime_filters.h"
#include "master/stages/stage_graph.h"

namespace hearth {

// Where a query finds the rows of a cache.
struct CacheLayout {
  int64_t generation = 0;
  int32_t partitions = 0;
  std::map<WorkerId, std::vector<int32_t>> partitions_on;
  std::vector<std::vector<int>> key_fields;  // As in HashLayout, by field. Empty if no hash placed the rows.
  WorkerIds bucket_owners;
};

struct PlannerOptions {
  WorkerIds workers;
  WorkerId home = 0;  // Gets what is not worth spreading.
  // A side that is larger is shuffled if it can be, whatever the hints say.
  int64_t max_broadcast_bytes = std::numeric_limits<int64_t>::max();
  std::map<int64_t, CacheLayout> caches;  // Those that are filled.
  bool fills_cache = false;
  std::optional<std::vector<int32_t>> only_partitions;  // Of each Scan.
  bool describe = false;                                // Leave notes for EXPLAIN.
};

// Spreads an optimized plan over the workers. Stages start as they are cut, and their real sizes decide how the plan
// goes on. Not thread-safe.
class StagePlanner {
 public:
  StagePlanner(StageGraph& graph, const SourceContext& context, PlannerOptions options);

  // Returns the last fragment, for the caller to submit. `observed` says that a user can see its partitions.
  StatusOr<Fragment> Distribute(const PlanPtr& plan, bool observed);
  // Of the sources that were scanned. Absent for one that has none.
  const std::vector<std::optional<std::string>>& source_versions() const { return source_versions_; }

 private:
  friend class JoinPlanner;

  StatusOr<Fragment> PlanLeaf(const PlanPtr& plan);
  StatusOr<Fragment> PlanScan(Scan scan);
  Fragment PlanCacheScan(CacheScan scan);
  StatusOr<Fragment> PlanShared(const PlanPtr& plan, bool observed);
  StatusOr<Fragment> PlanUnion(const PlanPtr& plan, bool observed);
  StatusOr<Fragment> PlanAggregate(const PlanPtr& plan, Fragment input, bool observed);
  StatusOr<Fragment> PlanWindow(const Window& window, Fragment input, bool observed);
  StatusOr<Fragment> PlanSort(Sort sort, Fragment input, bool observed);
  Fragment PlanLimit(const Limit& limit, Fragment input, bool observed);
  StatusOr<Fragment> PlanRepartition(Repartition how, const Fragment& input, bool observed);
  Fragment PlanCoalesce(const Repartition& how, const Fragment& input);

  // Brings rows that agree on `keys` to one worker; with no keys, all rows.
  StatusOr<Fragment> Cluster(const Fragment& input, const Exprs& keys, bool observed);
  // The same for partial aggregates. If the data came in the order of a key, few of them need to move.
  StatusOr<Fragment> ClusterPartials(const Fragment& partials, const Exprs& keys, const PlanPtr& aggregate,
                                     bool observed);
  Fragment Gather(const Fragment& input);
  // `how.partitions` must be set. With `exact`, each bucket becomes a partition.
  StatusOr<Fragment> ShuffleByRange(const Fragment& input, const Repartition& how, bool exact);
  // From the sizes of the shuffles, unless adaptive execution is off. Skewed buckets of `splittable` may be spread.
  StatusOr<BucketPlan> PlanBuckets(const std::vector<StageRows>& shuffles, bool observed,
                                   const StageRows* splittable = nullptr);
  Fragment ReadHashed(const StageRows& rows, const BucketPlan& plan, bool split_skewed = true);
  // An exchange that the planner adds by itself.
  Repartition ImplicitHash(const Exprs& keys, bool observed) const;
  // Whether the user is owed exactly spark.sql.shuffle.partitions.
  bool Exact(bool observed) const;
  void NoteSkipped(const Fragment& input, const Repartition& how);
  // Absent unless all that is below `plan` stays on one worker.
  StatusOr<std::optional<WorkerId>> SoleWorker(const PlanPtr& plan);

  StageGraph& graph_;
  const SourceContext context_;
  const PlannerOptions options_;
  Estimator estimator_;
  RuntimeFilters filters_{graph_, estimator_};
  absl::flat_hash_map<PlanPtr, Fragment> leaves_;
  absl::flat_hash_map<PlanPtr, std::optional<WorkerId>> sole_workers_;
  absl::flat_hash_map<int64_t, StageRows> shared_;
  std::vector<std::optional<std::string>> source_versions_;
};

}  // namespace hearth
