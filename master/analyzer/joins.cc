#include <algorithm>

#include "master/analyzer/binder.h"
#include "master/analyzer/errors.h"
#include "master/analyzer/relations.h"

namespace hearth::analysis {
namespace {

constexpr ErrorClass kConditionNotBoolean = AnalysisError("JOIN_CONDITION_IS_NOT_BOOLEAN_TYPE", "42K0E");
constexpr ErrorClass kUnknownUsingColumn = AnalysisError("UNRESOLVED_USING_COLUMN_FOR_JOIN", "42703");
constexpr ErrorClass kLateralJoinKind = AnalysisError("INVALID_LATERAL_JOIN_TYPE", "42613");

JoinKind KindOf(ast::Join::Kind kind) {
  constexpr JoinKind kKinds[] = {JoinKind::kInner, JoinKind::kInner, JoinKind::kLeft, JoinKind::kRight,
                                 JoinKind::kFull,  JoinKind::kSemi,  JoinKind::kAnti};
  return kKinds[static_cast<int>(kind)];
}

void Append(const ColumnSet& columns, bool made_nullable, NamedList& out) {
  for (const Named& column : columns) {
    out.push_back(column);
    if (made_nullable && !column.expr->nullable) {
      out.back().expr = MakeColumnRef({column.id(), column.name, column.type(), true});
    }
  }
}

// What can be named after a join of this kind. It has no plan yet.
std::shared_ptr<Scope> Combine(const Scope& left, const Scope& right, JoinKind kind) {
  using enum JoinKind;
  NamedList columns;
  NamedList hidden;
  columns.reserve(left.columns.size() + right.columns.size());
  Append(left.columns, kind == kRight || kind == kFull, columns);
  Append(left.hidden, kind == kRight || kind == kFull, hidden);
  if (kind != kSemi && kind != kAnti) {
    Append(right.columns, kind == kLeft || kind == kFull, columns);
    Append(right.hidden, kind == kLeft || kind == kFull, hidden);
  }
  return std::make_shared<Scope>(Scope{.columns = std::move(columns), .hidden = std::move(hidden)});
}

ast::Identifiers CommonNames(const Scope& left, const Scope& right, const Environment& env) {
  ast::Identifiers names;
  for (const Named& column : left.columns) {
    const bool is_first = left.columns.WithName(column.name, env.case_sensitive())[0] == &column;
    if (is_first && !right.columns.WithName(column.name, env.case_sensitive()).empty()) names.push_back(column.name);
  }
  return names;
}

StatusOr<size_t> FindUsingColumn(const Scope& side, std::string_view which, const std::string& name,
                                 const Environment& env) {
  const ColumnSet::Matches matches = side.columns.WithName(name, env.case_sensitive());
  if (!matches.empty()) return side.columns.IndexOf(matches[0]);
  std::vector<std::string> names;
  for (const Named& column : side.columns) names.push_back(column.name);
  return SqlError(kUnknownUsingColumn, "The {} side of the join has no column `{}`, only {}.", which, name,
                  QuoteAll(names));
}

// Each key appears once, and first. The columns that it stands for stay within reach of qualified names.
StatusOr<ScopePtr> JoinUsing(const Scope& left, const Scope& right, JoinKind kind, const ast::Identifiers& names,
                             const Environment& env) {
  const std::shared_ptr<Scope> joined = Combine(left, right, kind);
  const ColumnSet& all = joined->columns;
  Exprs equalities;
  NamedList values;
  NamedList hidden;
  std::vector<bool> is_key(left.columns.size() + right.columns.size());
  for (const std::string& name : names) {
    HEARTH_ASSIGN_OR_RETURN(const size_t in_left, FindUsingColumn(left, "left", name, env));
    HEARTH_ASSIGN_OR_RETURN(const size_t position, FindUsingColumn(right, "right", name, env));
    Exprs keys{left.columns[in_left].expr, right.columns[position].expr};
    HEARTH_RETURN_IF_ERROR(env.analysis.char_columns.PadComparison("=", keys, env));
    HEARTH_ASSIGN_OR_RETURN(equalities.emplace_back(), env.Call("=", {keys[0], keys[1]}));
    const size_t in_right = left.columns.size() + position;
    is_key[in_left] = is_key[in_right] = true;
    values.push_back(all[kind == JoinKind::kRight ? in_right : in_left]);
    if (kind == JoinKind::kFull) {
      HEARTH_ASSIGN_OR_RETURN(ExprPtr either, env.Call("coalesce", {all[in_left].expr, all[in_right].expr}));
      values.back() = {std::move(either), all[in_left].name};
    }
    if (kind == JoinKind::kRight || kind == JoinKind::kFull) hidden.push_back(all[in_left]);
    if (kind != JoinKind::kRight && in_right < all.size()) hidden.push_back(all[in_right]);
  }
  for (size_t i = 0; i < all.size(); ++i) {
    if (!is_key[i]) values.push_back(all[i]);
  }
  for (Named& column : hidden) {
    if (kind != JoinKind::kInner) env.analysis.outer_join_keys.insert(column.origin);
    joined->hidden.Add(std::move(column));
  }
  const ExprPtr condition = names.empty() ? nullptr : MakeAnd(std::move(equalities));
  joined->plan = MakePlan(Join{.kind = kind, .condition = condition}, {left.plan, right.plan});
  return ProjectOnto(joined, joined->plan, values);
}

}  // namespace

StatusOr<ScopePtr> ResolveAround(const ast::Join& node, const ast::Relations& inputs, const Environment& env) {
  const JoinKind kind = KindOf(node.kind);
  if (node.lateral && kind != JoinKind::kInner && kind != JoinKind::kLeft) {
    return SqlError(kLateralJoinKind, "A lateral join must be an inner, left or cross join.");
  }
  HEARTH_ASSIGN_OR_RETURN(const ScopePtr left, Resolve(*inputs[0], env));
  Block before(left);
  Binder lateral(env, before, Clause::kOther);
  Environment right_env = env;
  if (node.lateral) right_env.outer = &lateral;
  HEARTH_ASSIGN_OR_RETURN(const ScopePtr right, Resolve(*inputs[1], right_env));
  if (node.natural) return JoinUsing(*left, *right, kind, CommonNames(*left, *right, env), env);
  if (!node.using_columns.empty()) return JoinUsing(*left, *right, kind, node.using_columns, env);

  Join join{.kind = kind};
  std::vector<ColumnId> dropped = std::move(before.dropped);
  std::shared_ptr<Scope> joined = Combine(*left, *right, JoinKind::kInner);
  if (node.condition) {
    Block both(joined);
    Binder binder(env, both, Clause::kOther);
    binder.SetJoinSides(left.get(), right.get());
    HEARTH_ASSIGN_OR_RETURN(join.condition, binder.BindCondition(*node.condition, kConditionNotBoolean));
    dropped.insert(dropped.end(), both.dropped.begin(), both.dropped.end());
  }
  if (kind != JoinKind::kInner) joined = Combine(*left, *right, kind);
  joined->plan = MakePlan(std::move(join), {Expose(left->plan, dropped), Expose(right->plan, dropped)});
  return dropped.empty() ? joined : WithPlan(joined, joined->plan);
}

}  // namespace hearth::analysis
