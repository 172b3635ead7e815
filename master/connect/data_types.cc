#include "master/connect/data_types.h"

#include <simdjson.h>

#include "absl/strings/ascii.h"
#include "absl/strings/str_join.h"
#include "master/connect/errors.h"
#include "master/connect/messages.h"
#include "master/sql/parser.h"
#include "proto/connect/types.pb.h"

namespace hearth::connect {
namespace {

using Kind = pb::DataType::KindCase;
using Json = simdjson::simdjson_result<simdjson::dom::element>;

constexpr std::pair<Kind, TypeId> kPlainTypes[] = {
    {Kind::kNull, TypeId::kVoid},
    {Kind::kBinary, TypeId::kBinary},
    {Kind::kBoolean, TypeId::kBoolean},
    {Kind::kByte, TypeId::kByte},
    {Kind::kShort, TypeId::kShort},
    {Kind::kInteger, TypeId::kInt},
    {Kind::kLong, TypeId::kLong},
    {Kind::kFloat, TypeId::kFloat},
    {Kind::kDouble, TypeId::kDouble},
    {Kind::kDate, TypeId::kDate},
    {Kind::kTimestamp, TypeId::kTimestamp},
    {Kind::kTimestampNtz, TypeId::kTimestampNtz},
    {Kind::kCalendarInterval, TypeId::kCalendarInterval},
};

// The protocol counts an interval's fields from `first`.
StatusOr<Type> IntervalFromProto(const pb::DataType::Interval& interval, IntervalUnit first, IntervalUnit last) {
  const int base = static_cast<int>(first);
  const int most = static_cast<int>(last) - base;
  const int start = interval.start_field();
  const int end = interval.has_end_field() ? interval.end_field() : interval.has_start_field() ? start : most;
  if (start < 0 || end < start || end > most) return SqlError(kInvalidPlan, "An interval type has bad fields.");
  return Type::Interval(static_cast<IntervalUnit>(base + start), static_cast<IntervalUnit>(base + end));
}

void IntervalToProto(const Type& type, IntervalUnit first, pb::DataType::Interval& out) {
  out.set_start_field(static_cast<int>(type.start_unit()) - static_cast<int>(first));
  out.set_end_field(static_cast<int>(type.end_unit()) - static_cast<int>(first));
}

StatusOr<Type> StructFromProto(const pb::DataType::Struct& type) {
  Schema fields;
  for (const pb::DataType::StructField& field : type.fields()) {
    HEARTH_ASSIGN_OR_RETURN(Type field_type, TypeFromProto(field.data_type()));
    fields.push_back({field.name(), std::move(field_type), field.nullable()});
  }
  return Type::Struct(std::move(fields));
}

void StringToProto(const Type& type, pb::DataType& out) {
  if (type.length() < 0) return out.mutable_string()->set_collation("UTF8_BINARY");
  (type.is_char() ? out.mutable_char_() : out.mutable_var_char())->set_length(type.length());
}

bool FlagOr(Json flag, bool fallback) { return flag.is_bool() ? flag.get_bool().value_unsafe() : fallback; }

Status BadJsonType() { return SqlError(kInvalidPlan, "The JSON does not describe a data type."); }

StatusOr<Type> TypeFromJson(Json json);

StatusOr<Type> StructFromJson(Json json) {
  simdjson::dom::array items;
  if (json["fields"].get(items)) return BadJsonType();
  Schema fields;
  for (const simdjson::dom::element item : items) {
    std::string_view name;
    if (item["name"].get(name)) return BadJsonType();
    if (!item["metadata"]["__COLLATIONS"].error()) return SqlError(kUnsupportedFeature, "Hearth has no collations.");
    HEARTH_ASSIGN_OR_RETURN(Type type, TypeFromJson(item["type"]));
    fields.push_back({std::string(name), std::move(type), FlagOr(item["nullable"], true)});
  }
  return Type::Struct(std::move(fields));
}

StatusOr<Type> TypeFromJson(Json json) {
  std::string_view name;
  if (!json.get(name)) return ParseDataType(name == "null" ? "void" : name);
  if (json["type"].get(name)) return BadJsonType();
  if (name == "struct") return StructFromJson(json);
  if (name == "array") {
    HEARTH_ASSIGN_OR_RETURN(Type element, TypeFromJson(json["elementType"]));
    return Type::Array(std::move(element), FlagOr(json["containsNull"], true));
  }
  if (name != "map") return SqlError(kUnsupportedFeature, "Hearth has no type `{}`.", name);
  HEARTH_ASSIGN_OR_RETURN(Type key, TypeFromJson(json["keyType"]));
  HEARTH_ASSIGN_OR_RETURN(Type value, TypeFromJson(json["valueType"]));
  return Type::Map(std::move(key), std::move(value), FlagOr(json["valueContainsNull"], true));
}

std::string NestedDdl(const Type& type);

std::string FieldsToDdl(const Schema& fields, std::string_view after_name, std::string_view separator) {
  return absl::StrJoin(fields, separator, [&](std::string* out, const Field& field) {
    absl::StrAppend(out, ast::QuoteIfNeeded(field.name), after_name, NestedDdl(field.type),
                    field.nullable ? "" : " NOT NULL");
  });
}

// Unlike Type::ToSql, it quotes the names of fields, so that it can be parsed again.
std::string NestedDdl(const Type& type) {
  if (!type.IsNested()) return type.ToSql();
  const Schema& fields = type.fields();
  if (type.Is(TypeId::kStruct)) return absl::StrCat("STRUCT<", FieldsToDdl(fields, ": ", ", "), ">");
  if (type.Is(TypeId::kArray)) return absl::StrCat("ARRAY<", NestedDdl(fields[0].type), ">");
  return absl::StrCat("MAP<", NestedDdl(fields[0].type), ", ", NestedDdl(fields[1].type), ">");
}

}  // namespace

StatusOr<Type> TypeFromProto(const pb::DataType& type) {
  for (const auto& [kind, id] : kPlainTypes) {
    if (kind == type.kind_case()) return Type(id);
  }
  switch (type.kind_case()) {
    case Kind::kString:
      if (type.string().collation().empty() || type.string().collation() == "UTF8_BINARY") return Type(TypeId::kString);
      return SqlError(kUnsupportedFeature, "Hearth has no collation {}.", type.string().collation());
    case Kind::kChar:
      return ParseDataType(absl::StrCat("CHAR(", type.char_().length(), ")"));
    case Kind::kVarChar:
      return ParseDataType(absl::StrCat("VARCHAR(", type.var_char().length(), ")"));
    case Kind::kDecimal:
      return ParseDataType(absl::StrCat("DECIMAL(", type.decimal().has_precision() ? type.decimal().precision() : 10,
                                        ",", type.decimal().scale(), ")"));
    case Kind::kYearMonthInterval:
      return IntervalFromProto(type.year_month_interval(), IntervalUnit::kYear, IntervalUnit::kMonth);
    case Kind::kDayTimeInterval:
      return IntervalFromProto(type.day_time_interval(), IntervalUnit::kDay, IntervalUnit::kSecond);
    case Kind::kArray: {
      HEARTH_ASSIGN_OR_RETURN(Type element, TypeFromProto(type.array().element_type()));
      return Type::Array(std::move(element), type.array().contains_null());
    }
    case Kind::kMap: {
      HEARTH_ASSIGN_OR_RETURN(Type key, TypeFromProto(type.map().key_type()));
      HEARTH_ASSIGN_OR_RETURN(Type value, TypeFromProto(type.map().value_type()));
      return Type::Map(std::move(key), std::move(value), type.map().value_contains_null());
    }
    case Kind::kStruct:
      return StructFromProto(type.struct_());
    case Kind::kUnparsed:
      return TypeFromText(type.unparsed().data_type_string());
    default:
      return SqlError(kInvalidPlan, "A data type is missing.");
  }
}

void TypeToProto(const Type& type, pb::DataType& out) {
  switch (type.id()) {
    case TypeId::kString:
      return StringToProto(type, out);
    case TypeId::kDecimal:
      out.mutable_decimal()->set_precision(type.precision());
      return out.mutable_decimal()->set_scale(type.scale());
    case TypeId::kYearMonthInterval:
      return IntervalToProto(type, IntervalUnit::kYear, *out.mutable_year_month_interval());
    case TypeId::kDayTimeInterval:
      return IntervalToProto(type, IntervalUnit::kDay, *out.mutable_day_time_interval());
    case TypeId::kArray:
      out.mutable_array()->set_contains_null(type.fields()[0].nullable);
      return TypeToProto(type.fields()[0].type, *out.mutable_array()->mutable_element_type());
    case TypeId::kMap:
      out.mutable_map()->set_value_contains_null(type.fields()[1].nullable);
      TypeToProto(type.fields()[0].type, *out.mutable_map()->mutable_key_type());
      return TypeToProto(type.fields()[1].type, *out.mutable_map()->mutable_value_type());
    case TypeId::kStruct:
      out.mutable_struct_();
      for (const Field& field : type.fields()) {
        pb::DataType::StructField& added = *out.mutable_struct_()->add_fields();
        added.set_name(field.name);
        added.set_nullable(field.nullable);
        TypeToProto(field.type, *added.mutable_data_type());
      }
      return;
    default:
      for (const auto& [kind, id] : kPlainTypes) {
        if (type.Is(id)) out.GetReflection()->MutableMessage(&out, out.GetDescriptor()->FindFieldByNumber(kind));
      }
  }
}

StatusOr<Type> TypeFromText(std::string_view text) {
  text = absl::StripAsciiWhitespace(text);
  if (!text.starts_with('{') && !text.starts_with('"')) return ParseSchemaOrDataType(text);
  simdjson::dom::parser parser;
  return TypeFromJson(parser.parse(text.data(), text.size()));
}

StatusOr<Schema> SchemaFromText(std::string_view text) {
  HEARTH_ASSIGN_OR_RETURN(const Type type, TypeFromText(text));
  if (type.Is(TypeId::kStruct)) return type.fields();
  return Schema{{"value", type}};
}

std::string TypeToDdl(const Type& type) {
  return type.Is(TypeId::kStruct) ? FieldsToDdl(type.fields(), " ", ",") : NestedDdl(type);
}

}  // namespace hearth::connect
