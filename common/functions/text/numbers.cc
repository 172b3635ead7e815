#include "common/functions/text/numbers.h"

#include <algorithm>
#include <charconv>
#include <cmath>

#include "common/functions/decimal.h"
#include "common/functions/text/scanner.h"
#include "fast_float/fast_float.h"

namespace hearth {
namespace {

char* Copy(std::string_view text, char* out) { return std::copy(text.begin(), text.end(), out); }

template <typename T>
[[gnu::always_inline]] inline std::optional<T> ParseReal(std::string_view text) {
  if (text.size() > 1 && text[0] == '+' && text[1] != '-') text.remove_prefix(1);
  if (text.empty() || text.back() == ')') return std::nullopt;  // C also has "nan(...)".
  const char* end = text.data() + text.size();
  T value = 0;
  const auto parsed = fast_float::from_chars(text.data(), end, value);
  if (parsed.ec == std::errc::invalid_argument) return std::nullopt;
  if (parsed.ptr == end) return value;
  const bool has_suffix = parsed.ptr + 1 == end && std::string_view("dDfF").contains(text.back());
  if (has_suffix && (IsDigit(end[-2]) || end[-2] == '.')) return value;
  return std::nullopt;
}

template <typename T>
char* PrintReal(T value, char* out) {
  if (std::isnan(value)) return Copy("NaN", out);
  if (std::signbit(value)) *out++ = '-';
  value = std::abs(value);
  if (std::isinf(value)) return Copy("Infinity", out);
  if (value == 0 || (value >= T(1e-3) && value < T(1e7))) {
    char* end = std::to_chars(out, out + kMaxNumberText - 1, value, std::chars_format::fixed).ptr;
    return std::find(out, end, '.') == end ? Copy(".0", end) : end;
  }
  char* end = std::to_chars(out, out + kMaxNumberText - 1, value, std::chars_format::scientific).ptr;
  // Java always prints a second digit.
  if (out[1] == 'e') end = std::to_chars(out, out + kMaxNumberText - 1, value, std::chars_format::scientific, 1).ptr;
  char* mark = std::find(out, end, 'e');
  const int64_t exponent = *ParseInteger({mark + 1, end});
  *mark = 'E';
  return PrintInteger(exponent, mark + 1);
}

// A number as it is written, without the leading zeros of its whole part.
struct Numeral {
  bool negative = false;
  std::string_view whole;
  std::string_view fraction;
  int64_t exponent = 0;

  int64_t size() const { return whole.size() + fraction.size(); }
  int Digit(size_t index) const { return (index < whole.size() ? whole[index] : fraction[index - whole.size()]) - '0'; }
};

[[gnu::always_inline]] inline std::optional<Numeral> ScanNumeral(std::string_view text) {
  TextScanner scanner(text);
  Numeral numeral;
  numeral.negative = scanner.Sign() < 0;
  numeral.whole = scanner.Digits();
  if (scanner.Accept('.')) numeral.fraction = scanner.Digits();
  if (numeral.size() == 0) return std::nullopt;
  while (numeral.whole.starts_with('0')) numeral.whole.remove_prefix(1);
  if (scanner.done()) return numeral;
  if (!scanner.Accept('e') && !scanner.Accept('E')) return std::nullopt;
  const int sign = scanner.Sign();
  std::optional<int64_t> exponent = scanner.Number(1, 9);
  if (!exponent || !scanner.done()) return std::nullopt;
  numeral.exponent = sign * *exponent;
  return numeral;
}

char* PrintMagnitude(UInt128 value, char* out) {
  constexpr uint64_t kChunk = 10'000'000'000'000'000'000U;
  if (value <= UINT64_MAX) return std::to_chars(out, out + 20, static_cast<uint64_t>(value)).ptr;
  char* end = PrintMagnitude(value / kChunk, out) + 19;
  auto rest = static_cast<uint64_t>(value % kChunk);
  for (int i = 1; i <= 19; ++i, rest /= 10) end[-i] = static_cast<char>('0' + rest % 10);
  return end;
}

}  // namespace

std::string_view TrimBlanks(std::string_view text) {
  const auto is_blank = [](unsigned char c) { return c <= ' ' || c == 0x7f; };
  while (!text.empty() && is_blank(text.front())) text.remove_prefix(1);
  while (!text.empty() && is_blank(text.back())) text.remove_suffix(1);
  return text;
}

std::optional<int64_t> ParseInteger(std::string_view text) {
  TextScanner scanner(text);
  const int sign = scanner.Sign();
  std::optional<int64_t> head = scanner.Number(1, 18);
  if (!head) return std::nullopt;
  int64_t value = sign * *head;
  for (const char c : scanner.rest()) {
    if (!IsDigit(c) || __builtin_mul_overflow(value, 10, &value) ||
        __builtin_add_overflow(value, sign * (c - '0'), &value)) {
      return std::nullopt;
    }
  }
  return value;
}

std::optional<double> ParseDouble(std::string_view text) { return ParseReal<double>(text); }
std::optional<float> ParseFloat(std::string_view text) { return ParseReal<float>(text); }

std::optional<bool> ParseBoolean(std::string_view text) {
  for (const std::string_view word : {"true", "t", "yes", "y", "1"}) {
    if (absl::EqualsIgnoreCase(text, word)) return true;
  }
  for (const std::string_view word : {"false", "f", "no", "n", "0"}) {
    if (absl::EqualsIgnoreCase(text, word)) return false;
  }
  return std::nullopt;
}

std::optional<Int128> ParseDecimal(std::string_view text, int precision, int scale) {
  std::optional<Numeral> numeral = ScanNumeral(text);
  if (!numeral) return std::nullopt;
  const int64_t kept = static_cast<int64_t>(numeral->whole.size()) + numeral->exponent + scale;
  const int64_t written = std::min(kept, numeral->size());
  int64_t position = 0;
  int64_t head = 0;
  for (; position < std::min<int64_t>(written, 18); ++position) head = head * 10 + numeral->Digit(position);
  Int128 value = head;
  for (; position < written || (position < kept && value != 0); ++position) {
    if (value >= TenTo(37)) return std::nullopt;
    value = value * 10 + (position < written ? numeral->Digit(position) : 0);
  }
  if (kept >= 0 && kept < numeral->size() && numeral->Digit(kept) >= 5) ++value;
  if (value >= TenTo(precision)) return std::nullopt;
  return numeral->negative ? -value : value;
}

std::optional<DecimalShape> DecimalShapeOf(std::string_view text) {
  std::optional<Numeral> numeral = ScanNumeral(text);
  if (!numeral) return std::nullopt;
  int64_t zeros = 0;
  while (zeros < numeral->size() && numeral->Digit(zeros) == 0) ++zeros;
  const int64_t digits = std::max<int64_t>(numeral->size() - zeros, 1);
  const int64_t scale = static_cast<int64_t>(numeral->fraction.size()) - numeral->exponent;
  const auto bounded = [](int64_t count) { return static_cast<int>(std::clamp<int64_t>(count, 0, INT32_MAX)); };
  return DecimalShape{bounded(scale < 0 ? digits - scale : std::max(digits, scale)), bounded(scale)};
}

char* PrintInteger(int64_t value, char* out) { return std::to_chars(out, out + 20, value).ptr; }
char* PrintDouble(double value, char* out) { return PrintReal(value, out); }
char* PrintFloat(float value, char* out) { return PrintReal(value, out); }

char* PrintDecimal(Int128 unscaled, int scale, char* out) {
  if (unscaled < 0) *out++ = '-';
  if (scale == 0) return PrintMagnitude(Magnitude(unscaled), out);
  char digits[kMaxNumberText];
  const std::string_view text(digits, PrintMagnitude(Magnitude(unscaled), digits));
  const int whole = static_cast<int>(text.size()) - scale;
  if (whole <= 0) return Copy(text, std::fill_n(Copy("0.", out), -whole, '0'));
  return Copy(text.substr(whole), Copy(".", Copy(text.substr(0, whole), out)));
}

char* PrintJavaDecimal(Int128 unscaled, int scale, char* out) {
  char digits[kMaxNumberText];
  const auto count = static_cast<int>(PrintMagnitude(Magnitude(unscaled), digits) - digits);
  const int exponent = count - 1 - scale;
  if (exponent >= -6) return PrintDecimal(unscaled, scale, out);
  return PrintInteger(exponent, Copy("E", PrintDecimal(unscaled, count - 1, out)));
}

std::string DoubleToString(double value) {
  char text[kMaxNumberText];
  return {text, PrintDouble(value, text)};
}

std::string DecimalToString(Int128 unscaled, int scale) {
  char text[kMaxNumberText];
  return {text, PrintDecimal(unscaled, scale, text)};
}

}  // namespace hearth
