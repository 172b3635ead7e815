#include "common/functions/families.h"
#include "common/functions/loops.h"
#include "common/functions/scalar/date_units.h"
#include "common/functions/tabulate.h"
#include "common/functions/text/date_names.h"
#include "common/functions/text/intervals.h"

namespace hearth {
namespace {

using enum Param;

constexpr ErrorClass kInvalidField{"INVALID_EXTRACT_FIELD", "42601", ErrorKind::kAnalysis};

int32_t Year(Date date) { return CivilFromDays(date.days).year; }
int32_t Month(Date date) { return CivilFromDays(date.days).month; }
int32_t Quarter(Date date) { return (Month(date) + 2) / 3; }
int32_t Day(Date date) { return CivilFromDays(date.days).day; }
int32_t DayOfYear(Date date) { return static_cast<int32_t>(date.days - DaysFromCivil({Year(date), 1, 1}) + 1); }
int32_t Weekday(Date date) { return WeekdayOf(date.days); }
int32_t IsoDayOfWeek(Date date) { return Weekday(date) + 1; }
int32_t DayOfWeek(Date date) { return IsoDayOfWeek(date) % 7 + 1; }
// An ISO week belongs to the year of its Thursday.
Date ThursdayOf(Date date) { return {date.days - Weekday(date) + 3}; }
int32_t WeekOfYear(Date date) { return (DayOfYear(ThursdayOf(date)) + 6) / 7; }
int32_t YearOfWeek(Date date) { return Year(ThursdayOf(date)); }
std::string_view DayName(Date date) { return kWeekdayNames[Weekday(date)].substr(0, 3); }
std::string_view MonthName(Date date) { return kMonthNames[Month(date) - 1].substr(0, 3); }

int32_t Hour(WallClock time) { return static_cast<int32_t>(FloorModulo(time.micros, kMicrosPerDay) / kMicrosPerHour); }
int32_t Minute(WallClock time) {
  return static_cast<int32_t>(FloorModulo(time.micros, kMicrosPerHour) / kMicrosPerMinute);
}
int32_t SecondInMicros(WallClock time) { return static_cast<int32_t>(FloorModulo(time.micros, kMicrosPerMinute)); }
int32_t Second(WallClock time) { return SecondInMicros(time) / static_cast<int32_t>(kMicrosPerSecond); }

template <int32_t (*kPart)(WallClock)>
constexpr Definition kTimePart =
    Vectorize<kPart>().Trying([](const Expr& call, const EvalContext& context, Args args) -> ColumnPtr {
      if (!ShowsWallClock(call.args[0]->type, context)) return nullptr;
      return MapNumbers<int64_t>(args[0], [](int64_t micros) { return kPart({micros}); });
    });

// The second argument is an IntervalUnit. Seconds come out as microseconds, which is their unscaled decimal.
int64_t IntervalField(const Row& row) {
  const auto unit = static_cast<IntervalUnit>(row.Int(1));
  auto value = static_cast<int64_t>(row.Wide(0));
  if (row.type(0).Is(TypeId::kCalendarInterval)) {
    const CalendarInterval interval = CalendarInterval::Unpack(row.Wide(0));
    if (unit == IntervalUnit::kDay) return static_cast<int32_t>(interval.days + interval.micros / kMicrosPerDay);
    value = unit <= IntervalUnit::kMonth ? interval.months : interval.micros;
  }
  if (unit != IntervalUnit::kYear && unit != IntervalUnit::kDay)
    value %= SizeOf(static_cast<IntervalUnit>(row.Int(1) - 1));
  return unit == IntervalUnit::kSecond ? value : value / SizeOf(unit);
}

struct ExtractField {
  std::string_view spellings;
  std::string_view function;
  std::optional<IntervalUnit> unit;
};

constexpr ExtractField kFields[] = {
    {"year y years yr yrs", "year", IntervalUnit::kYear},
    {"yearofweek", "year_of_week"},
    {"quarter qtr", "quarter"},
    {"month mon mons months", "month", IntervalUnit::kMonth},
    {"week w weeks", "weekofyear"},
    {"day d days", "day", IntervalUnit::kDay},
    {"dayofweek dow", "dayofweek"},
    {"dayofweek_iso dow_iso", "iso_day_of_week"},
    {"doy", "dayofyear"},
    {"hour h hours hr hrs", "hour", IntervalUnit::kHour},
    {"minute m min mins minutes", "minute", IntervalUnit::kMinute},
    {"second s sec seconds secs", "second_with_fraction", IntervalUnit::kSecond},
};

// Null if the interval has no such field.
ExprPtr ExtractFromInterval(const ExprPtr& interval, std::optional<IntervalUnit> unit) {
  const Type& type = interval->type;
  if (!unit || (IsAnsiInterval(type) && (*unit < type.start_unit() || *unit > type.end_unit()))) return nullptr;
  const Type result = unit == IntervalUnit::kSecond                               ? Type::Decimal(8, 6)
                      : unit == IntervalUnit::kYear || unit == IntervalUnit::kDay ? TypeId::kInt
                                                                                  : TypeId::kByte;
  return MakeCall("interval_field", result, {interval, MakeInt(static_cast<int>(*unit))}, interval->nullable);
}

StatusOr<ExprPtr> BindExtract(Call& call) {
  HEARTH_ASSIGN_OR_RETURN(const Value name, call.Constant(0));
  if (name.is_null()) return MakeNull(TypeId::kDouble);
  call.args.erase(call.args.begin());
  for (const ExtractField& field : kFields) {
    if (!IsSpelling(name.text(), field.spellings)) continue;
    if (IsInterval(call.type(0))) {
      if (ExprPtr result = ExtractFromInterval(call.args[0], field.unit)) return result;
      break;
    }
    HEARTH_RETURN_IF_ERROR(call.Coerce(0, field.unit >= IntervalUnit::kHour ? kAnyTimestamp : kDate));
    return call.MakeAs(field.function, field.unit == IntervalUnit::kSecond ? Type::Decimal(8, 6) : TypeId::kInt);
  }
  return SqlError(kInvalidField, "Cannot extract `{}` from a value of type {}.", name.text(), call.type(0).ToSql());
}

// Nothing if the unit is not a week or longer.
std::optional<Date> Trunc(Date date, std::string_view unit) {
  const CivilDate civil = CivilFromDays(date.days);
  if (IsSpelling(unit, "month mm mon")) return Date{date.days - civil.day + 1};
  if (IsSpelling(unit, "year yyyy yy")) return Date{DaysFromCivil({civil.year, 1, 1})};
  if (IsSpelling(unit, "quarter")) return Date{DaysFromCivil({civil.year, (civil.month - 1) / 3 * 3 + 1, 1})};
  if (IsSpelling(unit, "week")) return Date{date.days - Weekday(date)};
  return std::nullopt;
}

// In microseconds; 0 for a unit that is longer than a day, or unknown.
StatusOr<int64_t> SizeOfShortUnit(std::string_view unit) {
  if (IsSpelling(unit, "day dd")) return kMicrosPerDay;
  return FindTimeUnit(unit).value_or(CalendarInterval()).micros;
}

StatusOr<std::optional<Timestamp>> DateTrunc(const Row& row) {
  const int64_t size = **row.State<LastCompiled<int64_t>>().Get(row.Text(0), SizeOfShortUnit);
  const int64_t wall = row.WallClock(1);
  // Within a day the offset is kept, so that an hour which the clocks repeat stays the one it was.
  if (size > 0 && size < kMicrosPerDay) return CheckedTimestamp(Int128{row.Int(1)} - FloorModulo(wall, size));
  std::optional<Date> day = Date{FloorDivide(wall, kMicrosPerDay)};
  if (size == 0 && !(day = Trunc(*day, row.Text(0)))) return std::nullopt;
  HEARTH_ASSIGN_OR_RETURN(const Timestamp midnight, CheckedTimestamp(Int128{day->days} * kMicrosPerDay));
  return Timestamp{FromWallClock(midnight.micros, row.zone())};
}

// Units of a day or more depend on the day alone.
StatusOr<Kernel> MakeDateTruncKernel(const Expr& call, const EvalContext& context) {
  Kernel by_row = MakeRowKernel(LoopOver<DateTrunc>, call, context);
  if (!call.args[0]->is_literal() || call.args[0]->value.is_null()) return by_row;
  const int64_t size = *SizeOfShortUnit(call.args[0]->value.text());
  if (size == 0 || size == kMicrosPerDay) return TabulateByDay(std::move(by_row), call, context, DayResult::kFixed);
  if (!ShowsWallClock(call.type, context)) return by_row;
  return [by_row, size](const KernelInput& input) -> StatusOr<ColumnPtr> {
    if (input.args[1]->range.min - size < INT64_MIN) return by_row(input);
    return MapNumbers<int64_t>(DivideAll(input.args[1], size, Rounding::kFloor),
                               [size](int64_t units) { return units * size; });
  };
}

constexpr Builtin kFunctions[] = {
    {"year_of_week", Vectorize<YearOfWeek>().Internal()},
    {"iso_day_of_week", Vectorize<IsoDayOfWeek>().Internal()},
    {"second_with_fraction", kTimePart<SecondInMicros>.Internal()},
    {"interval_field", kInternal.ByRow<IntervalField>()},
    {"extract date_part datepart",
     Takes(kString, kAny).BoundBy(BindExtract),
     {"A field of a date, timestamp or interval.", "extract(YEAR FROM DATE '2024-03-05')", "2024"}},
    {"year", Vectorize<Year>(), {"The year.", "year('2024-03-05')", "2024"}},
    {"quarter", Vectorize<Quarter>(), {"The quarter, from 1 to 4.", "quarter('2024-04-01')", "2"}},
    {"month", Vectorize<Month>(), {"The month, from 1 to 12.", "month('2024-03-05')", "3"}},
    {"day dayofmonth", Vectorize<Day>(), {"The day of the month.", "day('2024-03-05')", "5"}},
    {"dayofyear", Vectorize<DayOfYear>(), {"The day of the year.", "dayofyear('2024-03-05')", "65"}},
    {"dayofweek", Vectorize<DayOfWeek>(), {"1 for Sunday, up to 7 for Saturday.", "dayofweek('2024-03-05')", "3"}},
    {"weekday", Vectorize<Weekday>(), {"0 for Monday, up to 6 for Sunday.", "weekday('2024-03-05')", "1"}},
    {"weekofyear", Vectorize<WeekOfYear>(), {"The ISO week.", "weekofyear('2021-01-03')", "53"}},
    {"dayname", Vectorize<DayName>(), {"The short name of the day.", "dayname('2024-03-05')", "Tue"}},
    {"monthname", Vectorize<MonthName>(), {"The short name of the month.", "monthname('2024-03-05')", "Mar"}},
    {"hour", kTimePart<Hour>, {"The hour.", "hour('2024-03-05 09:30:15')", "9"}},
    {"minute", kTimePart<Minute>, {"The minute.", "minute('2024-03-05 09:30:15')", "30"}},
    {"second", kTimePart<Second>, {"The whole seconds.", "second('2024-03-05 09:30:15.9')", "15"}},
    {"trunc",
     Vectorize<Trunc>(),
     {"The first day of the week, month, quarter or year.", "trunc('2024-03-05', 'month')", "2024-03-01"}},
    {"date_trunc",
     Takes(kString, kTimestamp).Gives(kTimestamp).OrNull().ByKernel(MakeDateTruncKernel),
     {"A timestamp, rounded down to a unit.", "date_trunc('hour', '2024-03-05 09:30:15')", "2024-03-05 09:00:00"}},
};

}  // namespace

Family DatePartFunctions() { return {"Parts of dates and times", kFunctions}; }

}  // namespace hearth
