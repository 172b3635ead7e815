#include <algorithm>

#include "master/optimizer/passes.h"
#include "master/optimizer/rewriting.h"

// Each rule returns the plan that it was given if it does not apply.
namespace hearth::optimizer {
namespace {

PlanPtr ApplyRules(const PlanPtr& plan);

// An operator over no rows yields none, unless it makes a row of its own or keeps those of another input.
PlanPtr PropagateEmpty(const PlanPtr& plan) {
  using enum JoinKind;
  const auto is_empty = [](const PlanPtr& input) { return IsEmpty(*input); };
  if (std::ranges::none_of(plan->inputs, is_empty)) return plan;
  if (const Aggregate* aggregate = plan->As<Aggregate>(); aggregate && aggregate->keys.empty()) return plan;
  if (const Join* join = plan->As<Join>()) {
    if (join->kind == kAnti) return plan->inputs[0];
    const bool needs_both = join->kind == kInner || join->kind == kSemi;
    if (!needs_both && (join->kind == kFull || !is_empty(plan->inputs[0]))) return plan;
  } else if (plan->As<Union>()) {
    Plans inputs = plan->inputs;
    std::erase_if(inputs, is_empty);
    if (inputs.size() == 1) return Rename(inputs[0], plan->output);
    if (inputs.size() > 1) return WithInputs(plan, std::move(inputs));
  } else if (plan->As<Repartition>()) {
    return plan;
  }
  return MakeEmpty(plan->output);
}

PlanPtr FlattenUnions(const PlanPtr& plan) {
  if (!plan->As<Union>()) return plan;
  Plans inputs;
  for (const PlanPtr& input : plan->inputs) {
    const std::span<const PlanPtr> parts = input->As<Union>() ? std::span(input->inputs) : std::span(&input, 1);
    inputs.insert(inputs.end(), parts.begin(), parts.end());
  }
  return WithInputs(plan, std::move(inputs));
}

// Calls that are written alike, as in SUM(x) beside AVG(x), are computed once.
PlanPtr MergeEqualAggregates(const PlanPtr& plan) {
  const Aggregate* aggregate = plan->As<Aggregate>();
  if (!aggregate || aggregate->aggregates.size() < 2) return plan;
  Aggregate merged{.keys = aggregate->keys, .partial = aggregate->partial};
  Project project;
  for (const NamedExpr& key : aggregate->keys) project.columns.push_back(PassThrough(key.attribute));
  ExprSet calls;
  for (const NamedExpr& call : aggregate->aggregates) {
    const size_t position = calls.Add(call.expr);
    if (position == merged.aggregates.size()) merged.aggregates.push_back(call);
    project.columns.push_back({call.attribute, MakeColumnRef(merged.aggregates[position].attribute)});
  }
  if (merged.aggregates.size() == aggregate->aggregates.size()) return plan;
  return MakePlan(std::move(project), {MakePlan(std::move(merged), plan->inputs)});
}

PlanPtr WithoutOrder(const PlanPtr& plan) {
  if (const Sort* sort = plan->As<Sort>(); sort && !sort->limit) return WithoutOrder(plan->input());
  const bool keeps_order = (plan->As<Project>() || plan->As<Filter>()) && IsDeterministicNode(*plan);
  return keeps_order ? WithInputs(plan, {WithoutOrder(plan->input())}) : plan;
}

bool IgnoresOrder(const NamedExpr& call) {
  const std::string& name = call.expr->name;
  return name == "count" || name == "min" || name == "max" || (name == "sum" && !call.expr->type.IsReal());
}

// Nothing can tell in what order rows reach a join, a sort or such aggregates.
PlanPtr DropNeedlessSorts(const PlanPtr& plan) {
  const Aggregate* aggregate = plan->As<Aggregate>();
  const bool ignores_order =
      plan->As<Join>() || (plan->As<Sort>() && plan->As<Sort>()->global) ||
      (aggregate && !aggregate->aggregates.empty() && std::ranges::all_of(aggregate->aggregates, IgnoresOrder));
  return ignores_order && IsDeterministicNode(*plan) ? MapInputs(plan, WithoutOrder) : plan;
}

// Whether a limit at or near the top keeps `plan` to so many rows.
bool IsLimitedTo(const Plan& plan, int64_t rows) {
  if (plan.As<Project>()) return IsLimitedTo(*plan.input(), rows);
  if (IsEmpty(plan)) return true;
  const Sort* sort = plan.As<Sort>();
  const std::optional<int64_t> limit = plan.As<Limit>()       ? plan.As<Limit>()->count
                                       : sort && sort->global ? sort->limit
                                                              : std::nullopt;
  return limit && *limit <= rows;
}

PlanPtr LimitTo(const PlanPtr& plan, int64_t rows) {
  return IsLimitedTo(*plan, rows) ? plan : ApplyRules(MakePlan(Limit{.count = rows}, {plan}));
}

// The first rows of a projection, a sort, a union or a left join need only as many rows of their inputs.
PlanPtr PushLimit(const PlanPtr& plan) {
  const Limit* limit = plan->As<Limit>();
  if (!RowsNeeded(*plan)) return plan;
  const int64_t rows = *RowsNeeded(*plan);
  if (*limit->count == 0) return MakeEmpty(plan->output);
  const PlanPtr& input = plan->input();
  if (limit->offset == 0 && IsLimitedTo(*input, rows)) return input;
  if (input->As<Project>() && IsDeterministicNode(*input)) {
    return WithInputs(input, {ApplyRules(WithInputs(plan, input->inputs))});
  }
  if (const Sort* sort = input->As<Sort>(); sort && sort->global && !IsLimitedTo(*input, rows)) {
    return WithInputs(plan, {MakePlan(Sort{sort->keys, /*global=*/true, rows}, input->inputs)});
  }
  if (const Limit* inner = input->As<Limit>(); inner && !inner->from_end && !IsLimitedTo(*input, rows)) {
    return WithInputs(plan, {ApplyRules(MakePlan(Limit{rows, inner->offset}, input->inputs))});
  }
  if (input->As<Union>()) {
    return WithInputs(plan, {MapInputs(input, [&](const PlanPtr& part) { return LimitTo(part, rows); })});
  }
  if (const Join* join = input->As<Join>(); join && join->kind == JoinKind::kLeft) {
    return WithInputs(plan, {WithInputs(input, {LimitTo(input->inputs[0], rows), input->inputs[1]})});
  }
  return plan;
}

PlanPtr ApplyRules(const PlanPtr& plan) {
  static constexpr PlanPtr (*kRules[])(const PlanPtr&) = {PropagateEmpty,       FlattenUnions,     AbsorbProject,
                                                          MergeEqualAggregates, DropNeedlessSorts, PushLimit};
  for (const auto rule : kRules) {
    if (PlanPtr changed = rule(plan); changed != plan) return ApplyRules(changed);
  }
  return plan;
}

}  // namespace

PlanPtr ApplyLocalRules(const PlanPtr& plan) { return BottomUp(plan, ApplyRules); }

}  // namespace hearth::optimizer
