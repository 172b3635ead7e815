#include "common/functions/calendar.h"

#include <algorithm>

namespace hearth {
namespace {

// The extreme timestamps wrap around, which is harmless, where a signed sum would be undefined.
int64_t Shifted(int64_t micros, int64_t seconds) {
  return static_cast<int64_t>(static_cast<uint64_t>(micros) + static_cast<uint64_t>(seconds * kMicrosPerSecond));
}

}  // namespace

int64_t AddMonths(int64_t days, int64_t months) {
  const CivilDate date = CivilFromDays(days);
  const int64_t total = int64_t{date.year} * 12 + date.month - 1 + months;
  const auto year = static_cast<int32_t>(FloorDivide(total, 12));
  const auto month = static_cast<int32_t>(FloorModulo(total, 12) + 1);
  return DaysFromCivil({year, month, std::min(date.day, DaysInMonth(year, month))});
}

int64_t ToWallClock(int64_t micros, const absl::TimeZone& zone) {
  static const absl::TimeZone kUtc = absl::UTCTimeZone();
  if (zone == kUtc) return micros;
  return Shifted(micros, zone.At(absl::FromUnixMicros(micros)).offset);
}

int64_t FromWallClock(int64_t wall_micros, const absl::TimeZone& zone) {
  static const absl::TimeZone kUtc = absl::UTCTimeZone();
  if (zone == kUtc) return wall_micros;
  const int64_t seconds = FloorDivide(wall_micros, kMicrosPerSecond);
  return Shifted(wall_micros, absl::ToUnixSeconds(zone.At(absl::CivilSecond(1970) + seconds).pre) - seconds);
}

}  // namespace hearth
