#pragma once

#include "absl/container/flat_hash_map.h"
#include "common/base/error.h"
#include "common/plan/plan.h"

namespace hearth::analysis {

// Views, WITH tables and DataFrames let a short statement describe a vast plan. This refuses one as it grows, so that
// all later code may recurse through plans, expressions and types, and walk them as trees. One serves a whole query,
// and looks at each node once.
class SizeLimits {
 public:
  Status Check(const PlanPtr& plan) { return DepthOf(plan, 0).status(); }
  Status Check(const ExprPtr& expr) { return TermsOf(expr).status(); }

 private:
  StatusOr<int64_t> DepthOf(const PlanPtr& plan, int64_t above);
  StatusOr<int64_t> TermsOf(const ExprPtr& expr);

  absl::flat_hash_map<PlanPtr, int64_t> depths_;
  absl::flat_hash_map<ExprPtr, int64_t> terms_;
  int64_t total_terms_ = 0;
};

}  // namespace hearth::analysis
