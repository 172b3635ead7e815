#include "common/functions/formats/json_converter.h"

#include "absl/strings/escaping.h"
#include "common/functions/calendar.h"
#include "common/functions/text/numbers.h"

namespace hearth {

JsonDialect JsonDialectFrom(OptionReader& options) {
  return {.single_quotes = options.Flag("allowSingleQuotes", true),
          .non_numeric_numbers = options.Flag("allowNonNumericNumbers", true),
          .comments = options.Flag("allowComments"),
          .unquoted_names = options.Flag("allowUnquotedFieldNames"),
          .leading_zeros = options.Flag("allowNumericLeadingZeros"),
          .any_escape = options.Flag("allowBackslashEscapingAnyCharacter"),
          .control_characters = options.Flag("allowUnquotedControlChars")};
}

JsonConverter::JsonConverter(Field field, const FieldSpelling& spelling)
    : field_(std::move(field)), parser_(field_.type, spelling) {
  if (!field_.type.IsNested()) return;
  for (const Field& child : field_.type.fields()) {
    positions_[child.name] = children_.size();
    children_.emplace_back(field_.type.Is(TypeId::kStruct) ? child : Field{field_.name, child.type}, spelling);
  }
}

bool JsonConverter::Append(JsonValue value, ColumnBuilder& out, std::optional<Mismatch>& mismatch) {
  const bool is_null = value.kind() == JsonKind::kNull;
  if (!is_null && (field_.type.IsNested() ? AppendNested(value, out, mismatch) : AppendScalar(value, out))) return true;
  out.AppendNull();
  if (!is_null && !mismatch) mismatch = {value.raw(), &field_};
  return is_null;
}

void JsonConverter::AppendFields(std::optional<JsonValue> object, const std::function<ColumnBuilder&(size_t)>& builder,
                                 std::optional<Mismatch>& mismatch) {
  members_.resize(children_.size());
  for (std::optional<JsonValue>& member : members_) member.reset();
  size_t expected = 0;
  const auto note = [&](std::string_view name, JsonValue member) {
    // Members mostly come in the same order in each record.
    if (expected >= children_.size() || children_[expected].field_.name != name) {
      const auto found = positions_.find(name);
      if (found == positions_.end()) return;
      expected = found->second;
    }
    members_[expected++].emplace(member);
  };
  if (object) object->ForEachMember(note);
  for (size_t i = 0; i < children_.size(); ++i) {
    if (members_[i]) {
      children_[i].Append(*members_[i], builder(i), mismatch);
    } else {
      builder(i).AppendNull();
    }
  }
}

[[gnu::always_inline]] inline bool JsonConverter::AppendScalar(JsonValue value, ColumnBuilder& out) {
  const Type& type = field_.type;
  const std::string_view text = value.Text(scratch_);
  if (type.Is(TypeId::kString)) return parser_.Append(text, out);
  switch (value.kind()) {
    case JsonKind::kBoolean:
      return type.Is(TypeId::kBoolean) && parser_.Append(text, out);
    case JsonKind::kInteger:
      if (auto seconds = type.Is(TypeId::kTimestamp) ? ParseInteger(text) : std::nullopt) {
        const Int128 micros = Int128{*seconds} * kMicrosPerSecond;
        if (!type.range().Contains({micros, micros})) return false;
        out.AppendInteger(micros);
        return true;
      }
      [[fallthrough]];
    case JsonKind::kReal:
      return type.IsNumeric() && parser_.Append(text, out);
    case JsonKind::kString: {
      if (type.Is(TypeId::kBinary)) {
        std::string bytes;
        return absl::Base64Unescape(text, &bytes) && parser_.Append(bytes, out);
      }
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
  bool fits = true;
  if (field_.type.Is(TypeId::kStruct)) {
    AppendFields(value, [&](size_t i) -> ColumnBuilder& { return out.child(i); }, mismatch);
  } else if (field_.type.Is(TypeId::kArray)) {
    value.ForEachElement([&](JsonValue element) { fits &= children_[0].Append(element, out.child(0), mismatch); });
  } else {
    value.ForEachMember([&](std::string_view name, JsonValue member) {
      ColumnBuilder& entry = out.child(0);
      fits = fits && children_[0].parser_.Append(name, entry.child(0));
      if (!fits) return;
      fits = children_[1].Append(member, entry.child(1), mismatch);
      entry.CloseNested();
    });
  }
  if (fits) out.CloseNested();
  return fits;
}

}  // namespace hearth
