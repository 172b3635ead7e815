#include <algorithm>
#include <cmath>

#include "common/functions/cast.h"
#include "common/functions/families.h"
#include "common/functions/loops.h"
#include "common/functions/text/numbers.h"

namespace hearth {
namespace {

using enum Param;

// Spark rounds the shortest digits of a double, so 2.675 goes up although the double is a little less.
double RoundDigits(double value, int64_t scale, Rounding rounding) {
  const std::string text = DoubleToString(value);
  const size_t mark = std::min(text.find('E'), text.size());
  const int64_t exponent = mark < text.size() ? *ParseInteger(text.substr(mark + 1)) : 0;
  const int written_scale = static_cast<int>(mark - text.find('.') - 1);
  const int64_t dropped = written_scale - exponent - scale;
  if (dropped <= 0) return value + 0.0;  // Spark has no negative zero here.
  const Int128 digits = *ParseDecimal(text.substr(0, mark), Type::kMaxPrecision, written_scale);
  const Int128 kept =
      DivideRounding(digits, TenTo(static_cast<int>(std::min<int64_t>(dropped, Type::kMaxPrecision))), rounding);
  return *ParseDouble(absl::StrCat(static_cast<int64_t>(kept), "E", -scale));
}

double RoundReal(double value, int64_t scale, Rounding rounding) {
  if (!std::isfinite(value)) return value;
  if (scale < 0 || scale > 15) return RoundDigits(value, scale, rounding);
  const auto power = static_cast<double>(static_cast<int64_t>(TenTo(static_cast<int>(scale))));
  std::optional<int64_t> nearest = ClearlyNearest(value, power);
  if (nearest) return static_cast<double>(*nearest) / power;
  // Few digits that lead back to the value are its shortest ones.
  std::optional<int64_t> digits = ClearlyNearest(value, 10 * power);
  if (!digits || static_cast<double>(*digits) / (10 * power) != value) return RoundDigits(value, scale, rounding);
  return static_cast<double>(static_cast<int64_t>(DivideRounding(*digits, 10, rounding))) / power;
}

template <Rounding kRounding>
double RoundRealRow(const Row& row) {
  const double result = RoundReal(row.Real(0), row.Int(1), kRounding);
  return row.type(0).Is(TypeId::kFloat) ? static_cast<float>(result) : result;
}

StatusOr<Int128> RoundExact(const Row& row, Rounding rounding) {
  Decimal value = row.Exact(0);
  const int64_t dropped = value.scale - row.Int(1);
  if (dropped <= 0) return value.unscaled;
  // Past 38 digits only the sign matters.
  const bool beyond = dropped > Type::kMaxPrecision;
  std::optional<Int128> result = beyond ? DivideRounding((value.unscaled > 0) - (value.unscaled < 0), 10, rounding)
                                        : DivideRounding(value.unscaled, TenTo(static_cast<int>(dropped)), rounding);
  if (row.Int(1) < 0)
    result = Rescale({*result, 0}, static_cast<int>(std::min<int64_t>(-row.Int(1), Type::kMaxPrecision)));
  const Type& type = row.call().type;
  if (result && type.IsIntegral() && !row.context().ansi) return WrapAround(*result, type);
  if (result && row.result_range().Contains({*result, *result})) return *result;
  return SqlError(type.IsIntegral() ? kArithmeticOverflow : kNumericOutOfRange, "Rounding {} overflows {}.",
                  row.Describe(0), type.ToSql());
}

template <Rounding kRounding>
StatusOr<Int128> RoundExactRow(const Row& row) {
  return RoundExact(row, kRounding);
}

template <Rounding kRounding>
int64_t RealToWhole(const Row& row) {
  return SaturatingLong(kRounding == Rounding::kFloor ? std::floor(row.Real(0)) : std::ceil(row.Real(0)));
}

template <Rounding kRounding>
ColumnPtr RoundAll(const Expr& call, const EvalContext&, Args args) {
  const Type& input = call.args[0]->type;
  if (input.IsReal() && !call.type.IsReal()) {
    return MapNumbers<double>(args[0], [](double x) -> std::optional<int64_t> {
      if (!(std::abs(x) < 0x1p62)) return std::nullopt;
      const auto whole = static_cast<int64_t>(x);
      return kRounding == Rounding::kFloor ? whole - (x < static_cast<double>(whole))
                                           : whole + (x > static_cast<double>(whole));
    });
  }
  const int64_t scale = ConstantInteger(*args[1]).value_or(INT32_MIN);
  if (input.IsIntegral() && scale < 0 && scale >= -15) {
    const auto unit = static_cast<int64_t>(TenTo(static_cast<int>(-scale)));
    if (!Range{INT64_MIN + unit, INT64_MAX - unit}.Contains(args[0]->range)) return nullptr;
    return IfWithin(call.type,
                    MapNumbers<int64_t>(DivideAll(args[0], unit, kRounding), [unit](int64_t x) { return x * unit; }));
  }
  if (scale < 0 || scale > 15 || input.Is(TypeId::kFloat)) return nullptr;
  if (!input.IsReal())
    return IfWithin(call.type,
                    DivideAll(args[0], TenTo(std::max(input.scale() - static_cast<int>(scale), 0)), kRounding));
  return MapNumbers<double>(args[0], [scale, power = static_cast<double>(TenTo(static_cast<int>(scale)))](double x) {
    std::optional<int64_t> nearest = ClearlyNearest(x, power);
    return nearest ? static_cast<double>(*nearest) / power : RoundReal(x, scale, kRounding);
  });
}

template <Rounding kRounding>
StatusOr<Kernel> MakeRoundKernel(const Expr& call, const EvalContext& context) {
  if (!call.args[0]->type.IsReal()) return MakeRowKernel(LoopOver<RoundExactRow<kRounding>>, call, context);
  return MakeRowKernel(call.type.IsReal() ? LoopOver<RoundRealRow<kRounding>> : LoopOver<RealToWhole<kRounding>>, call,
                       context);
}

StatusOr<ExprPtr> BindRound(Call& call) {
  if (call.count() == 1) call.args.push_back(MakeInt(0));
  HEARTH_ASSIGN_OR_RETURN(const Value digits, call.Constant(1));
  const Type input = call.type(0);
  if (!input.Is(TypeId::kDecimal)) return call.Make(input);
  const int64_t scale = std::clamp<int64_t>(digits.int64(), 0, input.scale());
  const int64_t whole = std::max<int64_t>(input.precision() - input.scale(), -digits.int64()) + 1;
  return call.Make(
      Type::Decimal(static_cast<int>(std::min<int64_t>(whole + scale, Type::kMaxPrecision)), static_cast<int>(scale)));
}

constexpr ErrorClass kVaryingScale{"NON_FOLDABLE_ARGUMENT", "42K08", ErrorKind::kAnalysis};

StatusOr<ExprPtr> BindCeilOrFloor(Call& call) {
  const Type input = call.type(0);
  if (call.count() == 2) {
    if (!IsFoldable(*call.args[1]) || (call.args[1]->is_literal() && call.args[1]->value.is_null())) {
      return SqlError(kVaryingScale, "The scale of `{}` must be a constant, and not NULL.", call.name());
    }
    call.Convert(0, input.Is(TypeId::kDouble)  ? Type::Decimal(30, 15)
                    : input.Is(TypeId::kFloat) ? Type::Decimal(14, 7)
                                               : AsDecimalType(input));
    return BindRound(call);
  }
  if (input.IsIntegral()) return MakeCast(call.args[0], TypeId::kLong);
  if (input.IsReal()) return call.Make(TypeId::kLong);
  return input.scale() == 0 ? call.args[0] : BindRound(call);
}

template <Rounding kRounding>
constexpr Definition kRounds =
    Takes(kNumeric, kInt).Optional(1).OrNull().ByKernel(MakeRoundKernel<kRounding>).Trying(RoundAll<kRounding>);

constexpr Builtin kFunctions[] = {
    {"round",
     kRounds<Rounding::kHalfUp>.BoundBy(BindRound),
     {"Rounds to some decimal places, away from zero at a tie.", "round(2.675D, 2)", "2.68"}},
    {"bround",
     kRounds<Rounding::kHalfEven>.BoundBy(BindRound),
     {"Rounds to the even neighbour at a tie.", "bround(25, -1)", "20"}},
    {"ceil ceiling", kRounds<Rounding::kCeiling>.BoundBy(BindCeilOrFloor), {"Rounds up.", "ceil(-1.5)", "-1"}},
    {"floor", kRounds<Rounding::kFloor>.BoundBy(BindCeilOrFloor), {"Rounds down.", "floor(1.29, 1)", "1.2"}},
};

}  // namespace

Family RoundingFunctions() { return {"Rounding", kFunctions}; }

}  // namespace hearth
