#include "common/functions/text/dates.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/strip.h"
#include "common/functions/calendar.h"
#include "common/functions/text/numbers.h"
#include "common/functions/text/scanner.h"

namespace hearth {
namespace {

constexpr ErrorClass kInvalidTimeZone{"INVALID_TIMEZONE", "22009", ErrorKind::kDateTime};

// Java's ZoneId.SHORT_IDS.
constexpr std::pair<std::string_view, std::string_view> kShortZones[] = {{"ACT", "Australia/Darwin"},
                                                                         {"AET", "Australia/Sydney"},
                                                                         {"AGT", "America/Argentina/Buenos_Aires"},
                                                                         {"ART", "Africa/Cairo"},
                                                                         {"AST", "America/Anchorage"},
                                                                         {"BET", "America/Sao_Paulo"},
                                                                         {"BST", "Asia/Dhaka"},
                                                                         {"CAT", "Africa/Harare"},
                                                                         {"CNT", "America/St_Johns"},
                                                                         {"CST", "America/Chicago"},
                                                                         {"CTT", "Asia/Shanghai"},
                                                                         {"EAT", "Africa/Addis_Ababa"},
                                                                         {"ECT", "Europe/Paris"},
                                                                         {"EST", "-05:00"},
                                                                         {"HST", "-10:00"},
                                                                         {"IET", "America/Indiana/Indianapolis"},
                                                                         {"IST", "Asia/Kolkata"},
                                                                         {"JST", "Asia/Tokyo"},
                                                                         {"MIT", "Pacific/Apia"},
                                                                         {"MST", "-07:00"},
                                                                         {"NET", "Asia/Yerevan"},
                                                                         {"NST", "Pacific/Auckland"},
                                                                         {"PLT", "Asia/Karachi"},
                                                                         {"PNT", "America/Phoenix"},
                                                                         {"PRT", "America/Puerto_Rico"},
                                                                         {"PST", "America/Los_Angeles"},
                                                                         {"SST", "Pacific/Guadalcanal"},
                                                                         {"VST", "Asia/Ho_Chi_Minh"}};

// +h, +hh, +h:m, +hh:mm, +hhmm, +hh:mm:ss or +hhmmss.
std::optional<absl::TimeZone> ParseOffset(TextScanner scanner) {
  const int sign = scanner.Sign();
  if (scanner.DigitsAhead() > 2 && scanner.DigitsAhead() % 2 != 0) return std::nullopt;
  int64_t seconds = 0;
  for (const int unit : {3600, 60, 1}) {
    if (unit != 3600 && scanner.done()) break;
    if (unit != 3600) scanner.Accept(':');
    std::optional<int64_t> count = scanner.Number(1, 2);
    if (!count || *count > 59) return std::nullopt;
    seconds += *count * unit;
  }
  if (!scanner.done() || seconds > 18 * 3600) return std::nullopt;
  return absl::FixedTimeZone(static_cast<int>(sign * seconds));
}

std::optional<absl::TimeZone> FindZone(std::string_view name) {
  if (name == "Z" || name == "UTC" || name == "GMT" || name == "UT" || name == "Etc/UTC") return absl::UTCTimeZone();
  // The last is how Abseil names a fixed offset.
  for (const std::string_view prefix : {"", "UTC", "GMT", "UT", "Fixed/UTC"}) {
    if (!name.starts_with(prefix)) continue;
    const std::string_view offset = name.substr(prefix.size());
    if (offset.starts_with('+') || offset.starts_with('-')) return ParseOffset(TextScanner(offset));
  }
  for (const auto& [id, region] : kShortZones) {
    if (name == id) return FindZone(region);
  }
  // Abseil takes the name as a path, so it must not lead out of the zone database.
  const auto is_allowed = [](char c) { return absl::ascii_isalnum(c) || std::string_view("/_+-").contains(c); };
  if (name.empty() || name.size() > 64 || !absl::ascii_isupper(name[0])) return std::nullopt;
  absl::TimeZone zone;
  if (!std::all_of(name.begin(), name.end(), is_allowed) || !absl::LoadTimeZone(name, &zone)) return std::nullopt;
  return zone;
}

// Stops after the day. A date without one must end the text.
[[gnu::always_inline]] inline std::optional<int64_t> ScanDate(TextScanner& scanner, size_t year_digits) {
  const int sign = scanner.Sign();
  std::optional<int64_t> year = scanner.Number(4, year_digits);
  if (!year) return std::nullopt;
  const auto next_field = [&scanner]() -> int64_t {
    return scanner.done() ? 1 : scanner.Accept('-') ? scanner.Number(1, 2).value_or(0) : 0;
  };
  const int64_t month = next_field(), day = next_field();
  if (!IsValidDate(sign * *year, month, day)) return std::nullopt;
  return DaysFromCivil({static_cast<int32_t>(sign * *year), static_cast<int32_t>(month), static_cast<int32_t>(day)});
}

[[gnu::always_inline]] inline std::optional<int64_t> ScanTime(TextScanner& scanner) {
  int64_t micros = 0;
#pragma GCC unroll 3
  for (const int64_t unit : {kMicrosPerHour, kMicrosPerMinute, kMicrosPerSecond}) {
    if (unit != kMicrosPerHour && scanner.done()) return micros;
    if (unit != kMicrosPerHour && !scanner.Accept(':')) return std::nullopt;
    std::optional<int64_t> count = scanner.Number(1, 2);
    if (!count || *count >= (unit == kMicrosPerHour ? 24 : 60)) return std::nullopt;
    micros += *count * unit;
  }
  return scanner.Accept('.') ? micros + FractionToMicros(scanner.Digits()) : micros;
}

bool ScanTimestamp(std::string_view text, ParsedTimestamp& result) {
  TextScanner scanner(TrimBlanks(text));
  result.has_date = !scanner.Accept('T') && !scanner.rest().substr(scanner.DigitsAhead()).starts_with(':');
  std::optional<int64_t> days = result.has_date ? ScanDate(scanner, 6) : 0;
  if (!days) return false;
  result.has_time = !result.has_date || scanner.Accept(' ') || scanner.Accept('T');
  std::optional<int64_t> time = result.has_time ? ScanTime(scanner) : 0;
  if (!time) return false;
  if (!scanner.done() && (!result.has_time || !(result.zone = FindZone(TrimBlanks(scanner.rest()))))) {
    return false;
  }
  const Int128 micros = Int128{*days} * kMicrosPerDay + *time;
  result.wall_micros = static_cast<int64_t>(micros);
  return micros == result.wall_micros;
}

char* PrintTwoDigits(int64_t value, char* out) {
  out[0] = static_cast<char>('0' + value / 10);
  out[1] = static_cast<char>('0' + value % 10);
  return out + 2;
}

char* PrintField(char separator, int64_t value, char* out) {
  *out = separator;
  return PrintTwoDigits(value, out + 1);
}

}  // namespace

StatusOr<absl::TimeZone> ParseTimeZone(std::string_view name) {
  if (std::optional<absl::TimeZone> zone = FindZone(name)) return *zone;
  return SqlError(kInvalidTimeZone,
                  "The time zone '{}' is unknown. Give a region such as 'Europe/Paris', or an offset such as '+01:00'.",
                  name);
}

std::string TimeZoneName(const absl::TimeZone& zone) {
  const std::string name = zone.name();
  std::string_view offset = name;
  if (!absl::ConsumePrefix(&offset, "Fixed/UTC")) return name;
  return std::string(absl::StripSuffix(offset, ":00"));
}

std::optional<int32_t> ParseDate(std::string_view text) {
  TextScanner scanner(TrimBlanks(text));
  std::optional<int64_t> days = ScanDate(scanner, 7);
  if (!days || *days != static_cast<int32_t>(*days)) return std::nullopt;
  if (!scanner.done() && !scanner.Accept(' ') && !scanner.Accept('T')) return std::nullopt;
  return static_cast<int32_t>(*days);
}

std::optional<ParsedTimestamp> ParseTimestampParts(std::string_view text) {
  std::optional<ParsedTimestamp> parts(std::in_place);
  if (!ScanTimestamp(text, *parts)) parts.reset();
  return parts;
}

std::optional<int64_t> ParseTimestamp(std::string_view text, const absl::TimeZone& zone) {
  std::optional<ParsedTimestamp> parts = ParseTimestampParts(text);
  if (!parts) return std::nullopt;
  const absl::TimeZone actual = parts->zone.value_or(zone);
  if (!parts->has_date) {
    const int64_t now = ToWallClock(absl::ToUnixMicros(absl::Now()), actual);
    parts->wall_micros += now - FloorModulo(now, kMicrosPerDay);
  }
  const int64_t micros = FromWallClock(parts->wall_micros, actual);
  int64_t offset = 0;
  if (__builtin_sub_overflow(parts->wall_micros, micros, &offset)) return std::nullopt;  // It wrapped around.
  return micros;
}

std::optional<int64_t> ParseTimestampNtz(std::string_view text) {
  std::optional<ParsedTimestamp> parts = ParseTimestampParts(text);
  if (!parts || !parts->has_date) return std::nullopt;
  return parts->wall_micros;
}

char* PrintDate(int64_t days, char* out) {
  const CivilDate date = CivilFromDays(days);
  if (date.year < 0 || date.year > 9999) *out++ = date.year < 0 ? '-' : '+';
  const int year = std::abs(date.year);
  out = year > 9999 ? PrintInteger(year, out) : PrintTwoDigits(year % 100, PrintTwoDigits(year / 100, out));
  return PrintField('-', date.day, PrintField('-', date.month, out));
}

char* PrintTimestamp(int64_t wall_micros, char* out) {
  const int64_t time = FloorModulo(wall_micros, kMicrosPerDay);
  out = PrintDate(FloorDivide(wall_micros, kMicrosPerDay), out);
  out = PrintField(' ', time / kMicrosPerHour, out);
  out = PrintField(':', time / kMicrosPerMinute % 60, out);
  out = PrintField(':', time / kMicrosPerSecond % 60, out);
  const int64_t fraction = time % kMicrosPerSecond;
  if (fraction == 0) return out;
  out = PrintTwoDigits(fraction % 100, PrintTwoDigits(fraction / 100 % 100, PrintField('.', fraction / 10'000, out)));
  while (out[-1] == '0') --out;
  return out;
}

}  // namespace hearth
