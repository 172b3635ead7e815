#include <cmath>

#include "common/functions/coercion.h"
#include "common/functions/families.h"
#include "common/functions/loops.h"
#include "common/functions/scalar/date_units.h"
#include "common/functions/scalar/operators.h"
#include "common/functions/tabulate.h"
#include "common/functions/text/date_names.h"

namespace hearth {
namespace {

using enum Param;

constexpr ErrorClass kInvalidDayName{"ILLEGAL_DAY_OF_WEEK", "22009", ErrorKind::kIllegalArgument};
constexpr ErrorClass kTimeAddedToDate{"INVALID_INTERVAL_WITH_MICROSECONDS_ADDITION", "22006",
                                      ErrorKind::kIllegalArgument};

StatusOr<Date> DateAdd(const Row& row) { return CheckedDate(row.Int(0) + row.Int(1)); }
StatusOr<Date> DateSub(const Row& row) { return CheckedDate(row.Int(0) - row.Int(1)); }
StatusOr<Date> DateAddMonths(Date date, int32_t months) { return CheckedDate(AddMonths(date.days, months)); }
int32_t DateDiff(const Row& row) { return static_cast<int32_t>(row.Int(0) - row.Int(1)); }

template <int kSign>
ColumnPtr AddAll(const Expr& call, const EvalContext&, Args args) {
  return IfWithin(call.type, MapNumbers<int64_t>(args[0], args[1], [](int64_t a, int64_t b) {
                    int64_t sum = 0;
                    const bool overflows =
                        kSign > 0 ? __builtin_add_overflow(a, b, &sum) : __builtin_sub_overflow(a, b, &sum);
                    return overflows ? std::nullopt : std::optional(sum);
                  }));
}

StatusOr<Date> LastDay(Date date) {
  const CivilDate civil = CivilFromDays(date.days);
  return CheckedDate(date.days - civil.day + DaysInMonth(civil.year, civil.month));
}

StatusOr<Date> NextDay(Date date, std::string_view name) {
  for (int weekday = 0; weekday < 7; ++weekday) {
    const std::string_view full = kWeekdayNames[weekday];
    if ((name.size() == 2 || name.size() == 3 || name.size() == full.size()) &&
        absl::StartsWithIgnoreCase(full, name)) {
      return CheckedDate(date.days + 1 + FloorModulo(weekday - WeekdayOf(date.days) - 1, 7));
    }
  }
  return SqlError(kInvalidDayName, "'{}' is not a day of the week.", name);
}

double MonthsBetween(const Row& row) {
  const auto day_of = [&row](size_t arg) { return FloorDivide(row.WallClock(arg), kMicrosPerDay); };
  const CivilDate a = CivilFromDays(day_of(0)), b = CivilFromDays(day_of(1));
  const double months = (a.year - b.year) * 12 + a.month - b.month;
  if (a.day == b.day || (a.day == DaysInMonth(a.year, a.month) && b.day == DaysInMonth(b.year, b.month))) return months;
  const auto since_midnight = [&](size_t arg) {
    const int64_t midnight = FromWallClock(static_cast<int64_t>(Int128{day_of(arg)} * kMicrosPerDay), row.zone());
    return static_cast<int64_t>(row.Wide(arg) - midnight) / kMicrosPerSecond;
  };
  const double exact =
      months + static_cast<double>((a.day - b.day) * 86'400 + since_midnight(0) - since_midnight(1)) / (31 * 86'400);
  return row.count() == 2 || row.Int(2) ? std::floor(exact * 1e8 + 0.5) / 1e8 : exact;
}

// Moves the timestamp in argument `arg`.
StatusOr<Timestamp> Move(const Row& row, size_t arg, const CalendarInterval& interval) {
  if (interval.months == 0 && interval.days == 0) return CheckedTimestamp(row.Wide(arg) + interval.micros);
  const int64_t wall = row.WallClock(arg);
  const int64_t days = AddMonths(FloorDivide(wall, kMicrosPerDay), interval.months) + interval.days;
  HEARTH_ASSIGN_OR_RETURN(const Timestamp moved,
                          CheckedTimestamp(Int128{days} * kMicrosPerDay + FloorModulo(wall, kMicrosPerDay)));
  const int64_t micros = row.type(arg).Is(TypeId::kTimestamp) ? FromWallClock(moved.micros, row.zone()) : moved.micros;
  return CheckedTimestamp(Int128{micros} + interval.micros);
}

StatusOr<Timestamp> TimestampPlusInterval(const Row& row) { return Move(row, 0, ReadInterval(row, 1)); }

StatusOr<Kernel> MakePlusIntervalKernel(const Expr& call, const EvalContext& context) {
  Kernel by_row = MakeRowKernel(LoopOver<TimestampPlusInterval>, call, context);
  const Expr& interval = *call.args[1];
  const bool steady_clocks = ShowsWallClock(call.type, context);
  const bool under_a_day =
      interval.is_literal() && !interval.value.is_null() && Magnitude(interval.value.integer()) < kMicrosPerDay;
  if (interval.type.Is(TypeId::kDayTimeInterval) && (steady_clocks || under_a_day))
    return WithShortcut(AddAll<1>, std::move(by_row), call, context);
  return steady_clocks ? TabulateByDay(std::move(by_row), call, context, DayResult::kPlusTimeOfDay) : by_row;
}

StatusOr<Date> DatePlusInterval(const Row& row) {
  const CalendarInterval interval = ReadInterval(row, 1);
  if (interval.micros != 0 && row.context().ansi) {
    return SqlError(kTimeAddedToDate, "The interval {} has a time part, which a DATE cannot take.", row.Describe(1));
  }
  return CheckedDate(AddMonths(row.Int(0), interval.months) + interval.days +
                     FloorDivide(interval.micros, kMicrosPerDay));
}

// Of two dates, or of what the clocks show at two timestamps.
StatusOr<int64_t> TimeBetween(const Row& row) {
  const Int128 micros =
      (Int128{row.WallClock(0)} - row.WallClock(1)) * (row.type(0).Is(TypeId::kDate) ? kMicrosPerDay : 1);
  if (micros == static_cast<int64_t>(micros)) return static_cast<int64_t>(micros);
  return SqlError(kIntervalOverflow, "The time from {} to {} is too long for an interval.", row.Describe(1),
                  row.Describe(0));
}

ColumnPtr AllTimesBetween(const Expr& call, const EvalContext& context, Args args) {
  const Type& type = call.args[0]->type;
  return IsAnyTimestamp(type) && ShowsWallClock(type, context) ? AddAll<-1>(call, context, args) : nullptr;
}

StatusOr<CalendarInterval*> ReadUnit(const Row& row) {
  return row.State<LastCompiled<CalendarInterval>>().Get(
      row.Text(0), [](std::string_view name) -> StatusOr<CalendarInterval> {
        if (const std::optional<CalendarInterval> unit = FindTimeUnit(name)) return *unit;
        return SqlError(kInvalidParameter, "'{}' is not a unit of time. Give one from YEAR to MICROSECOND.", name);
      });
}

StatusOr<Timestamp> TimestampAdd(const Row& row) {
  HEARTH_ASSIGN_OR_RETURN(const CalendarInterval* unit, ReadUnit(row));
  CalendarInterval total;
  if (__builtin_mul_overflow(unit->months, row.Int(1), &total.months) ||
      __builtin_mul_overflow(unit->days, row.Int(1), &total.days) ||
      __builtin_mul_overflow(unit->micros, row.Int(1), &total.micros)) {
    return CheckedTimestamp(kMaxInt128);
  }
  return Move(row, 2, total);
}

StatusOr<int64_t> TimestampDiff(const Row& row) {
  HEARTH_ASSIGN_OR_RETURN(const CalendarInterval* unit, ReadUnit(row));
  const int64_t start = row.WallClock(1), end = row.WallClock(2);
  if (unit->months == 0)
    return static_cast<int64_t>((Int128{end} - start) / (unit->days * kMicrosPerDay + unit->micros));
  // Counting every month as 32 days makes whole months a plain quotient.
  const auto position = [](int64_t wall) {
    const CivilDate date = CivilFromDays(FloorDivide(wall, kMicrosPerDay));
    return ((Int128{date.year} * 12 + date.month) * 32 + date.day) * kMicrosPerDay + FloorModulo(wall, kMicrosPerDay);
  };
  return static_cast<int64_t>((position(end) - position(start)) / (32 * kMicrosPerDay) / unit->months);
}

StatusOr<ExprPtr> BindTimestampAdd(Call& call) { return call.Make(call.type(2)); }

// With three arguments, DATEADD and DATEDIFF start with a unit.
StatusOr<ExprPtr> BindDateAdd(Call& call) {
  if (call.count() == 3) return call.Bind("timestampadd", {call.args[0], call.args[1], call.args[2]});
  HEARTH_RETURN_IF_ERROR(call.Coerce(0, kDate));
  if (call.type(1).IsNumeric() && call.type(1).id() > TypeId::kInt) return call.Mismatch(1, "INT");
  HEARTH_RETURN_IF_ERROR(call.Coerce(1, kInt));
  return call.Make(TypeId::kDate);
}

StatusOr<ExprPtr> BindDateDiff(Call& call) {
  if (call.count() == 3) return call.Bind("timestampdiff", {call.args[0], call.args[1], call.args[2]});
  for (size_t i = 0; i < 2; ++i) HEARTH_RETURN_IF_ERROR(call.Coerce(i, kDate));
  return call.Make(TypeId::kInt);
}

// A date, timestamp or string, and an interval.
StatusOr<ExprPtr> BindPlusInterval(Call& call) {
  const Type start = call.type(0), interval = call.type(1);
  if (start.Is(TypeId::kDate) &&
      (!interval.Is(TypeId::kDayTimeInterval) || interval.end_unit() == IntervalUnit::kDay)) {
    return call.MakeAs("date_plus_interval", start);
  }
  if (interval.Is(TypeId::kYearMonthInterval) && !IsAnyTimestamp(start)) return OperandMismatch(call);
  HEARTH_RETURN_IF_ERROR(call.Coerce(0, kAnyTimestamp));
  ExprPtr sum = call.MakeAs("timestamp_plus_interval", call.type(0));
  return start.Is(TypeId::kString) ? MakeCast(std::move(sum), TypeId::kString) : sum;
}

// Null unless both operands are intervals of one kind, or one is and the other is NULL.
ExprPtr BindIntervalSum(Call& call, std::string_view name) {
  const std::optional<Type> type = CommonType(call.type(0), call.type(1), call.ansi());
  if (!type || !IsInterval(*type)) return nullptr;
  call.Convert(0, *type);
  call.Convert(1, *type);
  return call.MakeAs(name, *type);
}

constexpr Builtin kFunctions[] = {
    {"date_plus_interval", kInternal.ByRow<DatePlusInterval>()},
    {"timestamp_plus_interval", kInternal.ByKernel(MakePlusIntervalKernel)},
    {"time_between", kInternal.ByRow<TimeBetween>().Trying(AllTimesBetween)},
    {"date_add dateadd",
     Takes(kAny, kAny, kAny).Optional(1).BoundBy(BindDateAdd).ByRow<DateAdd>().Trying(AddAll<1>),
     {"The date some days later.", "date_add('2024-02-28', 2)", "2024-03-01"}},
    {"date_sub",
     Takes(kAny, kAny).BoundBy(BindDateAdd).ByRow<DateSub>().Trying(AddAll<-1>),
     {"The date some days earlier.", "date_sub('2024-03-01', 1)", "2024-02-29"}},
    {"datediff date_diff",
     Takes(kAny, kAny, kAny).Optional(1).BoundBy(BindDateDiff).ByRow<DateDiff>().Trying(AddAll<-1>),
     {"The days from the second date to the first.", "datediff('2024-03-01', '2024-02-01')", "29"}},
    {"add_months",
     Vectorize<DateAddMonths>(),
     {"The date some months later.", "add_months('2024-01-31', 1)", "2024-02-29"}},
    {"months_between",
     Takes(kTimestamp, kTimestamp, kBoolean).Optional(1).ByRow<MonthsBetween>(),
     {"The months from the second date to the first.", "months_between('2024-03-31', '2024-02-29')", "1.0"}},
    {"last_day", Vectorize<LastDay>(), {"The last day of the month.", "last_day('2024-02-05')", "2024-02-29"}},
    {"next_day",
     Vectorize<NextDay>().FailsOnlyInAnsi(),
     {"The next date that falls on a day of the week.", "next_day('2024-03-05', 'Mon')", "2024-03-11"}},
    {"timestampadd timestamp_add",
     Takes(kString, kLong, kAnyTimestamp).BoundBy(BindTimestampAdd).ByRow<TimestampAdd>(),
     {"A timestamp some units later.", "timestampadd(HOUR, 2, '2024-03-05 23:00:00')", "2024-03-06 01:00:00"}},
    {"timestampdiff timestamp_diff timediff",
     Takes(kString, kAnyTimestamp, kAnyTimestamp).ByRow<TimestampDiff>(),
     {"The whole units from one timestamp to another.", "timestampdiff(MONTH, '2024-01-15', '2024-03-14')", "1"}},
};

}  // namespace

CalendarInterval ReadInterval(const Row& row, size_t arg) {
  if (row.type(arg).Is(TypeId::kCalendarInterval)) return CalendarInterval::Unpack(row.Wide(arg));
  if (row.type(arg).Is(TypeId::kYearMonthInterval)) return {.months = static_cast<int32_t>(row.Int(arg))};
  return {.days = static_cast<int32_t>(row.Int(arg) / kMicrosPerDay), .micros = row.Int(arg) % kMicrosPerDay};
}

std::optional<CalendarInterval> FindTimeUnit(std::string_view name) {
  static constexpr std::pair<std::string_view, CalendarInterval> kUnits[] = {{"year", {12}},
                                                                             {"quarter", {3}},
                                                                             {"month", {1}},
                                                                             {"week", {0, 7}},
                                                                             {"day dayofyear", {0, 1}},
                                                                             {"hour", {0, 0, kMicrosPerHour}},
                                                                             {"minute", {0, 0, kMicrosPerMinute}},
                                                                             {"second", {0, 0, kMicrosPerSecond}},
                                                                             {"millisecond", {0, 0, 1000}},
                                                                             {"microsecond", {0, 0, 1}}};
  for (const auto& [spellings, unit] : kUnits) {
    if (IsSpelling(name, spellings)) return unit;
  }
  return std::nullopt;
}

bool HasTemporalOperand(const Call& call) {
  const auto is_temporal = [](const Type& type) { return type.id() >= TypeId::kDate && !type.IsNested(); };
  return is_temporal(call.type(0)) || is_temporal(call.type(1));
}

StatusOr<ExprPtr> BindTemporalAdd(Call& call) {
  if (ExprPtr sum = BindIntervalSum(call, "add_intervals")) return sum;
  if (IsInterval(call.type(0)) || (call.Is(1, TypeId::kDate) && !call.Is(0, TypeId::kDate)))
    std::swap(call.args[0], call.args[1]);
  if (IsInterval(call.type(1))) return BindPlusInterval(call);
  if (call.Is(0, TypeId::kVoid)) std::swap(call.args[0], call.args[1]);
  if (IsAnyTimestamp(call.type(0)) && call.Is(1, TypeId::kVoid)) return MakeNull(call.type(0));
  if (call.Is(0, TypeId::kDate) && call.Is(1, TypeId::kVoid)) return MakeNull(TypeId::kTimestamp);
  if (!call.Is(0, TypeId::kDate) || call.Is(1, TypeId::kString)) return OperandMismatch(call);
  return call.Bind("date_add", {call.args[0], call.args[1]});
}

StatusOr<ExprPtr> BindTemporalSubtract(Call& call) {
  if (ExprPtr difference = BindIntervalSum(call, "subtract_intervals")) return difference;
  if (IsInterval(call.type(1))) {
    HEARTH_ASSIGN_OR_RETURN(call.args[1], call.Bind("negative", {call.args[1]}));
    return BindPlusInterval(call);
  }
  if (call.Is(0, TypeId::kDate) && call.type(1).IsNumeric()) {
    return call.Bind("date_sub", {call.args[0], call.args[1]});
  }
  const std::optional<Type> type = CommonType(call.type(0), call.type(1), /*ansi=*/true);
  if (!type || IsInterval(*type)) return OperandMismatch(call);
  call.Convert(0, *type);
  call.Convert(1, *type);
  return call.MakeAs(
      "time_between",
      Type::Interval(IntervalUnit::kDay, type->Is(TypeId::kDate) ? IntervalUnit::kDay : IntervalUnit::kSecond));
}

Family DateArithmeticFunctions() { return {"Arithmetic on dates and times", kFunctions}; }

}  // namespace hearth
