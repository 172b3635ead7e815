#include "master/optimizer/split_aggregate.h"

#include <algorithm>

namespace hearth {
namespace {

// A partial sum that overflowed to NULL would be skipped by the merge, as if it had no rows.
bool MayOverflowToNull(const Expr& sum) {
  constexpr int kSpareDigits = 10;
  if (sum.mode == EvalMode::kAnsi || sum.type.IsReal()) return false;
  if (sum.type.Is(TypeId::kDecimal)) return sum.type.precision() < sum.args[0]->type.precision() + kSpareDigits;
  return sum.mode == EvalMode::kTry;
}

// Whether applying the call to its own results gives the result for all their rows.
bool MergesItself(const Expr& call, bool grouped) {
  static constexpr std::string_view kAlways[] = {"min", "max", "bool_and", "bool_or", "bit_and", "bit_or", "bit_xor"};
  if (call.name == "sum") return !MayOverflowToNull(call);
  // A part without rows yields a NULL that must not count as a value.
  if (call.name == "first" || call.name == "last") return call.ignore_nulls || (grouped && !call.filter);
  return std::ranges::contains(kAlways, call.name);
}

ExprPtr MergeCall(const Expr& call, const Attribute& part) {
  auto merge = std::make_shared<Expr>(call);
  merge->args = {MakeColumnRef(part)};
  merge->filter = nullptr;
  return merge;
}

}  // namespace

PlanPtr SplitAggregate::Finish(PlanPtr partials) const {
  PlanPtr merged = MakePlan(merge, {std::move(partials)});
  return finish.empty() ? merged : MakePlan(Project{finish}, {std::move(merged)});
}

std::optional<SplitAggregate> SplitInTwo(const Aggregate& aggregate) {
  SplitAggregate split;
  split.partial.partial = true;
  split.merge.partial = aggregate.partial;
  for (const NamedExpr& key : aggregate.keys) {
    split.partial.keys.push_back(NameExpr(key.attribute.name, key.expr));
    split.merge.keys.push_back({key.attribute, MakeColumnRef(split.partial.keys.back().attribute)});
    split.finish.push_back(PassThrough(key.attribute));
  }
  bool counts = false;
  for (const auto& [attribute, call] : aggregate.aggregates) {
    if (call->distinct || (call->name != "count" && !MergesItself(*call, !aggregate.keys.empty()))) return std::nullopt;
    Attribute part = split.partial.aggregates.emplace_back(NameExpr(call->name, call)).attribute;
    part.nullable = true;  // An outer join may come between the steps.
    if (call->name == "count") {
      counts = true;
      const NamedExpr total = NameExpr("count", MakeAggregateCall("sum", call->type, {MakeColumnRef(part)}, true));
      split.merge.aggregates.push_back(total);
      split.finish.push_back(
          {attribute, MakeCall("coalesce", call->type, {MakeColumnRef(total.attribute), MakeLong(0)}, false)});
    } else {
      split.merge.aggregates.push_back({attribute, MergeCall(*call, part)});
      split.finish.push_back(PassThrough(attribute));
    }
  }
  if (!counts) split.finish.clear();
  return split;
}

}  // namespace hearth
