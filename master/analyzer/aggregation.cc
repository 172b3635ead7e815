#include "master/analyzer/aggregation.h"

#include <algorithm>

#include "common/plan/walk.h"
#include "master/analyzer/errors.h"
#include "master/analyzer/fields.h"

namespace hearth::analysis {
namespace {

constexpr ErrorClass kMissingAggregation = AnalysisError("MISSING_AGGREGATION", "42803");
constexpr ErrorClass kMissingGroupBy = AnalysisError("MISSING_GROUP_BY", "42803");
constexpr ErrorClass kUngroupedSubquery =
    AnalysisError("SCALAR_SUBQUERY_IS_IN_GROUP_BY_OR_AGGREGATE_FUNCTION", "0A000");
constexpr ErrorClass kGroupingWithoutSets = AnalysisError("UNSUPPORTED_GROUPING_EXPRESSION", "42K0E");
constexpr ErrorClass kGroupingColumnMismatch = AnalysisError("GROUPING_COLUMN_MISMATCH", "42803");
constexpr ErrorClass kGroupingIdColumnMismatch = AnalysisError("GROUPING_ID_COLUMN_MISMATCH", "42803");
constexpr ErrorClass kDistinctMap = AnalysisError("UNSUPPORTED_FEATURE.SET_OPERATION_ON_MAP_TYPE", "0A000");

// For a call one of whose arguments has become nullable.
bool MayYieldNull(const Expr& call) {
  if (call.IsCall("coalesce")) return std::ranges::all_of(call.args, &Expr::nullable);
  return !call.IsCall("isnull") && !call.IsCall("isnotnull") && !call.IsCall("<=>") && !call.IsCall("make_struct") &&
         !call.IsCall("array");
}

// The same type, in which any nested value may be NULL.
Type WithNullableContents(const Type& type) {
  if (!type.IsNested()) return type;
  Schema fields = type.fields();
  for (Field& field : fields) field = {field.name, WithNullableContents(field.type), true};
  if (type.Is(TypeId::kArray)) return Type::Array(fields[0].type);
  return type.Is(TypeId::kMap) ? Type::Map(fields[0].type, fields[1].type) : Type::Struct(std::move(fields));
}

// Whether one is x + y and the other y + x, or the like.
bool IsSwapped(const Expr& a, const Expr& b) {
  return (a.IsCall("add") || a.IsCall("multiply") || a.IsCall("=")) && b.IsCall(a.name) && a.type == b.type &&
         a.mode == b.mode && SameExpr(*a.args[0], *b.args[1]) && SameExpr(*a.args[1], *b.args[0]);
}

}  // namespace

ExprPtr Aggregation::Add(const ExprPtr& call) {
  std::vector<size_t>& alike = aggregates_by_hash_[HashExpr(*call)];
  for (const size_t index : alike) {
    if (SameExpr(*aggregates_[index].expr, *call)) return MakeColumnRef(aggregates_[index].attribute);
  }
  alike.push_back(aggregates_.size());
  aggregates_.push_back(NameExpr(call->name, call));
  results_.insert(aggregates_.back().attribute.id);
  return MakeColumnRef(aggregates_.back().attribute);
}

ExprPtr Aggregation::AddGroupingCall(Exprs keys, bool is_id) {
  const Attribute result{NewColumnId(), "grouping", is_id ? TypeId::kLong : TypeId::kByte, false};
  grouping_calls_[result.id] = {std::move(keys), is_id};
  results_.insert(result.id);
  return MakeColumnRef(result);
}

size_t Aggregation::AddKey(const ExprPtr& key, const ExprPtr& value) {
  if (const std::optional<size_t> known = FindKey(*key)) return *known;
  if (key->is_column()) {
    column_keys_[key->column] = keys_.size();
  } else {
    computed_keys_.push_back(keys_.size());
  }
  written_keys_.push_back(key);
  keys_.push_back(key->is_column() && !value ? PassThrough({key->column, key->name, key->type, key->nullable})
                                             : NameExpr(key->is_column() ? key->name : "key", value ? value : key));
  return keys_.size() - 1;
}

void Aggregation::UseGroupingSets(GroupingSets sets) {
  sets_ = std::move(sets);
  grouping_id_ = {NewColumnId(), "spark_grouping_id", TypeId::kLong, false};
  for (NamedExpr& key : keys_) {
    key.attribute.id = NewColumnId();
    key.attribute.nullable = true;
  }
}

Exprs Aggregation::calls() const {
  Exprs calls;
  for (const NamedExpr& aggregate : aggregates_) calls.push_back(aggregate.expr);
  return calls;
}

bool Aggregation::IsReadBy(const Expr& expr) const {
  return has_calls() && AnyNode(expr, [&](const Expr& node) { return results_.contains(node.column); });
}

std::optional<size_t> Aggregation::FindKey(const Expr& expr) const {
  if (expr.is_column()) {
    const auto found = column_keys_.find(expr.column);
    return found == column_keys_.end() ? std::nullopt : std::optional(found->second);
  }
  for (const size_t index : computed_keys_) {
    // A literal that only equals a key, such as the 2 in round(x, 2), must stay a literal.
    const Expr& key = *written_keys_[index];
    if (&key == &expr || (!expr.is_literal() && (SameExpr(key, expr) || IsSwapped(key, expr)))) return index;
  }
  return std::nullopt;
}

Status Aggregation::NotGrouped(const Expr& column) const {
  if (keys_.empty()) {
    return SqlError(kMissingGroupBy, "The query aggregates all rows, so `{}` needs an aggregate or a GROUP BY.",
                    column.name);
  }
  return SqlError(kMissingAggregation,
                  "`{}` is neither in GROUP BY nor inside an aggregate. Add it to GROUP BY, or use any_value({}).",
                  column.name, column.name);
}

StatusOr<ExprPtr> Aggregation::Rewrite(const ExprPtr& expr, const IdSet& input, const Environment& env) const {
  if (const std::optional<size_t> key = FindKey(*expr)) return MakeColumnRef(keys_[*key].attribute);
  if (expr->is_column()) {
    if (input.contains(expr->column)) return NotGrouped(*expr);
    const auto call = grouping_calls_.find(expr->column);
    return call == grouping_calls_.end() ? expr : RewriteGroupingCall(call->second, env);
  }
  Exprs args;
  bool more_nullable = false;
  for (const ExprPtr& arg : expr->args) {
    HEARTH_ASSIGN_OR_RETURN(args.emplace_back(), Rewrite(arg, input, env));
    more_nullable |= args.back()->nullable && !arg->nullable;
  }
  ExprPtr filter;
  if (expr->filter) {
    HEARTH_ASSIGN_OR_RETURN(filter, Rewrite(expr->filter, input, env));
  }
  ExprPtr result = expr;
  if (args != expr->args || filter != expr->filter) {
    Expr copy = *expr;
    copy.args = std::move(args);
    copy.filter = std::move(filter);
    if (more_nullable) {
      copy.nullable |= MayYieldNull(copy);
      copy.type = WithNullableContents(copy.type);
    }
    result = std::make_shared<const Expr>(std::move(copy));
  }
  return expr->subquery ? RewriteSubquery(result, input) : result;
}

StatusOr<ExprPtr> Aggregation::RewriteSubquery(const ExprPtr& expr, const IdSet& input) const {
  Substitutions renamed;
  for (const Attribute& reference : OuterReferences(expr->subquery)) {
    if (!input.contains(reference.id)) continue;
    const auto key = column_keys_.find(reference.id);
    if (key == column_keys_.end()) {
      return SqlError(kUngroupedSubquery, "The subquery reads `{}`, which is not in GROUP BY.", reference.name);
    }
    if (keys_[key->second].attribute.id != reference.id)
      renamed[reference.id] = MakeColumnRef(keys_[key->second].attribute);
  }
  return renamed.empty() ? expr : Substitute(expr, renamed);
}

StatusOr<ExprPtr> Aggregation::RewriteGroupingCall(const GroupingCall& call, const Environment& env) const {
  if (!sets_) return SqlError(kGroupingWithoutSets, "grouping() and grouping_id() need GROUPING SETS, CUBE or ROLLUP.");
  const ExprPtr id = MakeColumnRef(grouping_id_);
  if (call.is_id) {
    bool matches = call.keys.empty() || call.keys.size() == keys_.size();
    for (size_t i = 0; matches && i < call.keys.size(); ++i) matches = FindKey(*call.keys[i]) == i;
    if (matches) return id;
    return SqlError(kGroupingIdColumnMismatch, "grouping_id() takes no columns, or all grouping columns in order.");
  }
  const std::optional<size_t> key = FindKey(*call.keys[0]);
  if (!key) return SqlError(kGroupingColumnMismatch, "The argument of grouping() is not a grouping column.");
  const int bit = static_cast<int>(keys_.size() - 1 - *key);
  HEARTH_ASSIGN_OR_RETURN(ExprPtr value, env.Call("&", {env.Call("shiftright", {id, MakeInt(bit)}), MakeLong(1)}));
  return MakeCall("cast", TypeId::kByte, {std::move(value)}, false);
}

PlanPtr Aggregation::Build(const PlanPtr& input) const {
  return sets_ ? BuildGroupingSets(input) : MakePlan(Aggregate{keys_, aggregates_}, {input});
}

// Each row is repeated for each set, with NULL for the keys that the set lacks.
PlanPtr Aggregation::BuildGroupingSets(const PlanPtr& input) const {
  Expand expand;
  Exprs carried;
  Substitutions copies;
  for (const Attribute& column : input->output) {
    carried.push_back(MakeColumnRef(column));
    expand.output.push_back({NewColumnId(), column.name, column.type, column.nullable});
    copies[column.id] = MakeColumnRef(expand.output.back());
  }
  Aggregate aggregate;
  const auto add_key = [&](const Attribute& key) {
    expand.output.push_back(key);
    aggregate.keys.push_back(PassThrough(key));
  };
  std::vector<NamedExpr> computed;
  Exprs key_values;
  for (const NamedExpr& key : keys_) {
    add_key(key.attribute);
    if (!key.expr->is_column()) computed.push_back(NameExpr(key.attribute.name, key.expr));
    key_values.push_back(key.expr->is_column() ? key.expr : MakeColumnRef(computed.back().attribute));
  }
  add_key(grouping_id_);

  absl::flat_hash_set<uint64_t> masks;
  for (const std::vector<size_t>& set : *sets_) {
    Exprs& row = expand.projections.emplace_back(carried);
    uint64_t mask = 0;
    for (size_t i = 0; i < keys_.size(); ++i) {
      const bool present = std::ranges::find(set, i) != set.end();
      mask = mask << 1 | !present;
      row.push_back(present ? key_values[i] : MakeLiteral(key_values[i]->type, {}));
    }
    row.push_back(MakeLong(static_cast<int64_t>(mask)));
    masks.insert(mask);
  }
  if (masks.size() < sets_->size()) {  // A set that is listed twice yields its groups twice.
    add_key({NewColumnId(), "grouping_set", TypeId::kLong, false});
    for (size_t i = 0; i < sets_->size(); ++i) expand.projections[i].push_back(MakeLong(i));
  }
  for (const NamedExpr& call : aggregates_)
    aggregate.aggregates.push_back({call.attribute, Substitute(call.expr, copies)});
  return MakePlan(std::move(aggregate), {MakePlan(std::move(expand), {Extend(input, std::move(computed))})});
}

Status AsUnresolvedIfUngrouped(const Status& status) {
  if (!HasClass(status, kMissingAggregation) && !HasClass(status, kMissingGroupBy)) return status;
  return SqlError(kUnresolvedWithSuggestion, "{}", status.message());
}

Status CheckDistinctKey(const Attribute& column) {
  if (!ContainsMap(column.type)) return OkStatus();
  return SqlError(kDistinctMap, "Rows cannot be compared, because `{}` is of type {}.", column.name,
                  column.type.ToSql());
}

StatusOr<PlanPtr> Distinct(const PlanPtr& plan) {
  Aggregate aggregate;
  for (const Attribute& column : plan->output) {
    HEARTH_RETURN_IF_ERROR(CheckDistinctKey(column));
    aggregate.keys.push_back(PassThrough(column));
  }
  if (aggregate.keys.empty()) return MakePlan(Limit{.count = 1}, {plan});
  return MakePlan(std::move(aggregate), {plan});
}

}  // namespace hearth::analysis
