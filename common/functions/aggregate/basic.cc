#include <algorithm>

#include "common/functions/families.h"

namespace hearth {
namespace {

using enum Param;

// The executor has the accumulators of count, sum, min, max and first, and can split them across workers. So the
// functions here are all written in terms of those.

ExprPtr MakeCount(Exprs args) { return MakeAggregateCall("count", TypeId::kLong, std::move(args), false); }

StatusOr<ExprPtr> BindCount(Call& call) { return MakeCount(call.args); }

StatusOr<ExprPtr> BindCountIf(Call& call) {
  return MakeCount({MakeIf(call.args[0], MakeBoolean(true), MakeNull(TypeId::kBoolean))});
}

Type Widened(const Type& decimal, int digits, int scale) {
  return Type::Decimal(std::min(decimal.precision() + digits, Type::kMaxPrecision),
                       std::min(decimal.scale() + scale, Type::kMaxPrecision));
}

StatusOr<ExprPtr> BindSum(Call& call) {
  if (call.Is(0, TypeId::kFloat) || call.Is(0, TypeId::kTimestamp)) call.Convert(0, TypeId::kDouble);
  HEARTH_RETURN_IF_ERROR(call.Coerce(0, kNumericOrInterval));
  const Type& input = call.type(0);
  const Type type = input.Is(TypeId::kDecimal) ? Widened(input, 10, 0) : input.IsIntegral() ? TypeId::kLong : input;
  const bool always_checked = IsAnsiInterval(input) && call.session_mode() == EvalMode::kLegacy;
  return MakeAggregateCall("sum", type, call.args, true, always_checked ? EvalMode::kAnsi : call.session_mode());
}

StatusOr<ExprPtr> BindAverage(Call& call) {
  const Type input = call.type(0);
  // The average of BIGINTs may not overflow, though their sum would.
  if (input.Is(TypeId::kLong)) call.Convert(0, AsDecimalType(input));
  HEARTH_ASSIGN_OR_RETURN(const ExprPtr sum, BindSum(call));
  const ExprPtr count = MakeCount(call.args);
  if (IsAnsiInterval(input)) return call.Bind("/", {sum, count});
  if (input.Is(TypeId::kDecimal))
    return MakeCall("divide", Widened(input, 4, 4), {sum, count}, true, call.session_mode());
  return MakeCall("divide", TypeId::kDouble, {MakeCast(sum, TypeId::kDouble), MakeCast(count, TypeId::kDouble)}, true);
}

StatusOr<ExprPtr> BindFirst(Call& call) { return call.MakeSkippingNulls(1); }
StatusOr<ExprPtr> BindBoolAnd(Call& call) { return call.Bind("min", {call.args[0]}); }
StatusOr<ExprPtr> BindBoolOr(Call& call) { return call.Bind("max", {call.args[0]}); }

StatusOr<ExprPtr> BindRegressionAverage(Call& call) {
  const size_t kept = call.name() == "regr_avgx";
  return call.Bind(
      "avg", {MakeIf(MakePredicate("isnotnull", {call.args[1 - kept]}), call.args[kept], MakeNull(call.type(kept)))});
}

constexpr Definition kSum = Takes(kAny).Aggregate().BoundBy(BindSum);
constexpr Definition kAverage = Takes(kAny).Aggregate().BoundBy(BindAverage);
constexpr Definition kRegressionAverage = Takes(kNumeric, kNumeric).Aggregate().BoundBy(BindRegressionAverage);

constexpr Builtin kFunctions[] = {
    {"count", kTakesAnything.Aggregate().BoundBy(BindCount), {"How many rows have no NULL argument.", "count(x)", "3"}},
    {"count_if",
     Takes(kBoolean).Aggregate().BoundBy(BindCountIf),
     {"How many rows meet a condition.", "count_if(x > 1)", "2"}},
    {"sum", kSum, {"The total.", "sum(x)", "9"}},
    {"try_sum", kSum.Try(), {"The total, or NULL on overflow.", "try_sum(x)", "9"}},
    {"avg mean", kAverage, {"The mean.", "avg(x)", "3.0"}},
    {"try_avg", kAverage.Try(), {"The mean, or NULL on overflow.", "try_avg(x)", "3.0"}},
    {"min", Takes(kOrderable).Aggregate(), {"The smallest value.", "min(x)", "1"}},
    {"max", Takes(kOrderable).Aggregate(), {"The largest value.", "max(x)", "6"}},
    {"first first_value any_value",
     Takes(kAny, kBoolean).Optional(1).Aggregate().BoundBy(BindFirst),
     {"The first value, skipping NULLs if the second argument is true.", "first(x)", "1"}},
    {"bool_and every",
     Takes(kBoolean).Aggregate().BoundBy(BindBoolAnd),
     {"Whether all values are true.", "bool_and(x > 1)", "false"}},
    {"bool_or some any",
     Takes(kBoolean).Aggregate().BoundBy(BindBoolOr),
     {"Whether any value is true.", "bool_or(x > 1)", "true"}},
    {"regr_count",
     Takes(kNumeric, kNumeric).Aggregate().BoundBy(BindCount),
     {"How many rows have both values.", "regr_count(y, x)", "3"}},
    {"regr_avgx",
     kRegressionAverage,
     {"The mean of the second value, where both are present.", "regr_avgx(y, x)", "3.0"}},
    {"regr_avgy",
     kRegressionAverage,
     {"The mean of the first value, where both are present.", "regr_avgy(y, x)", "20.0"}},
};

}  // namespace

Family BasicAggregates() { return {"Aggregates", kFunctions}; }

}  // namespace hearth
