#include "master/analyzer/fields.h"

#include <algorithm>

#include "common/functions/access.h"
#include "master/analyzer/errors.h"

namespace hearth::analysis {
namespace {

constexpr ErrorClass kAmbiguousField = AnalysisError("AMBIGUOUS_REFERENCE_TO_FIELDS", "42000");
constexpr ErrorClass kDropsAllFields = AnalysisError("DATATYPE_MISMATCH.CANNOT_DROP_ALL_FIELDS", "42K09");

StatusOr<size_t> FindField(const Type& type, const std::string& name, const Environment& env) {
  const Schema& fields = type.fields();
  const auto has_name = [&](const Field& field) { return env.SameName(field.name, name); };
  const size_t count = std::ranges::count_if(fields, has_name);
  if (count == 1) return std::ranges::find_if(fields, has_name) - fields.begin();
  if (count > 1) return SqlError(kAmbiguousField, "The struct has {} fields named `{}`.", count, name);
  std::vector<std::string> names;
  for (const Field& field : fields) names.push_back(field.name);
  return SqlError(kFieldNotFound, "The struct has no field `{}`, only {}.", name, QuoteAll(names));
}

}  // namespace

StatusOr<ExprPtr> AccessField(const ExprPtr& input, const std::string& name, const Environment& env) {
  const Type& type = input->type;
  const Type holder = type.Is(TypeId::kArray) ? type.element() : type;
  if (holder.Is(TypeId::kStruct)) {
    HEARTH_ASSIGN_OR_RETURN(const size_t ordinal, FindField(holder, name, env));
    return MakeFieldAccess(input, ordinal);
  }
  if (type.IsNested()) return BindSubscript(input, MakeString(name), env.eval());
  return SqlError(kNotExtractable, "`{}` cannot be taken from a value of type {}.", name, type.ToSql());
}

NamedList FieldsOf(const ExprPtr& input) {
  NamedList fields;
  for (const Field& field : input->type.fields()) fields.push_back({MakeFieldAccess(input, fields.size()), field.name});
  return fields;
}

ExprPtr StructOf(const NamedList& fields) {
  std::vector<std::string> names;
  for (const Named& field : fields) names.push_back(field.name);
  return MakeStructCall(names, ValuesOf(fields));
}

ExprPtr RebuildStruct(const ExprPtr& original, const NamedList& fields) {
  ExprPtr rebuilt = StructOf(fields);
  if (!original->nullable) return rebuilt;
  const Type type = rebuilt->type;
  return MakeCall("case", type, {MakePredicate("isnull", {original}), MakeLiteral(type, {}), std::move(rebuilt)}, true);
}

StatusOr<ExprPtr> UpdateField(const ExprPtr& input, std::span<const std::string> path, const ExprPtr& value,
                              const Environment& env) {
  if (!input->type.Is(TypeId::kStruct)) {
    return SqlError(kUnexpectedInputType, "Only a struct has fields to change, not {}.", input->type.ToSql());
  }
  NamedList fields = FieldsOf(input);
  const auto is_target = [&](const Named& field) { return env.SameName(field.name, path[0]); };
  if (path.size() > 1) {
    HEARTH_ASSIGN_OR_RETURN(const size_t ordinal, FindField(input->type, path[0], env));
    HEARTH_ASSIGN_OR_RETURN(fields[ordinal].expr, UpdateField(fields[ordinal].expr, path.subspan(1), value, env));
  } else if (!value) {
    std::erase_if(fields, is_target);
    if (fields.empty()) return SqlError(kDropsAllFields, "A struct cannot lose all its fields.");
  } else if (std::ranges::any_of(fields, is_target)) {
    std::ranges::replace_if(fields, is_target, Named{value, path[0]});
  } else {
    fields.push_back({value, path[0]});
  }
  return RebuildStruct(input, fields);
}

StatusOr<ExprPtr> ConvertByName(const ExprPtr& input, const Type& type, const Environment& env) {
  if (input->type == type || !type.IsNested() || !input->type.Is(type.id())) return env.Cast(input, type);
  if (type.Is(TypeId::kMap)) {
    HEARTH_ASSIGN_OR_RETURN(const ExprPtr keys, env.Call("map_keys", {input}));
    HEARTH_ASSIGN_OR_RETURN(const ExprPtr values, env.Call("map_values", {input}));
    return env.Call("map_from_arrays", {ConvertByName(keys, Type::Array(type.fields()[0].type), env),
                                        ConvertByName(values, Type::Array(type.fields()[1].type), env)});
  }
  if (type.Is(TypeId::kArray)) {
    const Attribute element{NewColumnId(), "element", input->type.element(), input->type.fields()[0].nullable};
    HEARTH_ASSIGN_OR_RETURN(ExprPtr converted, ConvertByName(MakeColumnRef(element), type.element(), env));
    return env.Call("transform", {input, MakeLambda({element}, std::move(converted))});
  }
  NamedList fields;
  for (const Field& field : type.fields()) {
    const StatusOr<size_t> ordinal = FindField(input->type, field.name, env);
    if (!ordinal.ok() && !HasClass(ordinal.status(), kFieldNotFound)) return ordinal.status();
    const ExprPtr source = ordinal.ok() ? MakeFieldAccess(input, *ordinal) : MakeLiteral(field.type, {});
    HEARTH_ASSIGN_OR_RETURN(ExprPtr converted, ConvertByName(source, field.type, env));
    fields.push_back({std::move(converted), field.name});
  }
  return RebuildStruct(input, fields);
}

}  // namespace hearth::analysis
