#pragma once

#include <cstdint>

#include "absl/time/time.h"

namespace hearth {

// The proleptic Gregorian calendar. Days and microseconds count from 1970-01-01.

inline constexpr int64_t kMicrosPerSecond = 1'000'000;
inline constexpr int64_t kMicrosPerMinute = 60 * kMicrosPerSecond;
inline constexpr int64_t kMicrosPerHour = 60 * kMicrosPerMinute;
inline constexpr int64_t kMicrosPerDay = 24 * kMicrosPerHour;

// For a positive divisor.
constexpr int64_t FloorDivide(int64_t a, int64_t b) { return a / b - (a % b < 0); }
constexpr int64_t FloorModulo(int64_t a, int64_t b) { return a % b + (a % b < 0 ? b : 0); }

struct CivilDate {
  int32_t year = 1970;
  int32_t month = 1;
  int32_t day = 1;
};

constexpr bool IsLeapYear(int64_t year) { return year % 4 == 0 && (year % 100 != 0 || year % 400 == 0); }
constexpr int DaysInMonth(int64_t year, int month) {
  return month == 2 ? 28 + IsLeapYear(year) : 30 + ((month + month / 8) & 1);
}
constexpr bool IsValidDate(int64_t year, int64_t month, int64_t day) {
  return month >= 1 && month <= 12 && day >= 1 && day <= DaysInMonth(year, static_cast<int>(month));
}

// Both directions count years from March, which puts the leap day last, in cycles of 400 years.
inline constexpr int64_t kDaysPerCycle = 146'097;
inline constexpr int64_t kDaysFromYearZero = 719'468;

constexpr int64_t DaysFromCivil(CivilDate date) {
  const int64_t year = int64_t{date.year} - (date.month <= 2);
  const int64_t cycle = FloorDivide(year, 400);
  const int64_t years = year - cycle * 400;
  const int64_t day_of_year = (153 * (date.month + (date.month > 2 ? -3 : 9)) + 2) / 5 + date.day - 1;
  return cycle * kDaysPerCycle + years * 365 + years / 4 - years / 100 + day_of_year - kDaysFromYearZero;
}

constexpr CivilDate CivilFromDays(int64_t days) {
  const int64_t cycle = FloorDivide(days + kDaysFromYearZero, kDaysPerCycle);
  const auto rest = static_cast<uint32_t>(days + kDaysFromYearZero - cycle * kDaysPerCycle);
  const uint32_t years = (rest - rest / 1460 + rest / 36'524 - rest / 146'096) / 365;
  const uint32_t day_of_year = rest - (365 * years + years / 4 - years / 100);
  const uint32_t months = (5 * day_of_year + 2) / 153;
  return {static_cast<int32_t>(cycle * 400 + years + (months >= 10)),
          static_cast<int32_t>(months < 10 ? months + 3 : months - 9),
          static_cast<int32_t>(day_of_year - (153 * months + 2) / 5 + 1)};
}

// 0 for Monday, up to 6 for Sunday.
constexpr int WeekdayOf(int64_t days) { return static_cast<int>(FloorModulo(days + 3, 7)); }

// The same day of another month, or that month's last if it is shorter.
int64_t AddMonths(int64_t days, int64_t months);

// What clocks in `zone` show at an instant.
int64_t ToWallClock(int64_t micros, const absl::TimeZone& zone);
// The inverse. As in Java, a repeated time means the earlier instant, and a skipped one moves on by the gap.
int64_t FromWallClock(int64_t wall_micros, const absl::TimeZone& zone);

}  // namespace hearth
