#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "absl/time/time.h"
#include "common/base/error.h"

namespace hearth {

// Dates and timestamps as CAST reads and prints them.

// A region such as Europe/Paris, an offset such as +01:00 or GMT-8, Z, UTC, or one of Java's short ids such as PST.
// Fails with INVALID_TIMEZONE.
StatusOr<absl::TimeZone> ParseTimeZone(std::string_view name);
// The region, or an offset such as +01:00.
std::string TimeZoneName(const absl::TimeZone& zone);

// yyyy, yyyy-[m]m or yyyy-[m]m-[d]d. Whatever follows a space or a T after the day is ignored.
std::optional<int32_t> ParseDate(std::string_view text);

struct ParsedTimestamp {
  int64_t wall_micros = 0;             // The TIMESTAMP_NTZ.
  std::optional<absl::TimeZone> zone;  // If the text names one.
  bool has_date = true;                // Otherwise it is a time alone, on 1970-01-01.
  bool has_time = true;
};
// A date, a time, or both with a space or a T between them; after the seconds, an optional fraction and zone.
std::optional<ParsedTimestamp> ParseTimestampParts(std::string_view text);
// `zone` is for text that names none. A time alone means today.
std::optional<int64_t> ParseTimestamp(std::string_view text, const absl::TimeZone& zone);
// Ignores a zone in the text.
std::optional<int64_t> ParseTimestampNtz(std::string_view text);

// The printers write at most this many characters at `out`, and return the end.
inline constexpr size_t kMaxDateText = 40;
char* PrintDate(int64_t days, char* out);
// 2020-01-31 12:00:00.25, with no trailing zeros in the fraction. For a TIMESTAMP, pass ToWallClock() of it.
char* PrintTimestamp(int64_t wall_micros, char* out);

}  // namespace hearth
