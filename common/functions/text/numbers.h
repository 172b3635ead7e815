#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "common/base/int128.h"

namespace hearth {

// Numbers and booleans as Spark reads and prints them. Parsers take no surrounding spaces: see TrimBlanks.

// Without the spaces and control characters at both ends, which CAST ignores.
std::string_view TrimBlanks(std::string_view text);

// Digits with an optional sign. Nothing if it is anything else or does not fit.
std::optional<int64_t> ParseInteger(std::string_view text);
// Java's notation, with an optional D or F at the end, and NaN, Inf and Infinity in any case.
std::optional<double> ParseDouble(std::string_view text);
std::optional<float> ParseFloat(std::string_view text);
// true, t, yes, y, 1 and their opposites, in any case.
std::optional<bool> ParseBoolean(std::string_view text);

// The unscaled value of a number such as -1.5 or 2E3, rounded half up. Nothing if it is none or does not fit.
std::optional<Int128> ParseDecimal(std::string_view text, int precision, int scale);

struct DecimalShape {
  int precision = 0;  // It may be more than a DECIMAL allows.
  int scale = 0;      // Never negative, and at most `precision`.
};
// The narrowest DECIMAL that holds the number with all its written digits. Nothing if it is no number.
std::optional<DecimalShape> DecimalShapeOf(std::string_view text);

// The printers write at most this many characters at `out`, and return the end.
inline constexpr size_t kMaxNumberText = 48;
char* PrintInteger(int64_t value, char* out);
// The shortest digits that read back the same, in Java's notation: 0.001, 1.0E-4, 1.0E7, NaN, -Infinity.
char* PrintDouble(double value, char* out);
char* PrintFloat(float value, char* out);
// With exactly `scale` digits after the point, and no exponent.
char* PrintDecimal(Int128 unscaled, int scale, char* out);
// As Java does, with an exponent if the first digit is over six places after the point: 1.5E-7, 0E-10.
char* PrintJavaDecimal(Int128 unscaled, int scale, char* out);

std::string DoubleToString(double value);
std::string DecimalToString(Int128 unscaled, int scale);

}  // namespace hearth
