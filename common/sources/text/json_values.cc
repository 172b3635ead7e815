#include "common/sources/text/json_values.h"

#include "absl/strings/escaping.h"
#include "common/functions/calendar.h"
#include "common/functions/text/numbers.h"
#include "common/functions/text/values.h"

namespace hearth {
namespace {

void AppendJsonMap(const Column& entries, Offset begin, Offset end, const Type& type, const FieldSpelling& spelling,
                   bool skip_nulls, std::string& out) {
  out += '{';
  for (Offset i = begin; i < end; ++i) {
    if (i > begin) out += ',';
    const Columns& entry = entries.flat().children;
    std::string key;
    AppendValueText(*entry[0], entries.FlatRow(i), type.fields()[0].type, spelling.zone, TextStyle::kCast, key);
    AppendJsonString(key, out);
    out += ':';
    AppendJson(*entry[1], entries.FlatRow(i), type.fields()[1].type, spelling, skip_nulls, out);
  }
  out += '}';
}

}  // namespace

JsonConverter::JsonConverter(Field field, const FieldSpelling& spelling)
    : field_(std::move(field)), parser_(field_.type, spelling) {
  if (!field_.type.IsNested()) return;
  for (const Field& child : field_.type.fields()) {
    positions_[child.name] = children_.size();
    children_.emplace_back(field_.type.Is(TypeId::kStruct) ? child : Field{field_.name, child.type}, spelling);
  }
}

void JsonConverter::Append(JsonValue value, ColumnBuilder& out, std::optional<Mismatch>& mismatch) {
  if (value.kind() == JsonKind::kNull) return out.AppendNull();
  if (field_.type.IsNested() ? AppendNested(value, out, mismatch) : AppendScalar(value, out)) return;
  out.AppendNull();
  if (!mismatch) mismatch = {value.raw(), &field_};
}

void JsonConverter::AppendFields(std::optional<JsonValue> object, const std::function<ColumnBuilder&(size_t)>& builder,
                                 std::optional<Mismatch>& mismatch) {
  members_.assign(children_.size(), std::nullopt);
  size_t expected = 0;
  const auto note = [&](std::string_view name, JsonValue member) {
    // Members mostly come in the same order in each record.
    if (expected >= children_.size() || children_[expected].field_.name != name) {
      const auto found = positions_.find(name);
      if (found == positions_.end()) return;
      expected = found->second;
    }
    members_[expected++] = member;
  };
  if (object) object->ForEachMember(note);
  for (size_t i = 0; i < children_.size(); ++i) {
    members_[i] ? children_[i].Append(*members_[i], builder(i), mismatch) : builder(i).AppendNull();
  }
}

bool JsonConverter::AppendScalar(JsonValue value, ColumnBuilder& out) {
  const Type& type = field_.type;
  const std::string_view text = value.Text(scratch_);
  if (type.Is(TypeId::kString)) return parser_.Append(text, out);
  switch (value.kind()) {
    case JsonKind::kBoolean:
      return type.Is(TypeId::kBoolean) && parser_.Append(text, out);
    case JsonKind::kInteger:
      if (const auto seconds = type.Is(TypeId::kTimestamp) ? ParseInteger(text) : std::nullopt) {
        const Int128 micros = Int128{*seconds} * kMicrosPerSecond;
        if (!type.range().Contains({micros, micros})) return false;
        out.AppendInteger(micros);
        return true;
      }
      [[fallthrough]];
    case JsonKind::kReal:
      return type.IsNumeric() && parser_.Append(text, out);
    case JsonKind::kString: {
      std::string bytes;
      if (type.Is(TypeId::kBinary)) return absl::Base64Unescape(text, &bytes) && parser_.Append(bytes, out);
      // Spark takes a quoted number only for a DECIMAL, and NaN and the infinities for a real.
      if (type.IsReal() && text.find_first_of("0123456789") != std::string_view::npos) return false;
      return !type.IsIntegral() && !type.Is(TypeId::kBoolean) && parser_.Append(text, out);
    }
    default:
      return false;
  }
}

bool JsonConverter::AppendNested(JsonValue value, ColumnBuilder& out, std::optional<Mismatch>& mismatch) {
  if (value.kind() != (field_.type.Is(TypeId::kArray) ? JsonKind::kArray : JsonKind::kObject)) return false;
  if (field_.type.Is(TypeId::kStruct)) {
    AppendFields(value, [&](size_t i) -> ColumnBuilder& { return out.child(i); }, mismatch);
  } else if (field_.type.Is(TypeId::kArray)) {
    value.ForEachElement([&](JsonValue element) { children_[0].Append(element, out.child(0), mismatch); });
  } else {
    value.ForEachMember([&](std::string_view name, JsonValue member) {
      ColumnBuilder& entry = out.child(0);
      if (!children_[0].parser_.Append(name, entry.child(0))) {
        if (!mismatch) mismatch = {value.raw(), &field_};
        return;
      }
      children_[1].Append(member, entry.child(1), mismatch);
      entry.CloseNested();
    });
  }
  out.CloseNested();
  return true;
}

void AppendJson(const Column& column, size_t row, const Type& type, const FieldSpelling& spelling, bool skip_nulls,
                std::string& out) {
  if (column.IsNull(row)) {
    out += "null";
  } else if (type.id() >= TypeId::kDate && type.id() <= TypeId::kTimestampNtz) {
    std::string text;
    AppendDateTime(column, row, type, spelling, text);
    AppendJsonString(text, out);
  } else if (!type.IsNested()) {
    AppendValueJson(column, row, type, spelling.zone, skip_nulls, out);
  } else if (type.Is(TypeId::kStruct)) {
    AppendJsonObject(column.flat().children, column.FlatRow(row), type.fields(), spelling, skip_nulls, out);
  } else {
    const Column& elements = *column.flat().children[0];
    const Offset* bounds = column.flat().offsets.data<Offset>() + column.FlatRow(row);
    if (type.Is(TypeId::kMap)) return AppendJsonMap(elements, bounds[0], bounds[1], type, spelling, skip_nulls, out);
    out += '[';
    for (Offset i = bounds[0]; i < bounds[1]; ++i) {
      if (i > bounds[0]) out += ',';
      AppendJson(elements, i, type.fields()[0].type, spelling, skip_nulls, out);
    }
    out += ']';
  }
}

void AppendJsonObject(const Columns& fields, size_t row, const Schema& schema, const FieldSpelling& spelling,
                      bool skip_nulls, std::string& out) {
  out += '{';
  const size_t empty = out.size();
  for (size_t i = 0; i < schema.size(); ++i) {
    if (skip_nulls && fields[i]->IsNull(row)) continue;
    if (out.size() > empty) out += ',';
    AppendJsonString(schema[i].name, out);
    out += ':';
    AppendJson(*fields[i], row, schema[i].type, spelling, skip_nulls, out);
  }
  out += '}';
}

}  // namespace hearth
