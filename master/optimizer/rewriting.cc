#include "master/optimizer/rewriting.h"

#include <algorithm>

#include "common/column/builder.h"

namespace hearth::optimizer {
namespace {

bool IsComparison(std::string_view name) {
  return name == "=" || name == "<>" || name == "<" || name == "<=" || name == ">" || name == ">=";
}

bool IsArithmetic(std::string_view name) { return name == "add" || name == "subtract" || name == "multiply"; }

// A divisor of at least 1 in size makes no number larger. One spare digit allows for rounding up.
bool DivisionCannotFail(const Expr& call) {
  const Type &dividend = call.args[0]->type, &divisor = call.args[1]->type;
  const Value& by = call.args[1]->value;
  if (!call.args[1]->is_literal() || by.is_null()) return false;
  if (call.type.IsReal()) return divisor.IsReal() && by.real() != 0;
  if (!call.type.Is(TypeId::kDecimal) || !dividend.Is(TypeId::kDecimal) || !divisor.IsExactNumeric()) return false;
  const int spare_digits = call.type.precision() - call.type.scale() - (dividend.precision() - dividend.scale());
  return by.integer() >= PowerOfTen(divisor.scale()) && spare_digits >= (call.type.scale() < dividend.scale());
}

bool CallCannotFail(const Expr& call) {
  static constexpr std::string_view kSafe[] = {"and",   "or",    "not",        "isnull",    "isnotnull", "<=>",
                                               "in",    "case",  "coalesce",   "substring", "year",      "month",
                                               "upper", "lower", "startswith", "endswith",  "contains"};
  if (call.name == "cast") {
    const Type& from = call.args[0]->type;
    return IsWidening(from, call.type) || (from.IsNumeric() && call.type.Is(TypeId::kDouble));
  }
  if (IsArithmetic(call.name)) {
    return call.type.IsReal() || (call.type.Is(TypeId::kDecimal) && call.type.precision() < Type::kMaxPrecision);
  }
  if (call.name == "divide") return DivisionCannotFail(call);
  if (call.name == "like") return call.args[1]->is_literal();
  return IsComparison(call.name) || std::ranges::contains(kSafe, call.name);
}

bool PropagatesNulls(const Expr& call, const FunctionRegistry& functions) {
  if (IsComparison(call.name) || IsArithmetic(call.name)) return true;
  if (call.name == "cast" || call.name == "not" || call.name == "divide" || call.name == "like") return true;
  const Function* function = functions.Find(call.name);
  return function && function->propagates_nulls;
}

// The = or <=> that is true for the same rows as `(a = b) IS TRUE`, or as `a = b OR (a IS NULL AND b IS NULL)`. Null
// for any other predicate.
ExprPtr AsEquality(const Expr& predicate) {
  if (predicate.args.size() != 2) return nullptr;
  for (const int side : {0, 1}) {
    const ExprPtr& equal = predicate.args[side];
    const Expr& other = *predicate.args[1 - side];
    if (!equal->IsCall("=")) continue;
    if (predicate.IsCall("<=>") && other.is_literal() && other.value.integer() != 0) return equal;
    const auto is_tested = [&](const ExprPtr& operand) {
      return std::ranges::any_of(other.args, [&](const ExprPtr& test) {
        return test->IsCall("isnull") && SameExpr(*test->args[0], *operand);
      });
    };
    if (predicate.IsCall("or") && other.IsCall("and") && other.args.size() == 2 &&
        std::ranges::all_of(equal->args, is_tested)) {
      return MakePredicate("<=>", equal->args);
    }
  }
  return nullptr;
}

}  // namespace

ColumnSet ColumnsOf(const Plan& plan) {
  ColumnSet columns(plan.output.size());
  for (const Attribute& column : plan.output) columns.insert(column.id);
  return columns;
}

void ForEachColumn(const Expr& expr, absl::FunctionRef<void(ColumnId)> visit) {
  if (expr.is_column()) return visit(expr.column);
  if (expr.kind == ExprKind::kLambda) {
    return ForEachColumn(*expr.args[0], [&](ColumnId id) {
      if (!std::ranges::contains(expr.parameters, id, &Attribute::id)) visit(id);
    });
  }
  for (const ExprPtr& arg : expr.args) ForEachColumn(*arg, visit);
  if (expr.filter) ForEachColumn(*expr.filter, visit);
}

void AddColumnsRead(const Expr& expr, ColumnSet& columns) {
  ForEachColumn(expr, [&](ColumnId id) { columns.insert(id); });
}

void AddColumnsRead(const Plan& plan, ColumnSet& columns) {
  for (const ExprPtr& expr : ExprsOf(plan)) AddColumnsRead(*expr, columns);
}

bool ReadsAny(const Expr& expr, const ColumnSet& columns) {
  bool any = false;
  ForEachColumn(expr, [&](ColumnId id) { any = any || columns.contains(id); });
  return any;
}

bool ReadsOnly(const Expr& expr, const ColumnSet& columns) {
  bool all = true;
  ForEachColumn(expr, [&](ColumnId id) { all = all && columns.contains(id); });
  return all;
}

size_t TreeSize(const Expr& expr, size_t limit) {
  size_t size = 0;
  AnyNode(expr, [&](const Expr&) { return ++size >= limit; });
  return size;
}

bool CannotFail(const Expr& expr) {
  return !AnyNode(expr, [](const Expr& node) {
    return !node.is_column() && !node.is_literal() && !(node.kind == ExprKind::kCall && CallCannotFail(node));
  });
}

bool IsWidening(const Type& from, const Type& to) {
  if (!from.IsExactNumeric() || !to.IsExactNumeric() || to.scale() < from.scale()) return false;
  const Int128 factor = PowerOfTen(to.scale() - from.scale());
  return Range{to.range().min / factor, to.range().max / factor}.Contains(from.range());
}

bool YieldsNull(const Expr& expr, const ColumnSet& columns, const FunctionRegistry& functions) {
  if (expr.is_column()) return columns.contains(expr.column);
  if (expr.kind != ExprKind::kCall) return false;
  const auto yields_null = [&](const ExprPtr& arg) { return YieldsNull(*arg, columns, functions); };
  if (expr.name == "in") return yields_null(expr.args[0]);
  if (expr.name == "coalesce") return std::ranges::all_of(expr.args, yields_null);
  return PropagatesNulls(expr, functions) && std::ranges::any_of(expr.args, yields_null);
}

bool RejectsNulls(const Expr& predicate, const ColumnSet& columns, const FunctionRegistry& functions) {
  const auto rejects = [&](const ExprPtr& term) { return RejectsNulls(*term, columns, functions); };
  if (predicate.IsCall("and")) return std::ranges::any_of(predicate.args, rejects);
  if (predicate.IsCall("or")) return std::ranges::all_of(predicate.args, rejects);
  return YieldsNull(predicate.IsCall("isnotnull") ? *predicate.args[0] : predicate, columns, functions);
}

ExprSet::ExprSet(const Exprs& exprs) {
  for (const ExprPtr& expr : exprs) Add(expr);
}

size_t ExprSet::Add(const ExprPtr& expr) {
  // Two random expressions differ even when they are written alike.
  if (IsDeterministic(*expr)) {
    const auto [entry, is_new] = positions_.try_emplace(expr, exprs_.size());
    if (!is_new) return entry->second;
  }
  exprs_.push_back(expr);
  return exprs_.size() - 1;
}

void EqualClasses::Equate(const ExprPtr& a, const ExprPtr& b) {
  const size_t first = members_.Add(a);
  const size_t second = members_.Add(b);
  while (parents_.size() < members_.exprs().size()) parents_.push_back(parents_.size());
  parents_[Root(second)] = Root(first);
}

size_t EqualClasses::Root(size_t member) {
  while (parents_[member] != member) member = parents_[member] = parents_[parents_[member]];
  return member;
}

std::vector<Exprs> EqualClasses::Classes() {
  std::vector<Exprs> classes(parents_.size());
  for (size_t i = 0; i < parents_.size(); ++i) classes[Root(i)].push_back(members_.exprs()[i]);
  std::erase_if(classes, [](const Exprs& members) { return members.empty(); });
  return classes;
}

void Append(Exprs& exprs, const Exprs& more) { exprs.insert(exprs.end(), more.begin(), more.end()); }

Exprs Extract(Exprs& exprs, absl::FunctionRef<bool(const Expr&)> test) {
  Exprs passed;
  Exprs failed;
  for (ExprPtr& expr : exprs) (test(*expr) ? passed : failed).push_back(std::move(expr));
  exprs = std::move(failed);
  return passed;
}

ExprPtr ConditionOf(Exprs terms) { return terms.empty() ? nullptr : MakeAnd(std::move(terms)); }

ExprPtr MakeOr(Exprs terms) { return terms.size() == 1 ? terms[0] : MakePredicate("or", std::move(terms)); }

Substitutions DefinitionsOf(const std::vector<NamedExpr>& columns) {
  Substitutions definitions;
  for (const NamedExpr& column : columns) {
    if (!IsPassThrough(column)) definitions.emplace(column.attribute.id, column.expr);
  }
  return definitions;
}

std::vector<NamedExpr> CommonColumns(const Expand& expand) {
  std::vector<NamedExpr> common;
  for (size_t i = 0; i < expand.output.size() && !expand.projections.empty(); ++i) {
    const ExprPtr& first = expand.projections[0][i];
    if (std::ranges::all_of(expand.projections, [&](const Exprs& row) { return SameExpr(*row[i], *first); })) {
      common.push_back({expand.output[i], first});
    }
  }
  return common;
}

Substitutions ByPosition(const Attributes& from, const Attributes& to) {
  Substitutions substitutions;
  for (size_t i = 0; i < from.size(); ++i) substitutions.emplace(from[i].id, MakeColumnRef(to[i]));
  return substitutions;
}

bool IsPassThrough(const NamedExpr& column) {
  return column.expr->is_column() && column.expr->column == column.attribute.id;
}

std::vector<NamedExpr> PassAll(const Attributes& columns) {
  std::vector<NamedExpr> passed;
  passed.reserve(columns.size());
  for (const Attribute& column : columns) passed.push_back(PassThrough(column));
  return passed;
}

Exprs MatchConditions(const Join& join) {
  Exprs conditions;
  for (const JoinKey& key : join.keys) {
    conditions.push_back(MakePredicate(key.nulls_equal ? "<=>" : "=", {key.left, key.right}));
  }
  Append(conditions, Conjuncts(join.condition));
  return conditions;
}

std::optional<JoinKey> AsJoinKey(const ExprPtr& predicate, const ColumnSet& right) {
  if (const ExprPtr equality = AsEquality(*predicate)) return AsJoinKey(equality, right);
  if ((!predicate->IsCall("=") && !predicate->IsCall("<=>")) || !IsDeterministic(*predicate)) return std::nullopt;
  for (const int side : {0, 1}) {
    const ExprPtr& of_left = predicate->args[side];
    const ExprPtr& of_right = predicate->args[1 - side];
    const bool left_fits = !ReadsAny(*of_left, right) && !ReadsOnly(*of_left, right);
    if (left_fits && ReadsAny(*of_right, right) && ReadsOnly(*of_right, right)) {
      return JoinKey{of_left, of_right, predicate->name == "<=>"};
    }
  }
  return std::nullopt;
}

PlanPtr AddFilter(PlanPtr plan, Exprs predicates) {
  return predicates.empty() ? plan : MakePlan(Filter{MakeAnd(std::move(predicates))}, {std::move(plan)});
}

PlanPtr AddColumns(const PlanPtr& plan, const std::vector<NamedExpr>& columns) {
  if (columns.empty()) return plan;
  Project project{PassAll(plan->output)};
  project.columns.insert(project.columns.end(), columns.begin(), columns.end());
  return MakePlan(std::move(project), {plan});
}

PlanPtr MakeJoin(JoinKind kind, PlanPtr left, PlanPtr right, Exprs conditions) {
  return MakePlan(Join{.kind = kind, .condition = ConditionOf(std::move(conditions))},
                  {std::move(left), std::move(right)});
}

PlanPtr SwapSides(const Plan& plan) {
  using enum JoinKind;
  Join join = *plan.As<Join>();
  join.kind = join.kind == kRight ? kLeft : join.kind == kLeft ? kRight : join.kind;
  std::swap(join.left_hint, join.right_hint);
  for (JoinKey& key : join.keys) std::swap(key.left, key.right);
  return Conform(MakePlan(std::move(join), {plan.inputs[1], plan.inputs[0]}), plan.output);
}

PlanPtr Conform(const PlanPtr& plan, const Attributes& output) {
  const auto same = [](const Attribute& a, const Attribute& b) { return a.id == b.id && a.name == b.name; };
  return std::ranges::equal(plan->output, output, same) ? plan : MakePlan(Project{PassAll(output)}, {plan});
}

PlanPtr MakeEmpty(const Attributes& output) { return MakePlan(Values{output, BatchFromRows(SchemaOf(output), {})}); }

PlanPtr MakeOneRow() { return MakePlan(Values{.rows = {.rows = 1}}); }

bool IsEmpty(const Plan& plan) { return plan.As<Values>() && plan.As<Values>()->rows.rows == 0; }

bool HasAtMostOneRow(const Plan& plan) {
  if (const Values* values = plan.As<Values>()) return values->rows.rows <= 1;
  if (const Limit* limit = plan.As<Limit>(); limit && limit->count && *limit->count <= 1) return true;
  if (const Aggregate* aggregate = plan.As<Aggregate>(); aggregate && aggregate->keys.empty()) return true;
  const bool adds_no_rows = plan.As<Project>() || plan.As<Filter>() || plan.As<Sort>() || plan.As<Limit>() ||
                            plan.As<Aggregate>() || plan.As<Shared>();
  return adds_no_rows && HasAtMostOneRow(*plan.input());
}

std::optional<int64_t> RowsNeeded(const Plan& plan) {
  const Limit* limit = plan.As<Limit>();
  if (!limit || !limit->count || limit->from_end || *limit->count > INT64_MAX - limit->offset) return std::nullopt;
  return *limit->count + limit->offset;
}

bool IsDeterministicNode(const Plan& plan) {
  return std::ranges::all_of(ExprsOf(plan), [](const ExprPtr& expr) { return IsDeterministic(*expr); });
}

PlanPtr MapInputs(const PlanPtr& plan, Rewrite rewrite) {
  Plans inputs;
  inputs.reserve(plan->inputs.size());
  for (const PlanPtr& input : plan->inputs) inputs.push_back(rewrite(input));
  return WithInputs(plan, std::move(inputs));
}

PlanPtr SharedInputs::RewriteOnce(const PlanPtr& shared, Rewrite rewrite) {
  const int64_t id = shared->As<Shared>()->id;
  if (!rewritten_.contains(id)) rewritten_.emplace(id, rewrite(shared->input()));
  return WithInputs(shared, {rewritten_[id]});
}

PlanPtr BottomUp(const PlanPtr& plan, Rewrite rewrite) {
  SharedInputs shared;
  const std::function<PlanPtr(const PlanPtr&)> rebuild = [&](const PlanPtr& node) {
    return rewrite(node->As<Shared>() ? shared.RewriteOnce(node, rebuild) : MapInputs(node, rebuild));
  };
  return rebuild(plan);
}

void ForEachNode(const PlanPtr& plan, absl::FunctionRef<void(const PlanPtr&)> visit) {
  BottomUp(plan, [&](const PlanPtr& node) {
    visit(node);
    return node;
  });
}

}  // namespace hearth::optimizer
