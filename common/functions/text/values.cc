#include "common/functions/text/values.h"

#include <cmath>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/str_replace.h"
#include "common/functions/calendar.h"
#include "common/functions/text/dates.h"
#include "common/functions/text/intervals.h"
#include "common/functions/text/numbers.h"

namespace hearth {
namespace {

constexpr char kHexDigits[] = "0123456789ABCDEF";

void AppendBytes(std::string_view bytes, std::string& out) {
  out += '[';
  for (size_t i = 0; i < bytes.size(); ++i) {
    const auto byte = static_cast<unsigned char>(bytes[i]);
    if (i > 0) out += ' ';
    out += {kHexDigits[byte >> 4], kHexDigits[byte & 15]};
  }
  out += ']';
}

void AppendIntegerText(Int128 value, const Type& type, const absl::TimeZone& zone, std::string& out) {
  const auto narrow = static_cast<int64_t>(value);
  char text[kMaxNumberText];
  switch (type.id()) {
    case TypeId::kBoolean:
      out += value != 0 ? "true" : "false";
      break;
    case TypeId::kDate:
      out += std::string_view(text, PrintDate(narrow, text));
      break;
    case TypeId::kTimestamp:
    case TypeId::kTimestampNtz:
      out += std::string_view(text,
                              PrintTimestamp(type.Is(TypeId::kTimestamp) ? ToWallClock(narrow, zone) : narrow, text));
      break;
    case TypeId::kYearMonthInterval:
    case TypeId::kDayTimeInterval:
      out += IntervalToString(narrow, type);
      break;
    case TypeId::kCalendarInterval:
      out += CalendarIntervalToString(CalendarInterval::Unpack(value));
      break;
    default:
      out += std::string_view(text, PrintDecimal(value, type.scale(), text));
  }
}

void AppendRealText(double value, const Type& type, std::string& out) {
  char text[kMaxNumberText];
  out += std::string_view(
      text, type.Is(TypeId::kFloat) ? PrintFloat(static_cast<float>(value), text) : PrintDouble(value, text));
}

// Calls `visit(column, row, field)` for each field of a struct or element of an array.
template <typename Visitor>
void ForEachPart(const Column& column, size_t row, const Type& type, Visitor visit) {
  const Column& flat = column.flat();
  row = column.FlatRow(row);
  if (type.Is(TypeId::kStruct)) {
    for (size_t i = 0; i < flat.children.size(); ++i) visit(*flat.children[i], row, type.fields()[i]);
    return;
  }
  const Offset* offsets = flat.offsets.data<Offset>();
  for (size_t i = offsets[row]; i < offsets[row + 1]; ++i) visit(*flat.children[0], i, type.fields()[0]);
}

}  // namespace

void AppendValueText(const Column& column, size_t row, const Type& type, const absl::TimeZone& zone, TextStyle style,
                     std::string& out) {
  if (column.IsNull(row)) {
    out += style == TextStyle::kShow ? "NULL" : "null";
  } else if (column.storage == Storage::kInteger) {
    AppendIntegerText(column.IntegerAt(row), type, zone, out);
  } else if (column.storage == Storage::kReal) {
    AppendRealText(column.RealAt(row), type, out);
  } else if (type.Is(TypeId::kBinary) && style == TextStyle::kShow) {
    AppendBytes(column.TextAt(row), out);
  } else if (column.storage == Storage::kText) {
    out += column.TextAt(row);
  } else {
    out += type.Is(TypeId::kArray) ? '[' : '{';
    std::string_view separator;
    ForEachPart(column, row, type, [&](const Column& part, size_t index, const Field& field) {
      out += std::exchange(separator, ", ");
      if (!type.Is(TypeId::kMap)) return AppendValueText(part, index, field.type, zone, style, out);
      const Columns& entry = part.flat().children;
      AppendValueText(*entry[0], part.FlatRow(index), field.type, zone, style, out);
      AppendValueText(*entry[1], part.FlatRow(index), type.fields()[1].type, zone, style, out += " -> ");
    });
    out += type.Is(TypeId::kArray) ? ']' : '}';
  }
}

std::string ValueToString(const Value& value, const Type& type, const absl::TimeZone& zone, TextStyle style) {
  std::string text;
  AppendValueText(*MakeConstant(type, value, 1), 0, type, zone, style, text);
  return text;
}

std::string ValueToSql(const Value& value, const Type& type, const absl::TimeZone& zone) {
  std::string text = ValueToString(value, type, zone);
  if (value.is_null()) return text;
  switch (type.id()) {
    case TypeId::kByte:
      return text + "Y";
    case TypeId::kShort:
      return text + "S";
    case TypeId::kLong:
      return text + "L";
    case TypeId::kDecimal:
      return text + "BD";
    case TypeId::kDouble:
      return std::isfinite(value.real()) ? text + "D" : text;
    case TypeId::kString:
      return absl::StrCat("'", absl::StrReplaceAll(text, {{"\\", "\\\\"}, {"'", "\\'"}}), "'");
    case TypeId::kBinary:
      return absl::StrCat("X'", absl::AsciiStrToUpper(absl::BytesToHexString(value.text())), "'");
    case TypeId::kDate:
    case TypeId::kTimestamp:
    case TypeId::kTimestampNtz:
    case TypeId::kCalendarInterval:
      return absl::StrCat(type.ToSql(), " '", text, "'");
    default:
      return text;
  }
}

void AppendJsonString(std::string_view text, std::string& out) {
  constexpr std::string_view kSpecial = "\"\\\b\f\n\r\t", kEscapes = "\"\\bfnrt";
  out += '"';
  for (const char c : text) {
    if (static_cast<unsigned char>(c) >= ' ' && c != '"' && c != '\\') {
      out += c;
    } else if (const size_t special = kSpecial.find(c); special != std::string_view::npos) {
      out += {'\\', kEscapes[special]};
    } else {
      out += {'\\', 'u', '0', '0', kHexDigits[c >> 4], kHexDigits[c & 15]};
    }
  }
  out += '"';
}

}  // namespace hearth
