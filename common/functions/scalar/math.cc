#include <bit>
#include <cmath>
#include <numbers>

#include "common/column/selection.h"
#include "common/expr/predicates.h"
#include "common/functions/cast.h"
#include "common/functions/families.h"
#include "common/functions/loops.h"

namespace hearth {
namespace {

using enum Param;

// At `floor` or below, it gives NULL.
ColumnPtr Logarithms(double (*function)(double), double floor, const ColumnPtr& input) {
  const ColumnPtr limit = MakeConstant(TypeId::kDouble, Value::Real(floor), input->size);
  const Selection outside = Selection::Where(*CompareColumns(Comparison::kLessOrEqual, input, limit));
  // The library takes long to report an error, such as for the zero in a NULL's slot.
  const ColumnPtr results = MapNumbers<double>(input, [=](double x) { return function(x <= floor ? 2 : x); });
  return AddNulls(results, outside.count() > 0 ? outside.mask() : Buffer());
}

template <double (*kFunction)(double)>
constexpr Definition kReal = Takes(kDouble).OrNull().ByKernel([](const Expr&, const EvalContext&) -> StatusOr<Kernel> {
  return
      [](const KernelInput& input) { return MapNumbers<double>(input.args[0], [](double x) { return kFunction(x); }); };
});

template <double (*kFunction)(double), int kFloor = 0>
constexpr Definition kLogarithm =
    Takes(kDouble).OrNull().ByKernel([](const Expr&, const EvalContext&) -> StatusOr<Kernel> {
      return [](const KernelInput& input) { return Logarithms(kFunction, kFloor, input.args[0]); };
    });

double Sqrt(double x) { return std::sqrt(x); }
double Cot(double x) { return 1 / std::tan(x); }
double Sec(double x) { return 1 / std::cos(x); }
double Csc(double x) { return 1 / std::sin(x); }
double Log2(double x) { return std::log(x) / std::numbers::ln2; }
double Degrees(double x) { return x * (180 / std::numbers::pi); }
double Radians(double x) { return x * (std::numbers::pi / 180); }
double Sign(double x) { return x > 0 ? 1 : x < 0 ? -1 : x; }
// Adding zero makes both zeros alike.
double Atan2(double y, double x) { return std::atan2(y + 0.0, x + 0.0); }
double Hypot(double a, double b) { return std::hypot(a, b); }
// Where C gives 1, Java gives NaN.
double Power(double base, double exponent) {
  if (exponent == 2) return base * base;
  return std::abs(base) == 1 && !std::isfinite(exponent) ? NAN : std::pow(base, exponent);
}

template <double (*kFunction)(double, double)>
ColumnPtr OnAllReals(const Expr&, const EvalContext&, Args args) {
  return MapNumbers<double>(args[0], args[1], [](double a, double b) { return kFunction(a, b); });
}

std::optional<double> Log(double first, std::optional<double> second) {
  if (first <= 0 || second.value_or(1) <= 0) return std::nullopt;
  return second ? std::log(*second) / std::log(first) : std::log(first);
}

std::optional<int64_t> Factorial(int32_t n) {
  if (n < 0 || n > 20) return std::nullopt;
  int64_t product = 1;
  while (n > 1) product *= n--;
  return product;
}

template <double kValue>
StatusOr<ExprPtr> BindConstant(Call&) {
  return MakeLiteral(TypeId::kDouble, Value::Real(kValue));
}

// Intervals count as their months or microseconds.
double NumberAt(const Row& row, size_t arg) {
  return row.type(arg).IsReal() ? row.Real(arg) : static_cast<double>(row.Int(arg));
}

double SignOfRow(const Row& row) { return Sign(NumberAt(row, 0)); }

StatusOr<ExprPtr> BindOnNumbersOrIntervals(Call& call, size_t count, TypeId result) {
  for (size_t i = 0; i < count; ++i) {
    if (!IsAnsiInterval(call.type(0))) HEARTH_RETURN_IF_ERROR(call.Coerce(i, kDouble));
    if (call.Is(i, TypeId::kVoid)) call.Convert(i, call.type(0));
    if (!call.Is(i, call.type(0).id())) return call.Mismatch(i, call.type(0).ToSql());
  }
  return call.Make(result);
}

std::optional<int64_t> WidthBucket(const Row& row) {
  const double value = NumberAt(row, 0), start = NumberAt(row, 1), end = NumberAt(row, 2);
  const int64_t buckets = row.Int(3);
  if (buckets <= 0 || buckets == INT64_MAX || std::isnan(value) || start == end || !std::isfinite(start) ||
      !std::isfinite(end))
    return std::nullopt;
  if (start < end ? value < start : value > start) return 0;
  if (start < end ? value >= end : value <= end) return buckets + 1;
  return std::min(SaturatingLong(static_cast<double>(buckets) * (value - start) / (end - start)), buckets) + 1;
}

constexpr Builtin kMath[] = {
    {"sqrt", kReal<Sqrt>, {"The square root.", "sqrt(6.25)", "2.5"}},
    {"cbrt", kReal<std::cbrt>, {"The cube root.", "cbrt(8)", "2.0"}},
    {"power pow", Vectorize<Power>().Trying(OnAllReals<Power>), {"A number to a power.", "power(2, 10)", "1024.0"}},
    {"exp", kReal<std::exp>, {"e to a power.", "exp(0)", "1.0"}},
    {"expm1", kReal<std::expm1>, {"`exp(x) - 1`.", "expm1(0)", "0.0"}},
    {"ln", kLogarithm<std::log>, {"The natural logarithm, or NULL for zero or less.", "ln(0)", "NULL"}},
    {"log", Vectorize<Log>(), {"The logarithm, to an optional base that comes first.", "log(10, 100)", "2.0"}},
    {"log10", kLogarithm<std::log10>, {"The logarithm to base 10.", "log10(1000)", "3.0"}},
    {"log2", kLogarithm<Log2>, {"The logarithm to base 2.", "log2(4)", "2.0"}},
    {"log1p", kLogarithm<std::log1p, -1>, {"`ln(1 + x)`.", "log1p(0)", "0.0"}},
    {"sin", kReal<std::sin>, {"The sine.", "sin(0)", "0.0"}},
    {"cos", kReal<std::cos>, {"The cosine.", "cos(0)", "1.0"}},
    {"tan", kReal<std::tan>, {"The tangent.", "tan(0)", "0.0"}},
    {"cot", kReal<Cot>, {"The cotangent.", "cot(0)", "Infinity"}},
    {"sec", kReal<Sec>, {"The secant.", "sec(0)", "1.0"}},
    {"csc", kReal<Csc>, {"The cosecant.", "csc(pi() / 2)", "1.0"}},
    {"asin", kReal<std::asin>, {"The inverse sine.", "asin(2)", "NaN"}},
    {"acos", kReal<std::acos>, {"The inverse cosine.", "acos(1)", "0.0"}},
    {"atan", kReal<std::atan>, {"The inverse tangent.", "atan(0)", "0.0"}},
    {"atan2", Vectorize<Atan2>(), {"The angle of the point at y and x.", "degrees(atan2(1, 0))", "90.0"}},
    {"sinh", kReal<std::sinh>, {"The hyperbolic sine.", "sinh(0)", "0.0"}},
    {"cosh", kReal<std::cosh>, {"The hyperbolic cosine.", "cosh(0)", "1.0"}},
    {"tanh", kReal<std::tanh>, {"The hyperbolic tangent.", "tanh(100)", "1.0"}},
    {"asinh", kReal<std::asinh>, {"The inverse hyperbolic sine.", "asinh(0)", "0.0"}},
    {"acosh", kReal<std::acosh>, {"The inverse hyperbolic cosine.", "acosh(1)", "0.0"}},
    {"atanh", kReal<std::atanh>, {"The inverse hyperbolic tangent.", "atanh(1)", "Infinity"}},
    {"degrees todegrees", kReal<Degrees>, {"Radians as degrees.", "degrees(pi())", "180.0"}},
    {"radians toradians", kReal<Radians>, {"Degrees as radians.", "radians(180)", "3.141592653589793"}},
    {"hypot", Vectorize<Hypot>(), {"The hypotenuse.", "hypot(3, 4)", "5.0"}},
    {"rint", kReal<std::rint>, {"The nearest whole DOUBLE, and the even one at a tie.", "rint(2.5)", "2.0"}},
    {"sign signum",
     Takes(kAny)
         .BoundBy([](Call& call) { return BindOnNumbersOrIntervals(call, 1, TypeId::kDouble); })
         .ByRow<SignOfRow>(),
     {"-1, 0 or 1.", "sign(-7)", "-1.0"}},
    {"factorial", Vectorize<Factorial>(), {"The product of 1 to n, for n up to 20.", "factorial(5)", "120"}},
    {"width_bucket",
     Takes(kAny, kAny, kAny, kLong)
         .BoundBy([](Call& call) { return BindOnNumbersOrIntervals(call, 3, TypeId::kLong); })
         .ByRow<WidthBucket>(),
     {"Which of n equal buckets between two bounds holds a value.", "width_bucket(45, 0, 100, 10)", "5"}},
    {"pi", Takes().BoundBy(BindConstant<std::numbers::pi>), {"π.", "pi()", "3.141592653589793"}},
    {"e", Takes().BoundBy(BindConstant<std::numbers::e>), {"Euler's number.", "e()", "2.718281828459045"}},
};

// Functions of integers that cannot fail. `kFunction` takes the type's bits, and one or two arguments.
template <auto kFunction>
constexpr Definition OnBits(Definition definition) {
  return definition.ByKernel([](const Expr& call, const EvalContext&) -> StatusOr<Kernel> {
    return [bits = call.args[0]->type.Is(TypeId::kLong) ? 64 : 32](const KernelInput& input) {
      if constexpr (std::is_invocable_v<decltype(kFunction), int, int64_t>) {
        return MapNumbers<int64_t>(input.args[0], [bits](int64_t a) { return kFunction(bits, a); });
      } else {
        return MapNumbers<int64_t>(input.args[0], input.args[1],
                                   [bits](int64_t a, int64_t b) { return kFunction(bits, a, b); });
      }
    };
  });
}

int64_t BitAnd(int, int64_t a, int64_t b) { return a & b; }
int64_t BitOr(int, int64_t a, int64_t b) { return a | b; }
int64_t BitXor(int, int64_t a, int64_t b) { return a ^ b; }
int64_t BitNot(int, int64_t a) { return ~a; }

StatusOr<ExprPtr> BindBitwise(Call& call) {
  HEARTH_ASSIGN_OR_RETURN(const Type type, call.Unify());
  for (size_t i = 0; i < call.count(); ++i) HEARTH_RETURN_IF_ERROR(call.Coerce(i, kIntegral));
  return call.Make(type.IsIntegral() ? type : call.type(0));
}

StatusOr<ExprPtr> BindShift(Call& call) {
  if (!call.Is(0, TypeId::kLong)) HEARTH_RETURN_IF_ERROR(call.Coerce(0, kInt));
  return call.Make(call.type(0));
}

// As in Java, the distance counts modulo the width.
int64_t Wrapped(int bits, uint64_t a) { return bits == 64 ? static_cast<int64_t>(a) : static_cast<int32_t>(a); }
int64_t ShiftLeft(int bits, int64_t a, int64_t distance) { return Wrapped(bits, a << (distance & (bits - 1))); }
int64_t ShiftRight(int bits, int64_t a, int64_t distance) { return a >> (distance & (bits - 1)); }
int64_t ShiftRightUnsigned(int bits, int64_t a, int64_t distance) {
  return Wrapped(bits, (a & UINT64_MAX >> (64 - bits)) >> (distance & (bits - 1)));
}

StatusOr<ExprPtr> BindBitCount(Call& call) {
  if (!call.Is(0, TypeId::kBoolean)) HEARTH_RETURN_IF_ERROR(call.Coerce(0, kIntegral));
  return call.Make(TypeId::kInt);
}

int64_t BitCount(int, int64_t a) { return std::popcount(static_cast<uint64_t>(a)); }

StatusOr<int32_t> BitGet(const Row& row) {
  const int bits = 8 * row.type(0).range().Width();
  if (row.Int(1) >= 0 && row.Int(1) < bits) return static_cast<int32_t>(row.Int(0) >> row.Int(1) & 1);
  return SqlError(kInvalidParameter, "A {} has bits 0 to {}, and no bit {}.", row.type(0).ToSql(), bits - 1,
                  row.Int(1));
}

constexpr Definition kBitwise = Takes(kAny, kAny).BoundBy(BindBitwise);
constexpr Definition kShift = Takes(kAny, kInt).BoundBy(BindShift);

constexpr Builtin kBits[] = {
    {"& bitwiseand", OnBits<BitAnd>(kBitwise), {"The bits set in both.", "6 & 3", "2"}},
    {"| bitwiseor", OnBits<BitOr>(kBitwise), {"The bits set in either.", "6 | 3", "7"}},
    {"^ bitwisexor", OnBits<BitXor>(kBitwise), {"The bits set in just one.", "6 ^ 3", "5"}},
    {"~ bitwise_not", OnBits<BitNot>(Takes(kIntegral).BoundBy(BindBitwise)), {"Every bit flipped.", "~0", "-1"}},
    {"shiftleft <<", OnBits<ShiftLeft>(kShift), {"Shifts left.", "shiftleft(1, 4)", "16"}},
    {"shiftright >>", OnBits<ShiftRight>(kShift), {"Shifts right, keeping the sign.", "shiftright(-8, 1)", "-4"}},
    {"shiftrightunsigned >>>",
     OnBits<ShiftRightUnsigned>(kShift),
     {"Shifts right, bringing in zeros.", "shiftrightunsigned(-1, 28)", "15"}},
    {"bit_count", OnBits<BitCount>(Takes(kAny).BoundBy(BindBitCount)), {"How many bits are set.", "bit_count(7)", "3"}},
    {"bit_get getbit",
     Takes(kIntegral, kInt)
         .BoundBy([](Call& call) -> StatusOr<ExprPtr> { return call.Make(TypeId::kByte); })
         .ByRow<BitGet>(),
     {"One bit, counted from the lowest.", "bit_get(4, 2)", "1"}},
};

}  // namespace

Family MathFunctions() { return {"Mathematics", kMath}; }
Family BitFunctions() { return {"Bits", kBits}; }

}  // namespace hearth
