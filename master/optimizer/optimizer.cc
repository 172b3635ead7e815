#include "master/optimizer/optimizer.h"

#include "master/optimizer/passes.h"

namespace hearth {
namespace {

using namespace optimizer;

PlanPtr Streamline(const PlanPtr& plan, const EvalContext& context) {
  return ApplyLocalRules(PruneColumns(PushFilters(plan, context)));
}

StatusOr<PlanPtr> MakeRunnable(PlanPtr plan, const EvalContext& context, const OptimizerOptions& options) {
  HEARTH_ASSIGN_OR_RETURN(plan, RemoveSubqueries(plan, context));
  // Without this a join written with commas would be a cross product.
  plan = PushFilters(plan, context, options);
  return FinishJoins(InlineSingleUses(plan));
}

StatusOr<PlanPtr> MakeFast(PlanPtr plan, const EvalContext& context) {
  HEARTH_ASSIGN_OR_RETURN(plan, RemoveSubqueries(SimplifyExprs(plan, context), context));
  HEARTH_RETURN_IF_ERROR(CheckConstants(plan, context));
  plan = Streamline(InlineStreamingSubplans(ShareRepeatedSubplans(MergeTallProjections(plan))), context);
  if (const PlanPtr filtered = FilterSharedSubplans(plan, context); filtered != plan) {
    plan = Streamline(filtered, context);
  }
  if (const PlanPtr regrouped = CascadeGroupingSets(SplitDistinctAggregates(plan)); regrouped != plan) {
    plan = Streamline(regrouped, context);
  }
  plan = PruneColumns(InlineSingleUses(OrderJoins(plan, context)));
  return InformScans(FinishJoins(ApplyLocalRules(plan)));
}

}  // namespace

StatusOr<PlanPtr> Optimize(const PlanPtr& plan, const EvalContext& context, const OptimizerOptions& options) {
  return options.optional_rewrites ? MakeFast(plan, context) : MakeRunnable(plan, context, options);
}

}  // namespace hearth
