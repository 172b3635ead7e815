#include "common/functions/cast.h"

#include <algorithm>
#include <cmath>

#include "absl/strings/ascii.h"
#include "common/column/reshape.h"
#include "common/functions/coercion.h"
#include "common/functions/families.h"
#include "common/functions/lists.h"
#include "common/functions/loops.h"
#include "common/functions/text/dates.h"
#include "common/functions/text/intervals.h"
#include "common/functions/text/numbers.h"
#include "common/functions/text/scanner.h"
#include "common/functions/text/utf8.h"
#include "common/functions/text/values.h"

namespace hearth {
namespace {

using enum TypeId;

constexpr ErrorClass kMalformedNumber{"CAST_INVALID_INPUT", "22018", ErrorKind::kNumberFormat};
constexpr ErrorClass kMalformedDate{"CAST_INVALID_INPUT", "22018", ErrorKind::kDateTime};
constexpr ErrorClass kMalformedValue{"CAST_INVALID_INPUT", "22018", ErrorKind::kRuntime};
constexpr ErrorClass kMalformedInterval{"INVALID_INTERVAL_FORMAT.UNMATCHED_FORMAT_STRING", "22006",
                                        ErrorKind::kIllegalArgument};
constexpr ErrorClass kInsertOverflow{"CAST_OVERFLOW_IN_TABLE_INSERT", "22003", ErrorKind::kArithmetic};
constexpr ErrorClass kTextTooLong{"EXCEED_LIMIT_LENGTH", "54006", ErrorKind::kRuntime};
constexpr ErrorClass kNullNotAllowed{"NOT_NULL_ASSERT_VIOLATION", "42000", ErrorKind::kRuntime};

const Type& Target(const Row& row) { return row.call().type; }

// Appends NULL where the mode forgives, which spares bad data the cost of a message.
Status Reject(const Row& row, const ErrorClass& error, std::string_view reason, ColumnBuilder& out) {
  if (row.call().mode != EvalMode::kAnsi) {
    out.AppendNull();
    return OkStatus();
  }
  return SqlError(error, "The {} value {} cannot be cast to {}, as {}. Use try_cast to get NULL instead.",
                  row.type(0).ToSql(), row.Describe(0), Target(row).ToSql(), reason);
}

Status Malformed(const Row& row, ColumnBuilder& out) {
  const Type& to = Target(row);
  const ErrorClass& error = to.IsNumeric()       ? kMalformedNumber
                            : to.Is(kBoolean)    ? kMalformedValue
                            : IsAnsiInterval(to) ? kMalformedInterval
                                                 : kMalformedDate;
  return Reject(row, error, "it is malformed", out);
}

Status Overflows(const Row& row, ColumnBuilder& out) {
  return Reject(row, Target(row).Is(kDecimal) ? kNumericOutOfRange : kCastOverflow, "it overflows", out);
}

[[gnu::always_inline]] inline Status AppendInRange(const Row& row, std::optional<Int128> value, ColumnBuilder& out) {
  const Type& to = Target(row);
  if (value && !row.ansi() && to.IsIntegral() && !row.type(0).Is(kTimestamp)) value = WrapAround(*value, to);
  if (!value || !row.result_range().Contains({*value, *value})) return Overflows(row, out);
  out.AppendInteger(*value);
  return OkStatus();
}

template <typename T>
Status AppendParsed(const Row& row, const std::optional<T>& value, ColumnBuilder& out) {
  if (!value) return Malformed(row, out);
  std::is_floating_point_v<T> ? out.AppendReal(*value) : out.AppendInteger(*value);
  return OkStatus();
}

void ToNull(const Row&, ColumnBuilder& out) { out.AppendNull(); }

void ToString(const Row& row, ColumnBuilder& out) {
  std::string& text = row.scratch();
  AppendValueText(row.column(0), row.index(), row.type(0), row.zone(), TextStyle::kCast, text);
  out.AppendText(text);
}

void DecimalToText(const Row& row, ColumnBuilder& out) {
  char text[kMaxNumberText];
  out.AppendText({text, (row.ansi() ? PrintDecimal : PrintJavaDecimal)(row.Wide(0), row.type(0).scale(), text)});
}

Status StringToIntegral(const Row& row, ColumnBuilder& out) {
  std::string_view text = TrimBlanks(row.Text(0));
  if (const size_t point = row.ansi() ? text.npos : text.find('.'); point != text.npos) {
    if (TextScanner(text.substr(point + 1)).DigitsAhead() != text.size() - point - 1) return Malformed(row, out);
    text = text.substr(0, point);
    if (text.empty() || text == "-" || text == "+") text = "0";
  }
  std::optional<int64_t> value = ParseInteger(text);
  return AppendParsed(row, value && row.result_range().Contains({*value, *value}) ? value : std::nullopt, out);
}

Status StringToDecimal(const Row& row, ColumnBuilder& out) {
  const std::string_view text = TrimBlanks(row.Text(0));
  std::optional<Int128> value = ParseDecimal(text, Target(row).precision(), Target(row).scale());
  return value || DecimalShapeOf(text) ? AppendInRange(row, value, out) : Malformed(row, out);
}

Status StringToOther(const Row& row, ColumnBuilder& out) {
  const std::string_view text = TrimBlanks(row.Text(0));
  const Type& to = Target(row);
  switch (to.id()) {
    case kBoolean:
      return AppendParsed(row, ParseBoolean(text), out);
    case kFloat:
      return AppendParsed(row, ParseFloat(text), out);
    case kDouble:
      return AppendParsed(row, ParseDouble(text), out);
    case kDate:
      return AppendParsed(row, ParseDate(text), out);
    case kTimestamp:
      return AppendParsed(row, ParseTimestamp(text, row.zone()), out);
    case kTimestampNtz:
      return AppendParsed(row, ParseTimestampNtz(text), out);
    case kCalendarInterval: {
      std::optional<ParsedInterval> interval = ParseIntervalWithUnits(text);
      interval ? out.AppendInteger(interval->value.Pack()) : out.AppendNull();
      return OkStatus();
    }
    default:
      return AppendParsed(row, ParseInterval(text, to), out);
  }
}

// The number that a value of integer storage stands for: seconds of a timestamp, or an interval's smallest units.
Decimal NumberOf(const Row& row) {
  const Type& from = row.type(0);
  if (from.Is(kTimestamp) || (from.Is(kDayTimeInterval) && from.end_unit() == IntervalUnit::kSecond))
    return {row.Wide(0), 6};
  return IsAnsiInterval(from) ? Decimal{row.Wide(0) / SizeOf(from.end_unit()), 0} : row.Exact(0);
}

Status ExactToIntegral(const Row& row, ColumnBuilder& out) {
  Decimal value = NumberOf(row);
  const Rounding rounding = row.type(0).Is(kTimestamp) ? Rounding::kFloor : Rounding::kDown;
  return AppendInRange(
      row, value.scale == 0 ? value.unscaled : DivideRounding(value.unscaled, TenTo(value.scale), rounding), out);
}

Status ExactToDecimal(const Row& row, ColumnBuilder& out) {
  return AppendInRange(row, Rescale(NumberOf(row), Target(row).scale()), out);
}

double ExactToReal(const Row& row) {
  Decimal value = NumberOf(row);
  if (Target(row).Is(kDouble)) return DecimalToDouble(value);
  return value.scale == 0 ? static_cast<float>(value.unscaled) : static_cast<float>(DecimalToDouble(value));
}

bool ToBoolean(const Row& row) { return row.type(0).IsReal() ? row.Real(0) != 0 : row.Wide(0) != 0; }

Status ExactToTimestamp(const Row& row, ColumnBuilder& out) {
  if (row.type(0).Is(kBoolean)) return AppendInRange(row, row.Wide(0), out);
  if (row.type(0).Is(kDecimal))
    return AppendInRange(row, DivideDecimals(row.Exact(0), {1, 0}, 6, Rounding::kDown), out);
  return AppendInRange(row, std::clamp<Int128>(row.Wide(0) * kMicrosPerSecond, INT64_MIN, INT64_MAX), out);
}

Status ExactToInterval(const Row& row, ColumnBuilder& out) {
  return AppendInRange(row, MultiplyDecimals(row.Exact(0), {SizeOf(Target(row).end_unit()), 0}, 0), out);
}

int64_t IntervalToInterval(const Row& row) {
  const IntervalUnit smallest = Target(row).end_unit();
  return smallest == IntervalUnit::kSecond ? row.Int(0) : row.Int(0) - row.Int(0) % SizeOf(smallest);
}

OwnedBytes IntegralToBinary(const Row& row) {
  std::string bytes;
  for (int byte = row.type(0).range().Width(); byte-- > 0;) bytes += static_cast<char>(row.Int(0) >> 8 * byte);
  return {bytes};
}

Status RealToIntegral(const Row& row, ColumnBuilder& out) {
  const double value = row.Real(0);
  const int64_t whole = SaturatingLong(value);
  if (!row.ansi()) {
    return AppendInRange(row, Target(row).Is(kLong) ? whole : std::clamp<int64_t>(whole, INT32_MIN, INT32_MAX), out);
  }
  return std::abs(value) <= 0x1p63 ? AppendInRange(row, whole, out) : Overflows(row, out);
}

// By its shortest digits, as Java does, so that 0.285 rounds up.
std::optional<Int128> UnscaledOf(double value, const Type& decimal) {
  char text[kMaxNumberText];
  return ParseDecimal({text, PrintDouble(value, text)}, decimal.precision(), decimal.scale());
}

Status RealToDecimal(const Row& row, ColumnBuilder& out) {
  if (!std::isfinite(row.Real(0))) {
    out.AppendNull();
    return OkStatus();
  }
  return AppendInRange(row, UnscaledOf(row.Real(0), Target(row)), out);
}

Status RealToTimestamp(const Row& row, ColumnBuilder& out) {
  const double micros = row.Real(0) * kMicrosPerSecond;
  if (!std::isfinite(row.Real(0))) return Malformed(row, out);
  return row.ansi() && std::abs(micros) > 0x1p63 ? Overflows(row, out)
                                                 : AppendInRange(row, SaturatingLong(micros), out);
}

double RealToFloat(const Row& row) { return static_cast<float>(row.Real(0)); }

Status BetweenDateTimes(const Row& row, ColumnBuilder& out) {
  const Int128 wall = row.type(0).Is(kDate) ? row.Wide(0) * kMicrosPerDay : row.WallClock(0);
  const auto micros = static_cast<int64_t>(wall);
  if (micros != wall) return Overflows(row, out);
  const Type& to = Target(row);
  out.AppendInteger(to.Is(kDate)        ? FloorDivide(micros, kMicrosPerDay)
                    : to.Is(kTimestamp) ? FromWallClock(micros, row.zone())
                                        : micros);
  return OkStatus();
}

ColumnPtr CastAllReals(const ColumnPtr& reals, const Type& to) {
  constexpr int kLargestExactPower = 22;
  if (to.IsIntegral()) {
    return MapNumbers<double>(
        reals, [](double x) { return std::abs(x) < 0x1p63 ? std::optional(static_cast<int64_t>(x)) : std::nullopt; });
  }
  if (!to.Is(kDecimal) || to.scale() > kLargestExactPower) return nullptr;
  return MapNumbers<double>(
      reals, [&to, power = static_cast<double>(TenTo(to.scale()))](double x) -> std::optional<int64_t> {
        if (std::optional<int64_t> nearest = ClearlyNearest(x, power)) return nearest;
        std::optional<Int128> exact = UnscaledOf(x, to);
        return exact && *exact == static_cast<int64_t>(*exact) ? std::optional(static_cast<int64_t>(*exact))
                                                               : std::nullopt;
      });
}

ColumnPtr CastAllIntegers(const ColumnPtr& integers, const Type& from, const Type& to, const EvalContext& context) {
  if (from.Is(kBoolean) && to.IsIntegral()) return integers;
  if (from.Is(kTimestamp) && to.IsIntegral()) return DivideAll(integers, kMicrosPerSecond, Rounding::kFloor);
  if (from.IsExactNumeric() && to.IsExactNumeric() && to.scale() <= from.scale())
    return DivideAll(integers, TenTo(from.scale() - to.scale()), to.IsIntegral() ? Rounding::kDown : Rounding::kHalfUp);
  if (!IsAnyTimestamp(from) || !ShowsWallClock(from, context) || !ShowsWallClock(to, context)) return nullptr;
  if (to.Is(kDate)) return DivideAll(integers, kMicrosPerDay, Rounding::kFloor);
  return IsAnyTimestamp(to) ? integers : nullptr;
}

ColumnPtr CastAll(const Expr& call, const EvalContext& context, Args args) {
  const Type &from = call.args[0]->type, &to = call.type;
  if (to.storage() != Storage::kInteger || from.storage() > Storage::kReal) return nullptr;
  return IfWithin(to, from.IsReal() ? CastAllReals(args[0], to) : CastAllIntegers(args[0], from, to, context));
}

RowLoop ChooseLoop(const Type& from, const Type& to) {
  if (to.Is(kString)) return from.Is(kDecimal) ? LoopOver<DecimalToText> : LoopOver<ToString>;
  if (from.Is(kString)) {
    return to.IsIntegral()   ? LoopOver<StringToIntegral>
           : to.Is(kDecimal) ? LoopOver<StringToDecimal>
                             : LoopOver<StringToOther>;
  }
  if (from.Is(kDate) || IsAnyTimestamp(from)) {
    if (to.Is(kDate) || IsAnyTimestamp(to)) return LoopOver<BetweenDateTimes>;
    if (from.Is(kDate)) return LoopOver<ToNull>;
  }
  if (to.Is(kBoolean)) return LoopOver<ToBoolean>;
  if (to.IsIntegral()) return from.IsReal() ? LoopOver<RealToIntegral> : LoopOver<ExactToIntegral>;
  if (to.Is(kDecimal)) return from.IsReal() ? LoopOver<RealToDecimal> : LoopOver<ExactToDecimal>;
  if (to.IsReal()) return from.IsReal() ? LoopOver<RealToFloat> : LoopOver<ExactToReal>;
  if (to.Is(kTimestamp)) return from.IsReal() ? LoopOver<RealToTimestamp> : LoopOver<ExactToTimestamp>;
  if (to.Is(kBinary)) return LoopOver<IntegralToBinary>;
  return IsAnsiInterval(from) ? LoopOver<IntervalToInterval> : LoopOver<ExactToInterval>;
}

bool HasNull(const Column& column) { return Elements{column, 0, column.size}.HasNull(); }

// A kernel for nested values that applies parts[i] to field i, or parts[0] to the elements.
Kernel ApplyToParts(const Type& type, std::vector<Kernel> parts) {
  if (type.Is(kStruct)) {
    return [parts = std::move(parts)](const KernelInput& input) -> StatusOr<ColumnPtr> {
      Columns fields;
      for (size_t i = 0; i < parts.size(); ++i) {
        const ColumnPtr field = FieldOf(input.args[0], i);
        HEARTH_ASSIGN_OR_RETURN(fields.emplace_back(), parts[i]({{&field, 1}, input.rows}));
      }
      return MakeStruct(input.rows, std::move(fields), NullsOf(input.args[0]));
    };
  }
  return [part = parts[0], is_map = type.Is(kMap)](const KernelInput& input) -> StatusOr<ColumnPtr> {
    const DenseLists lists = Densify(input.args[0]);
    HEARTH_ASSIGN_OR_RETURN(ColumnPtr elements, part({{&lists.elements, 1}, lists.elements->size}));
    if (is_map && HasNull(*FieldOf(elements, 0))) return SqlError(kNullMapKey, "The cast makes a map key NULL.");
    return lists.With(std::move(elements));
  };
}

std::vector<Type> PartsOf(const Type& type) {
  if (!type.Is(kStruct)) return {type.element()};
  std::vector<Type> parts;
  for (const Field& field : type.fields()) parts.push_back(field.type);
  return parts;
}

StatusOr<ColumnPtr> Unchanged(const KernelInput& input) { return input.args[0]; }

// Spaces at the end do not count against the length.
StatusOr<std::string> FitLength(const Row& row) {
  const Type& type = Target(row);
  const std::string_view text = row.Text(0);
  const std::string_view kept = text.substr(0, BytesOfCharacters(text, type.length()));
  if (text.find_first_not_of(' ', kept.size()) != text.npos) {
    return SqlError(kTextTooLong, "The value {} is too long for {}.", row.Describe(0), type.ToSql());
  }
  HEARTH_RETURN_IF_ERROR(CheckTextSize(type.is_char() ? type.length() : 0));
  return std::string(kept).append(type.is_char() ? type.length() - CountCharacters(kept) : 0, ' ');
}

Kernel MakeLengthKernel(const Type& type, const EvalContext& context) {
  if (type.length() >= 0)
    return MakeRowKernel(LoopOver<FitLength>, *MakeCall("cast", type, {MakeNull(kString)}, true), context);
  if (!type.IsNested()) return Unchanged;
  std::vector<Kernel> parts;
  for (const Type& part : PartsOf(type)) parts.push_back(MakeLengthKernel(part, context));
  return ApplyToParts(type, std::move(parts));
}

StatusOr<Kernel> MakeStoreKernel(const Expr& call, const EvalContext& context) {
  const Field column = call.args[1]->type.element().fields()[0];
  const Kernel convert = MakeCastKernel(call.args[0]->type, call.type, EvalMode::kAnsi, context);
  const Kernel fit = call.type == column.type ? Unchanged : MakeLengthKernel(column.type, context);
  return [column, convert, fit](const KernelInput& input) -> StatusOr<ColumnPtr> {
    const StatusOr<ColumnPtr> converted = convert({input.args.first(1), input.rows});
    if (HasClass(converted.status(), kCastOverflow) || HasClass(converted.status(), kNumericOutOfRange)) {
      return SqlError(kInsertOverflow, "A value does not fit column `{}`. {}", column.name,
                      converted.status().message());
    }
    HEARTH_RETURN_IF_ERROR(converted.status());
    if (!column.nullable && HasNull(**converted))
      return SqlError(kNullNotAllowed, "Column `{}` may not be NULL.", column.name);
    return fit({{&*converted, 1}, input.rows});
  };
}

// A word such as 'epoch' or 'today', perhaps with a time zone that plays no part, as a value of the call's type.
std::optional<int64_t> ReadWordForTime(const Row& row) {
  const std::string_view text = TrimBlanks(row.Text(0));
  const std::string word =
      absl::AsciiStrToLower(text.substr(0, std::ranges::find_if_not(text, absl::ascii_isalpha) - text.begin()));
  const std::string_view zone = TrimBlanks(text.substr(word.size()));
  if (!zone.empty() && (word == "now" || !ParseTimeZone(zone).ok())) return std::nullopt;
  if (word == "epoch") return 0;
  const Type& to = Target(row);
  if (word == "now" && to.Is(kTimestamp)) return row.context().now_micros;
  const int64_t wall = ToWallClock(row.context().now_micros, row.zone());
  if (word == "now" && to.Is(kTimestampNtz)) return wall;
  if (word != "now" && word != "today" && word != "tomorrow" && word != "yesterday") return std::nullopt;
  const int64_t day = FloorDivide(wall, kMicrosPerDay) + (word == "tomorrow") - (word == "yesterday");
  if (to.Is(kDate)) return day;
  return to.Is(kTimestamp) ? FromWallClock(day * kMicrosPerDay, row.zone()) : day * kMicrosPerDay;
}

Status ConstantToTime(const Row& row, ColumnBuilder& out) {
  std::optional<int64_t> time = ReadWordForTime(row);
  return time ? AppendParsed(row, time, out) : StringToOther(row, out);
}

StatusOr<Kernel> MakeCastCallKernel(const Expr& call, const EvalContext& context) {
  // As in Spark, words stand for times only in constants, and not in data.
  if (call.args[0]->type.Is(kString) && (call.type.Is(kDate) || IsAnyTimestamp(call.type)) &&
      IsFoldable(*call.args[0])) {
    return MakeRowKernel(LoopOver<ConstantToTime>, call, context);
  }
  return MakeCastKernel(call.args[0]->type, call.type, call.mode, context);
}

StatusOr<ExprPtr> BindCastFunction(Call& call, const Type& type) {
  return BindCast(call.args[0], type, call.session_mode());
}

template <TypeId kId>
constexpr Definition kCastTo = Takes(Param::kAny).BoundBy([](Call& call) { return BindCastFunction(call, kId); });

constexpr Builtin kFunctions[] = {
    {"cast", kInternal.ByKernel(MakeCastCallKernel)},
    {"store_in_column", kInternal.ByKernel(MakeStoreKernel).SeesNulls()},
    {"boolean", kCastTo<kBoolean>, {"Casts to BOOLEAN.", "boolean('yes')", "true"}},
    {"tinyint", kCastTo<kByte>, {"Casts to TINYINT.", "tinyint('7')", "7"}},
    {"smallint", kCastTo<kShort>, {"Casts to SMALLINT.", "smallint(7.9)", "7"}},
    {"int", kCastTo<kInt>, {"Casts to INT.", "int(' -7 ')", "-7"}},
    {"bigint", kCastTo<kLong>, {"Casts to BIGINT.", "bigint(true)", "1"}},
    {"float", kCastTo<kFloat>, {"Casts to FLOAT.", "float('0.1')", "0.1"}},
    {"double", kCastTo<kDouble>, {"Casts to DOUBLE.", "double('1e7')", "1.0E7"}},
    {"decimal", kCastTo<kDecimal>, {"Casts to DECIMAL(10,0).", "decimal('2.5')", "3"}},
    {"string", kCastTo<kString>, {"Casts to STRING.", "string(1.50)", "1.50"}},
    {"binary", kCastTo<kBinary>, {"Casts to BINARY.", "hex(binary('a'))", "61"}},
    {"date", kCastTo<kDate>, {"Casts to DATE.", "date('2024-3-5')", "2024-03-05"}},
    {"timestamp", kCastTo<kTimestamp>, {"Casts to TIMESTAMP.", "timestamp('2024-03-05T9:30')", "2024-03-05 09:30:00"}},
};

}  // namespace

Kernel MakeCastKernel(const Type& from, const Type& to, EvalMode mode, const EvalContext& context) {
  const bool both_text = from.storage() == Storage::kText && to.storage() == Storage::kText;
  if (from == to || both_text || (from.Is(kFloat) && to.Is(kDouble))) return Unchanged;
  if (from.Is(kVoid)) {
    return [to](const KernelInput& input) -> StatusOr<ColumnPtr> { return MakeConstant(to, Value(), input.rows); };
  }
  if (!to.IsNested()) {
    const ExprPtr call = MakeCall("cast", to, {MakeColumnRef({.type = from})}, true, mode);
    return WithShortcut(CastAll, MakeRowKernel(ChooseLoop(from, to), *call, context), *call, context);
  }
  const std::vector<Type> sources = PartsOf(from), targets = PartsOf(to);
  std::vector<Kernel> parts;
  for (size_t i = 0; i < sources.size(); ++i) parts.push_back(MakeCastKernel(sources[i], targets[i], mode, context));
  return ApplyToParts(to, std::move(parts));
}

Int128 WrapAround(Int128 value, const Type& type) {
  return VisitWidth(type.range().Width(), [value]<typename T>(T) -> Int128 { return static_cast<T>(value); });
}

int64_t SaturatingLong(double value) {
  if (std::isnan(value)) return 0;
  return value >= 0x1p63 ? INT64_MAX : value <= -0x1p63 ? INT64_MIN : static_cast<int64_t>(value);
}

Family Casts() { return {"Conversion", kFunctions}; }

}  // namespace hearth
