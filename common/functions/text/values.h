#pragma once

#include <string>

#include "absl/time/time.h"
#include "common/column/column.h"

namespace hearth {

enum class TextStyle : uint8_t {
  kCast,  // As CAST(x AS STRING): `null` inside nested values, binary as its bytes.
  kShow,  // As show(): `NULL`, binary as [61 62].
};

// Appends one row of a column of any layout and type.
void AppendValueText(const Column& column, size_t row, const Type& type, const absl::TimeZone& zone, TextStyle style,
                     std::string& out);
std::string ValueToString(const Value& value, const Type& type, const absl::TimeZone& zone,
                          TextStyle style = TextStyle::kShow);
// As a SQL literal that error messages quote: 'a', 1L, 1.5BD, DATE '2020-01-31', X'61'.
std::string ValueToSql(const Value& value, const Type& type, const absl::TimeZone& zone);

// In double quotes, with JSON's escapes.
void AppendJsonString(std::string_view text, std::string& out);

}  // namespace hearth
