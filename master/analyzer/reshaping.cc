// Relations that turn rows into columns, or columns into rows.

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_join.h"
#include "common/functions/coercion.h"
#include "common/functions/text/values.h"
#include "common/settings/settings.h"
#include "master/analyzer/binder.h"
#include "master/analyzer/errors.h"
#include "master/analyzer/relations.h"

namespace hearth::analysis {
namespace {

constexpr ErrorClass kIncomparablePivot = AnalysisError("INCOMPARABLE_PIVOT_COLUMN", "42818");
constexpr ErrorClass kPivotWithoutAggregate = AnalysisError("MISSING_AGGREGATION", "42803");
constexpr ErrorClass kVaryingPivotValue = AnalysisError("NON_LITERAL_PIVOT_VALUES", "42K08");
constexpr ErrorClass kPivotValueType = AnalysisError("PIVOT_VALUE_DATA_TYPE_MISMATCH", "42K09");
constexpr ErrorClass kUnpivotNeedsValues = AnalysisError("UNPIVOT_REQUIRES_VALUE_COLUMNS", "428C4");
constexpr ErrorClass kUnpivotWidth = AnalysisError("UNPIVOT_VALUE_SIZE_MISMATCH", "428C4");
constexpr ErrorClass kUnpivotTypes = AnalysisError("UNPIVOT_VALUE_DATA_TYPE_MISMATCH", "42K09");
constexpr ErrorClass kUnknownStatistic{"UNRECOGNIZED_STATISTIC", "42704", ErrorKind::kIllegalArgument};

// The columns of `input` that none of `exprs` reads.
NamedList ColumnsNotIn(const Scope& input, const Exprs& exprs) {
  IdSet read;
  for (const ExprPtr& expr : exprs) {
    for (const Attribute& column : FreeColumns(*expr)) read.insert(column.id);
  }
  NamedList rest = input.columns.list();
  std::erase_if(rest, [&](const Named& column) { return read.contains(column.id()); });
  return rest;
}

std::string PivotValueName(const Expr& literal, const Environment& env) {
  if (literal.value.is_null()) return "null";
  return ValueToString(literal.value, literal.type, env.eval().time_zone, TextStyle::kCast);
}

StatusOr<NamedList> FindPivotValues(const PlanPtr& input, const ExprPtr& column, const Environment& env) {
  const int64_t most = env.context().settings.max_pivot_values;
  const NamedExpr key = NameExpr("value", column);
  PlanPtr plan = MakePlan(Aggregate{.keys = {key}}, {input});
  plan = MakePlan(Limit{.count = most + 1}, {plan});
  HEARTH_ASSIGN_OR_RETURN(ValueRows rows, env.context().run(plan));
  if (rows.size() > most) {
    return SqlError(kLimitExceeded, "The pivot column has more than {} values. List the ones you want.", most);
  }
  std::ranges::sort(rows, [](const auto& a, const auto& b) { return a[0] < b[0]; });
  NamedList values;
  for (std::vector<Value>& row : rows) {
    const ExprPtr literal = MakeLiteral(column->type, std::move(row[0]));
    values.push_back({literal, PivotValueName(*literal, env)});
  }
  return values;
}

StatusOr<NamedList> BindPivotValues(const ast::Expressions& written, const Type& type, Binder& binder,
                                    const Environment& env) {
  NamedList values;
  for (const ast::ExpressionPtr& expression : written) {
    HEARTH_ASSIGN_OR_RETURN(ExprPtr value, binder.Bind(*expression));
    if (!IsConstant(*value)) return SqlError(kVaryingPivotValue, "The values of a pivot must be constants.");
    HEARTH_ASSIGN_OR_RETURN(value, env.Fold(value));
    const StatusOr<ExprPtr> cast = env.Cast(value, type);
    if (!cast.ok()) {
      return SqlError(kPivotValueType, "A pivot value is of type {}, but its column is {}.", value->type.ToSql(),
                      type.ToSql());
    }
    HEARTH_ASSIGN_OR_RETURN(ExprPtr literal, env.Fold(cast));
    const bool aliased = expression->kind == ast::ExpressionKind::kAlias;
    values.push_back({std::move(literal), aliased ? expression->name[0] : PivotValueName(*value, env)});
  }
  return values;
}

// A cell that no row falls into is NULL if all the pivot's aggregates are numbers. Otherwise, as in Spark, it is the
// aggregate of no rows.
ExprPtr PivotCell(ExprPtr cell, const Expr& aggregate, bool all_numbers) {
  const Type& type = aggregate.type;
  if (all_numbers || aggregate.nullable || !(type.IsIntegral() || type.Is(TypeId::kArray))) return cell;
  const ExprPtr empty = MakeLiteral(type, type.IsIntegral() ? Value::Integer(0) : Value::List({}));
  return MakeCall("coalesce", type, {std::move(cell), empty}, false);
}

// Gives each aggregate of `grouped` a column for each value. Its columns are the keys, the pivot and the aggregates.
StatusOr<ScopePtr> SpreadValues(const PlanPtr& grouped, const NamedList& keys, const ExprPtr& pivot,
                                const NamedList& aggregates, const NamedList& values, const Environment& env) {
  const bool all_numbers = std::ranges::all_of(aggregates, [](const Named& aggregate) {
    return aggregate.type().IsNumeric() || aggregate.type().Is(TypeId::kBoolean);
  });
  Aggregation aggregation;
  NamedList columns = keys;
  for (const Named& key : keys) aggregation.AddKey(key.expr);
  for (const Named& value : values) {
    HEARTH_ASSIGN_OR_RETURN(const ExprPtr matches, env.Call("<=>", {pivot, value.expr}));
    for (const Named& aggregate : aggregates) {
      Expr pick = *MakeAggregateCall("first", aggregate.type(), {aggregate.expr}, true);
      pick.filter = matches;
      columns.push_back({PivotCell(aggregation.Add(std::make_shared<const Expr>(pick)), *aggregate.expr, all_numbers),
                         aggregates.size() == 1 ? value.name : absl::StrCat(value.name, "_", aggregate.name)});
    }
  }
  const ScopePtr spread = ScopeOf(aggregation.Build(grouped));
  const ScopePtr named = ProjectOnto(spread, spread->plan, columns);
  return ScopeOf(named->plan, named->columns.list());
}

struct UnpivotGroup {
  std::string name;
  Exprs values;
};

StatusOr<std::vector<UnpivotGroup>> BindUnpivotGroups(const ast::Unpivot& node, Binder& binder) {
  std::vector<UnpivotGroup> groups;
  for (const ast::Unpivot::Group& group : *node.groups) {
    HEARTH_ASSIGN_OR_RETURN(const NamedList columns, binder.BindAllNamed(group.columns));
    if (node.value_columns.size() == 1 && group.columns.size() == 1 && columns.size() != 1) {  // A star.
      for (const Named& column : columns) groups.push_back({column.name, {column.expr}});
      continue;
    }
    if (columns.size() != node.value_columns.size()) {
      return SqlError(kUnpivotWidth, "Each group of UNPIVOT must have {} columns.", node.value_columns.size());
    }
    const auto name_of = [](std::string* out, const Named& column) { *out += column.name; };
    groups.push_back({group.alias.value_or(absl::StrJoin(columns, "_", name_of)), ValuesOf(columns)});
  }
  return groups;
}

StatusOr<Attribute> UnpivotColumn(const std::string& name, const std::vector<UnpivotGroup>& groups, size_t position,
                                  const Environment& env) {
  Attribute column{NewColumnId(), name, groups[0].values[position]->type, false};
  for (const UnpivotGroup& group : groups) {
    const Expr& value = *group.values[position];
    const std::optional<Type> common = CommonTypeKeepingText(column.type, value.type, env);
    if (!common) {
      return SqlError(kUnpivotTypes, "The unpivoted columns mix {} and {}.", column.type.ToSql(), value.type.ToSql());
    }
    column.type = *common;
    column.nullable |= value.nullable;
  }
  return column;
}

StatusOr<ExprPtr> BindStatistic(const std::string& statistic, const ExprPtr& column, const Environment& env) {
  const std::string name = absl::AsciiStrToLower(statistic);
  const StatusOr<ExprPtr> number =
      column->type.IsNumeric() ? column : BindCast(column, TypeId::kDouble, EvalMode::kTry);
  if (name == "count" || name == "min" || name == "max" || name == "approx_count_distinct")
    return env.Call(name, {column});
  if (name == "mean" || name == "stddev") return env.Call(name, {number});
  if (name == "count_distinct") {
    Expr count = *MakeAggregateCall("count", TypeId::kLong, {column}, false);
    count.distinct = true;
    return std::make_shared<const Expr>(std::move(count));
  }
  double percent = 0;
  if (!name.ends_with('%') || !absl::SimpleAtod(name.substr(0, name.size() - 1), &percent) ||
      !(percent >= 0 && percent <= 100)) {
    return SqlError(kUnknownStatistic, "'{}' is not count, mean, stddev, min, max or a percentage.", statistic);
  }
  const StatusOr<ExprPtr> ranked = column->type.Is(TypeId::kDecimal) ? env.Cast(column, TypeId::kDouble) : number;
  return env.Call("percentile_approx", {ranked, MakeLiteral(TypeId::kDouble, Value::Real(percent / 100))});
}

}  // namespace

StatusOr<ScopePtr> Apply(const ast::Pivot& node, const ScopePtr& input, const Environment& env) {
  Block block(input);
  block.grouped = true;
  Binder key_binder(env, block, Clause::kOther);
  HEARTH_ASSIGN_OR_RETURN(const ExprPtr pivot, key_binder.Bind(*node.column));
  if (!IsOrderable(pivot->type)) return SqlError(kIncomparablePivot, "A pivot cannot be on {}.", pivot->type.ToSql());
  HEARTH_ASSIGN_OR_RETURN(NamedList aggregates, Binder(env, block, Clause::kHaving).BindAllNamed(node.aggregates));
  for (const Named& aggregate : aggregates) {
    if (!block.aggregation.IsReadBy(*aggregate.expr) && !IsConstant(*aggregate.expr))
      return SqlError(kPivotWithoutAggregate, "A pivot computes aggregates, and `{}` is none.", aggregate.name);
  }
  NamedList keys;
  if (node.group_by) {
    HEARTH_ASSIGN_OR_RETURN(keys, Binder(env, block, Clause::kGroupBy).BindAllNamed(*node.group_by));
  } else {
    Exprs mentioned = block.aggregation.calls();
    mentioned.push_back(pivot);
    keys = ColumnsNotIn(*input, mentioned);
  }
  HEARTH_ASSIGN_OR_RETURN(const NamedList values, node.values.empty()
                                                      ? FindPivotValues(block.InputPlan(), pivot, env)
                                                      : BindPivotValues(node.values, pivot->type, key_binder, env));
  for (Named& key : keys) {
    HEARTH_RETURN_IF_ERROR(block.AddKey(key.expr, env).status());
    key = block.Add(key);
  }
  block.aggregation.AddKey(pivot);
  const ExprPtr pivot_column = block.Add({pivot, "pivot"}).expr;
  for (Named& aggregate : aggregates) aggregate = block.Add({aggregate.expr, aggregate.name});
  HEARTH_ASSIGN_OR_RETURN(const PlanPtr grouped, block.Build(env));
  return SpreadValues(grouped, keys, pivot_column, aggregates, values, env);
}

StatusOr<ScopePtr> Apply(const ast::Unpivot& node, const ScopePtr& input, const Environment& env) {
  Block block(input);
  Binder binder(env, block, Clause::kOther);
  HEARTH_ASSIGN_OR_RETURN(NamedList ids, binder.BindAllNamed(node.ids.value_or(ast::Expressions())));
  std::vector<UnpivotGroup> groups;
  if (node.groups) {
    HEARTH_ASSIGN_OR_RETURN(groups, BindUnpivotGroups(node, binder));
  } else if (node.value_columns.size() == 1) {
    for (const Named& column : ColumnsNotIn(*input, ValuesOf(ids))) groups.push_back({column.name, {column.expr}});
  }
  if (groups.empty()) return SqlError(kUnpivotNeedsValues, "There is no column to unpivot.");
  if (!node.ids) {
    Exprs unpivoted;
    for (const UnpivotGroup& group : groups) unpivoted.append_range(group.values);
    ids = ColumnsNotIn(*input, unpivoted);
  }
  Expand expand;
  for (const Named& id : ids) expand.output.push_back(NameExpr(id.name, id.expr).attribute);
  expand.output.push_back({NewColumnId(), node.name_column, TypeId::kString, false});
  Exprs missing;
  for (const std::string& name : node.value_columns) {
    HEARTH_ASSIGN_OR_RETURN(expand.output.emplace_back(), UnpivotColumn(name, groups, missing.size(), env));
    missing.push_back(MakePredicate("isnull", {MakeColumnRef(expand.output.back())}));
  }
  for (const UnpivotGroup& group : groups) {
    Exprs& row = expand.projections.emplace_back(ValuesOf(ids));
    row.push_back(MakeString(group.name));
    for (const ExprPtr& value : group.values)
      row.push_back(ImplicitCast(value, expand.output[row.size()].type, env.ansi()));
  }
  PlanPtr plan = MakePlan(std::move(expand), {block.InputPlan()});
  if (!node.include_nulls) plan = MakePlan(Filter{MakePredicate("not", {MakeAnd(std::move(missing))})}, {plan});
  NamedList columns = ColumnsOf(plan->output);
  for (size_t i = 0; i < ids.size(); ++i) columns[i].qualifier = ids[i].qualifier;
  return ScopeOf(std::move(plan), std::move(columns));
}

StatusOr<ScopePtr> Apply(const ast::Summary& node, const ScopePtr& input, const Environment& env) {
  HEARTH_ASSIGN_OR_RETURN(NamedList columns, BindColumnNames(node.columns, input, env));
  std::erase_if(columns,
                [](const Named& column) { return !column.type().IsNumeric() && !column.type().Is(TypeId::kString); });
  Expand expand{.output = {{NewColumnId(), "summary", TypeId::kString}}};
  for (const Named& column : columns) expand.output.push_back({NewColumnId(), column.name, TypeId::kString});
  Aggregation aggregation;
  aggregation.Add(MakeAggregateCall("count", TypeId::kLong, {}, false));  // So that there is a row to expand.
  const auto collect = [&](const ExprPtr& part) {
    return part->kind == ExprKind::kAggregate ? aggregation.Add(part) : part;
  };
  for (const std::string& statistic : node.statistics) {
    Exprs& row = expand.projections.emplace_back(1, MakeString(statistic));
    for (const Named& column : columns) {
      HEARTH_ASSIGN_OR_RETURN(const ExprPtr value,
                              env.Cast(BindStatistic(statistic, column.expr, env), TypeId::kString));
      row.push_back(Transform(value, collect));
    }
  }
  return ScopeOf(MakePlan(std::move(expand), {aggregation.Build(input->plan)}));
}

}  // namespace hearth::analysis
