#pragma once

#include <algorithm>

#include "absl/strings/match.h"
#include "common/functions/row.h"

namespace hearth {

// What the date and time functions share.

inline constexpr ErrorClass kDateTimeOverflow{"DATETIME_OVERFLOW", "22008", ErrorKind::kArithmetic};

// Whether `word`, in any case, is one of `spellings`, which have spaces between them.
inline bool IsSpelling(std::string_view word, std::string_view spellings) {
  for (size_t at = 0; at < spellings.size();) {
    const size_t end = std::min(spellings.find(' ', at), spellings.size());
    if (absl::EqualsIgnoreCase(word, spellings.substr(at, end - at))) return true;
    at = end + 1;
  }
  return false;
}

// An interval of any kind. Whole days are calendar days, so they keep the time of day when the clocks change.
CalendarInterval ReadInterval(const Row& row, size_t arg);
// One of a unit from YEAR to MICROSECOND.
std::optional<CalendarInterval> FindTimeUnit(std::string_view name);

inline StatusOr<Date> CheckedDate(int64_t days) {
  if (days == static_cast<int32_t>(days)) return Date{days};
  return SqlError(kArithmeticOverflow, "The result is outside the range of a DATE.");
}

inline StatusOr<Timestamp> CheckedTimestamp(Int128 micros) {
  if (micros == static_cast<int64_t>(micros)) return Timestamp{static_cast<int64_t>(micros)};
  return SqlError(kDateTimeOverflow, "The result is outside the range of a TIMESTAMP.");
}

}  // namespace hearth
