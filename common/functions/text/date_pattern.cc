#include "common/functions/text/date_pattern.h"

#include <algorithm>
#include <array>
#include <span>

#include "absl/strings/ascii.h"
#include "common/base/int128.h"
#include "common/functions/calendar.h"
#include "common/functions/text/date_names.h"
#include "common/functions/text/numbers.h"
#include "common/functions/text/scanner.h"

namespace hearth {
namespace {

using Piece = DatePattern::Piece;

constexpr int kMaxOptionalDepth = 16;

// Unrolled, this takes no call of memchr.
[[gnu::always_inline]] inline bool IsOneOf(char letter, std::string_view letters) {
  bool found = false;
#pragma GCC unroll 32
  for (const char known : letters) found |= letter == known;
  return found;
}

bool IsNumber(const Piece& piece) {
  return IsOneOf(piece.letter, "yYwWuDdFhKkHmsS") || (IsOneOf(piece.letter, "MLQq") && piece.count <= 2);
}

bool HasValidLength(const Piece& piece) {
  if (IsOneOf(piece.letter, "GMLQqEz")) return piece.count <= 4;
  if (IsOneOf(piece.letter, "dhKkHms")) return piece.count <= 2;
  if (IsOneOf(piece.letter, "XxZ")) return piece.count <= 5;
  if (IsOneOf(piece.letter, "Fa")) return piece.count == 1;
  if (piece.letter == 'O') return piece.count == 1 || piece.count == 4;
  if (piece.letter == 'V') return piece.count == 2;
  return piece.count <= (piece.letter == 'y' ? 6 : piece.letter == 'S' ? 9 : piece.letter == 'D' ? 3 : 0);
}

Status CheckLetter(const Piece& piece, std::string_view pattern, bool for_parsing) {
  const std::string letters(piece.count, piece.letter);
  if (IsOneOf(piece.letter, "YWwuec")) {
    return SqlError(kRetiredPattern, "The datetime pattern '{}' has the week-based '{}'. Use 'y', or EXTRACT.", pattern,
                    letters);
  }
  // Spark tells apart the patterns that its version 2 accepted.
  const ErrorClass& error = IsOneOf(piece.letter, "GyMLdDFEaHkKhmsSzZ") ? kRetiredPattern : kInvalidPattern;
  if (!HasValidLength(piece))
    return SqlError(error, "'{}' means nothing in the datetime pattern '{}'.", letters, pattern);
  if (for_parsing && IsOneOf(piece.letter, "EFQq")) {
    return SqlError(error, "'{}' in the datetime pattern '{}' can be printed, but not parsed.", letters, pattern);
  }
  return OkStatus();
}

// SimpleDateFormat takes any number of a letter.
Status FitToSimpleFormat(Piece& piece, std::string_view pattern, bool for_parsing) {
  const std::string letters(piece.count, piece.letter);
  if (!IsOneOf(piece.letter, "GyYMLwWDdFEuaHkKhmsSzZX") || (piece.letter == 'X' && piece.count > 3)) {
    return SqlError(kInvalidPattern, "'{}' means nothing in the datetime pattern '{}'.", letters, pattern);
  }
  if (for_parsing && IsOneOf(piece.letter, "YwWuF")) {
    return SqlError(kUnsupportedFeature, "The week-based '{}' in '{}' can be printed, but not parsed.", letters,
                    pattern);
  }
  if (IsOneOf(piece.letter, "GaZ")) piece.count = 1;
  if (IsOneOf(piece.letter, "EMLz")) piece.count = std::min(piece.count, 4);
  return OkStatus();
}

// After an opening quote. Two quotes in a row stand for one.
std::optional<std::string> ScanQuoted(TextScanner& scanner) {
  if (scanner.Accept('\'')) return "'";
  std::string text;
  while (!scanner.done()) {
    const char c = scanner.Take(1)[0];
    if (c == '\'' && !scanner.Accept('\'')) return text;
    text += c;
  }
  return std::nullopt;
}

// The fields that a text has given so far, by pattern letter.
class Fields {
 public:
  bool Has(char letter) const { return present_ >> (letter - 'A') & 1; }
  int64_t Get(char letter, int64_t otherwise) const { return Has(letter) ? values_[letter - 'A'] : otherwise; }
  // False if there is no value, or if it contradicts an earlier one.
  bool Set(char letter, std::optional<int64_t> value) {
    if (!value || *value != static_cast<int32_t>(*value) || Get(letter, *value) != *value) return false;
    present_ |= uint64_t{1} << (letter - 'A');
    values_[letter - 'A'] = static_cast<int32_t>(*value);
    return true;
  }

  std::optional<absl::TimeZone> zone;

 private:
  uint64_t present_ = 0;
  std::array<int32_t, 'z' - 'A' + 1> values_;
};

std::optional<int64_t> ScanName(TextScanner& scanner, std::span<const std::string_view> names, size_t length) {
  for (size_t i = 0; i < names.size(); ++i) {
    if (scanner.AcceptWord(names[i].substr(0, length))) return i;
  }
  return std::nullopt;
}

[[gnu::always_inline]] inline std::optional<int64_t> ScanNumber(TextScanner& scanner, const Piece& piece) {
  if (piece.count > 1) return scanner.Number(piece.count, piece.letter == 'D' ? 3 : piece.count);
  return scanner.Number(1,
                        std::clamp<int64_t>(static_cast<int64_t>(scanner.DigitsAhead()) - piece.reserved_digits, 1, 9));
}

[[gnu::always_inline]] inline std::optional<int64_t> ScanYear(TextScanner& scanner, const Piece& piece) {
  if (piece.count == 2) return scanner.Number(2, 2).transform([](int64_t year) { return 2000 + year; });
  if (scanner.Accept('-')) return scanner.Number(piece.count, 9).transform([](int64_t year) { return -year; });
  if (piece.count >= 4) return scanner.Accept('+') ? scanner.Number(piece.count + 1, 9) : ScanNumber(scanner, piece);
  const int64_t available = static_cast<int64_t>(scanner.DigitsAhead()) - piece.reserved_digits;
  return scanner.Number(piece.count, std::clamp<int64_t>(available, piece.count, 9));
}

// Each number of X, x or Z has its own way to write an offset.
bool HasOffsetShape(std::string_view text, const Piece& piece) {
  const int style = piece.letter == 'Z' && piece.count <= 3 ? 2 : piece.count;
  if (text == "Z") return piece.letter == 'X' || (piece.letter == 'Z' && style == 5);
  const bool colons = style == 3 || style == 5;
  if (text.contains(':') != colons) return false;
  const size_t fields = (text.size() - (colons ? 0 : 1)) / (colons ? 3 : 2);
  return text.size() == (colons ? 3 * fields : 2 * fields + 1) &&
         (fields == 2 || (fields == 1 && style == 1) || (fields == 3 && style >= 4));
}

bool ScanZone(TextScanner& scanner, const Piece& piece, Fields& fields) {
  const bool is_offset = IsOneOf(piece.letter, "XxZ") && !(piece.letter == 'Z' && piece.count == 4);
  const std::string_view rest = scanner.rest();
  size_t length = std::min<size_t>(rest.size(), 40);
  if (is_offset) length = rest.starts_with('Z') ? 1 : std::min(length, rest.find_first_not_of("+-:0123456789"));
  for (size_t i = 0; i < length; ++i) {
    if (!absl::ascii_isalnum(rest[i]) && !IsOneOf(rest[i], "/_+-:")) length = i;
  }
  if (is_offset && !HasOffsetShape(rest.substr(0, length), piece)) return false;
  const StatusOr<absl::TimeZone> zone = ParseTimeZone(scanner.Take(length));
  if (zone.ok()) fields.zone = *zone;
  return zone.ok();
}

std::optional<int64_t> ScanNameOfAnyLength(TextScanner& scanner, std::span<const std::string_view> names) {
  return ScanName(scanner, names, 20).or_else([&] { return ScanName(scanner, names, 3); });
}

// A number takes all the digits that there are, unless another number follows it at once.
bool ScanSimplePiece(TextScanner& scanner, const Piece& piece, Fields& fields) {
  if (piece.letter == 'E') return fields.Set('E', ScanNameOfAnyLength(scanner, kWeekdayNames));
  if (!IsNumber(piece)) {
    return fields.Set('M',
                      ScanNameOfAnyLength(scanner, kMonthNames).transform([](int64_t index) { return index + 1; }));
  }
  const size_t digits = std::min<size_t>(scanner.DigitsAhead(), piece.reserved_digits > 0 ? piece.count : 18);
  std::optional<int64_t> value = scanner.Number(1, digits);
  if (!value) return false;
  if (piece.letter == 'S') return *value < 1000 && fields.Set('S', *value * 1000);
  if (piece.letter != 'y') return fields.Set(piece.letter == 'L' ? 'M' : piece.letter, value);
  return piece.count <= 2 && digits == 2 ? fields.Set('Y', value) : *value > 0 && fields.Set('y', value);
}

bool ScanPiece(TextScanner& scanner, const Piece& piece, Fields& fields) {
  if (piece.simple) {
    while (scanner.Accept(' ') || scanner.Accept('\t')) {
    }
    if (IsNumber(piece) || IsOneOf(piece.letter, "EML")) return ScanSimplePiece(scanner, piece, fields);
  }
  static constexpr std::string_view kEras[] = {"BC", "AD"}, kLongEras[] = {"Before Christ", "Anno Domini"};
  static constexpr std::string_view kHalves[] = {"AM", "PM"};
  switch (piece.letter) {
    case 0:
      return piece.text.size() == 1 && scanner.Accept(piece.text[0]) ? true : scanner.AcceptWord(piece.text);
    case 'y':
      return fields.Set('y', ScanYear(scanner, piece));
    case 'G':
      return fields.Set('G', ScanName(scanner, piece.count == 4 ? kLongEras : kEras, 20));
    case 'a':
      return fields.Set('a', ScanName(scanner, kHalves, 2));
    case 'M':
    case 'L':
      if (piece.count <= 2) return fields.Set('M', ScanNumber(scanner, piece));
      return fields.Set('M', ScanName(scanner, kMonthNames, piece.count == 3 ? 3 : 20).transform([](int64_t index) {
        return index + 1;
      }));
    case 'S': {
      const std::string_view digits = scanner.Take(std::min<size_t>(scanner.DigitsAhead(), piece.count));
      return !digits.empty() && fields.Set('S', FractionToMicros(digits));
    }
    default:
      return IsNumber(piece) ? fields.Set(piece.letter, ScanNumber(scanner, piece)) : ScanZone(scanner, piece, fields);
  }
}

// Takes pieces from the front, up to and including the bracket that closes this section.
bool ScanSection(TextScanner& scanner, std::span<const Piece>& pieces, Fields& fields, bool matches = true) {
  while (!pieces.empty()) {
    const Piece& piece = pieces.front();
    pieces = pieces.subspan(1);
    if (piece.letter == ']') break;
    if (piece.letter != '[') {
      matches = matches && ScanPiece(scanner, piece, fields);
      continue;
    }
    TextScanner ahead = scanner;
    Fields more = fields;
    if (ScanSection(ahead, pieces, more, matches)) {
      scanner = ahead;
      fields = more;
    }
  }
  return matches;
}

// SimpleDateFormat puts a year of two digits, kept under 'Y', in the century that began 80 years ago.
int64_t YearOfTwoDigits(const Fields& fields) {
  const CivilDate today = CivilFromDays(absl::ToUnixMicros(absl::Now()) / kMicrosPerDay);
  const int64_t first = today.year - 80;
  const int64_t year = first + FloorModulo(fields.Get('Y', 0) - first, 100);
  const bool is_early = fields.Get('M', 1) * 32 + fields.Get('d', 1) <= today.month * 32 + today.day;
  return year == first && is_early ? year + 100 : year;
}

[[gnu::always_inline]] inline std::optional<int64_t> ResolveDays(const Fields& fields) {
  int64_t year = fields.Has('Y') ? YearOfTwoDigits(fields) : fields.Get('y', 1970);
  if (fields.Get('G', 1) == 0) year = 1 - year;
  const int64_t month = fields.Get('M', 1), day = fields.Get('d', 1);
  if (!IsValidDate(year, month, day)) return std::nullopt;
  if (!fields.Has('D')) {
    return DaysFromCivil({static_cast<int32_t>(year), static_cast<int32_t>(month), static_cast<int32_t>(day)});
  }
  const int64_t days = DaysFromCivil({static_cast<int32_t>(year), 1, 1}) + fields.Get('D', 1) - 1;
  const CivilDate date = CivilFromDays(days);
  const bool agrees =
      date.year == year && fields.Get('M', date.month) == date.month && fields.Get('d', date.day) == date.day;
  return agrees ? std::optional(days) : std::nullopt;
}

[[gnu::always_inline]] inline std::optional<int64_t> ResolveTime(const Fields& fields) {
  const auto within = [&](char letter, int low, int high) {
    return fields.Get(letter, low) >= low && fields.Get(letter, low) <= high;
  };
  if (!within('H', 0, 23) || !within('k', 1, 24) || !within('K', 0, 11) || !within('h', 1, 12) || !within('m', 0, 59) ||
      !within('s', 0, 59)) {
    return std::nullopt;
  }
  const int64_t from_half_day = fields.Get('K', fields.Get('h', 0) % 12) + 12 * fields.Get('a', 0);
  const int64_t hour = fields.Get('H', fields.Get('k', from_half_day) % 24);
  if (fields.Get('a', hour / 12) != hour / 12) return std::nullopt;
  return hour * kMicrosPerHour + fields.Get('m', 0) * kMicrosPerMinute + fields.Get('s', 0) * kMicrosPerSecond +
         fields.Get('S', 0);
}

void AppendPadded(int64_t value, int width, std::string& out) {
  if (width == 2 && value >= 0 && value < 100) {
    out += static_cast<char>('0' + value / 10);
    out += static_cast<char>('0' + value % 10);
    return;
  }
  char text[kMaxNumberText];
  const int length = static_cast<int>(PrintInteger(value, text) - text);
  if (length < width) out.append(width - length, '0');
  out.append(text, length);
}

void AppendYear(int64_t year, int count, std::string& out) {
  if (count == 2) return AppendPadded(std::abs(year) % 100, 2, out);
  if (year < 0) out += '-';
  if (count >= 4 && year >= PowerOfTen(count)) out += '+';
  AppendPadded(std::abs(year), count, out);
}

void AppendOffset(int64_t seconds, const Piece& piece, std::string& out) {
  const bool localized = piece.letter == 'O' || (piece.letter == 'Z' && piece.count == 4);
  if (localized) out += "GMT";
  if (seconds == 0 && localized) return;
  if (seconds == 0 && (piece.letter == 'X' || (piece.letter == 'Z' && piece.count == 5))) return out.push_back('Z');
  const int style = piece.letter == 'Z' && piece.count <= 3 ? 2 : piece.count;
  const std::string_view colon = localized || style == 3 || style == 5 ? ":" : "";
  out += seconds < 0 ? '-' : '+';
  seconds = std::abs(seconds);
  AppendPadded(seconds / 3600, localized && style == 1 ? 1 : 2, out);
  if (style == 1 && seconds / 60 % 60 == 0) return;
  AppendPadded(seconds / 60 % 60, 2, out += colon);
  if ((style >= 4 || localized) && seconds % 60 != 0) AppendPadded(seconds % 60, 2, out += colon);
}

// What a pattern is printed from.
struct Moment {
  int64_t micros;
  int64_t days;
  int64_t time;
  int64_t offset_seconds;
  CivilDate date;
};

int64_t NumberOf(char letter, const Moment& moment) {
  const int64_t hour = moment.time / kMicrosPerHour;
  switch (letter) {
    case 'M':
    case 'L':
      return moment.date.month;
    case 'd':
      return moment.date.day;
    case 'D':
      return moment.days - DaysFromCivil({moment.date.year, 1, 1}) + 1;
    case 'F':
      return (moment.date.day - 1) % 7 + 1;
    case 'H':
      return hour;
    case 'k':
      return (hour + 23) % 24 + 1;
    case 'K':
      return hour % 12;
    case 'h':
      return (hour + 11) % 12 + 1;
    case 'm':
      return moment.time / kMicrosPerMinute % 60;
    case 's':
      return moment.time / kMicrosPerSecond % 60;
    default:
      return (moment.date.month + 2) / 3;
  }
}

// As in the United States: weeks start on Sunday, and the first holds the first day of the year or month.
int64_t SimpleNumberOf(char letter, const Moment& moment) {
  const int64_t since_sunday = (WeekdayOf(moment.days) + 1) % 7;
  const int64_t saturday = moment.days - since_sunday + 6;
  const int32_t week_year = CivilFromDays(saturday).year;
  switch (letter) {
    case 'y':
      return moment.date.year > 0 ? moment.date.year : 1 - moment.date.year;
    case 'Y':
      return week_year;
    case 'w':
      return (saturday - DaysFromCivil({week_year, 1, 1})) / 7 + 1;
    case 'W':
      return (moment.date.day + 5 - since_sunday) / 7 + 1;
    case 'u':
      return WeekdayOf(moment.days) + 1;
    case 'F':
      return (moment.date.day - 1) / 7 + 1;
    case 'S':
      return moment.time % kMicrosPerSecond / 1000;
    default:
      return NumberOf(letter, moment);
  }
}

std::string NameOf(const Piece& piece, const Moment& moment, const absl::TimeZone& zone) {
  static constexpr std::string_view kOrdinals[] = {"1st", "2nd", "3rd", "4th"};
  const bool full = piece.count == 4;
  const int quarter = (moment.date.month + 2) / 3;
  switch (piece.letter) {
    case 'G':
      return moment.date.year > 0 ? (full ? "Anno Domini" : "AD") : (full ? "Before Christ" : "BC");
    case 'a':
      return moment.time < 12 * kMicrosPerHour ? "AM" : "PM";
    case 'E':
      return std::string(kWeekdayNames[WeekdayOf(moment.days)].substr(0, full ? 20 : 3));
    case 'Q':
    case 'q':
      return full ? absl::StrCat(kOrdinals[quarter - 1], " quarter") : absl::StrCat("Q", quarter);
    case 'V':
      return TimeZoneName(zone);
    case 'z':
      if (zone.name().starts_with("Fixed/")) return TimeZoneName(zone);
      return zone.At(absl::FromUnixMicros(moment.micros)).zone_abbr;
    default:
      return std::string(kMonthNames[moment.date.month - 1].substr(0, full ? 20 : 3));
  }
}

}  // namespace

StatusOr<DatePattern> DatePattern::Compile(std::string_view pattern, bool for_parsing, Rules rules) {
  const bool simple = rules != Rules::kCurrent;
  DatePattern result;
  result.simple_ = simple;
  std::vector<Piece>& pieces = result.pieces_;
  int depth = 0;
  for (TextScanner scanner(pattern); !scanner.done();) {
    const char c = scanner.Take(1)[0];
    if (absl::ascii_isalpha(c)) {
      Piece piece{.letter = c, .count = 1};
      while (scanner.Accept(c)) ++piece.count;
      piece.simple = c == 'S' ? rules == Rules::kSimple : simple;
      HEARTH_RETURN_IF_ERROR(piece.simple ? FitToSimpleFormat(piece, pattern, for_parsing)
                                          : CheckLetter(piece, pattern, for_parsing));
      if (c == 'z' && piece.count == 4)
        return SqlError(kUnsupportedFeature, "Full time zone names (zzzz) are not supported.");
      pieces.push_back(piece);
      continue;
    }
    if (simple && c != '\'') {
      pieces.push_back({.text = std::string(1, c)});
      continue;
    }
    depth += (c == '[') - (c == ']');
    std::optional<std::string> text = c == '\'' ? ScanQuoted(scanner) : std::string(1, c);
    if (!text || depth < 0 || depth > kMaxOptionalDepth || IsOneOf(c, "{}#")) {
      return SqlError(kInvalidPattern, "The datetime pattern '{}' has a stray {}.", pattern, std::string(1, c));
    }
    pieces.push_back(IsOneOf(c, "[]") ? Piece{.letter = c} : Piece{.text = *text});
  }
  for (size_t i = pieces.size(); i-- > 1;) {
    if (IsNumber(pieces[i]) && (simple || pieces[i].count > 1))
      pieces[i - 1].reserved_digits = pieces[i].count + pieces[i].reserved_digits;
  }
  return result;
}

std::optional<ParsedTimestamp> DatePattern::Parse(std::string_view text) const {
  TextScanner scanner(text);
  std::span<const Piece> pieces = pieces_;
  Fields fields;
  if (!ScanSection(scanner, pieces, fields) || !(simple_ || scanner.done())) return std::nullopt;
  std::optional<int64_t> days = ResolveDays(fields), time = ResolveTime(fields);
  if (!days || !time) return std::nullopt;
  if (fields.Has('E') && fields.Has('d') && fields.Get('E', 0) != WeekdayOf(*days)) return std::nullopt;
  const Int128 micros = Int128{*days} * kMicrosPerDay + *time;
  if (micros != static_cast<int64_t>(micros)) return std::nullopt;
  return ParsedTimestamp{.wall_micros = static_cast<int64_t>(micros), .zone = fields.zone};
}

std::optional<int32_t> DatePattern::ParseDate(std::string_view text) const {
  std::optional<ParsedTimestamp> parts = Parse(text);
  if (!parts) return std::nullopt;
  return static_cast<int32_t>(FloorDivide(parts->wall_micros, kMicrosPerDay));
}

std::optional<int64_t> DatePattern::ParseTimestamp(std::string_view text, const absl::TimeZone& zone) const {
  std::optional<ParsedTimestamp> parts = Parse(text);
  if (!parts) return std::nullopt;
  const absl::TimeZone& actual = parts->zone ? *parts->zone : zone;
  const int64_t micros = FromWallClock(parts->wall_micros, actual);
  if (!simple_) return micros;
  // SimpleDateFormat rejects a time that the clocks skip, and takes the later of two that they show alike.
  const absl::TimeZone::TimeInfo times =
      actual.At(absl::CivilSecond(1970) + FloorDivide(parts->wall_micros, kMicrosPerSecond));
  if (times.kind == absl::TimeZone::TimeInfo::SKIPPED) return std::nullopt;
  return micros + absl::ToInt64Microseconds(times.post - times.pre);
}

void DatePattern::Print(int64_t micros, const absl::TimeZone& zone, std::string& out) const {
  const int64_t wall = ToWallClock(micros, zone);
  const int64_t days = FloorDivide(wall, kMicrosPerDay);
  const Moment moment{micros, days, FloorModulo(wall, kMicrosPerDay),
                      static_cast<int64_t>(Int128{wall} - micros) / kMicrosPerSecond, CivilFromDays(days)};
  // Next to an era, years count away from it.
  const bool before_era = moment.date.year <= 0 && std::any_of(pieces_.begin(), pieces_.end(),
                                                               [](const Piece& piece) { return piece.letter == 'G'; });
  for (const Piece& piece : pieces_) {
    if (piece.count == 0) {
      piece.text.size() == 1 ? out += piece.text[0] : out += piece.text;
    } else if (piece.simple && IsNumber(piece)) {
      const int64_t number = SimpleNumberOf(piece.letter, moment);
      AppendPadded(IsOneOf(piece.letter, "yY") && piece.count == 2 ? number % 100 : number, piece.count, out);
    } else if (piece.letter == 'y') {
      AppendYear(before_era ? 1 - moment.date.year : moment.date.year, piece.count, out);
    } else if (piece.letter == 'S') {
      AppendPadded(moment.time % kMicrosPerSecond * 1000, 9, out);
      out.resize(out.size() - 9 + piece.count);
    } else if (IsNumber(piece)) {
      AppendPadded(NumberOf(piece.letter, moment), piece.count, out);
    } else if (IsOneOf(piece.letter, "OXxZ")) {
      AppendOffset(moment.offset_seconds, piece, out);
    } else {
      out += NameOf(piece, moment, zone);
    }
  }
}

}  // namespace hearth
