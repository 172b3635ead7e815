#include "common/functions/access.h"

#include "common/functions/builtins.h"

namespace hearth {
namespace {

constexpr ErrorClass kNotSubscriptable{"INVALID_EXTRACT_BASE_FIELD_TYPE", "42000", ErrorKind::kAnalysis};

}  // namespace

ExprPtr MakeFieldAccess(ExprPtr input, size_t ordinal) {
  const bool in_array = input->type.Is(TypeId::kArray);
  const Field field = (in_array ? input->type.element() : input->type).fields()[ordinal];
  const Type type = in_array ? Type::Array(field.type, field.nullable || input->type.fields()[0].nullable) : field.type;
  const bool nullable = input->nullable || (!in_array && field.nullable);
  return MakeCall("get_field", type, {std::move(input), MakeInt(static_cast<int32_t>(ordinal))}, nullable);
}

StatusOr<ExprPtr> BindSubscript(ExprPtr input, ExprPtr key, const EvalContext& context) {
  if (input->type.storage() != Storage::kList) {
    return SqlError(kNotSubscriptable, "Only an ARRAY or a MAP takes a subscript, and this is {}.",
                    input->type.ToSql());
  }
  const std::string_view name = input->type.Is(TypeId::kMap) ? "element_at" : "getitem";
  return Builtins().Bind(name, {std::move(input), std::move(key)}, context);
}

ExprPtr MakeStructCall(const std::vector<std::string>& names, Exprs fields) {
  Schema schema;
  for (size_t i = 0; i < fields.size(); ++i) schema.push_back({names[i], fields[i]->type, fields[i]->nullable});
  return MakeCall("make_struct", Type::Struct(std::move(schema)), std::move(fields), false);
}

}  // namespace hearth
