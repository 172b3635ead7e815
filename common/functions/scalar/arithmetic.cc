#include <algorithm>
#include <cmath>

#include "common/column/reshape.h"
#include "common/column/selection.h"
#include "common/expr/predicates.h"
#include "common/expr/switches.h"
#include "common/functions/cast.h"
#include "common/functions/coercion.h"
#include "common/functions/families.h"
#include "common/functions/loops.h"
#include "common/functions/scalar/operators.h"

namespace hearth {
namespace {

using enum Param;

constexpr ErrorClass kOperandsDiffer{"DATATYPE_MISMATCH.BINARY_OP_DIFF_TYPES", "42K09", ErrorKind::kAnalysis};
constexpr ErrorClass kWrongOperands{"DATATYPE_MISMATCH.BINARY_OP_WRONG_TYPE", "42K09", ErrorKind::kAnalysis};
constexpr ErrorClass kRemainderByZero{"REMAINDER_BY_ZERO", "22012", ErrorKind::kArithmetic};
constexpr ErrorClass kSmallIntegerOverflow{"BINARY_ARITHMETIC_OVERFLOW", "22003", ErrorKind::kArithmetic};

enum class Op : uint8_t { kAdd, kSubtract, kMultiply, kDivide, kRemainder, kPositiveRemainder, kQuotient };
constexpr std::string_view kCallNames[] = {"add", "subtract", "multiply", "divide", "remainder", "pmod", "div"};

Status Overflow(const Row& row) {
  const Type& type = row.call().type;
  const bool small = row.count() == 2 && (type.Is(TypeId::kByte) || type.Is(TypeId::kShort));
  const ErrorClass& error = type.Is(TypeId::kDecimal) ? kNumericOutOfRange
                            : IsAnsiInterval(type)    ? kIntervalOverflow
                            : small                   ? kSmallIntegerOverflow
                                                      : kArithmeticOverflow;
  return SqlError(error, "{}({}{}) overflows {}. Cast to a wider type, or use a try_ function to get NULL.",
                  row.call().name, row.Describe(0), row.count() == 2 ? ", " + row.Describe(1) : "", type.ToSql());
}

Status AppendChecked(const Row& row, std::optional<Int128> value, ColumnBuilder& out) {
  if (!value || !row.result_range().Contains({*value, *value})) [[unlikely]] {
    if (!value || row.ansi() || !row.call().type.IsIntegral()) return Overflow(row);
    value = WrapAround(*value, row.call().type);
  }
  out.AppendInteger(*value);
  return OkStatus();
}

Status ZeroDivisor(const Row& row, Op op, ColumnBuilder& out) {
  if (row.call().mode != EvalMode::kAnsi) {
    out.AppendNull();
    return OkStatus();
  }
  if (op == Op::kDivide || op == Op::kQuotient)
    return SqlError(kDivideByZero, "Division by zero. Use try_divide to get NULL instead.");
  return SqlError(kRemainderByZero, "Remainder by zero. Use try_mod to get NULL instead.");
}

// Operands of 64 bits cannot overflow 128.
template <Op kOp>
Status OnIntegers(const Row& row, ColumnBuilder& out) {
  const int64_t a = row.Int(0), b = row.Int(1);
  if (kOp == Op::kAdd) return AppendChecked(row, Int128{a} + b, out);
  if (kOp == Op::kSubtract) return AppendChecked(row, Int128{a} - b, out);
  if (kOp == Op::kMultiply) return AppendChecked(row, Int128{a} * b, out);
  if (b == 0) return ZeroDivisor(row, kOp, out);
  if (kOp == Op::kQuotient) return AppendChecked(row, b == -1 ? -Int128{a} : a / b, out);
  const int64_t rest = b == -1 ? 0 : a % b;
  out.AppendInteger(kOp == Op::kPositiveRemainder && rest < 0 && b > 0 ? rest + b : rest);
  return OkStatus();
}

template <Op kOp>
Status OnDecimals(const Row& row, ColumnBuilder& out) {
  Decimal a = row.Exact(0), b = row.Exact(1);
  const int scale = row.call().type.scale();
  if (kOp == Op::kAdd) return AppendChecked(row, AddDecimals(a, b, scale), out);
  if (kOp == Op::kSubtract) return AppendChecked(row, AddDecimals(a, {-b.unscaled, b.scale}, scale), out);
  if (kOp == Op::kMultiply) return AppendChecked(row, MultiplyDecimals(a, b, scale), out);
  if (b.unscaled == 0) return ZeroDivisor(row, kOp, out);
  if (kOp == Op::kDivide) return AppendChecked(row, DivideDecimals(a, b, scale), out);
  if (kOp == Op::kQuotient) return AppendChecked(row, DivideDecimals(a, b, 0, Rounding::kDown), out);
  Decimal rest{DecimalRemainder(a, b), scale};
  const bool wraps = kOp == Op::kPositiveRemainder && rest.unscaled < 0 && b.unscaled > 0;
  return AppendChecked(row, wraps ? AddDecimals(rest, b, scale) : rest.unscaled, out);
}

template <Op kOp>
Status OnReals(const Row& row, ColumnBuilder& out) {
  const double a = row.Real(0), b = row.Real(1);
  if (kOp >= Op::kDivide && b == 0) return ZeroDivisor(row, kOp, out);
  double result = kOp == Op::kAdd        ? a + b
                  : kOp == Op::kSubtract ? a - b
                  : kOp == Op::kMultiply ? a * b
                  : kOp == Op::kDivide   ? a / b
                                         : std::fmod(a, b);
  if (kOp == Op::kPositiveRemainder && result < 0) result = std::fmod(result + b, b);
  out.AppendReal(row.call().type.Is(TypeId::kFloat) ? static_cast<float>(result) : result);
  return OkStatus();
}

template <Op kOp>
std::optional<int64_t> InOneWord(int64_t a, int64_t b) {
  int64_t result = 0;
  if (kOp == Op::kAdd && !__builtin_add_overflow(a, b, &result)) return result;
  if (kOp == Op::kSubtract && !__builtin_sub_overflow(a, b, &result)) return result;
  if (kOp == Op::kMultiply && !__builtin_mul_overflow(a, b, &result)) return result;
  if (kOp < Op::kDivide || b <= 0) return std::nullopt;
  return kOp == Op::kQuotient ? a / b : kOp == Op::kRemainder ? a % b : FloorModulo(a, b);
}

template <Op kOp>
ColumnPtr OnAllIntegers(const Expr& call, const EvalContext&, Args args) {
  const int64_t divisor = kOp > Op::kDivide ? ConstantInteger(*args[1]).value_or(0) : 0;
  if (divisor <= 0)
    return IfWithin(call.type,
                    MapNumbers<int64_t>(args[0], args[1], [](int64_t a, int64_t b) { return InOneWord<kOp>(a, b); }));
  const ColumnPtr quotients =
      DivideAll(args[0], divisor, kOp == Op::kPositiveRemainder ? Rounding::kFloor : Rounding::kDown);
  if (kOp == Op::kQuotient || !quotients) return quotients;
  return MapNumbers<int64_t>(args[0], quotients,
                             [divisor](uint64_t a, uint64_t quotient) { return a - quotient * divisor; });
}

ColumnPtr DivideAllReals(const Expr& call, const EvalContext&, Args args) {
  if (!call.type.Is(TypeId::kDouble)) return nullptr;
  const ColumnPtr is_zero =
      CompareColumns(Comparison::kEqual, args[1], MakeConstant(call.type, Value::Real(0), args[1]->size));
  const Selection by_zero = Selection::Where(*is_zero);
  if (by_zero.count() > 0 && call.mode == EvalMode::kAnsi) return nullptr;
  return AddNulls(MapNumbers<double>(args[0], args[1], std::divides()),
                  by_zero.count() > 0 ? by_zero.mask() : Buffer());
}

ColumnPtr DivideAllDecimals(const Expr& call, const EvalContext&, Args args) {
  constexpr int kMostDigits = 18;
  const int shift = call.type.scale() + call.args[1]->type.scale() - call.args[0]->type.scale();
  if (shift < 0 || shift > kMostDigits) return nullptr;
  const auto divide = [factor = static_cast<uint64_t>(TenTo(shift))](int64_t a, int64_t b) -> std::optional<int64_t> {
    if (b <= 0) return std::nullopt;
    const UInt128 quotient = (UInt128{static_cast<uint64_t>(Magnitude(a))} * factor + b / 2) / static_cast<uint64_t>(b);
    if (quotient > INT64_MAX) return std::nullopt;
    return a < 0 ? -static_cast<int64_t>(quotient) : static_cast<int64_t>(quotient);
  };
  return IfWithin(call.type, MapNumbers<int64_t>(args[0], args[1], divide));
}

template <Op kOp>
StatusOr<Kernel> MakeArithmeticKernel(const Expr& call, const EvalContext& context) {
  const auto is_decimal = [](const ExprPtr& arg) { return arg->type.Is(TypeId::kDecimal); };
  if (!call.type.IsReal() && !call.type.Is(TypeId::kDecimal) && std::ranges::none_of(call.args, is_decimal))
    return WithShortcut(OnAllIntegers<kOp>, MakeRowKernel(LoopOver<OnIntegers<kOp>>, call, context), call, context);
  Kernel by_row = MakeRowKernel(call.type.IsReal() ? LoopOver<OnReals<kOp>> : LoopOver<OnDecimals<kOp>>, call, context);
  if (kOp != Op::kDivide) return by_row;
  return WithShortcut(call.type.IsReal() ? DivideAllReals : DivideAllDecimals, std::move(by_row), call, context);
}

// Next to a decimal, an integer literal counts only its own digits.
Type OperandAsDecimal(const Expr& operand) {
  if (!operand.is_literal() || !operand.type.IsIntegral() || operand.type.Is(TypeId::kByte) ||
      operand.value.is_null()) {
    return AsDecimalType(operand.type);
  }
  int digits = 1;
  while (Magnitude(operand.value.integer()) >= TenTo(digits)) ++digits;
  return Type::Decimal(digits, 0);
}

// When no digit may be lost to rounding, the whole part gives way instead of the scale.
Type BoundedDecimalType(int precision, int scale) {
  return Type::Decimal(std::min(precision, Type::kMaxPrecision), std::min(scale, Type::kMaxPrecision));
}

Type DecimalResultType(Op op, const Type& a, const Type& b, bool exact) {
  const auto fit = exact ? BoundedDecimalType : AdjustedDecimalType;
  const int scale = std::max(a.scale(), b.scale());
  const int a_whole = a.precision() - a.scale(), b_whole = b.precision() - b.scale();
  if (op <= Op::kSubtract) return fit(std::max(a_whole, b_whole) + scale + 1, scale);
  if (op == Op::kMultiply) return fit(a.precision() + b.precision() + 1, a.scale() + b.scale());
  if (op != Op::kDivide) return fit(std::min(a_whole, b_whole) + scale, scale);
  const int quotient_scale = std::max(6, a.scale() + b.precision() + 1);
  if (!exact) return fit(a_whole + b.scale() + quotient_scale, quotient_scale);
  const int whole = std::min(a_whole + b.scale(), Type::kMaxPrecision);
  const int fraction = std::min(quotient_scale, Type::kMaxPrecision);
  const int excess = whole + fraction - Type::kMaxPrecision;
  return fit(whole + fraction, excess > 0 ? fraction - excess / 2 - 1 : fraction);
}

StatusOr<ExprPtr> BindNumeric(Call& call, Op op) {
  // A try_ function also forgives text that is no number.
  for (size_t i = 0; call.session_mode() == EvalMode::kTry && call.ansi() && i < 2; ++i) {
    if (!call.Is(i, TypeId::kString) || !call.type(1 - i).IsNumeric()) continue;
    call.args[i] = MakeCast(call.args[i], *CommonType(call.type(0), call.type(1), true), EvalMode::kTry);
  }
  if (op == Op::kDivide && call.Is(0, TypeId::kVoid) && call.type(1).IsNumeric()) call.Convert(0, TypeId::kDouble);
  PromoteOperands(call);
  for (size_t i = 0; i < 2; ++i) {
    if (call.Is(i, TypeId::kVoid) || (call.Is(i, TypeId::kString) && !call.ansi())) {
      call.Convert(i, op == Op::kQuotient ? TypeId::kLong : TypeId::kDouble);
    }
  }
  if (!call.type(0).IsNumeric() || !call.type(1).IsNumeric()) return OperandMismatch(call);
  Type type = *CommonType(call.type(0), call.type(1), call.ansi());
  if (op == Op::kQuotient && type.IsReal()) return OperandMismatch(call);
  if (type.Is(TypeId::kDecimal)) {
    type = DecimalResultType(op, OperandAsDecimal(*call.args[0]), OperandAsDecimal(*call.args[1]),
                             call.context().Has(Switch::kExactDecimals));
  } else if (op == Op::kDivide || type.IsReal()) {
    if (op == Op::kDivide) type = TypeId::kDouble;
    call.Convert(0, type);
    call.Convert(1, type);
  }
  const EvalMode mode = call.session_mode();
  const bool nullable = call.AnyNullable() || op >= Op::kDivide || mode == EvalMode::kTry ||
                        (mode == EvalMode::kLegacy && type.Is(TypeId::kDecimal));
  return call.MakeAs(kCallNames[static_cast<int>(op)], op == Op::kQuotient ? TypeId::kLong : type, nullable, mode);
}

StatusOr<ExprPtr> BindArithmetic(Call& call, Op op) {
  if (call.count() == 1) return call.Bind(op == Op::kAdd ? "positive" : "negative", {call.args[0]});
  if (!HasTemporalOperand(call)) return BindNumeric(call, op);
  if (op <= Op::kSubtract) return op == Op::kAdd ? BindTemporalAdd(call) : BindTemporalSubtract(call);
  if (op <= Op::kDivide) return BindIntervalScaling(call, op == Op::kDivide);
  if (op != Op::kQuotient || !IsAnsiInterval(call.type(0)) || !call.Is(1, call.type(0).id()))
    return OperandMismatch(call);
  return call.MakeAs("div", TypeId::kLong, true, call.session_mode());
}

template <bool kAbsolute>
Status ChangeSign(const Row& row, ColumnBuilder& out) {
  const Type& type = row.type(0);
  if (type.IsReal()) {
    out.AppendReal(kAbsolute ? std::abs(row.Real(0)) : -row.Real(0));
    return OkStatus();
  }
  if (!type.Is(TypeId::kCalendarInterval))
    return AppendChecked(row, kAbsolute && row.Wide(0) > 0 ? row.Wide(0) : -row.Wide(0), out);
  const CalendarInterval interval = CalendarInterval::Unpack(row.Wide(0));
  if (interval.months == INT32_MIN || interval.days == INT32_MIN || interval.micros == INT64_MIN) return Overflow(row);
  out.AppendInteger(CalendarInterval{-interval.months, -interval.days, -interval.micros}.Pack());
  return OkStatus();
}

template <bool kAbsolute>
ColumnPtr ChangeAllSigns(const Expr& call, const EvalContext&, Args args) {
  if (call.type.IsReal()) return MapNumbers<double>(args[0], [](double x) { return kAbsolute ? std::abs(x) : -x; });
  if (call.type.Is(TypeId::kCalendarInterval) || args[0]->range.min <= INT64_MIN) return nullptr;
  return IfWithin(call.type, MapNumbers<int64_t>(args[0], [](int64_t x) { return kAbsolute ? std::abs(x) : -x; }));
}

StatusOr<ExprPtr> BindSign(Call& call) {
  if (call.name() == "abs" || !call.Is(0, TypeId::kCalendarInterval))
    HEARTH_RETURN_IF_ERROR(call.Coerce(0, kNumericOrInterval));
  if (call.name() == "positive") return call.args[0];
  return call.MakeAs(call.name(), call.type(0), call.AnyNullable(),
                     call.type(0).IsIntegral() ? call.session_mode() : EvalMode::kAnsi);
}

template <Op kOp>
constexpr Definition kOperator = Takes(kAny, kAny).BoundBy([](Call& call) { return BindArithmetic(call, kOp); });
template <Op kOp>
constexpr Definition kCore = kInternal.ByKernel(MakeArithmeticKernel<kOp>);

constexpr Builtin kFunctions[] = {
    {"add", kCore<Op::kAdd>},
    {"subtract", kCore<Op::kSubtract>},
    {"multiply", kCore<Op::kMultiply>},
    {"divide", kCore<Op::kDivide>},
    {"remainder", kCore<Op::kRemainder>},
    {"+",
     kOperator<Op::kAdd>.Optional(1),
     {"Adds numbers or intervals, or moves a date or timestamp on.", "DATE '2024-02-28' + 2", "2024-03-01"}},
    {"-",
     kOperator<Op::kSubtract>.Optional(1),
     {"Subtracts. Two dates or timestamps give an interval.", "1.00 - 0.25", "0.75"}},
    {"*", kOperator<Op::kMultiply>, {"Multiplies numbers, or an interval by a number.", "1.5 * 1.5", "2.25"}},
    {"/", kOperator<Op::kDivide>, {"Divides. Integers give a DOUBLE.", "7 / 2", "3.5"}},
    {"% mod", kOperator<Op::kRemainder>, {"The remainder, with the dividend's sign.", "-7 % 3", "-1"}},
    {"pmod",
     kOperator<Op::kPositiveRemainder>.ByKernel(MakeArithmeticKernel<Op::kPositiveRemainder>),
     {"The remainder, made positive.", "pmod(-7, 3)", "2"}},
    {"div",
     kOperator<Op::kQuotient>.ByKernel(MakeArithmeticKernel<Op::kQuotient>),
     {"The whole part of the quotient, as a BIGINT.", "7 div 2", "3"}},
    {"negative negate",
     Takes(kAny).BoundBy(BindSign).ByRow<ChangeSign<false>>().Trying(ChangeAllSigns<false>),
     {"The same as `-x`.", "negative(2)", "-2"}},
    {"positive", Takes(kAny).BoundBy(BindSign), {"The same as `+x`.", "positive(2)", "2"}},
    {"abs",
     Takes(kAny).BoundBy(BindSign).ByRow<ChangeSign<true>>().Trying(ChangeAllSigns<true>),
     {"The distance from zero.", "abs(-7)", "7"}},
    {"try_add", kOperator<Op::kAdd>.Try(), {"Adds, or gives NULL on overflow.", "try_add(2147483647, 1)", "NULL"}},
    {"try_subtract",
     kOperator<Op::kSubtract>.Try(),
     {"Subtracts, or gives NULL on overflow.", "try_subtract(3, 1)", "2"}},
    {"try_multiply",
     kOperator<Op::kMultiply>.Try(),
     {"Multiplies, or gives NULL on overflow.", "try_multiply(65536, 65536)", "NULL"}},
    {"try_divide",
     kOperator<Op::kDivide>.Try(),
     {"Divides, or gives NULL for a divisor of zero.", "try_divide(1, 0)", "NULL"}},
    {"try_mod",
     kOperator<Op::kRemainder>.Try(),
     {"The remainder, or NULL for a divisor of zero.", "try_mod(1, 0)", "NULL"}},
};

}  // namespace

void PromoteOperands(Call& call) {
  for (size_t i = 0; i < 2; ++i) {
    if (!call.Is(i, TypeId::kVoid) && !(call.Is(i, TypeId::kString) && call.ansi())) continue;
    if (std::optional<Type> common = CommonType(call.type(0), call.type(1), call.ansi())) {
      call.Convert(0, *common);
      call.Convert(1, *common);
    }
  }
}

Status OperandMismatch(const Call& call) {
  return SqlError(call.type(0) == call.type(1) ? kWrongOperands : kOperandsDiffer,
                  "`{}` cannot be applied to {} and {}. Add a CAST.", call.name(), call.type(0).ToSql(),
                  call.type(1).ToSql());
}

Family ArithmeticOperators() { return {"Arithmetic", kFunctions}; }

}  // namespace hearth
