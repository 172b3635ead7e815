#include <algorithm>
#include <charconv>
#include <cmath>

#include "absl/strings/ascii.h"
#include "common/functions/families.h"
#include "common/functions/text/numbers.h"
#include "common/functions/text/scanner.h"
#include "common/functions/text/utf8.h"
#include "common/functions/text/values.h"

namespace hearth {
namespace {

using enum Param;

constexpr ErrorClass kBadFormat{"INVALID_FORMAT.UNEXPECTED_TOKEN", "42601", ErrorKind::kIllegalArgument};
constexpr int kMaxPlaces = 340;

// A number in decimal digits, without zeros before its whole part.
struct Digits {
  bool negative = false;
  std::string whole;
  std::string fraction;

  explicit Digits(std::string_view text) {
    TextScanner scanner(text);
    negative = scanner.Accept('-');
    while (scanner.Accept('0')) {
    }
    whole = scanner.Digits();
    if (scanner.Accept('.')) fraction = scanner.Digits();
  }

  void Round(size_t places, bool half_even) {
    if (fraction.size() <= places) return fraction.resize(places, '0');
    const bool tie = fraction[places] == '5' && fraction.find_first_not_of('0', places + 1) == fraction.npos;
    const char last = places > 0 ? fraction[places - 1] : whole.empty() ? '0' : whole.back();
    bool carries = fraction[places] >= '5' && !(tie && half_even && last % 2 == 0);
    fraction.resize(places);
    for (std::string* digits : {&fraction, &whole}) {
      for (auto digit = digits->rbegin(); carries && digit != digits->rend(); ++digit) {
        carries = *digit == '9';
        *digit = carries ? '0' : static_cast<char>(*digit + 1);
      }
    }
    if (carries) whole.insert(0, "1");
  }

  // Without the sign. `group` is 0 for no commas.
  std::string Print(size_t least_whole, size_t group) const {
    std::string text;
    for (size_t left = std::max(least_whole, whole.size()); left > 0; --left) {
      if (!text.empty() && group > 0 && left % group == 0) text += ',';
      text += left > whole.size() ? '0' : whole[whole.size() - left];
    }
    if (!fraction.empty()) (text += '.') += fraction;
    return text;
  }
};

// A double has its shortest digits, unless they end in a 5 and `break_ties` asks which side of that it is on.
Digits DigitsOf(const Row& row, size_t arg, int factor, bool break_ties) {
  if (!row.type(arg).IsReal()) {
    const Decimal value = row.Exact(arg);
    Digits digits(DecimalToString(value.unscaled, value.scale));
    if (factor == 1) return digits;
    digits.fraction += "00";
    return Digits(absl::StrCat(digits.negative ? "-" : "", digits.whole, digits.fraction.substr(0, 2), ".",
                               digits.fraction.substr(2)));
  }
  char text[3 * kMaxPlaces];
  const double value = row.Real(arg) * factor;
  char* end = std::to_chars(text, std::end(text), value, std::chars_format::fixed).ptr;
  if (break_ties && end[-1] == '5')
    end = std::to_chars(text, std::end(text), value, std::chars_format::fixed, kMaxPlaces).ptr;
  return Digits({text, end});
}

bool IsNotFinite(const Row& row, size_t arg) { return row.type(arg).IsReal() && !std::isfinite(row.Real(arg)); }

// The common part of Java's DecimalFormat: #, 0, a comma and a point, with text around them.
StatusOr<std::string> FormatByPattern(const Row& row, std::string_view pattern) {
  TextScanner scanner(pattern.empty() ? "#,##0" : pattern);
  const auto take_while = [&scanner](std::string_view set) {
    return scanner.Take(scanner.rest().find_first_not_of(set));
  };
  const std::string_view prefix = scanner.Take(scanner.rest().find_first_of("#0,."));
  const std::string_view whole = take_while("#0,"), fraction = scanner.Accept('.') ? take_while("#0") : "",
                         suffix = scanner.rest();
  if (pattern.find_first_of(";'") != pattern.npos || suffix.find_first_of("#0,.") != suffix.npos) {
    return SqlError(kUnsupportedFeature, "`format_number` does not support the pattern '{}'.", pattern);
  }
  if (IsNotFinite(row, 0))
    return std::isnan(row.Real(0)) ? "NaN" : absl::StrCat(row.Real(0) < 0 ? "-" : "", prefix, "∞", suffix);
  Digits digits = DigitsOf(row, 0, pattern.contains('%') ? 100 : 1, /*break_ties=*/true);
  digits.Round(fraction.size(), /*half_even=*/true);
  const size_t least_fraction = std::count(fraction.begin(), fraction.end(), '0');
  while (digits.fraction.size() > least_fraction && digits.fraction.back() == '0') digits.fraction.pop_back();
  const size_t least_whole = std::max<size_t>(std::count(whole.begin(), whole.end(), '0'), least_fraction == 0);
  const size_t group = whole.contains(',') ? whole.size() - whole.rfind(',') - 1 : 0;
  return absl::StrCat(digits.negative ? "-" : "", prefix, digits.Print(least_whole, group), suffix);
}

StatusOr<std::optional<std::string>> FormatNumber(const Row& row) {
  if (row.type(1).Is(TypeId::kString)) return FormatByPattern(row, row.Text(1));
  if (row.Int(1) < 0) return std::nullopt;
  return FormatByPattern(row, "#,##0." + std::string(std::min<int64_t>(row.Int(1), kMaxPlaces), '0'));
}

StatusOr<ExprPtr> BindFormatNumber(Call& call) {
  if (!call.Is(1, TypeId::kString)) HEARTH_RETURN_IF_ERROR(call.Coerce(1, kInt));
  return call.Make(TypeId::kString);
}

// What follows a % in Java's Formatter.
struct Specifier {
  std::string_view flags;
  size_t width = 0;
  std::optional<int64_t> precision;
  char conversion = 0;
};

std::string Scientific(double value, int64_t places) {
  char text[kMaxNumberText];
  const std::string_view shortest(text, std::to_chars(text, std::end(text), value, std::chars_format::scientific).ptr);
  Digits digits(shortest);
  int64_t exponent = *ParseInteger(shortest.substr(shortest.find('e') + 1));
  digits.Round(places, /*half_even=*/false);
  if (digits.whole.size() > 1) {
    digits.whole.pop_back();
    ++exponent;
  }
  return absl::StrCat(digits.Print(1, 0), exponent < 0 ? "e-" : "e+", absl::Dec(std::abs(exponent), absl::kZeroPad2));
}

std::string FormatSigned(const Row& row, size_t arg, const Specifier& specifier) {
  if (IsNotFinite(row, arg)) return DoubleToString(row.Real(arg));
  const std::string_view flags = specifier.flags;
  if (specifier.conversion == 'd' && flags.empty()) return absl::StrCat(row.Int(arg));
  Digits digits = DigitsOf(row, arg, 1, /*break_ties=*/false);
  if (specifier.conversion == 'f') digits.Round(specifier.precision.value_or(6), /*half_even=*/false);
  std::string text = absl::ascii_tolower(specifier.conversion) == 'e'
                         ? Scientific(row.Real(arg), specifier.precision.value_or(6))
                         : digits.Print(1, flags.contains(',') ? 3 : 0);
  const std::string_view sign = digits.negative       ? (flags.contains('(') ? "(" : "-")
                                : flags.contains('+') ? "+"
                                : flags.contains(' ') ? " "
                                                      : "";
  if (sign == "(") text += ')';
  const size_t zeros = flags.contains('0') ? specifier.width - std::min(specifier.width, sign.size() + text.size()) : 0;
  return absl::StrCat(sign, std::string(zeros, '0'), text);
}

std::string FormatUnsigned(const Row& row, size_t arg, const Specifier& specifier) {
  char text[kMaxNumberText];
  const uint64_t bits = row.Int(arg) & UINT64_MAX >> (64 - 8 * row.type(arg).range().Width());
  const std::string_view digits(text,
                                std::to_chars(text, std::end(text), bits, specifier.conversion == 'o' ? 8 : 16).ptr);
  const std::string_view prefix = !specifier.flags.contains('#') ? "" : specifier.conversion == 'o' ? "0" : "0x";
  const size_t zeros =
      specifier.flags.contains('0') ? specifier.width - std::min(specifier.width, prefix.size() + digits.size()) : 0;
  return absl::StrCat(prefix, std::string(zeros, '0'), digits);
}

StatusOr<std::string> FormatArgument(const Row& row, size_t arg, const Specifier& specifier) {
  const Type& type = row.type(arg);
  const char conversion = absl::ascii_tolower(specifier.conversion);
  std::string text;
  if (conversion == 'b') return row.IsNull(arg) || (type.Is(TypeId::kBoolean) && !row.Int(arg)) ? "false" : "true";
  if (conversion == 's' || row.IsNull(arg)) {
    AppendValueText(row.column(arg), row.index(), type, row.zone(), TextStyle::kCast, text);
    if (specifier.precision) text.resize(BytesOfCharacters(text, *specifier.precision));
    return text;
  }
  if ((conversion == 'x' || conversion == 'o') && type.IsIntegral()) return FormatUnsigned(row, arg, specifier);
  if ((conversion == 'd' && type.IsIntegral()) || (conversion == 'e' && type.IsReal()) ||
      (conversion == 'f' && type.IsNumeric() && !type.IsIntegral())) {
    return FormatSigned(row, arg, specifier);
  }
  return SqlError(kBadFormat, "`format_string` cannot print a {} with %{}.", type.ToSql(),
                  std::string(1, specifier.conversion));
}

StatusOr<std::optional<std::string_view>> FormatString(const Row& row) {
  if (row.IsNull(0)) return std::nullopt;
  std::string& result = row.scratch();
  size_t next = 1;
  for (TextScanner scanner(row.Text(0)); result += scanner.Take(scanner.rest().find('%')), scanner.Accept('%');) {
    const bool numbered = scanner.rest().substr(scanner.DigitsAhead()).starts_with('$');
    const int64_t number = numbered ? scanner.Number(0, 9).value_or(0) : 0;
    scanner.Accept('$');
    Specifier specifier{.flags = scanner.Take(scanner.rest().find_first_not_of("-#+ 0,("))};
    specifier.width = scanner.Number(1, 6).value_or(0);
    if (scanner.Accept('.')) specifier.precision = scanner.Number(1, 6);
    specifier.conversion = scanner.done() ? '?' : scanner.Take(1)[0];
    if (specifier.conversion == '%' || specifier.conversion == 'n') {
      result += specifier.conversion == '%' ? '%' : '\n';
      continue;
    }
    const size_t arg = numbered ? number : next++;
    if (arg < 1 || arg >= row.count())
      return SqlError(kInvalidParameter, "The format {} asks for argument {}, and there is none.", row.Describe(0),
                      arg);
    HEARTH_ASSIGN_OR_RETURN(std::string text, FormatArgument(row, arg, specifier));
    if (absl::ascii_isupper(specifier.conversion)) absl::AsciiStrToUpper(&text);
    if (specifier.width > 0)
      text.insert(specifier.flags.contains('-') ? text.size() : 0,
                  specifier.width - std::min(specifier.width, CountCharacters(text)), ' ');
    HEARTH_RETURN_IF_ERROR(CheckTextSize((result += text).size()));
  }
  return result;
}

// A format of to_char and to_number, such as S$9,990.00 or 999PR.
struct NumberFormat {
  std::string_view leading_sign;  // "S", "MI" or nothing.
  bool currency = false;
  std::string whole;  // Of 0, 9 and commas.
  bool has_point = false;
  size_t scale = 0;
  std::string_view trailing_sign;  // Those, or "PR".

  size_t whole_digits() const { return whole.size() - std::count(whole.begin(), whole.end(), ','); }
};

StatusOr<NumberFormat> ParseNumberFormat(std::string_view text) {
  TextScanner scanner(text);
  const auto sign = [&scanner] { return scanner.AcceptWord("S") ? "S" : scanner.AcceptWord("MI") ? "MI" : ""; };
  NumberFormat format{.leading_sign = sign(), .currency = scanner.Accept('$')};
  for (const char c : scanner.Take(scanner.rest().find_first_not_of("09,Gg"))) format.whole += IsDigit(c) ? c : ',';
  format.has_point = scanner.Accept('.') || scanner.AcceptWord("D");
  format.scale = scanner.Take(scanner.rest().find_first_not_of("09")).size();
  if (format.leading_sign.empty()) format.trailing_sign = scanner.AcceptWord("PR") ? "PR" : sign();
  const size_t digits = format.whole_digits() + format.scale;
  const bool stray_comma = format.whole.starts_with(',') || format.whole.ends_with(',') || format.whole.contains(",,");
  if (scanner.done() && !stray_comma && digits >= 1 && digits <= Type::kMaxPrecision) return format;
  return SqlError(kBadFormat, "The number format '{}' must be [MI|S] [$] [0|9|G|,]... [.|D] [0|9]... [PR|MI|S].", text);
}

const NumberFormat& FormatOf(const Row& row) {
  return **row.State<LastCompiled<NumberFormat>>().Get(row.Text(1), ParseNumberFormat);
}

std::string_view SignText(std::string_view token, bool negative) {
  if (token == "PR") return negative ? ">" : "  ";
  return token.empty() ? "" : negative ? "-" : token == "S" ? "+" : " ";
}

std::string ToChar(const Row& row) {
  const NumberFormat& format = FormatOf(row);
  Digits digits = DigitsOf(row, 0, 1, false);
  digits.fraction.erase(digits.fraction.find_last_not_of('0') + 1);
  const std::string_view before =
      format.trailing_sign == "PR" && digits.negative ? "<" : SignText(format.leading_sign, digits.negative);
  // A sign takes the place of the zero before the point.
  if (digits.whole.empty() && format.has_point && !format.whole.empty() && TrimBlanks(before).empty())
    digits.whole = "0";
  const bool overflows = digits.whole.size() > format.whole_digits() || digits.fraction.size() > format.scale;
  if (overflows) digits.whole.assign(format.whole_digits(), '#');
  overflows ? void(digits.fraction.assign(format.scale, '#')) : digits.fraction.resize(format.scale, '0');
  digits.whole.insert(0, format.whole_digits() - digits.whole.size(), format.whole.starts_with('0') ? '0' : ' ');
  std::string text = format.currency ? "$" : "";
  size_t next = 0;
  for (const char c : format.whole) text += c != ',' ? digits.whole[next++] : IsDigit(text.back()) ? ',' : ' ';
  absl::StrAppend(&text, format.has_point ? "." : "", digits.fraction);
  text.insert(std::min(text.find_first_not_of(' '), text.size()), before);
  return text.append(SignText(format.trailing_sign, digits.negative));
}

// The digits, if the commas are where the format has them, and a format that starts with 0 is filled.
std::optional<std::string> MatchWholePart(std::string_view text, std::string_view format) {
  if (text.size() > format.size() || (format.starts_with('0') && text.size() < format.size())) return std::nullopt;
  format.remove_prefix(format.size() - text.size());
  std::string digits;
  for (size_t i = 0; i < text.size(); ++i) {
    if (IsDigit(text[i]) != IsDigit(format[i])) return std::nullopt;
    if (IsDigit(text[i])) digits += text[i];
  }
  return digits;
}

StatusOr<Int128> ToNumber(const Row& row) {
  const NumberFormat& format = FormatOf(row);
  TextScanner scanner(TrimBlanks(row.Text(0)));
  const auto is_minus = [&scanner](std::string_view token) {
    if (token == "S") return scanner.Sign() < 0;
    return token == "MI" && scanner.Accept('-');
  };
  const bool bracketed = format.trailing_sign == "PR" && scanner.Accept('<');
  bool negative = bracketed || is_minus(format.leading_sign);
  const bool has_currency = scanner.Accept('$');
  scanner.SkipBlanks();
  const std::optional<std::string> whole =
      MatchWholePart(scanner.Take(scanner.rest().find_first_not_of("0123456789,")), format.whole);
  const std::string_view fraction = format.has_point && scanner.Accept('.') ? scanner.Digits() : "";
  negative |= is_minus(format.trailing_sign);
  const bool matches = whole && has_currency == format.currency && fraction.size() <= format.scale &&
                       bracketed == scanner.Accept('>') && scanner.done();
  const auto value =
      matches ? ParseDecimal(absl::StrCat(*whole, ".", fraction), Type::kMaxPrecision, static_cast<int>(format.scale))
              : std::nullopt;
  if (!value) return SqlError(kBadFormat, "{} does not match the number format {}.", row.Describe(0), row.Describe(1));
  return negative ? -*value : *value;
}

StatusOr<ExprPtr> BindToNumber(Call& call) {
  HEARTH_ASSIGN_OR_RETURN(const Value text, call.Constant(1));
  if (text.is_null()) return MakeNull(TypeId::kDecimal);
  HEARTH_ASSIGN_OR_RETURN(const NumberFormat format, ParseNumberFormat(text.text()));
  return call.Make(
      Type::Decimal(static_cast<int>(format.whole_digits() + format.scale), static_cast<int>(format.scale)));
}

StatusOr<ExprPtr> BindToChar(Call& call) {
  if (call.Is(0, TypeId::kDate) || IsAnyTimestamp(call.type(0)))
    return call.Bind("date_format", {call.args[0], call.args[1]});
  HEARTH_ASSIGN_OR_RETURN(const Value format, call.Constant(1));
  if (format.is_null()) return MakeNull(TypeId::kString);
  if (call.Is(0, TypeId::kBinary)) {
    const std::string name = absl::AsciiStrToLower(format.text());
    if (name == "hex" || name == "base64") return call.Bind(name, {call.args[0]});
    if (name == "utf-8") return call.Bind("decode", {call.args[0], call.args[1]});
    return SqlError(kInvalidParameter, "The format of a BINARY must be hex, base64 or utf-8.");
  }
  HEARTH_RETURN_IF_ERROR(ParseNumberFormat(format.text()).status());
  HEARTH_RETURN_IF_ERROR(call.Coerce(0, kNumeric));
  if (call.type(0).IsReal()) call.Convert(0, call.Is(0, TypeId::kFloat) ? Type::Decimal(14, 7) : Type::Decimal(30, 15));
  return call.Make(TypeId::kString);
}

constexpr Definition kToNumber = Takes(kString, kString).BoundBy(BindToNumber).ByRow<ToNumber>();

constexpr Builtin kFunctions[] = {
    {"format_number",
     Takes(kNumeric, kAny).BoundBy(BindFormatNumber).ByRow<FormatNumber>(),
     {"With commas and some decimal places, or by a pattern.", "format_number(1234.567, 2)", "1,234.57"}},
    {"format_string printf",
     Takes(kString, kAny).Optional(1).Variadic().ByRow<FormatString>().SeesNulls(),
     {"Fills in `%s`, `%d`, `%f`, `%e`, `%x`, `%o` and `%b`.", "format_string('%s=%05.1f', 'x', 2.25D)", "x=002.3"}},
    {"to_char to_varchar",
     Takes(kAny, kString).BoundBy(BindToChar).ByRow<ToChar>(),
     {"Prints a number, a date or bytes by a format.", "to_char(-1234.5, '9,999.00MI')", "1,234.50-"}},
    {"to_number", kToNumber, {"Reads a decimal by a format.", "to_number('$1,234.5', '$9,999.99')", "1234.50"}},
    {"try_to_number", kToNumber.Try(), {"The same, or NULL if it does not match.", "try_to_number('12', '9')", "NULL"}},
};

}  // namespace

Family FormattingFunctions() { return {"Formatting", kFunctions}; }

}  // namespace hearth
