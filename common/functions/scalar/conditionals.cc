#include <algorithm>

#include "common/column/blend.h"
#include "common/column/compare.h"
#include "common/expr/predicates.h"
#include "common/functions/families.h"
#include "common/functions/lists.h"
#include "common/functions/loops.h"

namespace hearth {
namespace {

using enum Param;

bool AllNullable(const Exprs& args) {
  return std::all_of(args.begin(), args.end(), [](const ExprPtr& arg) { return arg->nullable; });
}

// Conditions and results in turn, and perhaps an ELSE.
StatusOr<ExprPtr> BindCase(Call& call) {
  if (call.count() % 2 == 0) call.args.push_back(MakeNull(TypeId::kVoid));
  Call results(call.name(), {}, call.context(), EvalMode::kAnsi, false);
  for (size_t i = 0; i + 1 < call.count(); i += 2) {
    if (call.Is(i, TypeId::kVoid)) call.Convert(i, TypeId::kBoolean);
    if (!call.Is(i, TypeId::kBoolean)) return call.Mismatch(i, "BOOLEAN");
    results.args.push_back(call.args[i + 1]);
  }
  results.args.push_back(call.args.back());
  HEARTH_ASSIGN_OR_RETURN(const Type type, results.Unify());
  for (size_t i = 0; i < results.count(); ++i) call.args[std::min(2 * i + 1, call.count() - 1)] = results.args[i];
  return call.MakeAs("case", type, results.AnyNullable(), EvalMode::kAnsi);
}

StatusOr<ExprPtr> BindCoalesce(Call& call) {
  HEARTH_ASSIGN_OR_RETURN(const Type type, call.Unify());
  return call.count() == 1 ? call.args[0] : call.MakeAs("coalesce", type, AllNullable(call.args), EvalMode::kAnsi);
}

StatusOr<ExprPtr> BindNullIf(Call& call) {
  HEARTH_ASSIGN_OR_RETURN(ExprPtr equal, call.Bind("=", {call.args[0], call.count() == 2 ? call.args[1] : MakeInt(0)}));
  return MakeIf(std::move(equal), MakeNull(call.type(0)), call.args[0]);
}

StatusOr<ExprPtr> BindZeroIfNull(Call& call) {
  call.args.push_back(MakeInt(0));
  return BindCoalesce(call);
}

StatusOr<ExprPtr> BindNvl2(Call& call) {
  call.args[0] = MakePredicate("isnotnull", {call.args[0]});
  return BindCase(call);
}

StatusOr<ExprPtr> BindNanvl(Call& call) {
  const Type type = call.Is(0, TypeId::kFloat) && call.Is(1, TypeId::kFloat) ? TypeId::kFloat : TypeId::kDouble;
  call.Convert(0, type);
  call.Convert(1, type);
  HEARTH_ASSIGN_OR_RETURN(ExprPtr is_nan, call.Bind("isnan", {call.args[0]}));
  return MakeIf(std::move(is_nan), call.args[1], call.args[0]);
}

// With two arguments it decodes bytes; with more it is Oracle's shorthand for CASE.
StatusOr<ExprPtr> BindDecode(Call& call) {
  if (call.count() == 2) {
    HEARTH_RETURN_IF_ERROR(call.Coerce(0, kBinary));
    HEARTH_RETURN_IF_ERROR(call.Coerce(1, kString));
    return call.MakeAs("decode_bytes", TypeId::kString);
  }
  const ExprPtr subject = call.args[0];
  call.args.erase(call.args.begin());
  for (size_t i = 0; i + 1 < call.count(); i += 2) {
    HEARTH_ASSIGN_OR_RETURN(call.args[i], call.Bind("<=>", {subject, call.args[i]}));
  }
  if (call.count() % 2 == 0) call.args.push_back(MakeNull(TypeId::kString));
  return BindCase(call);
}

StatusOr<ExprPtr> BindExtreme(Call& call) {
  // Unlike elsewhere, strings are not converted.
  const bool strings =
      std::any_of(call.args.begin(), call.args.end(), [](const ExprPtr& arg) { return arg->type.Is(TypeId::kString); });
  for (size_t i = 0; strings && i < call.count(); ++i) {
    if (!call.Is(i, TypeId::kString) && !call.Is(i, TypeId::kVoid)) return call.Mismatch(i, "STRING, like the others");
  }
  HEARTH_ASSIGN_OR_RETURN(const Type type, call.Unify());
  return call.MakeAs(call.name(), type, AllNullable(call.args), EvalMode::kAnsi);
}

template <int kSign>
void Extreme(const Row& row, ColumnBuilder& out) {
  size_t best = 0;
  for (size_t i = 1; i < row.count(); ++i) {
    if (row.IsNull(i)) continue;
    if (row.IsNull(best) || kSign * CompareRows(row.column(i), row.index(), row.column(best), row.index()) > 0)
      best = i;
  }
  out.AppendFrom(row.column(best), row.index());
}

template <bool kGreatest>
ColumnPtr AllExtremes(const Expr& call, const EvalContext&, Args args) {
  if (call.type.storage() >= Storage::kText) return nullptr;
  ColumnPtr best = args[0];
  for (const ColumnPtr& other : args.subspan(1)) {
    Selection beaten =
        Selection::Where(
            *CompareColumns(kGreatest ? Comparison::kGreaterOrEqual : Comparison::kLessOrEqual, best, other))
            .Complement();
    if (const Buffer nulls = NullsOf(other)) beaten.Intersect(Selection::FromMask(nulls, other->size).Complement());
    best = Blend(beaten, other, best);
  }
  return best;
}

constexpr Definition kExtreme = Takes(kOrderable, kOrderable).Variadic().SeesNulls().BoundBy(BindExtreme);

constexpr Builtin kFunctions[] = {
    {"when",
     Takes(kAny, kAny).Variadic().BoundBy(BindCase),
     {"The result after the first condition that holds.", "CASE WHEN 1 > 2 THEN 'a' ELSE 'b' END", "b"}},
    {"if",
     Takes(kAny, kAny, kAny).BoundBy(BindCase),
     {"The second argument if the first holds, else the third.", "if(1 < 2, 'a', 'b')", "a"}},
    {"coalesce",
     Takes(kAny).Variadic().BoundBy(BindCoalesce),
     {"The first argument that is not NULL.", "coalesce(NULL, 2, 3)", "2"}},
    {"nvl ifnull",
     Takes(kAny, kAny).BoundBy(BindCoalesce),
     {"The first argument, or the second if that is NULL.", "nvl(NULL, 2)", "2"}},
    {"nvl2",
     Takes(kAny, kAny, kAny).BoundBy(BindNvl2),
     {"The second argument, or the third if the first is NULL.", "nvl2(NULL, 1, 2)", "2"}},
    {"nullif",
     Takes(kAny, kAny).BoundBy(SharingFirst<BindNullIf>),
     {"The first argument, or NULL if it equals the second.", "nullif(2, 2)", "NULL"}},
    {"nullifzero", Takes(kAny).BoundBy(SharingFirst<BindNullIf>), {"NULL in place of zero.", "nullifzero(0)", "NULL"}},
    {"zeroifnull", Takes(kAny).BoundBy(BindZeroIfNull), {"Zero in place of NULL.", "zeroifnull(NULL)", "0"}},
    {"nanvl",
     Takes(kNumeric, kNumeric).BoundBy(SharingFirst<BindNanvl>),
     {"The first argument, or the second if that is NaN.", "nanvl(sqrt(-1), 0)", "0.0"}},
    {"decode",
     Takes(kAny, kAny).Variadic().BoundBy(SharingFirst<BindDecode>),
     {"The result after the first match of a value; with two arguments, bytes read in a character set.",
      "decode(2, 1, 'one', 2, 'two', 'many')", "two"}},
    {"greatest",
     kExtreme.ByRow<Extreme<1>>().Trying(AllExtremes<true>),
     {"The largest argument that is not NULL.", "greatest(1, NULL, 3)", "3"}},
    {"least",
     kExtreme.ByRow<Extreme<-1>>().Trying(AllExtremes<false>),
     {"The smallest argument that is not NULL.", "least(1, NULL, 3)", "1"}},
};

}  // namespace

Family Conditionals() { return {"Conditions", kFunctions}; }

}  // namespace hearth
