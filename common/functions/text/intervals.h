#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "common/types/type.h"

namespace hearth {

// In months or microseconds.
int64_t SizeOf(IntervalUnit unit);

// The months or microseconds in the quoted part of INTERVAL '1-2' YEAR TO MONTH or INTERVAL '-1 02:03' DAY TO MINUTE,
// or in such a whole literal. Nothing if it does not have the fields of `type`, or overflows.
std::optional<int64_t> ParseInterval(std::string_view text, const Type& type);

// "month" or "MONTHS", and so on for years, weeks, days, hours, minutes, seconds, milliseconds and microseconds.
// Weeks count as days, and parts of a second as seconds.
std::optional<IntervalUnit> ParseIntervalUnit(std::string_view word);

struct ParsedInterval {
  CalendarInterval value;
  IntervalUnit largest = IntervalUnit::kSecond;  // Of the units that the text names.
  IntervalUnit smallest = IntervalUnit::kYear;
};
// Amounts with units, such as "1 year -2 days 3.5 seconds", with or without INTERVAL before them.
std::optional<ParsedInterval> ParseIntervalWithUnits(std::string_view text);

// INTERVAL '1-2' YEAR TO MONTH, for a year-month or day-time `type`.
std::string IntervalToString(int64_t value, const Type& type);
// "1 years 2 days 3.5 seconds"
std::string CalendarIntervalToString(const CalendarInterval& interval);

}  // namespace hearth
