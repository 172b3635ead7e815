#include "master/optimizer/simplify.h"

#include <algorithm>

#include "common/expr/evaluator.h"
#include "master/optimizer/passes.h"
#include "master/optimizer/rewriting.h"

namespace hearth::optimizer {
namespace {

struct Comparison {
  std::string_view name;
  std::string_view mirrored;
  std::string_view negated;  // Exact, as Spark orders NaN too.
};

const Comparison* FindComparison(const Expr& expr) {
  static constexpr Comparison kComparisons[] = {{"=", "=", "<>"},  {"<>", "<>", "="}, {"<", ">", ">="},
                                                {"<=", ">=", ">"}, {">", "<", "<="},  {">=", "<=", "<"}};
  const Comparison* found = std::ranges::find(kComparisons, expr.name, &Comparison::name);
  return expr.kind == ExprKind::kCall && found != std::end(kComparisons) ? found : nullptr;
}

bool IsBoolean(const Expr& expr, bool value) {
  return expr.is_literal() && !expr.value.is_null() && expr.value.integer() == value;
}

bool IsNullLiteral(const ExprPtr& expr) { return expr->is_literal() && expr->value.is_null(); }

ExprPtr WithArgs(const ExprPtr& call, Exprs args) {
  if (args == call->args) return call;
  auto copy = std::make_shared<Expr>(*call);
  copy->args = std::move(args);
  return copy;
}

bool IsFoldable(const Expr& call) {
  // Other calls can make a vast collection from small arguments, which is better not held as a literal.
  static constexpr std::string_view kSmallCollections[] = {"array", "map", "struct", "named_struct", "cast"};
  if (call.type.IsNested() && !std::ranges::contains(kSmallCollections, call.name)) return false;
  if (call.name == "spark_partition_id" || call.name == "monotonically_increasing_id") return false;
  return call.deterministic && std::ranges::all_of(call.args, &Expr::is_literal);
}

ExprPtr Fold(const ExprPtr& call, const EvalContext& context) {
  constexpr size_t kLongestText = 1 << 16;
  StatusOr<Value> value = EvaluateConstant(call, context);
  return value.ok() && value->text().size() <= kLongestText ? MakeLiteral(call->type, *std::move(value)) : call;
}

// The same number in the narrower `type`, if that has it.
ExprPtr Narrow(const Expr& literal, const Type& type) {
  if (!literal.is_literal()) return nullptr;
  if (literal.value.is_null()) return MakeLiteral(type, {});
  const Int128 factor = PowerOfTen(literal.type.scale() - type.scale());
  const Int128 value = literal.value.integer() / factor;
  if (literal.value.integer() % factor != 0 || !type.range().Contains({value, value})) return nullptr;
  return MakeLiteral(type, Value::Integer(value));
}

// Compares in the column's own type, which scans and sources can do on stored values.
ExprPtr UnwrapCast(const ExprPtr& comparison) {
  const Expr& cast = *comparison->args[0];
  if (!cast.IsCall("cast") || !IsWidening(cast.args[0]->type, cast.type)) return comparison;
  Exprs args = {cast.args[0]};
  for (const ExprPtr& other : std::span(comparison->args).subspan(1)) {
    if (!args.emplace_back(Narrow(*other, cast.args[0]->type))) return comparison;
  }
  return UnwrapCast(WithArgs(comparison, std::move(args)));
}

ExprPtr SimplifyComparison(const ExprPtr& call, const Comparison& comparison) {
  if (std::ranges::any_of(call->args, IsNullLiteral)) return MakeLiteral(call->type, {});
  if (!call->args[0]->is_literal()) return UnwrapCast(call);
  return UnwrapCast(MakePredicate(std::string(comparison.mirrored), {call->args[1], call->args[0]}));
}

ExprPtr SimplifyIn(const ExprPtr& call) {
  return UnwrapCast(call->args.size() == 2 ? MakePredicate("=", call->args) : call);
}

ExprPtr Connect(std::string_view name, const Exprs& operands);

// (a AND b) OR (a AND c) is a AND (b OR c). Null if the branches have nothing in common that may come first.
ExprPtr FactorOr(const Exprs& branches) {
  Exprs common = Conjuncts(branches[0]);
  for (size_t i = 1; i < branches.size() && !common.empty(); ++i) {
    const ExprSet terms(Conjuncts(branches[i]));
    std::erase_if(common, [&](const ExprPtr& term) { return !terms.Contains(term) || !CannotFail(*term); });
  }
  if (common.empty()) return nullptr;
  const ExprSet factored(common);
  Exprs remainders;
  for (const ExprPtr& branch : branches) {
    Exprs terms = Conjuncts(branch);
    std::erase_if(terms, [&](const ExprPtr& term) { return factored.Contains(term); });
    remainders.push_back(MakeAnd(std::move(terms)));
  }
  common.push_back(Connect("or", remainders));
  return Connect("and", common);
}

// x = 1 OR x IN (2, 3) is x IN (1, 2, 3). Null unless all the branches are like that.
ExprPtr OrAsIn(const Exprs& branches) {
  Exprs args;
  for (const ExprPtr& branch : branches) {
    if (!branch->IsCall("=") && !branch->IsCall("in")) return nullptr;
    if (args.empty()) args.push_back(branch->args[0]);
    const auto list = std::span(branch->args).subspan(1);
    if (!SameExpr(*args[0], *branch->args[0]) || !std::ranges::all_of(list, &Expr::is_literal)) return nullptr;
    args.insert(args.end(), list.begin(), list.end());
  }
  return IsDeterministic(*args[0]) ? MakePredicate("in", std::move(args)) : nullptr;
}

// The AND or the OR of simplified operands.
ExprPtr Connect(std::string_view name, const Exprs& operands) {
  const bool decisive = name == "or";
  ExprSet unique;
  for (const ExprPtr& operand : operands) {
    if (IsBoolean(*operand, decisive)) return operand;
    if (operand->IsCall(name)) {
      for (const ExprPtr& term : operand->args) unique.Add(term);
    } else if (!IsBoolean(*operand, !decisive)) {
      unique.Add(operand);
    }
  }
  const Exprs& terms = unique.exprs();
  if (terms.size() <= 1) return terms.empty() ? MakeBoolean(!decisive) : terms[0];
  if (name == "or") {
    if (ExprPtr in = OrAsIn(terms)) return in;
    if (ExprPtr factored = FactorOr(terms)) return factored;
  }
  return MakePredicate(std::string(name), terms);
}

ExprPtr Negate(const ExprPtr& predicate) {
  if (predicate->IsCall("not")) return predicate->args[0];
  if (predicate->IsCall("isnull")) return MakePredicate("isnotnull", predicate->args);
  if (predicate->IsCall("isnotnull")) return MakePredicate("isnull", predicate->args);
  if (const Comparison* comparison = FindComparison(*predicate)) {
    return MakePredicate(std::string(comparison->negated), predicate->args);
  }
  if (!predicate->IsCall("or")) return MakePredicate("not", {predicate});
  Exprs terms;
  for (const ExprPtr& branch : predicate->args) terms.push_back(Negate(branch));
  return Connect("and", terms);
}

ExprPtr OnlyArgOr(const ExprPtr& call, Exprs args) {
  if (args.size() > 1) return WithArgs(call, std::move(args));
  return args[0]->type == call->type ? args[0] : call;
}

ExprPtr SimplifyCase(const ExprPtr& call) {
  Exprs args;
  size_t next = 0;
  for (; next + 1 < call->args.size(); next += 2) {
    const ExprPtr& condition = call->args[next];
    if (!condition->is_literal()) Append(args, {condition, call->args[next + 1]});
    if (IsBoolean(*condition, true)) break;
  }
  args.push_back(call->args[std::min(next + 1, call->args.size() - 1)]);
  return OnlyArgOr(call, std::move(args));
}

ExprPtr SimplifyCoalesce(const ExprPtr& call) {
  Exprs args;
  for (const ExprPtr& arg : call->args) {
    if (!IsNullLiteral(arg) && args.emplace_back(arg)->is_literal()) break;
  }
  return args.empty() ? call : OnlyArgOr(call, std::move(args));
}

ExprPtr SimplifyNode(const ExprPtr& expr, const EvalContext& context) {
  if (expr->kind != ExprKind::kCall) return expr;
  if (expr->name == "with_metadata") return expr->args[0];
  if (IsFoldable(*expr)) return Fold(expr, context);
  if (const Comparison* comparison = FindComparison(*expr)) return SimplifyComparison(expr, *comparison);
  if (expr->name == "and" || expr->name == "or") return Connect(expr->name, expr->args);
  if (expr->name == "not") return Negate(expr->args[0]);
  if (expr->name == "in") return SimplifyIn(expr);
  if (expr->name == "case") return SimplifyCase(expr);
  if (expr->name == "coalesce") return SimplifyCoalesce(expr);
  return expr;
}

}  // namespace

ExprPtr Simplify(const ExprPtr& expr, const EvalContext& context) {
  if (expr->is_column() || expr->is_literal()) return expr;
  return Transform(expr, [&](const ExprPtr& node) { return SimplifyNode(node, context); });
}

PlanPtr SimplifyExprs(const PlanPtr& plan, const EvalContext& context) {
  return TransformPlan(plan, [&](const PlanPtr& node) {
    return MapExprs(node, [&](const ExprPtr& expr) { return Simplify(expr, context); });
  });
}

}  // namespace hearth::optimizer
