#include "common/functions/coercion.h"
#include "common/functions/families.h"

namespace hearth {
namespace {

using enum Param;

// The window operator computes all of these.

template <TypeId kResult>
StatusOr<ExprPtr> BindRanking(Call& call) {
  call.args.clear();
  return call.MakeAggregate(kResult, false);
}

Status CheckPositive(Call& call, size_t arg) {
  HEARTH_ASSIGN_OR_RETURN(const Value value, call.Constant(arg));
  if (value.integer() > 0) return OkStatus();
  return SqlError(kValueOutOfRange, "Argument {} of `{}` must be positive.", arg + 1, call.name());
}

StatusOr<ExprPtr> BindNtile(Call& call) {
  if (call.count() == 0) call.args.push_back(MakeInt(1));
  HEARTH_RETURN_IF_ERROR(CheckPositive(call, 0));
  return call.MakeAggregate(TypeId::kInt, false);
}

StatusOr<ExprPtr> BindOffset(Call& call) {
  if (call.count() < 2) call.args.push_back(MakeInt(1));
  if (call.count() < 3) call.args.push_back(MakeNull(call.type(0)));
  HEARTH_ASSIGN_OR_RETURN(const Value offset, call.Constant(1));
  if (offset.is_null()) return call.Mismatch(1, "a number, not NULL");
  if (!CanStore(call.type(2), call.type(0)) && !call.Is(2, TypeId::kString))
    return call.Mismatch(2, call.type(0).ToSql());
  HEARTH_ASSIGN_OR_RETURN(call.args[2], BindCast(call.args[2], call.type(0), call.session_mode()));
  return call.MakeSkippingNulls(3);
}

StatusOr<ExprPtr> BindNthValue(Call& call) {
  HEARTH_RETURN_IF_ERROR(CheckPositive(call, 1));
  return call.MakeSkippingNulls(2);
}

constexpr Definition kRank = kTakesAnything.Window().BoundBy(BindRanking<TypeId::kInt>);
constexpr Definition kFraction = kTakesAnything.Window().BoundBy(BindRanking<TypeId::kDouble>);
constexpr Definition kOffset = Takes(kAny, kInt, kAny, kBoolean).Optional(3).Window().BoundBy(BindOffset);

constexpr Builtin kFunctions[] = {
    {"row_number",
     Takes().Window().BoundBy(BindRanking<TypeId::kInt>),
     {"The row's position, from 1.", "row_number()", "[1, 2, 3]"}},
    {"rank", kRank, {"The position of the first row that ties with this one.", "rank()", "[1, 2, 3]"}},
    {"dense_rank", kRank, {"The rank, without gaps after ties.", "dense_rank()", "[1, 2, 3]"}},
    {"percent_rank", kFraction, {"The rank, scaled from 0 to 1.", "percent_rank()", "[0.0, 0.5, 1.0]"}},
    {"cume_dist",
     kFraction,
     {"The share of rows up to this one and its ties.", "cume_dist()",
      "[0.3333333333333333, 0.6666666666666666, 1.0]"}},
    {"ntile",
     Takes(kInt).Optional(1).Window().BoundBy(BindNtile),
     {"Which of n equal buckets the row is in.", "ntile(2)", "[1, 1, 2]"}},
    {"lag", kOffset, {"The value some rows earlier, or a default.", "lag(x, 1, 0)", "[0, 1, 2]"}},
    {"lead", kOffset, {"The value some rows later, or a default.", "lead(x)", "[2, 6, null]"}},
    {"nth_value",
     Takes(kAny, kInt, kBoolean).Optional(1).Window().BoundBy(BindNthValue),
     {"The value in the frame's nth row.", "nth_value(x, 2)", "[null, 2, 2]"}},
};

}  // namespace

Family WindowFunctions() { return {"Window functions", kFunctions}; }

}  // namespace hearth
