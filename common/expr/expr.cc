#include "common/expr/expr.h"

#include <algorithm>
#include <atomic>
#include <bit>

#include "absl/container/flat_hash_set.h"
#include "absl/hash/hash.h"

namespace hearth {
namespace {

ExprPtr Share(Expr expr) { return std::make_shared<const Expr>(std::move(expr)); }

void AppendConjuncts(const ExprPtr& condition, Exprs& terms) {
  if (condition->IsCall("and")) {
    for (const ExprPtr& term : condition->args) AppendConjuncts(term, terms);
  } else if (!condition->is_literal() || condition->value.integer() != 1) {
    terms.push_back(condition);
  }
}

void CollectFreeColumns(const Expr& expr, absl::flat_hash_set<ColumnId>& seen, Attributes& columns) {
  if (expr.is_column() && seen.insert(expr.column).second) {
    columns.push_back({expr.column, expr.name, expr.type, expr.nullable});
  }
  for (const Attribute& parameter : expr.parameters) seen.insert(parameter.id);
  for (const ExprPtr& arg : expr.args) CollectFreeColumns(*arg, seen, columns);
  if (expr.filter) CollectFreeColumns(*expr.filter, seen, columns);
}

// Unlike ==, this tells -0.0 from 0.0.
bool SameValue(const Value& a, const Value& b) {
  return a == b && std::bit_cast<uint64_t>(a.real()) == std::bit_cast<uint64_t>(b.real()) &&
         std::ranges::equal(a.items(), b.items(), SameValue);
}

}  // namespace

ColumnId NewColumnId() {
  static std::atomic<ColumnId> last = 0;
  return ++last;
}

ExprPtr MakeColumnRef(const Attribute& attribute) {
  return Share({.kind = ExprKind::kColumn,
                .type = attribute.type,
                .nullable = attribute.nullable,
                .name = attribute.name,
                .column = attribute.id});
}

ExprPtr MakeLiteral(Type type, Value value) {
  const bool nullable = value.is_null();
  return Share({.kind = ExprKind::kLiteral, .type = std::move(type), .nullable = nullable, .value = std::move(value)});
}

ExprPtr MakeBoolean(bool value) { return MakeLiteral(TypeId::kBoolean, Value::Integer(value)); }
ExprPtr MakeInt(int32_t value) { return MakeLiteral(TypeId::kInt, Value::Integer(value)); }
ExprPtr MakeLong(int64_t value) { return MakeLiteral(TypeId::kLong, Value::Integer(value)); }
ExprPtr MakeString(std::string_view value) { return MakeLiteral(TypeId::kString, Value::Text(value)); }

ExprPtr MakeCall(std::string name, Type type, Exprs args, bool nullable, EvalMode mode) {
  return Share({.kind = ExprKind::kCall,
                .type = std::move(type),
                .nullable = nullable,
                .mode = mode,
                .name = std::move(name),
                .args = std::move(args)});
}

ExprPtr MakePredicate(std::string name, Exprs args) {
  const bool never_null = name == "isnull" || name == "isnotnull" || name == "<=>";
  const bool nullable = !never_null && std::ranges::any_of(args, &Expr::nullable);
  return MakeCall(std::move(name), TypeId::kBoolean, std::move(args), nullable);
}

ExprPtr MakeCast(ExprPtr input, Type type, EvalMode mode) {
  if (input->type == type) return input;
  const Type& from = input->type;
  const bool may_fail = !type.Is(TypeId::kString) &&
                        (from.Is(TypeId::kString) || type.Is(TypeId::kDecimal) || (from.IsReal() && !type.IsNumeric()));
  const bool nullable = input->nullable || mode == EvalMode::kTry || (mode == EvalMode::kLegacy && may_fail);
  return MakeCall("cast", std::move(type), {std::move(input)}, nullable, mode);
}

ExprPtr MakeAggregateCall(std::string name, Type type, Exprs args, bool nullable, EvalMode mode) {
  Expr call = *MakeCall(std::move(name), std::move(type), std::move(args), nullable, mode);
  call.kind = ExprKind::kAggregate;
  return Share(std::move(call));
}

ExprPtr MakeLambda(Attributes parameters, ExprPtr body) {
  return Share({.kind = ExprKind::kLambda,
                .type = body->type,
                .nullable = body->nullable,
                .args = {body},
                .parameters = std::move(parameters)});
}

ExprPtr MakeAnd(Exprs terms) {
  if (terms.size() <= 1) return terms.empty() ? MakeBoolean(true) : terms[0];
  return MakePredicate("and", std::move(terms));
}

Exprs Conjuncts(const ExprPtr& condition) {
  Exprs terms;
  if (condition) AppendConjuncts(condition, terms);
  return terms;
}

ExprPtr Transform(const ExprPtr& expr, const std::function<ExprPtr(const ExprPtr&)>& rewrite) {
  std::shared_ptr<Expr> copy;
  const auto edited = [&]() -> Expr& { return copy ? *copy : *(copy = std::make_shared<Expr>(*expr)); };
  for (size_t i = 0; i < expr->args.size(); ++i) {
    if (ExprPtr arg = Transform(expr->args[i], rewrite); arg != expr->args[i]) edited().args[i] = std::move(arg);
  }
  if (expr->filter) {
    if (ExprPtr filter = Transform(expr->filter, rewrite); filter != expr->filter) edited().filter = std::move(filter);
  }
  return copy ? rewrite(copy) : rewrite(expr);
}

bool AnyNode(const Expr& expr, const std::function<bool(const Expr&)>& test) {
  return test(expr) || std::ranges::any_of(expr.args, [&](const ExprPtr& arg) { return AnyNode(*arg, test); }) ||
         (expr.filter && AnyNode(*expr.filter, test));
}

bool IsDeterministic(const Expr& expr) {
  return !AnyNode(expr, [](const Expr& node) { return !node.deterministic; });
}

Attributes FreeColumns(const Expr& expr) {
  absl::flat_hash_set<ColumnId> seen;
  Attributes columns;
  CollectFreeColumns(expr, seen, columns);
  return columns;
}

bool SameExpr(const Expr& a, const Expr& b) {
  if (&a == &b) return true;
  if (a.kind != b.kind) return false;
  if (a.is_column()) return a.column == b.column;
  const auto same = [](const ExprPtr& x, const ExprPtr& y) { return x == y || (x && y && SameExpr(*x, *y)); };
  return a.name == b.name && a.type == b.type && a.mode == b.mode && a.distinct == b.distinct &&
         a.ignore_nulls == b.ignore_nulls && a.subquery == b.subquery && SameValue(a.value, b.value) &&
         std::ranges::equal(a.parameters, b.parameters, {}, &Attribute::id, &Attribute::id) &&
         same(a.filter, b.filter) && std::ranges::equal(a.args, b.args, same);
}

size_t HashExpr(const Expr& expr) {
  if (expr.is_column()) return absl::HashOf(expr.column);
  size_t hash =
      absl::HashOf(expr.name, expr.value.int64(), expr.value.text(), std::bit_cast<uint64_t>(expr.value.real()));
  for (const ExprPtr& arg : expr.args) hash = absl::HashOf(hash, HashExpr(*arg));
  return expr.filter ? absl::HashOf(hash, HashExpr(*expr.filter)) : hash;
}

}  // namespace hearth
