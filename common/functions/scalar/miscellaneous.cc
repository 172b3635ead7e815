#include "common/functions/families.h"

namespace hearth {
namespace {

using enum Param;

constexpr ErrorClass kRaisedByUser{"USER_RAISED_EXCEPTION", "P0001", ErrorKind::kRuntime};

StatusOr<ExprPtr> BindTypeOf(Call& call) { return MakeString(call.type(0).ToString()); }
StatusOr<ExprPtr> BindVersion(Call&) { return MakeString("4.1.0 hearth-" HEARTH_VERSION); }

// The evaluator computes these.
template <TypeId kResult>
StatusOr<ExprPtr> BindPositional(Call& call) {
  Expr result = *call.MakeNeverNull(kResult);
  result.deterministic = false;
  return std::make_shared<const Expr>(std::move(result));
}

Status RaiseError(const Row& row, ColumnBuilder&) {
  return SqlError(kRaisedByUser, "{}", row.IsNull(0) ? "null" : row.Text(0));
}
StatusOr<ExprPtr> BindRaiseError(Call& call) { return call.Make(TypeId::kVoid); }

StatusOr<ExprPtr> BindAssertTrue(Call& call) {
  HEARTH_ASSIGN_OR_RETURN(
      ExprPtr failure,
      call.Bind("raise_error",
                {call.count() == 2 ? call.args[1] : MakeString("The condition of assert_true is not true.")}));
  return MakeIf(call.args[0], MakeNull(TypeId::kVoid), std::move(failure));
}

constexpr Builtin kFunctions[] = {
    // Marks a column that has metadata.
    {"with_metadata", kInternal.SeesNulls().ByKernel([](const Expr&, const EvalContext&) -> StatusOr<Kernel> {
       return [](const KernelInput& input) -> StatusOr<ColumnPtr> { return input.args[0]; };
     })},
    {"spark_partition_id",
     Takes().BoundBy(BindPositional<TypeId::kInt>),
     {"The number of the row's partition.", "spark_partition_id() >= 0", "true"}},
    {"monotonically_increasing_id",
     Takes().BoundBy(BindPositional<TypeId::kLong>),
     {"A unique number that grows from row to row.", "monotonically_increasing_id() >= 0", "true"}},
    {"typeof", Takes(kAny).BoundBy(BindTypeOf), {"The name of a value's type.", "typeof(1.5)", "decimal(2,1)"}},
    {"version",
     Takes().BoundBy(BindVersion),
     {"The Spark version that Hearth follows, and its own.", "left(version(), 3)", "4.1"}},
    {"raise_error",
     Takes(kString).OrNull().SeesNulls().BoundBy(BindRaiseError).ByRow<RaiseError>(),
     {"Fails the query with a message.", "if(1 > 2, raise_error('no'), 'ok')", "ok"}},
    {"assert_true",
     Takes(kBoolean, kString).Optional(1).BoundBy(BindAssertTrue),
     {"NULL if a condition holds, and otherwise an error.", "assert_true(1 < 2)", "NULL"}},
};

}  // namespace

Family MiscellaneousFunctions() { return {"Miscellaneous", kFunctions}; }

}  // namespace hearth
