#pragma once

#include "master/optimizer/estimate.h"
#include "master/stages/stage_graph.h"

namespace hearth {

// Carries the keys of a join's small side across the exchanges in its large side, so that rows which cannot match are
// dropped before they are sent. Within a fragment the executor does that by itself. Not thread-safe.
class RuntimeFilters {
 public:
  RuntimeFilters(StageGraph& graph, Estimator& estimator) : graph_(graph), estimator_(estimator) {}

  // Says that `join` needs only those rows of its other input that match one in `rows`, which hold input `side`.
  void Offer(const PlanPtr& join, size_t side, const StageRows& rows);
  // For a fragment that computes `plan` and is about to be cut off. Adds the filters that are worth their cost, and
  // waits for the stages that make them.
  StatusOr<Fragment> Apply(const PlanPtr& plan, Fragment fragment);

 private:
  struct Offered {
    PlanPtr join;
    size_t side = 0;
    StageRows rows;
  };
  // A node at which an offered filter may be applied.
  struct Target {
    const Offered* offered = nullptr;
    Exprs keys;  // For each of the join's keys, the column of the node that holds it, or null.
    Target* above = nullptr;
    bool applied_below = false;
  };

  void Trace(const PlanPtr& plan, Exprs keys, const Offered& offered, Target* above);
  StatusOr<bool> IsWorthwhile(const PlanPtr& plan, const Target& target);
  PlanPtr Filtered(const PlanPtr& input, const Target& target);

  StageGraph& graph_;
  Estimator& estimator_;
  std::deque<Offered> offered_;
  std::deque<Target> targets_;
  absl::flat_hash_map<PlanPtr, std::vector<Target*>> targets_at_;
};

}  // namespace hearth
