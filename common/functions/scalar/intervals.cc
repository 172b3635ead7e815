#include <cmath>

#include "common/functions/families.h"
#include "common/functions/scalar/operators.h"

namespace hearth {
namespace {

using enum Param;

constexpr ErrorClass kIntervalDividedByZero{"INTERVAL_DIVIDED_BY_ZERO", "22012", ErrorKind::kArithmetic};

StatusOr<Int128> Checked(const Row& row, std::optional<Int128> value) {
  if (value && row.result_range().Contains({*value, *value})) return *value;
  return SqlError(kIntervalOverflow, "The result is too long for an interval.");
}

StatusOr<Int128> Packed(Int128 months, Int128 days, Int128 micros) {
  const CalendarInterval interval{static_cast<int32_t>(months), static_cast<int32_t>(days),
                                  static_cast<int64_t>(micros)};
  if (interval.months == months && interval.days == days && interval.micros == micros) return interval.Pack();
  return SqlError(kArithmeticOverflow, "The result is too long for an interval.");
}

template <int kSign>
StatusOr<Int128> AddIntervals(const Row& row) {
  if (IsAnsiInterval(row.type(0))) return Checked(row, row.Wide(0) + kSign * row.Wide(1));
  const CalendarInterval a = CalendarInterval::Unpack(row.Wide(0)), b = CalendarInterval::Unpack(row.Wide(1));
  return Packed(a.months + Int128{kSign} * b.months, a.days + Int128{kSign} * b.days,
                a.micros + Int128{kSign} * b.micros);
}

// What is too large, or NaN, becomes a number that no interval holds.
Int128 Rounded(double value) { return std::abs(value) < 0x1p100 ? static_cast<Int128>(std::round(value)) : kMaxInt128; }

template <bool kDivide>
StatusOr<Int128> ScaleInterval(const Row& row) {
  const bool real = row.type(1).IsReal();
  if (kDivide && (real ? row.Real(1) == 0 : row.Wide(1) == 0)) {
    return SqlError(kIntervalDividedByZero, "An interval is divided by zero. Use try_divide to get NULL instead.");
  }
  if (!real) {
    const Decimal length{row.Wide(0), 0};
    return Checked(row, kDivide ? DivideDecimals(length, row.Exact(1), 0) : MultiplyDecimals(length, row.Exact(1), 0));
  }
  const auto scaled = [&row](int64_t part) {
    return kDivide ? static_cast<double>(part) / row.Real(1) : static_cast<double>(part) * row.Real(1);
  };
  if (IsAnsiInterval(row.type(0))) return Checked(row, Rounded(scaled(row.Int(0))));
  // A fraction of a month is dropped, and a fraction of a day becomes time.
  const CalendarInterval interval = CalendarInterval::Unpack(row.Wide(0));
  const double days = scaled(interval.days);
  return Packed(Rounded(std::trunc(scaled(interval.months))), Rounded(std::trunc(days)),
                Rounded(scaled(interval.micros) + (days - std::trunc(days)) * kMicrosPerDay));
}

Int128 Part(const Row& row, size_t arg) { return arg < row.count() ? row.Wide(arg) : 0; }

// From hours, minutes and seconds, the last as microseconds.
Int128 TimeParts(const Row& row, size_t first) {
  return Part(row, first) * kMicrosPerHour + Part(row, first + 1) * kMicrosPerMinute + Part(row, first + 2);
}

StatusOr<Int128> MakeInterval(const Row& row) {
  return Packed(Part(row, 0) * 12 + Part(row, 1), Part(row, 2) * 7 + Part(row, 3), TimeParts(row, 4));
}
StatusOr<Int128> MakeYearMonth(const Row& row) { return Checked(row, Part(row, 0) * 12 + Part(row, 1)); }
StatusOr<Int128> MakeDayTime(const Row& row) { return Checked(row, Part(row, 0) * kMicrosPerDay + TimeParts(row, 1)); }

template <TypeId kResult, size_t kSecondsArg>
StatusOr<ExprPtr> BindMaker(Call& call) {
  if (call.count() > kSecondsArg) call.Convert(kSecondsArg, Type::Decimal(18, 6));
  return call.Make(kResult);
}

constexpr Definition kMakeInterval = Takes(kInt, kInt, kInt, kInt, kInt, kInt, kNumeric)
                                         .Optional(7)
                                         .BoundBy(BindMaker<TypeId::kCalendarInterval, 6>)
                                         .ByRow<MakeInterval>();

constexpr Builtin kFunctions[] = {
    {"add_intervals", kInternal.ByRow<AddIntervals<1>>()},
    {"subtract_intervals", kInternal.ByRow<AddIntervals<-1>>()},
    {"multiply_interval", kInternal.ByRow<ScaleInterval<false>>()},
    {"divide_interval", kInternal.ByRow<ScaleInterval<true>>()},
    {"make_interval",
     kMakeInterval.FailsOnlyInAnsi(),
     {"An interval of years, months, weeks, days, hours, minutes and seconds.", "make_interval(1, 0, 2)",
      "1 years 14 days"}},
    {"try_make_interval",
     kMakeInterval.Try(),
     {"The same, or NULL on overflow.", "try_make_interval(2147483647)", "NULL"}},
    {"make_ym_interval",
     Takes(kInt, kInt).Optional(2).BoundBy(BindMaker<TypeId::kYearMonthInterval, 2>).ByRow<MakeYearMonth>(),
     {"An interval of years and months.", "make_ym_interval(1, 14)", "INTERVAL '2-2' YEAR TO MONTH"}},
    {"make_dt_interval",
     Takes(kInt, kInt, kInt, kNumeric).Optional(4).BoundBy(BindMaker<TypeId::kDayTimeInterval, 3>).ByRow<MakeDayTime>(),
     {"An interval of days, hours, minutes and seconds.", "make_dt_interval(1, 2, 3, 4.5)",
      "INTERVAL '1 02:03:04.5' DAY TO SECOND"}},
};

}  // namespace

StatusOr<ExprPtr> BindIntervalScaling(Call& call, bool divide) {
  if (!divide && !IsInterval(call.type(0))) std::swap(call.args[0], call.args[1]);
  if (!IsInterval(call.type(0))) return OperandMismatch(call);
  HEARTH_RETURN_IF_ERROR(call.Coerce(1, IsAnsiInterval(call.type(0)) ? kNumeric : kDouble));
  return call.MakeAs(divide ? "divide_interval" : "multiply_interval", call.type(0).id());
}

Family IntervalFunctions() { return {"Intervals", kFunctions}; }

}  // namespace hearth
