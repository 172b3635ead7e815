#include "common/functions/access.h"
#include "common/functions/families.h"
#include "common/functions/lists.h"

namespace hearth {
namespace {

constexpr ErrorClass kBadFieldName{"DATATYPE_MISMATCH.CREATE_NAMED_STRUCT_WITHOUT_FOLDABLE_STRING", "42K09",
                                   ErrorKind::kAnalysis};

StatusOr<Kernel> MakeFieldKernel(const Expr& call, const EvalContext&) {
  return [ordinal = call.args[1]->value.int64()](const KernelInput& input) -> StatusOr<ColumnPtr> {
    if (input.args[0]->storage == Storage::kStruct) return FieldOf(input.args[0], ordinal);
    const DenseLists lists = Densify(input.args[0]);
    return lists.With(FieldOf(lists.elements, ordinal));
  };
}

StatusOr<Kernel> MakeStructKernel(const Expr&, const EvalContext&) {
  return [](const KernelInput& input) -> StatusOr<ColumnPtr> {
    return MakeStruct(input.rows, {input.args.begin(), input.args.end()});
  };
}

StatusOr<ExprPtr> BindStruct(Call& call) {
  std::vector<std::string> names;
  for (const ExprPtr& arg : call.args) names.push_back(NameOf(*arg).value_or(absl::StrCat("col", names.size() + 1)));
  return MakeStructCall(names, call.args);
}

StatusOr<ExprPtr> BindNamedStruct(Call& call) {
  if (call.count() % 2 != 0) return SqlError(kWrongArgumentCount, "`named_struct` takes names and values in turn.");
  std::vector<std::string> names;
  Exprs fields;
  for (size_t i = 0; i < call.count(); i += 2) {
    HEARTH_ASSIGN_OR_RETURN(const Value name, IsFoldable(*call.args[i]) ? call.Constant(i) : Value());
    if (name.is_null() || !call.Is(i, TypeId::kString))
      return SqlError(kBadFieldName, "The names in `named_struct` must be constant strings.");
    names.push_back(name.text());
    fields.push_back(call.args[i + 1]);
  }
  return MakeStructCall(names, std::move(fields));
}

constexpr Builtin kFunctions[] = {
    {"get_field", kInternal.ByKernel(MakeFieldKernel)},
    {"make_struct", kInternal.ByKernel(MakeStructKernel).SeesNulls()},
    {"struct", kTakesAnything.BoundBy(BindStruct), {"A struct of the arguments.", "struct(1, 'a')", "{1, a}"}},
    {"named_struct",
     kTakesAnything.BoundBy(BindNamedStruct),
     {"A struct, from names and values in turn.", "named_struct('n', 1, 's', 'a').s", "a"}},
};

}  // namespace

Family StructFunctions() { return {"Structs", kFunctions}; }

}  // namespace hearth
