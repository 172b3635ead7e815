#pragma once

#include "absl/container/flat_hash_map.h"
#include "common/plan/plan.h"

namespace hearth {

// Plans and expressions may hold one object in several places. All of these visit such an object once.

using PlanRewrite = std::function<PlanPtr(const PlanPtr&)>;
using Substitutions = absl::flat_hash_map<ColumnId, ExprPtr>;

// Rebuilds bottom-up, the plans of subqueries included. Where `rewrite` returns its argument throughout, so does this.
PlanPtr TransformPlan(const PlanPtr& plan, const PlanRewrite& rewrite);
// The same, but from the top: a result other than null replaces that whole subtree.
PlanPtr ReplaceSubplans(const PlanPtr& plan, const PlanRewrite& replace);
// Inputs and subqueries before the node that holds them.
void VisitPlan(const PlanPtr& plan, const std::function<void(const PlanPtr&)>& visit);

// The kSubquery expressions of one node, without those inside their plans.
Exprs SubqueriesOf(const Plan& plan);

// The same plan with a new id for each column that it defines, so that it can be used a second time. Outputs match by
// position. Outer references stay, and so does all that is below a Shared node.
PlanPtr CopyWithFreshIds(const PlanPtr& plan);

// The columns that a plan or its subqueries read but do not define, each once.
Attributes OuterReferences(const PlanPtr& plan);

// Replaces references to columns, in subqueries too.
ExprPtr Substitute(const ExprPtr& expr, const Substitutions& substitutions);

// Whether no expression in it or in its subqueries is random.
bool IsDeterministic(const PlanPtr& plan);

// `plan` with its columns passed on, by position, as `output`.
PlanPtr Rename(const PlanPtr& plan, const Attributes& output);

}  // namespace hearth
