#include "common/functions/decimal.h"

#include <algorithm>
#include <compare>

#include "common/functions/text/numbers.h"

namespace hearth {
namespace {

// Room for the product of two decimals.
struct UInt256 {
  UInt128 high = 0;
  UInt128 low = 0;
  auto operator<=>(const UInt256&) const = default;
};

UInt256 operator+(UInt256 a, UInt256 b) { return {a.high + b.high + (a.low + b.low < a.low), a.low + b.low}; }
UInt256 operator-(UInt256 a, UInt256 b) { return {a.high - b.high - (a.low < b.low), a.low - b.low}; }

// For factors below 2^127, so that the middle terms do not carry.
UInt256 Product(UInt128 a, UInt128 b) {
  const UInt128 a_low = static_cast<uint64_t>(a), b_low = static_cast<uint64_t>(b);
  const UInt128 middle = (a >> 64) * b_low + (b >> 64) * a_low;
  return UInt256{(a >> 64) * (b >> 64), a_low * b_low} + UInt256{middle >> 64, middle << 64};
}

struct Division {
  UInt256 quotient;
  UInt128 remainder = 0;
};

// For a divisor below 2^127.
Division Divide(UInt256 value, UInt128 divisor) {
  if (value.high == 0) {
    const UInt128 quotient = value.low / divisor;
    return {{0, quotient}, value.low - quotient * divisor};
  }
  Division result{{value.high / divisor, 0}, value.high % divisor};
  for (int bit = 127; bit >= 0; --bit) {
    result.remainder = result.remainder << 1 | (value.low >> bit & 1);
    if (result.remainder < divisor) continue;
    result.remainder -= divisor;
    result.quotient.low |= UInt128{1} << bit;
  }
  return result;
}

std::optional<Int128> Signed(UInt256 magnitude, bool negative) {
  if (magnitude.high != 0 || magnitude.low >= TenTo(Type::kMaxPrecision)) return std::nullopt;
  return negative ? -static_cast<Int128>(magnitude.low) : static_cast<Int128>(magnitude.low);
}

UInt256 Quotient(UInt256 value, UInt128 divisor, Rounding rounding) {
  const Division division = Divide(value, divisor);
  return division.quotient + UInt256{0, rounding == Rounding::kHalfUp && 2 * division.remainder >= divisor};
}

UInt256 DropDigits(UInt256 value, int digits, Rounding rounding = Rounding::kHalfUp) {
  if (digits == 0) return value;
  const int last = std::min(digits, Type::kMaxPrecision);
  return Quotient(DropDigits(value, digits - last, Rounding::kDown), TenTo(last), rounding);
}

UInt256 Widened(Decimal value, int scale) { return Product(Magnitude(value.unscaled), TenTo(scale - value.scale)); }

}  // namespace

Int128 DivideRounding(Int128 value, Int128 divisor, Rounding rounding) {
  const bool narrow = value == static_cast<int64_t>(value) && divisor == static_cast<int64_t>(divisor);
  const Int128 quotient = narrow ? static_cast<int64_t>(value) / static_cast<int64_t>(divisor) : value / divisor;
  const UInt128 twice_rest = 2 * Magnitude(value - quotient * divisor);
  const auto whole = static_cast<UInt128>(divisor);
  const int away = value < 0 ? -1 : 1;
  switch (rounding) {
    case Rounding::kHalfUp:
      return quotient + (twice_rest >= whole ? away : 0);
    case Rounding::kHalfEven:
      return quotient + (twice_rest + (quotient & 1) > whole ? away : 0);
    case Rounding::kFloor:
      return quotient - (twice_rest != 0 && value < 0);
    case Rounding::kCeiling:
      return quotient + (twice_rest != 0 && value > 0);
    default:
      return quotient;
  }
}

std::optional<Int128> Rescale(Decimal value, int scale) {
  if (scale >= value.scale) return Signed(Widened(value, scale), value.unscaled < 0);
  return DivideRounding(value.unscaled, TenTo(value.scale - scale), Rounding::kHalfUp);
}

std::optional<Int128> AddDecimals(Decimal a, Decimal b, int scale) {
  const int exact_scale = std::max({a.scale, b.scale, scale});
  const UInt256 x = Widened(a, exact_scale), y = Widened(b, exact_scale);
  const UInt256 sum = (a.unscaled < 0) == (b.unscaled < 0) ? x + y : x < y ? y - x : x - y;
  return Signed(DropDigits(sum, exact_scale - scale), (x < y ? b : a).unscaled < 0);
}

std::optional<Int128> MultiplyDecimals(Decimal a, Decimal b, int scale) {
  const int surplus = a.scale + b.scale - scale;
  const UInt256 product = Product(Magnitude(a.unscaled), Magnitude(b.unscaled));
  const auto result = Signed(DropDigits(product, std::max(surplus, 0)), (a.unscaled < 0) != (b.unscaled < 0));
  return result && surplus < 0 ? Rescale({*result, 0}, -surplus) : result;
}

std::optional<Int128> DivideDecimals(Decimal a, Decimal b, int scale, Rounding rounding) {
  const bool negative = (a.unscaled < 0) != (b.unscaled < 0);
  const UInt128 divisor = Magnitude(b.unscaled);
  int shift = scale + b.scale - a.scale;
  if (int64_t narrow = 0; shift >= 0 && shift <= 18 && divisor <= INT64_MAX &&
                          !__builtin_mul_overflow(a.unscaled, static_cast<int64_t>(TenTo(shift)), &narrow)) {
    const Int128 quotient = DivideRounding(narrow, static_cast<int64_t>(divisor), rounding);
    return b.unscaled < 0 ? -quotient : quotient;
  }
  if (shift < 0) {
    return Signed(DropDigits(Divide({0, Magnitude(a.unscaled)}, divisor).quotient, -shift, rounding), negative);
  }
  if (shift > Type::kMaxPrecision) {
    // If this overflows, the dividend has over 76 digits, and so the quotient has over 38.
    std::optional<Int128> scaled = Rescale({a.unscaled, 0}, shift - Type::kMaxPrecision);
    if (!scaled) return std::nullopt;
    a.unscaled = *scaled;
    shift = Type::kMaxPrecision;
  }
  return Signed(Quotient(Product(Magnitude(a.unscaled), TenTo(shift)), divisor, rounding), negative);
}

Int128 DecimalRemainder(Decimal a, Decimal b) {
  const int scale = std::max(a.scale, b.scale);
  const UInt256 x = Widened(a, scale), y = Widened(b, scale);
  // One of the two has kept its scale, so whichever is the smaller has at most 38 digits.
  const auto rest = static_cast<Int128>(x < y ? x.low : Divide(x, y.low).remainder);
  return a.unscaled < 0 ? -rest : rest;
}

double DecimalToDouble(Decimal value) {
  if (value.scale == 0) return static_cast<double>(value.unscaled);
  // Both operands are exact here, so the one division rounds correctly.
  if (Magnitude(value.unscaled) < UInt128{1} << 53 && value.scale <= 18) {
    return static_cast<double>(static_cast<int64_t>(value.unscaled)) /
           static_cast<double>(static_cast<int64_t>(TenTo(value.scale)));
  }
  char text[kMaxNumberText];
  return *ParseDouble({text, PrintDecimal(value.unscaled, value.scale, text)});
}

Type AsDecimalType(const Type& type) {
  if (type.Is(TypeId::kDecimal)) return type;
  const int digits = type.Is(TypeId::kByte) ? 3 : type.Is(TypeId::kShort) ? 5 : type.Is(TypeId::kInt) ? 10 : 20;
  return Type::Decimal(digits, 0);
}

Type AdjustedDecimalType(int precision, int scale) {
  if (precision <= Type::kMaxPrecision) return Type::Decimal(precision, scale);
  return Type::Decimal(Type::kMaxPrecision, std::max(Type::kMaxPrecision - (precision - scale), std::min(scale, 6)));
}

}  // namespace hearth
