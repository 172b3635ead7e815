#include "common/sources/parquet/spark_schema.h"

#include "absl/strings/str_cat.h"
#include "common/functions/text/json_document.h"
#include "common/functions/text/values.h"

namespace hearth {
namespace {

std::string SparkName(const Type& type) {
  switch (type.id()) {
    case TypeId::kByte:
      return "byte";
    case TypeId::kShort:
      return "short";
    case TypeId::kInt:
      return "integer";
    case TypeId::kLong:
      return "long";
    case TypeId::kString:
      return "string";
    default:
      return type.ToString();
  }
}

std::string ToJson(const Type& type) {
  if (type.Is(TypeId::kStruct)) return ToSparkSchema(type.fields());
  if (type.Is(TypeId::kArray)) {
    return absl::StrCat(R"({"type":"array","elementType":)", ToJson(type.element()), R"(,"containsNull":true})");
  }
  if (type.Is(TypeId::kMap)) {
    return absl::StrCat(R"({"type":"map","keyType":)", ToJson(type.fields()[0].type), R"(,"valueType":)",
                        ToJson(type.fields()[1].type), R"(,"valueContainsNull":true})");
  }
  return absl::StrCat("\"", SparkName(type), "\"");
}

void CollectLeaves(JsonValue type, std::vector<std::optional<Type>>& leaves) {
  if (std::string scratch; type.kind() == JsonKind::kString) {
    const std::string_view name = type.Text(scratch);
    leaves.push_back(name == "void" ? Type() : IntervalNamed(name));
  }
  type.ForEachMember([&](std::string_view name, JsonValue member) {
    if (name.ends_with("Type")) CollectLeaves(member, leaves);
    if (name != "fields") return;
    member.ForEachElement([&](JsonValue field) {
      field.ForEachMember([&](std::string_view key, JsonValue value) {
        if (key == "type") CollectLeaves(value, leaves);
      });
    });
  });
}

}  // namespace

std::string ToSparkSchema(const Schema& schema) {
  std::string json = R"({"type":"struct","fields":[)";
  for (const Field& field : schema) {
    json += &field == &schema[0] ? R"({"name":)" : R"(,{"name":)";
    AppendJsonString(field.name, json);
    absl::StrAppend(&json, R"(,"type":)", ToJson(field.type), R"(,"nullable":true,"metadata":{}})");
  }
  return json + "]}";
}

std::vector<std::optional<Type>> TypesOnlySparkNotes(std::string_view json) {
  std::vector<std::optional<Type>> leaves;
  JsonDocument document({});
  if (document.Parse(json)) {
    document.ForEachRoot([&](JsonValue root) { CollectLeaves(root, leaves); });
  }
  return leaves;
}

std::optional<Type> IntervalNamed(std::string_view name) {
  constexpr int kLastMonthUnit = static_cast<int>(IntervalUnit::kMonth);
  constexpr int kLastUnit = static_cast<int>(IntervalUnit::kSecond);
  for (int start = 0; start <= kLastUnit && name.starts_with("interval "); ++start) {
    for (int end = start; end <= (start <= kLastMonthUnit ? kLastMonthUnit : kLastUnit); ++end) {
      const Type type = Type::Interval(static_cast<IntervalUnit>(start), static_cast<IntervalUnit>(end));
      if (type.ToString() == name) return type;
    }
  }
  return std::nullopt;
}

}  // namespace hearth
