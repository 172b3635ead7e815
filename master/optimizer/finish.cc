#include "master/optimizer/passes.h"
#include "master/optimizer/rewriting.h"

namespace hearth::optimizer {
namespace {

// A hint belongs to the nearest join above it, unless a union comes first.
JoinHint HintOf(const Plan& plan) {
  if (const Hint* hint = plan.As<Hint>()) return hint->hint;
  return plan.inputs.size() == 1 ? HintOf(*plan.input()) : JoinHint::kNone;
}

void TakeHints(Join& join, const Plans& inputs) {
  if (join.left_hint == JoinHint::kNone) join.left_hint = HintOf(*inputs[0]);
  if (join.right_hint == JoinHint::kNone) join.right_hint = HintOf(*inputs[1]);
  const bool broadcasts_left = join.left_hint == JoinHint::kBroadcast;
  if (broadcasts_left == (join.right_hint == JoinHint::kBroadcast)) return;
  // Rows without a match can be told only on the side that is not broadcast.
  if (join.kind == JoinKind::kInner || !broadcasts_left) join.build_left = broadcasts_left;
}

void ExtractKeys(Join& join, const Plan& right) {
  const ColumnSet right_columns = ColumnsOf(right);
  Exprs rest;
  for (const ExprPtr& term : Conjuncts(join.condition)) {
    if (std::optional<JoinKey> key = AsJoinKey(term, right_columns)) {
      join.keys.push_back(*std::move(key));
    } else {
      rest.push_back(term);
    }
  }
  join.condition = ConditionOf(std::move(rest));
}

PlanPtr FinishJoin(const PlanPtr& plan) {
  if (!plan->As<Join>()) return plan;
  Join join = *plan->As<Join>();
  TakeHints(join, plan->inputs);
  ExtractKeys(join, *plan->inputs[1]);
  return MakePlan(std::move(join), plan->inputs);
}

// Null unless only projections, and filters that the scan knows of, lie between `plan` and a Scan.
PlanPtr WithScanLimit(const PlanPtr& plan, int64_t rows) {
  if (plan->As<Scan>()) {
    Scan scan = *plan->As<Scan>();
    scan.limit = rows;
    return MakePlan(std::move(scan));
  }
  const bool passable = plan->As<Project>() || (plan->As<Filter>() && plan->input()->As<Scan>());
  const PlanPtr input = passable && IsDeterministicNode(*plan) ? WithScanLimit(plan->input(), rows) : nullptr;
  return input ? WithInputs(plan, {input}) : nullptr;
}

PlanPtr InformScan(const PlanPtr& plan) {
  if (const Filter* filter = plan->As<Filter>(); filter && plan->input()->As<Scan>() && IsDeterministicNode(*plan)) {
    Scan scan = *plan->input()->As<Scan>();
    scan.filters = Conjuncts(filter->condition);
    return WithInputs(plan, {MakePlan(std::move(scan))});
  }
  const std::optional<int64_t> rows = RowsNeeded(*plan);
  const PlanPtr input = rows ? WithScanLimit(plan->input(), *rows) : nullptr;
  return input ? WithInputs(plan, {input}) : plan;
}

}  // namespace

PlanPtr FinishJoins(const PlanPtr& plan) {
  return BottomUp(BottomUp(plan, FinishJoin),
                  [](const PlanPtr& node) { return node->As<Hint>() ? node->input() : node; });
}

PlanPtr InformScans(const PlanPtr& plan) { return BottomUp(plan, InformScan); }

}  // namespace hearth::optimizer
