#include <algorithm>
#include <cmath>

#include "common/functions/coercion.h"
#include "common/functions/families.h"
#include "common/functions/scalar/operators.h"

namespace hearth {
namespace {

using enum Param;

constexpr ErrorClass kNotOrderable{"DATATYPE_MISMATCH.INVALID_ORDERING_TYPE", "42K09", ErrorKind::kAnalysis};

// The literal as the same number of another exact type, or null if that has none.
ExprPtr ExactlyAs(const Expr& literal, const Type& type) {
  if (!literal.is_literal() || !(literal.type.IsExactNumeric() || literal.type.Is(TypeId::kVoid))) return nullptr;
  if (literal.value.is_null()) return MakeNull(type);
  const std::optional<Int128> value = Rescale({literal.value.integer(), literal.type.scale()}, type.scale());
  if (!value || !type.range().Contains({*value, *value})) return nullptr;
  if (Rescale({*value, type.scale()}, literal.type.scale()) != literal.value.integer()) return nullptr;
  return MakeLiteral(type, Value::Integer(*value));
}

// Spares argument `kept` a cast, if all the others are literals that its type can hold.
bool FitLiteralsTo(Call& call, size_t kept) {
  const Type type = call.type(kept);
  if (!type.IsExactNumeric()) return false;
  Exprs args = call.args;
  for (size_t i = 0; i < args.size(); ++i) {
    if (i != kept && !(args[i] = ExactlyAs(*args[i], type))) return false;
  }
  call.args = std::move(args);
  return true;
}

// Without ANSI, a string takes the type of what it is compared with, and so does a boolean next to a number.
void PromoteAsSpark3(Call& call) {
  const bool is_equality = call.name() == "=" || call.name() == "<>" || call.name() == "<=>";
  for (size_t i = 0; i < 2; ++i) {
    const Type other = call.type(1 - i);
    if (call.Is(i, TypeId::kString) && !other.IsNested() && !other.Is(TypeId::kVoid)) {
      call.Convert(i, other.Is(TypeId::kDecimal) ? TypeId::kDouble : other);
    } else if (call.Is(i, TypeId::kBoolean) && other.IsNumeric() && is_equality) {
      call.Convert(i, other);
    }
  }
}

StatusOr<ExprPtr> BindComparison(Call& call) {
  if (!call.ansi()) PromoteAsSpark3(call);
  const Status status = CoerceForComparison(call);
  if (HasClass(status, kDifferentTypes)) return OperandMismatch(call);
  HEARTH_RETURN_IF_ERROR(status);
  return MakePredicate(std::string(call.name()), call.args);
}

StatusOr<ExprPtr> BindIn(Call& call) {
  if (call.count() == 1) return MakeBoolean(false);
  HEARTH_RETURN_IF_ERROR(CoerceForComparison(call));
  return MakePredicate("in", call.args);
}

StatusOr<ExprPtr> BindBetween(Call& call) {
  HEARTH_ASSIGN_OR_RETURN(ExprPtr above, call.Bind(">=", {call.args[0], call.args[1]}));
  HEARTH_ASSIGN_OR_RETURN(ExprPtr below, call.Bind("<=", {call.args[0], call.args[2]}));
  return MakePredicate("and", {std::move(above), std::move(below)});
}

// A chain of one connective becomes one call, so that its length does not become depth.
StatusOr<ExprPtr> BindConnective(Call& call) {
  Exprs terms;
  for (const ExprPtr& arg : call.args) {
    if (arg->IsCall(call.name())) {
      terms.insert(terms.end(), arg->args.begin(), arg->args.end());
    } else {
      terms.push_back(arg);
    }
  }
  return MakePredicate(std::string(call.name()), std::move(terms));
}

StatusOr<ExprPtr> BindPredicate(Call& call) { return MakePredicate(std::string(call.name()), call.args); }

bool IsNan(const Row& row) { return !row.IsNull(0) && std::isnan(row.Real(0)); }
StatusOr<ExprPtr> BindIsNan(Call& call) { return call.MakeNeverNull(TypeId::kBoolean); }

constexpr Definition kComparison = Takes(kAny, kAny).BoundBy(BindComparison);
constexpr Definition kConnective = Takes(kBoolean, kBoolean).Variadic().BoundBy(BindConnective);

constexpr Builtin kFunctions[] = {
    {"= == equalto", kComparison, {"Whether two values are equal.", "1 = 1.0", "true"}},
    {"<> != notequal", kComparison, {"Whether two values differ.", "'a' <> 'A'", "true"}},
    {"<", kComparison, {"Less than.", "DATE '2024-01-31' < '2024-02-01'", "true"}},
    {"<=", kComparison, {"At most.", "2 <= 1", "false"}},
    {">", kComparison, {"Greater than. NaN is the greatest number.", "double('NaN') > 1e308", "true"}},
    {">=", kComparison, {"At least.", "2 >= 2", "true"}},
    {"<=> equal_null eqnullsafe", kComparison, {"Equality for which NULL equals NULL.", "NULL <=> NULL", "true"}},
    {"in", Takes(kAny).Variadic().BoundBy(BindIn), {"Whether a value is in a list.", "2 IN (1, 2)", "true"}},
    {"between",
     Takes(kAny, kAny, kAny).BoundBy(SharingFirst<BindBetween>),
     {"Whether a value is within bounds, both included.", "2 BETWEEN 1 AND 2", "true"}},
    {"and", kConnective, {"Whether both hold.", "NULL AND false", "false"}},
    {"or", kConnective, {"Whether either holds.", "NULL OR true", "true"}},
    {"not !", Takes(kBoolean).BoundBy(BindPredicate), {"The opposite.", "NOT true", "false"}},
    {"isnull", Takes(kAny).BoundBy(BindPredicate), {"Whether a value is NULL.", "isnull(1)", "false"}},
    {"isnotnull", Takes(kAny).BoundBy(BindPredicate), {"Whether a value is not NULL.", "isnotnull(1)", "true"}},
    {"isnan",
     Takes(kDouble).BoundBy(BindIsNan).ByRow<IsNan>().SeesNulls(),
     {"Whether a value is NaN.", "isnan(sqrt(-1))", "true"}},
};

}  // namespace

Status CoerceForComparison(Call& call) {
  if (FitLiteralsTo(call, 0) || (call.count() == 2 && FitLiteralsTo(call, 1))) return OkStatus();
  // Structs are compared by position.
  for (size_t i = 1; i < call.count(); ++i) {
    if (call.type(i).IsNested()) call.Convert(i, WithNamesOf(call.type(0), call.type(i)));
  }
  HEARTH_ASSIGN_OR_RETURN(const Type type, call.Unify());
  if (IsOrderable(type)) return OkStatus();
  return SqlError(kNotOrderable, "`{}` cannot compare values of type {}.", call.name(), type.ToSql());
}

Family Predicates() { return {"Comparison and logic", kFunctions}; }

}  // namespace hearth
