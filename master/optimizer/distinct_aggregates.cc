// A DISTINCT call keeps its values in one table for each thread, and cannot be computed in parts. Where the values are
// many, grouping by them first does better: that can be partitioned, spilled and spread over workers.

#include <algorithm>

#include "master/optimizer/passes.h"
#include "master/optimizer/selectivity.h"
#include "master/optimizer/split_aggregate.h"

namespace hearth::optimizer {
namespace {

constexpr double kFewestValues = 200'000;
// With more groups than this, the keys alone divide the rows well enough.
constexpr double kMostGroups = 100'000;

// The arguments that all DISTINCT calls have, or none if they differ or the order of rows may matter.
Exprs CommonDistinctArguments(const Aggregate& aggregate) {
  Exprs common;
  for (const auto& [attribute, call] : aggregate.aggregates) {
    if (call->name == "first" || call->name == "last") return {};
    if (!call->distinct) continue;
    if (call->filter || (call->name != "count" && call->name != "sum")) return {};
    if (common.empty()) common = call->args;
    const auto same = [](const ExprPtr& a, const ExprPtr& b) { return SameExpr(*a, *b); };
    if (!std::ranges::equal(common, call->args, same)) return {};
  }
  return common;
}

PlanPtr GroupByArgumentsFirst(const PlanPtr& plan, const Exprs& arguments, Estimator& estimator) {
  const Aggregate& aggregate = *plan->As<Aggregate>();
  Aggregate others = aggregate;
  std::erase_if(others.aggregates, [](const NamedExpr& call) { return call.expr->distinct; });
  std::optional<SplitAggregate> split = SplitInTwo(others);
  if (!split) return plan;
  split->partial.partial = false;
  Exprs values;
  for (const ExprPtr& argument : arguments)
    values.push_back(MakeColumnRef(split->partial.keys.emplace_back(NameExpr(argument->name, argument)).attribute));
  const PlanPtr groups = MakePlan(split->partial, plan->inputs);
  if (estimator.Of(groups).rows < kFewestValues || estimator.Of(plan).rows > kMostGroups) return plan;
  for (const auto& [attribute, call] : aggregate.aggregates) {
    if (!call->distinct) continue;
    const auto plain = std::make_shared<Expr>(*call);
    plain->distinct = false;
    plain->args = values;
    split->merge.aggregates.push_back({attribute, plain});
    if (!split->finish.empty()) split->finish.push_back(PassThrough(attribute));
  }
  return Conform(split->Finish(groups), plan->output);
}

}  // namespace

PlanPtr SplitDistinctAggregates(const PlanPtr& plan) {
  Estimator estimator;
  return BottomUp(plan, [&](const PlanPtr& node) {
    const Aggregate* aggregate = node->As<Aggregate>();
    const Exprs arguments = aggregate ? CommonDistinctArguments(*aggregate) : Exprs();
    return arguments.empty() || !IsDeterministicNode(*node) ? node : GroupByArgumentsFirst(node, arguments, estimator);
  });
}

}  // namespace hearth::optimizer
