#include "common/functions/formats/fields.h"

#include <cmath>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_replace.h"
#include "common/expr/switches.h"
#include "common/functions/calendar.h"
#include "common/functions/text/intervals.h"
#include "common/functions/text/numbers.h"

namespace hearth {
namespace {

// So many digits always fit in a BIGINT, and in a DOUBLE.
constexpr size_t kLongDigits = 18;
constexpr size_t kDoubleDigits = 15;
constexpr size_t kIsoDateLength = 10;

bool IsDigit(char c) { return static_cast<unsigned char>(c - '0') < 10; }

// The commonest spelling of a number: an optional minus, a few digits, and perhaps a point among them.
struct PlainNumber {
  int64_t unscaled = 0;
  int scale = -1;  // With no point.
};

[[gnu::always_inline]] inline std::optional<PlainNumber> ParsePlainNumber(std::string_view text) {
  if (text.size() - 1 >= kLongDigits) return std::nullopt;
  const char* const end = text.data() + text.size();
  const bool negative = text[0] == '-';
  const char* const first = text.data() + negative;
  const char* next = first;
  PlainNumber number;
  for (; next < end && IsDigit(*next); ++next) number.unscaled = number.unscaled * 10 + (*next - '0');
  if (next == first) return std::nullopt;
  if (next < end && *next == '.') {
    number.scale = end - ++next;
    for (; next < end && IsDigit(*next); ++next) number.unscaled = number.unscaled * 10 + (*next - '0');
  }
  if (next < end) return std::nullopt;
  if (negative) number.unscaled = -number.unscaled;
  return number;
}

constexpr std::array<int64_t, kLongDigits + 1> kPowersOfTen = [] {
  std::array<int64_t, kLongDigits + 1> powers{};
  for (size_t i = 0; i < powers.size(); ++i) powers[i] = PowerOfTen(i);
  return powers;
}();

// Exactly yyyy-MM-dd.
[[gnu::always_inline]] inline std::optional<int32_t> ParseIsoDate(std::string_view text) {
  if (text.size() != kIsoDateLength || text[4] != '-' || text[7] != '-') return std::nullopt;
  bool digits = true;
  const auto pair = [&](size_t i) {
    digits &= IsDigit(text[i]) && IsDigit(text[i + 1]);
    return (text[i] - '0') * 10 + (text[i + 1] - '0');
  };
  const CivilDate date{pair(0) * 100 + pair(2), pair(5), pair(8)};
  if (!digits || !IsValidDate(date.year, date.month, date.day)) return std::nullopt;
  return DaysFromCivil(date);
}

std::optional<bool> ParseTrueOrFalse(std::string_view text) {
  if (absl::EqualsIgnoreCase(text, "true")) return true;
  return absl::EqualsIgnoreCase(text, "false") ? std::optional(false) : std::nullopt;
}

// Commas must part thousands, so that 1,5 is not taken for 15.
std::optional<Int128> ParseGroupedDecimal(std::string_view text, const Type& type) {
  const size_t point = std::min(text.find('.'), text.size());
  const size_t first_digit = text.starts_with('-') || text.starts_with('+');
  if (!text.contains(',')) return ParseDecimal(text, type.precision(), type.scale());
  for (size_t i = first_digit; i < text.size(); ++i) {
    if ((text[i] == ',') != (i > first_digit && i < point && (point - i) % 4 == 0)) return std::nullopt;
  }
  return ParseDecimal(absl::StrReplaceAll(text, {{",", ""}}), type.precision(), type.scale());
}

std::optional<double> ParseSpecialReal(std::string_view text, const FieldSpelling& spelling) {
  if (text == spelling.nan) return NAN;
  if (text == spelling.positive_infinity) return INFINITY;
  return text == spelling.negative_infinity ? std::optional<double>(-INFINITY) : std::nullopt;
}

std::optional<double> ParseReal(std::string_view text, bool single, const FieldSpelling& spelling) {
  if (std::optional<double> special = ParseSpecialReal(text, spelling)) return special;
  return single ? std::optional<double>(ParseFloat(TrimBlanks(text))) : ParseDouble(TrimBlanks(text));
}

// Sets `digits` for a whole number.
std::optional<TypeId> GuessNumber(std::string_view text, const FieldSpelling& spelling, size_t& digits) {
  const std::string_view magnitude = text.substr(text.starts_with('-') || text.starts_with('+'));
  if (magnitude.empty() || !(IsDigit(magnitude.back()) || magnitude.back() == '.')) return std::nullopt;
  const size_t whole = std::ranges::find_if_not(magnitude, IsDigit) - magnitude.begin();
  if (whole > 1 && magnitude[0] == '0' && !spelling.infers_padded_numbers) return std::nullopt;
  if (whole < magnitude.size()) {
    if (!ParsePlainNumber(text) && !std::isfinite(ParseDouble(text).value_or(NAN))) return std::nullopt;
    return TypeId::kDouble;
  }
  digits = whole;
  if (whole < 10) return TypeId::kInt;
  std::optional<int64_t> value = ParseInteger(text);
  if (!value) return whole <= Type::kMaxPrecision ? TypeId::kDecimal : TypeId::kString;
  return *value == static_cast<int32_t>(*value) ? TypeId::kInt : TypeId::kLong;
}

TypeId GuessWord(std::string_view text, const FieldSpelling& spelling) {
  if (spelling.infers_dates && (spelling.date ? spelling.date->ParseDate(text) : ParseIsoDate(text)))
    return TypeId::kDate;
  const bool timestamp = spelling.timestamp ? spelling.timestamp->Parse(text).has_value()
                                            : ParseIsoDate(text.substr(0, kIsoDateLength)) && ParseTimestampParts(text);
  if (timestamp) return TypeId::kTimestamp;
  if (ParseSpecialReal(text, spelling) || text == "Infinity" || text == "-Infinity") return TypeId::kDouble;
  return ParseTrueOrFalse(text) ? TypeId::kBoolean : TypeId::kString;
}

const DatePattern& IsoPattern(bool zoned, bool micros) {
  static const auto& patterns = *new std::array{*DatePattern::Compile("yyyy-MM-dd'T'HH:mm:ss.SSS", false),
                                                *DatePattern::Compile("yyyy-MM-dd'T'HH:mm:ss.SSSSSS", false),
                                                *DatePattern::Compile("yyyy-MM-dd'T'HH:mm:ss.SSSXXX", false),
                                                *DatePattern::Compile("yyyy-MM-dd'T'HH:mm:ss.SSSSSSXXX", false)};
  return patterns[2 * zoned + micros];
}

}  // namespace

FieldSpelling FieldSpelling::From(OptionReader& options, const EvalContext& context, bool for_parsing) {
  const auto pattern = [&](std::string_view name) -> std::optional<DatePattern> {
    std::optional<std::string> text = options.Find(name);
    const bool simple = context.Has(Switch::kSimpleDateFormat) && name != "timestampNTZFormat";
    const auto rules = simple ? DatePattern::Rules::kSimpleWithFractions : DatePattern::Rules::kCurrent;
    return text ? std::optional(options.Take(DatePattern::Compile(*text, for_parsing, rules))) : std::nullopt;
  };
  std::optional<std::string> zone = options.Find("timeZone");
  return {.zone = zone ? options.Take(ParseTimeZone(*zone)) : context.time_zone,
          .date = pattern("dateFormat"),
          .timestamp = pattern("timestampFormat"),
          .timestamp_ntz = pattern("timestampNTZFormat"),
          .nan = options.Text("nanValue", "NaN"),
          .positive_infinity = options.Text("positiveInf", "Inf"),
          .negative_infinity = options.Text("negativeInf", "-Inf"),
          .infers_dates = options.Flag("preferDate", true)};
}

bool FieldParser::AppendParsed(std::string_view text, ColumnBuilder& out) const {
  std::optional<Int128> integer;
  if (type_.IsNumeric()) {
    std::optional<PlainNumber> plain = ParsePlainNumber(text);
    const int scale = plain ? std::max(plain->scale, 0) : 0;
    if (type_.IsReal()) {
      // Both operands are exact, so the quotient is rounded correctly.
      const bool exact = plain && plain->unscaled != 0 && text.size() <= kDoubleDigits && type_.Is(TypeId::kDouble);
      std::optional<double> real = exact ? static_cast<double>(plain->unscaled) / kPowersOfTen[scale]
                                         : ParseReal(text, type_.Is(TypeId::kFloat), *spelling_);
      if (real) out.AppendReal(*real);
      return real.has_value();
    }
    const size_t missing_digits = type_.scale() - scale;
    if (plain && missing_digits <= kLongDigits && (plain->scale < 0 || type_.Is(TypeId::kDecimal))) {
      integer = Int128{plain->unscaled} * kPowersOfTen[missing_digits];
    }
  } else if (type_.Is(TypeId::kDate) && !spelling_->date) {
    integer = ParseIsoDate(text);
  }
  if (!integer) integer = ParseUnusual(TrimBlanks(text));
  if (!integer || *integer < range_.min || *integer > range_.max) return false;
  out.AppendInteger(*integer);
  return true;
}

std::optional<Int128> FieldParser::ParseUnusual(std::string_view text) const {
  const FieldSpelling& spelling = *spelling_;
  if (type_.IsIntegral()) return ParseInteger(text);
  switch (type_.id()) {
    case TypeId::kBoolean:
      return ParseTrueOrFalse(text);
    case TypeId::kDecimal:
      return ParseGroupedDecimal(text, type_);
    case TypeId::kDate:
      return spelling.date ? spelling.date->ParseDate(text) : ParseDate(text);
    case TypeId::kTimestamp:
      return spelling.timestamp ? spelling.timestamp->ParseTimestamp(text, spelling.zone)
                                : ParseTimestamp(text, spelling.zone);
    case TypeId::kTimestampNtz: {
      const auto parts = spelling.timestamp_ntz ? spelling.timestamp_ntz->Parse(text) : ParseTimestampParts(text);
      return parts && !parts->zone ? std::optional<Int128>(parts->wall_micros) : std::nullopt;
    }
    case TypeId::kYearMonthInterval:
    case TypeId::kDayTimeInterval:
      return ParseInterval(text, type_);
    case TypeId::kCalendarInterval:
      return ParseIntervalWithUnits(text).transform([](const ParsedInterval& parsed) { return parsed.value.Pack(); });
    default:
      return std::nullopt;
  }
}

void TypeGuess::Observe(std::string_view text, const FieldSpelling& spelling) {
  if (id_ == TypeId::kString) return;
  if (id_ == TypeId::kDate && !spelling.date && ParseIsoDate(text)) return;
  text = TrimBlanks(text);
  TypeGuess seen;
  std::optional<TypeId> number = GuessNumber(text, spelling, seen.digits_);
  seen.id_ = number ? *number : GuessWord(text, spelling);
  // With a pattern of its own, a column of timestamps could not be read if it also held dates.
  const bool patterned = spelling.date || spelling.timestamp;
  if (patterned && id_ >= TypeId::kDate && seen.id_ != id_) seen.id_ = TypeId::kString;
  Merge(seen);
}

void TypeGuess::Merge(const TypeGuess& other) {
  digits_ = std::max(digits_, other.digits_);
  const auto [low, high] = std::minmax({id_, other.id_});
  if (low == high || low == TypeId::kVoid) {
    id_ = high;
  } else if (Type(low).IsNumeric() && high <= TypeId::kDecimal) {
    id_ = low == TypeId::kDouble ? low : high;
  } else {
    id_ = low == TypeId::kDate && high == TypeId::kTimestamp ? high : TypeId::kString;
  }
}

Type TypeGuess::type() const {
  if (id_ == TypeId::kDecimal) return Type::Decimal(digits_, 0);
  // Long identifiers would lose their last digits.
  if (id_ == TypeId::kDouble && digits_ > kDoubleDigits) return TypeId::kString;
  return id_ == TypeId::kVoid ? TypeId::kString : id_;
}

bool AppendDateTime(const Column& column, size_t row, const Type& type, const FieldSpelling& spelling,
                    std::string& out) {
  const bool zoned = type.Is(TypeId::kTimestamp);
  if (zoned || type.Is(TypeId::kTimestampNtz)) {
    const int64_t micros = column.Int64At(row);
    const std::optional<DatePattern>& chosen = zoned ? spelling.timestamp : spelling.timestamp_ntz;
    (chosen ? *chosen : IsoPattern(zoned, spelling.prints_micros && micros % 1000 != 0))
        .Print(micros, zoned ? spelling.zone : absl::UTCTimeZone(), out);
    return true;
  }
  if (!type.Is(TypeId::kDate)) return false;
  if (spelling.date) {
    spelling.date->Print(column.IntegerAt(row) * kMicrosPerDay, absl::UTCTimeZone(), out);
  } else {
    char text[kMaxDateText];
    out.append(text, PrintDate(column.Int64At(row), text));
  }
  return true;
}

}  // namespace hearth
