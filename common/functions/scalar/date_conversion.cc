#include <cmath>

#include "common/expr/switches.h"
#include "common/functions/cast.h"
#include "common/functions/coercion.h"
#include "common/functions/families.h"
#include "common/functions/loops.h"
#include "common/functions/scalar/date_units.h"
#include "common/functions/tabulate.h"
#include "common/functions/text/date_pattern.h"

namespace hearth {
namespace {

using enum Param;

constexpr ErrorClass kCannotParse{"CANNOT_PARSE_TIMESTAMP", "22007", ErrorKind::kDateTime};
constexpr ErrorClass kFieldOutOfBounds{"DATETIME_FIELD_OUT_OF_BOUNDS.WITH_SUGGESTION", "22023", ErrorKind::kDateTime};
constexpr ErrorClass kFractionOfLeapSecond{"INVALID_FRACTION_OF_SECOND", "22023", ErrorKind::kDateTime};
constexpr std::string_view kDefaultPattern = "yyyy-MM-dd HH:mm:ss";

// The pattern is the second argument, if there is one.
StatusOr<DatePattern*> PatternOf(const Row& row, bool for_parsing) {
  using enum DatePattern::Rules;
  const bool simple = row.context().Has(Switch::kSimpleDateFormat) && !row.call().type.Is(TypeId::kTimestampNtz);
  return row.State<LastCompiled<DatePattern>>().Get(
      row.count() == 2 ? row.Text(1) : kDefaultPattern,
      [&](std::string_view text) { return DatePattern::Compile(text, for_parsing, simple ? kSimple : kCurrent); });
}

StatusOr<absl::TimeZone*> ZoneOf(const Row& row, size_t arg) {
  return row.State<std::array<LastCompiled<absl::TimeZone>, 2>>()[arg % 2].Get(row.Text(arg), ParseTimeZone);
}

StatusOr<std::string_view> Format(const Row& row, int64_t micros, const absl::TimeZone& zone) {
  HEARTH_ASSIGN_OR_RETURN(const DatePattern* pattern, PatternOf(row, /*for_parsing=*/false));
  std::string& text = row.scratch();
  pattern->Print(micros, zone, text);
  return text;
}

// A DATE is passed as it is, so that each day is formatted once.
StatusOr<ExprPtr> BindDateFormat(Call& call) {
  if (!call.Is(0, TypeId::kDate)) HEARTH_RETURN_IF_ERROR(call.Coerce(0, kTimestamp));
  return call.Make(TypeId::kString);
}

StatusOr<std::string_view> DateFormat(const Row& row) {
  if (!row.type(0).Is(TypeId::kDate)) return Format(row, row.Int(0), row.zone());
  HEARTH_ASSIGN_OR_RETURN(const Timestamp midnight, CheckedTimestamp(row.Wide(0) * kMicrosPerDay));
  return Format(row, FromWallClock(midnight.micros, row.zone()), row.zone());
}

StatusOr<Kernel> MakeDateFormatKernel(const Expr& call, const EvalContext& context) {
  Kernel by_row = MakeRowKernel(LoopOver<DateFormat>, call, context);
  const Expr& pattern = *call.args[1];
  const bool shows_no_time =
      pattern.is_literal() && pattern.value.text().find_first_of("ahHkKmsSOXxZz") == std::string::npos;
  return shows_no_time ? TabulateByDay(std::move(by_row), call, context, DayResult::kFixed) : by_row;
}

StatusOr<std::string_view> FromUnixTime(const Row& row) {
  return Format(row, static_cast<int64_t>(row.Wide(0) * kMicrosPerSecond), row.zone());
}

// To the call's type, which is either kind of timestamp.
StatusOr<std::optional<int64_t>> ParseWithPattern(const Row& row) {
  HEARTH_ASSIGN_OR_RETURN(const DatePattern* pattern, PatternOf(row, /*for_parsing=*/true));
  std::optional<int64_t> micros =
      row.call().type.Is(TypeId::kTimestampNtz)
          ? pattern->Parse(row.Text(0)).transform([](const ParsedTimestamp& parts) { return parts.wall_micros; })
          : pattern->ParseTimestamp(row.Text(0), row.zone());
  if (micros) return micros;
  if (row.call().mode != EvalMode::kAnsi) return std::nullopt;
  return SqlError(kCannotParse,
                  "{} does not match the pattern {}. Use try_to_timestamp or try_to_date to get NULL instead.",
                  row.Describe(0), row.Describe(1));
}

StatusOr<ExprPtr> BindParse(Call& call, const Type& type) {
  const bool is_time = call.Is(0, TypeId::kDate) || IsAnyTimestamp(call.type(0));
  if (!is_time && !(call.count() == 1 && call.type(0).IsNumeric() && type.Is(TypeId::kTimestamp))) {
    HEARTH_RETURN_IF_ERROR(call.Coerce(0, kString));
  }
  if (call.count() == 1 || is_time) return BindCast(call.args[0], type, call.session_mode());
  const Type parsed = type.Is(TypeId::kDate) ? TypeId::kTimestamp : type;
  return MakeCast(call.MakeAs("parse_timestamp", parsed, true, call.session_mode()), type);
}

template <TypeId kResult>
constexpr Definition kParsesTo =
    Takes(kAny, kString).Optional(1).BoundBy([](Call& call) { return BindParse(call, kResult); });

StatusOr<ExprPtr> BindUnixTimestamp(Call& call) {
  if (call.count() == 0) return MakeLong(FloorDivide(call.context().now_micros, kMicrosPerSecond));
  if (call.count() == 1) call.args.push_back(MakeString(kDefaultPattern));
  // Spark takes the clock of a TIMESTAMP_NTZ for UTC here.
  if (!call.Is(0, TypeId::kTimestampNtz)) {
    HEARTH_ASSIGN_OR_RETURN(call.args[0], BindParse(call, TypeId::kTimestamp));
  }
  call.args.pop_back();
  return call.MakeAs("to_unix_timestamp", TypeId::kLong);
}

template <int64_t kUnit, Rounding kRounding = Rounding::kFloor>
StatusOr<Kernel> UnitsSinceEpoch(const Expr&, const EvalContext&) {
  return [](const KernelInput& input) { return DivideAll(input.args[0], kUnit, kRounding); };
}

template <int64_t kUnit>
StatusOr<std::optional<Timestamp>> FromUnits(const Row& row) {
  if (row.type(0).IsReal()) {
    return std::isfinite(row.Real(0)) ? std::optional(Timestamp{SaturatingLong(row.Real(0) * kUnit)}) : std::nullopt;
  }
  Decimal units = row.Exact(0);
  std::optional<Int128> micros = MultiplyDecimals(units, {kUnit, 0}, 0);
  if (units.scale > 6 && units.unscaled % TenTo(units.scale - 6) != 0) {
    return SqlError(kInvalidParameter, "{} seconds is finer than a microsecond.", row.Describe(0));
  }
  return CheckedTimestamp(micros.value_or(kMaxInt128));
}

template <int64_t kUnit>
ColumnPtr AllFromUnits(const Expr& call, const EvalContext&, Args args) {
  if (!call.args[0]->type.IsIntegral() || !Range{INT64_MIN / kUnit, INT64_MAX / kUnit}.Contains(args[0]->range))
    return nullptr;
  return MapNumbers<int64_t>(args[0], [](int64_t units) { return units * kUnit; });
}

int32_t UnixDate(Date date) { return static_cast<int32_t>(date.days); }
Date DateFromUnixDate(int32_t days) { return {days}; }

StatusOr<Date> MakeDate(int32_t year, int32_t month, int32_t day) {
  if (!IsValidDate(year, month, day) || year < -999'999'999 || year > 999'999'999) {
    return SqlError(kFieldOutOfBounds, "There is no date with year {}, month {} and day {}.", year, month, day);
  }
  return CheckedDate(DaysFromCivil({year, month, day}));
}

StatusOr<Timestamp> MakeTimestamp(const Row& row) {
  HEARTH_ASSIGN_OR_RETURN(const Date date, MakeDate(row.Int(0), row.Int(1), row.Int(2)));
  const int64_t hour = row.Int(3), minute = row.Int(4), micros = row.Int(5);
  if (hour < 0 || hour > 23 || minute < 0 || minute > 59 || micros < 0 || micros > kMicrosPerMinute) {
    const bool in_leap_second = micros / kMicrosPerSecond == 60 && micros > kMicrosPerMinute;
    return SqlError(in_leap_second ? kFractionOfLeapSecond : kFieldOutOfBounds,
                    "There is no time with hour {}, minute {} and second {}.", hour, minute, row.Describe(5));
  }
  HEARTH_ASSIGN_OR_RETURN(
      const Timestamp wall,
      CheckedTimestamp(Int128{date.days} * kMicrosPerDay + hour * kMicrosPerHour + minute * kMicrosPerMinute + micros));
  if (row.call().type.Is(TypeId::kTimestampNtz)) return wall;
  if (row.count() == 6) return Timestamp{FromWallClock(wall.micros, row.zone())};
  HEARTH_ASSIGN_OR_RETURN(const absl::TimeZone* zone, ZoneOf(row, 6));
  return Timestamp{FromWallClock(wall.micros, *zone)};
}

StatusOr<ExprPtr> BindMakeTimestamp(Call& call) {
  const bool local = call.name().ends_with("ntz");
  if (call.count() == 1 && !local) {
    HEARTH_RETURN_IF_ERROR(call.Coerce(0, kDate));
    return MakeCast(call.args[0], TypeId::kTimestamp);
  }
  HEARTH_RETURN_IF_ERROR(call.CheckCount(6, local ? 6 : 7));
  HEARTH_RETURN_IF_ERROR(call.Coerce(0, kInt));
  call.Convert(5, Type::Decimal(16, 6));
  return call.Make(local ? TypeId::kTimestampNtz : TypeId::kTimestamp);
}

template <int64_t (*kConvert)(int64_t, const absl::TimeZone&)>
StatusOr<Timestamp> ShiftByZone(const Row& row) {
  HEARTH_ASSIGN_OR_RETURN(const absl::TimeZone* zone, ZoneOf(row, 1));
  return Timestamp{kConvert(row.Int(0), *zone)};
}

StatusOr<ExprPtr> BindConvertTimezone(Call& call) {
  if (call.count() == 2) call.args.insert(call.args.begin(), MakeString(TimeZoneName(call.context().time_zone)));
  HEARTH_RETURN_IF_ERROR(call.Coerce(1, kString));
  HEARTH_RETURN_IF_ERROR(call.Coerce(2, kTimestampNtz));
  return call.Make(TypeId::kTimestampNtz);
}

StatusOr<int64_t> ConvertTimezone(const Row& row) {
  HEARTH_ASSIGN_OR_RETURN(const absl::TimeZone* source, ZoneOf(row, 0));
  HEARTH_ASSIGN_OR_RETURN(const absl::TimeZone* target, ZoneOf(row, 1));
  return ToWallClock(FromWallClock(row.Int(2), *source), *target);
}

template <TypeId kType>
StatusOr<ExprPtr> BindNow(Call& call) {
  const EvalContext& context = call.context();
  const int64_t now =
      kType == TypeId::kTimestamp ? context.now_micros : ToWallClock(context.now_micros, context.time_zone);
  return MakeLiteral(kType, Value::Integer(kType == TypeId::kDate ? FloorDivide(now, kMicrosPerDay) : now));
}

StatusOr<ExprPtr> BindCurrentTimezone(Call& call) { return MakeString(TimeZoneName(call.context().time_zone)); }

constexpr Definition kMakeTimestamp = Takes(kAny, kInt, kInt, kInt, kInt, kNumeric, kString)
                                          .Optional(6)
                                          .BoundBy(BindMakeTimestamp)
                                          .ByRow<MakeTimestamp>();

constexpr Builtin kFunctions[] = {
    {"parse_timestamp", kInternal.ByRow<ParseWithPattern>()},
    {"current_date curdate",
     Takes().BoundBy(BindNow<TypeId::kDate>),
     {"The date when the query started.", "current_date() > '2020-01-01'", "true"}},
    {"current_timestamp now",
     Takes().BoundBy(BindNow<TypeId::kTimestamp>),
     {"When the query started.", "now() = current_timestamp()", "true"}},
    {"localtimestamp",
     Takes().BoundBy(BindNow<TypeId::kTimestampNtz>),
     {"The same, on the session's clock.", "typeof(localtimestamp())", "timestamp_ntz"}},
    {"current_timezone",
     Takes().BoundBy(BindCurrentTimezone),
     {"The session's time zone.", "current_timezone()", "UTC"}},
    {"date_format",
     Takes(kAny, kString).BoundBy(BindDateFormat).ByKernel(MakeDateFormatKernel),
     {"Prints by a pattern.", "date_format('2024-03-05', 'EEE d MMM yy')", "Tue 5 Mar 24"}},
    {"to_date",
     kParsesTo<TypeId::kDate>,
     {"Reads a date, by an optional pattern.", "to_date('05/03/2024', 'dd/MM/yyyy')", "2024-03-05"}},
    {"try_to_date",
     kParsesTo<TypeId::kDate>.Try(),
     {"The same, or NULL if it is malformed.", "try_to_date('2024-02-30')", "NULL"}},
    {"to_timestamp to_timestamp_ltz",
     kParsesTo<TypeId::kTimestamp>,
     {"Reads a timestamp, by an optional pattern.", "to_timestamp('202403050930', 'yyyyMMddHHmm')",
      "2024-03-05 09:30:00"}},
    {"try_to_timestamp",
     kParsesTo<TypeId::kTimestamp>.Try(),
     {"The same, or NULL if it is malformed.", "try_to_timestamp('noon', 'HH')", "NULL"}},
    {"to_timestamp_ntz",
     kParsesTo<TypeId::kTimestampNtz>,
     {"Reads a TIMESTAMP_NTZ.", "to_timestamp_ntz('2024-03-05 09:30:00+05:00')", "2024-03-05 09:30:00"}},
    {"unix_timestamp",
     Takes(kAny, kString).Optional(2).BoundBy(BindUnixTimestamp),
     {"The seconds since 1970 of a time, or of now.", "unix_timestamp('1970-01-02', 'yyyy-MM-dd')", "86400"}},
    {"to_unix_timestamp",
     Takes(kAny, kString)
         .Optional(1)
         .BoundBy(BindUnixTimestamp)
         .ByKernel(UnitsSinceEpoch<kMicrosPerSecond, Rounding::kDown>),
     {"The seconds since 1970 of a time.", "to_unix_timestamp('1970-01-01 00:01:00')", "60"}},
    {"from_unixtime",
     Takes(kLong, kString).Optional(1).ByRow<FromUnixTime>(),
     {"Prints seconds since 1970.", "from_unixtime(60)", "1970-01-01 00:01:00"}},
    {"unix_seconds",
     Takes(kTimestamp).Gives(kLong).ByKernel(UnitsSinceEpoch<kMicrosPerSecond>),
     {"The seconds since 1970.", "unix_seconds('1970-01-01 00:00:02')", "2"}},
    {"unix_millis",
     Takes(kTimestamp).Gives(kLong).ByKernel(UnitsSinceEpoch<1000>),
     {"The milliseconds since 1970.", "unix_millis('1970-01-01 00:00:02')", "2000"}},
    {"unix_micros",
     Takes(kTimestamp).Gives(kLong).ByKernel(UnitsSinceEpoch<1>),
     {"The microseconds since 1970.", "unix_micros('1970-01-01 00:00:02')", "2000000"}},
    {"timestamp_seconds",
     Takes(kNumeric).ByRow<FromUnits<kMicrosPerSecond>>().Trying(AllFromUnits<kMicrosPerSecond>),
     {"The timestamp some seconds after 1970.", "timestamp_seconds(1.5)", "1970-01-01 00:00:01.5"}},
    {"timestamp_millis",
     Takes(kIntegral).ByRow<FromUnits<1000>>().Trying(AllFromUnits<1000>),
     {"The timestamp some milliseconds after 1970.", "timestamp_millis(1500)", "1970-01-01 00:00:01.5"}},
    {"timestamp_micros",
     Takes(kIntegral).ByRow<FromUnits<1>>().Trying(AllFromUnits<1>),
     {"The timestamp some microseconds after 1970.", "timestamp_micros(-1)", "1969-12-31 23:59:59.999999"}},
    {"unix_date", Vectorize<UnixDate>(), {"The days since 1970.", "unix_date('1970-01-03')", "2"}},
    {"date_from_unix_date",
     Vectorize<DateFromUnixDate>(),
     {"The date some days after 1970.", "date_from_unix_date(2)", "1970-01-03"}},
    {"make_date",
     Vectorize<MakeDate>().FailsOnlyInAnsi(),
     {"The date with a year, month and day.", "make_date(2024, 2, 29)", "2024-02-29"}},
    {"make_timestamp make_timestamp_ltz",
     kMakeTimestamp.FailsOnlyInAnsi(),
     {"The timestamp with the fields from year to second, in an optional zone.",
      "make_timestamp(2024, 3, 5, 9, 30, 1.5, '+01:00')", "2024-03-05 08:30:01.5"}},
    {"try_make_timestamp try_make_timestamp_ltz",
     kMakeTimestamp.Try(),
     {"The same, or NULL if there is none.", "try_make_timestamp(2024, 13, 1, 0, 0, 0)", "NULL"}},
    {"make_timestamp_ntz",
     kMakeTimestamp.FailsOnlyInAnsi(),
     {"The TIMESTAMP_NTZ with those fields.", "make_timestamp_ntz(2024, 3, 5, 9, 30, 60)", "2024-03-05 09:31:00"}},
    {"try_make_timestamp_ntz",
     kMakeTimestamp.Try(),
     {"The same, or NULL if there is none.", "try_make_timestamp_ntz(2024, 3, 5, 24, 0, 0)", "NULL"}},
    {"from_utc_timestamp",
     Takes(kTimestamp, kString).ByRow<ShiftByZone<ToWallClock>>(),
     {"A time in UTC, as a zone's clocks show it.", "from_utc_timestamp('2024-03-05', 'Asia/Tokyo')",
      "2024-03-05 09:00:00"}},
    {"to_utc_timestamp",
     Takes(kTimestamp, kString).ByRow<ShiftByZone<FromWallClock>>(),
     {"A time in a zone, as UTC's clocks show it.", "to_utc_timestamp('2024-03-05', 'Asia/Tokyo')",
      "2024-03-04 15:00:00"}},
    {"convert_timezone",
     Takes(kString, kAny, kAny).Optional(1).BoundBy(BindConvertTimezone).ByRow<ConvertTimezone>(),
     {"What one zone's clocks show when another's show a time.",
      "convert_timezone('Europe/Paris', 'UTC', '2024-07-01 12:00:00')", "2024-07-01 10:00:00"}},
};

}  // namespace

Family DateConversionFunctions() { return {"Making and printing dates and times", kFunctions}; }

}  // namespace hearth
