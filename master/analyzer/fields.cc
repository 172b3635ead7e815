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

StatusOr<ExprPtr> MapElements(const ExprPtr& array, const std::function<StatusOr<ExprPtr>(const ExprPtr&)>& convert,
                              const Environment& env) {
  const Attribute element{NewColumnId(), "element", array->type.element(), array->type.fields()[0].nullable};
  HEARTH_ASSIGN_OR_RETURN(ExprPtr converted, convert(MakeColumnRef(element)));
  return env.Call("transform", {array, MakeLambda({element}, std::move(converted))});
}

// `value`, or NULL where `condition` is true.
ExprPtr NullWhere(ExprPtr condition, ExprPtr value) {
  const Type type = value->type;
  return MakeCall("case", type, {std::move(condition), MakeLiteral(type, {}), std::move(value)}, true);
}

bool IsNullWhere(const Expr& expr) {
  return expr.IsCall("case") && expr.args.size() == 3 && expr.args[1]->is_literal() && expr.args[1]->value.is_null();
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
  return original->nullable ? NullWhere(MakePredicate("isnull", {original}), rebuilt) : rebuilt;
}

StatusOr<ExprPtr> UpdateField(const ExprPtr& input, std::span<const std::string> path, const ExprPtr& value,
                              const Environment& env) {
  if (!input->type.Is(TypeId::kStruct)) {
    return SqlError(kUnexpectedInputType, "Only a struct has fields to change, not {}.", input->type.ToSql());
  }
  // Reading each field from an earlier update's result would multiply the expression with every call in a chain.
  if (IsNullWhere(*input)) {
    HEARTH_ASSIGN_OR_RETURN(ExprPtr updated, UpdateField(input->args[2], path, value, env));
    return NullWhere(input->args[0], std::move(updated));
  }
  NamedList fields = FieldsOf(input);
  for (size_t i = 0; input->IsCall("make_struct") && i < fields.size(); ++i) fields[i].expr = input->args[i];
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

ExprPtr Comparator(const Type& row, const std::vector<SortKey>& order) {
  const Attributes rows = AttributesOf({{"left", row}, {"right", row}});
  Exprs branches;
  for (size_t i = 0; i < order.size(); ++i) {
    const ExprPtr a = MakeFieldAccess(MakeColumnRef(rows[0]), i);
    const ExprPtr b = MakeFieldAccess(MakeColumnRef(rows[1]), i);
    const int if_null = order[i].nulls_first ? -1 : 1;
    const int if_less = order[i].descending ? 1 : -1;
    branches.append_range(
        Exprs{MakeAnd({MakePredicate("isnull", {a}), MakePredicate("isnotnull", {b})}), MakeInt(if_null),
              MakeAnd({MakePredicate("isnotnull", {a}), MakePredicate("isnull", {b})}), MakeInt(-if_null),
              MakePredicate("<", {a, b}), MakeInt(if_less), MakePredicate(">", {a, b}), MakeInt(-if_less)});
  }
  branches.push_back(MakeInt(0));
  return MakeLambda(rows, MakeCall("case", TypeId::kInt, std::move(branches), false));
}

bool ContainsMap(const Type& type) {
  return type.IsNested() && (type.Is(TypeId::kMap) || std::ranges::any_of(type.fields(), ContainsMap, &Field::type));
}

StatusOr<ExprPtr> SortMaps(const ExprPtr& input, const Environment& env) {
  if (!ContainsMap(input->type)) return input;
  if (input->type.Is(TypeId::kArray)) {
    return MapElements(input, [&](const ExprPtr& element) { return SortMaps(element, env); }, env);
  }
  if (input->type.Is(TypeId::kMap)) {
    HEARTH_ASSIGN_OR_RETURN(ExprPtr entries, env.Call("map_entries", {input}));
    HEARTH_ASSIGN_OR_RETURN(entries, SortMaps(entries, env));
    return env.Call("map_from_entries",
                    {env.Call("array_sort", {entries, Comparator(entries->type.element(), {SortKey()})})});
  }
  NamedList fields = FieldsOf(input);
  for (Named& field : fields) {
    HEARTH_ASSIGN_OR_RETURN(field.expr, SortMaps(field.expr, env));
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
    return MapElements(input, [&](const ExprPtr& element) { return ConvertByName(element, type.element(), env); }, env);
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
