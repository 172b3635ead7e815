#pragma once

#include "common/expr/function.h"
#include "common/plan/plan.h"

namespace hearth {

struct OptimizerOptions {
  // Otherwise only what a plan needs in order to run is done.
  bool optional_rewrites = true;
};

// Returns a plan with the same rows and the same output ids, names and types. It has no subquery, outer reference or
// Hint; its joins have their keys and build sides; and each Shared id is used at least twice. Thread-safe.
StatusOr<PlanPtr> Optimize(const PlanPtr& plan, const EvalContext& context, const OptimizerOptions& options = {});

}  // namespace hearth
