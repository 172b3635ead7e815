#include "common/functions/text/intervals.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "common/functions/calendar.h"
#include "common/functions/decimal.h"
#include "common/functions/text/numbers.h"
#include "common/functions/text/scanner.h"

namespace hearth {
namespace {

// By IntervalUnit: what precedes a field that is not the first, and how large such a field may be.
constexpr char kSeparators[] = {0, '-', 0, ' ', ':', ':'};
constexpr int kLimits[] = {0, 12, 0, 24, 60, 60};

struct NamedUnit {
  std::string_view name;
  IntervalUnit unit;
  int64_t size;  // In months, days or microseconds.
};
constexpr NamedUnit kNamedUnits[] = {{"year", IntervalUnit::kYear, 12},
                                     {"month", IntervalUnit::kMonth, 1},
                                     {"week", IntervalUnit::kDay, 7},
                                     {"day", IntervalUnit::kDay, 1},
                                     {"hour", IntervalUnit::kHour, kMicrosPerHour},
                                     {"minute", IntervalUnit::kMinute, kMicrosPerMinute},
                                     {"second", IntervalUnit::kSecond, kMicrosPerSecond},
                                     {"millisecond", IntervalUnit::kSecond, 1000},
                                     {"microsecond", IntervalUnit::kSecond, 1}};

const NamedUnit* FindUnit(std::string_view word) {
  if (absl::EndsWithIgnoreCase(word, "s")) word.remove_suffix(1);
  for (const NamedUnit& unit : kNamedUnits) {
    if (absl::EqualsIgnoreCase(word, unit.name)) return &unit;
  }
  return nullptr;
}

// "DAY TO HOUR"
std::string FieldNames(const Type& type) { return type.ToSql().substr(sizeof("INTERVAL")); }

std::optional<Int128> ScanFields(TextScanner& scanner, const Type& type) {
  const int sign = scanner.Sign();
  const int first = static_cast<int>(type.start_unit());
  Int128 total = 0;
  for (int unit = first; unit <= static_cast<int>(type.end_unit()); ++unit) {
    if (unit != first && !scanner.Accept(kSeparators[unit])) return std::nullopt;
    const std::optional<int64_t> count = scanner.Number(1, unit == first ? 18 : 2);
    if (!count || (unit != first && *count >= kLimits[unit])) return std::nullopt;
    total += Int128{*count} * SizeOf(static_cast<IntervalUnit>(unit));
  }
  if (type.end_unit() == IntervalUnit::kSecond && scanner.Accept('.')) {
    const std::string_view digits = scanner.Digits();
    if (digits.empty() || digits.size() > 9) return std::nullopt;
    total += FractionToMicros(digits);
  }
  return sign * total;
}

// After the word INTERVAL.
std::optional<Int128> ScanLiteral(TextScanner& scanner, const Type& type) {
  scanner.SkipBlanks();
  const int sign = scanner.Sign();
  if (!scanner.Accept('\'')) return std::nullopt;
  const std::optional<Int128> value = ScanFields(scanner, type);
  if (!value || !scanner.Accept('\'')) return std::nullopt;
  std::string fields(scanner.Take(scanner.rest().size()));
  absl::RemoveExtraAsciiWhitespace(&fields);
  if (!absl::EqualsIgnoreCase(fields, FieldNames(type))) return std::nullopt;
  return sign * *value;
}

std::string SecondsToString(Int128 micros) {
  std::string text = DecimalToString(micros, 6);
  text.erase(text.find_last_not_of('0') + 1);
  if (text.back() == '.') text.pop_back();
  return text;
}

}  // namespace

int64_t SizeOf(IntervalUnit unit) {
  static constexpr int64_t kSizes[] = {12, 1, kMicrosPerDay, kMicrosPerHour, kMicrosPerMinute, kMicrosPerSecond};
  return kSizes[static_cast<int>(unit)];
}

std::optional<int64_t> ParseInterval(std::string_view text, const Type& type) {
  TextScanner scanner(TrimBlanks(text));
  const std::optional<Int128> value =
      scanner.AcceptWord("interval") ? ScanLiteral(scanner, type) : ScanFields(scanner, type);
  if (!value || !scanner.done() || !type.range().Contains({*value, *value})) return std::nullopt;
  return static_cast<int64_t>(*value);
}

std::optional<IntervalUnit> ParseIntervalUnit(std::string_view word) {
  const NamedUnit* unit = FindUnit(word);
  return unit ? std::optional(unit->unit) : std::nullopt;
}

std::optional<ParsedInterval> ParseIntervalWithUnits(std::string_view text) {
  TextScanner scanner(TrimBlanks(text));
  const auto next_word = [&scanner] {
    const std::string_view word = scanner.Take(scanner.rest().find_first_of(" \t\n\r\f\v"));
    scanner.SkipBlanks();
    return word;
  };
  if (absl::StartsWithIgnoreCase(scanner.rest(), "interval") && next_word().size() != 8) return std::nullopt;
  ParsedInterval result;
  do {
    const int sign = scanner.Sign();
    scanner.SkipBlanks();
    const std::string_view amount = next_word();
    const NamedUnit* unit = FindUnit(next_word());
    if (!unit || amount.find_first_not_of("0123456789.") != std::string_view::npos) return std::nullopt;
    const size_t point = amount.find('.');
    if (point != std::string_view::npos && (unit->name != "second" || amount.size() - point > 10)) return std::nullopt;
    const std::optional<Int128> billionths = ParseDecimal(amount, 28, 9);
    if (!billionths) return std::nullopt;
    const Int128 change = sign * (*billionths * unit->size / 1'000'000'000);
    CalendarInterval& sum = result.value;
    const bool overflows = unit->unit <= IntervalUnit::kMonth ? __builtin_add_overflow(sum.months, change, &sum.months)
                           : unit->unit == IntervalUnit::kDay ? __builtin_add_overflow(sum.days, change, &sum.days)
                                                              : __builtin_add_overflow(sum.micros, change, &sum.micros);
    if (overflows) return std::nullopt;
    result.largest = std::min(result.largest, unit->unit);
    result.smallest = std::max(result.smallest, unit->unit);
  } while (!scanner.done());
  return result;
}

std::string IntervalToString(int64_t value, const Type& type) {
  std::string text = value < 0 ? "INTERVAL '-" : "INTERVAL '";
  auto rest = static_cast<uint64_t>(Magnitude(value));
  for (int index = static_cast<int>(type.start_unit()); index <= static_cast<int>(type.end_unit()); ++index) {
    const auto unit = static_cast<IntervalUnit>(index);
    const uint64_t count = rest / SizeOf(unit);
    if (unit != type.start_unit()) text += kSeparators[index];
    if (unit >= IntervalUnit::kHour && count < 10) text += '0';
    text += unit == IntervalUnit::kSecond ? SecondsToString(rest) : absl::StrCat(count);
    rest %= SizeOf(unit);
  }
  return absl::StrCat(text, "' ", FieldNames(type));
}

std::string CalendarIntervalToString(const CalendarInterval& interval) {
  const std::pair<int64_t, std::string_view> counts[] = {{interval.months / 12, "years"},
                                                         {interval.months % 12, "months"},
                                                         {interval.days, "days"},
                                                         {interval.micros / kMicrosPerHour, "hours"},
                                                         {interval.micros / kMicrosPerMinute % 60, "minutes"}};
  std::string text;
  for (const auto& [count, unit] : counts) {
    if (count != 0) absl::StrAppend(&text, " ", count, " ", unit);
  }
  const int64_t micros = interval.micros % kMicrosPerMinute;
  if (micros != 0 || text.empty()) absl::StrAppend(&text, " ", SecondsToString(micros), " seconds");
  return text.substr(1);
}

}  // namespace hearth
