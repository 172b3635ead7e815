#include "common/sources/files/condition.h"

#include <algorithm>
#include <cmath>

namespace hearth {
namespace {

constexpr size_t kMaxRanges = 256;

// The position of the column that `expr` reads as it is stored.
std::optional<int> FieldOf(const Expr& expr, const Attributes& columns) {
  if (expr.IsCall("cast")) {
    const Type& from = expr.args[0]->type;
    const bool keeps_values = from.IsExactNumeric() && expr.type.IsExactNumeric() &&
                              from.scale() == expr.type.scale() && expr.type.range().Contains(from.range());
    return keeps_values ? FieldOf(*expr.args[0], columns) : std::nullopt;
  }
  const auto found = std::ranges::find(columns, expr.column, &Attribute::id);
  if (!expr.is_column() || found == columns.end() || expr.type.IsNested()) return std::nullopt;
  return found - columns.begin();
}

std::optional<Condition> FromComparison(const Expr& call, const Attributes& columns) {
  const bool flipped = call.args[0]->is_literal();
  const Expr& literal = *call.args[flipped ? 0 : 1];
  const std::optional<int> field = FieldOf(*call.args[flipped ? 1 : 0], columns);
  if (!field || !literal.is_literal() || literal.value.is_null()) return std::nullopt;
  if (call.name == "=") return Condition{*field, false, {{literal.value, literal.value}}};
  const bool from_above = call.name.starts_with('<') != flipped;
  Value end = literal.value;
  if (call.name.size() == 1 && end.kind() == Value::Kind::kInteger) {
    end = Value::Integer(end.integer() + (from_above ? -1 : 1));
  }
  return Condition{*field, false, {from_above ? std::pair(Value(), end) : std::pair(end, Value())}};
}

std::optional<Condition> FromList(const Expr& call, const Attributes& columns) {
  const std::optional<int> field = FieldOf(*call.args[0], columns);
  if (!field || call.args.size() > kMaxRanges) return std::nullopt;
  Condition condition{*field};
  for (const ExprPtr& item : std::span(call.args).subspan(1)) {
    if (!item->is_literal()) return std::nullopt;
    if (!item->value.is_null()) condition.ranges.emplace_back(item->value, item->value);
  }
  return condition;
}

std::optional<Condition> FromAlternatives(const Expr& call, const Attributes& columns) {
  Condition all;
  for (const ExprPtr& term : call.args) {
    const std::optional<Condition> one = ToCondition(*term, columns);
    if (!one || (&term != &call.args[0] && one->field != all.field)) return std::nullopt;
    all.field = one->field;
    all.admits_null |= one->admits_null;
    all.ranges.insert(all.ranges.end(), one->ranges.begin(), one->ranges.end());
  }
  return all;
}

bool MayOverlap(const Value& low, const Value& high, const ValueBounds& bounds) {
  // NaN is above all numbers, and may be anywhere.
  const bool real = low.kind() == Value::Kind::kReal || high.kind() == Value::Kind::kReal;
  if (real && (high.is_null() || std::isnan(high.real()))) return true;
  return (high.is_null() || bounds.min.is_null() || !(high < bounds.min)) &&
         (low.is_null() || bounds.max.is_null() || !(bounds.max < low));
}

}  // namespace

bool Condition::MayHold(const ValueBounds& bounds) const {
  if (admits_null && bounds.may_have_nulls) return true;
  return bounds.may_have_values &&
         std::ranges::any_of(ranges, [&](const auto& range) { return MayOverlap(range.first, range.second, bounds); });
}

std::optional<Condition> ToCondition(const Expr& filter, const Attributes& columns) {
  if (filter.IsCall("in")) return FromList(filter, columns);
  if (filter.IsCall("or")) return FromAlternatives(filter, columns);
  for (const std::string_view comparison : {"=", "<", "<=", ">", ">="}) {
    if (filter.IsCall(comparison)) return FromComparison(filter, columns);
  }
  if (!filter.IsCall("isnull") && !filter.IsCall("isnotnull")) return std::nullopt;
  const std::optional<int> field = FieldOf(*filter.args[0], columns);
  if (!field) return std::nullopt;
  return filter.IsCall("isnull") ? Condition{*field, true} : Condition{*field, false, {{Value(), Value()}}};
}

void AddConditions(const std::vector<Condition>& conditions, PayloadWriter& payload) {
  payload.AddInt(conditions.size());
  for (const Condition& condition : conditions) {
    payload.AddInt(condition.field).AddInt(condition.admits_null).AddInt(condition.ranges.size());
    for (const auto& [low, high] : condition.ranges) payload.AddValue(low).AddValue(high);
  }
}

std::vector<Condition> ReadConditions(PayloadReader& payload) {
  std::vector<Condition> conditions(payload.ReadCount());
  for (Condition& condition : conditions) {
    condition.field = payload.ReadInt();
    condition.admits_null = payload.ReadInt();
    condition.ranges.resize(payload.ReadCount());
    for (auto& range : condition.ranges) range = {payload.ReadValue(), payload.ReadValue()};
  }
  return conditions;
}

}  // namespace hearth
