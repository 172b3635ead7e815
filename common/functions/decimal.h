#pragma once

#include <array>
#include <optional>

#include "common/types/type.h"

namespace hearth {

// Arithmetic on unscaled decimals. Results are exact before they are rounded, half up, to the scale asked for.
// They are absent if they need more than 38 digits; callers check narrower precisions.

// PowerOfTen() by lookup.
inline Int128 TenTo(int exponent) {
  static constexpr auto kPowers = [] {
    std::array<Int128, Type::kMaxPrecision + 1> powers{};
    for (size_t i = 0; i < powers.size(); ++i) powers[i] = PowerOfTen(static_cast<int>(i));
    return powers;
  }();
  return kPowers[exponent];
}

constexpr UInt128 Magnitude(Int128 value) { return value < 0 ? -static_cast<UInt128>(value) : value; }

struct Decimal {
  Int128 unscaled = 0;
  int scale = 0;
};

enum class Rounding : uint8_t { kHalfUp, kHalfEven, kDown, kFloor, kCeiling };

// For a positive divisor.
Int128 DivideRounding(Int128 value, Int128 divisor, Rounding rounding);

std::optional<Int128> Rescale(Decimal value, int scale);
std::optional<Int128> AddDecimals(Decimal a, Decimal b, int scale);
std::optional<Int128> MultiplyDecimals(Decimal a, Decimal b, int scale);
// In these two, `b` is not zero. Division rounds kHalfUp or kDown.
std::optional<Int128> DivideDecimals(Decimal a, Decimal b, int scale, Rounding rounding = Rounding::kHalfUp);
// At the larger of the two scales, with the sign of `a`.
Int128 DecimalRemainder(Decimal a, Decimal b);

// The nearest double.
double DecimalToDouble(Decimal value);

// The DECIMAL that holds all values of an exact numeric type.
Type AsDecimalType(const Type& type);
// The type of a result that would need that precision and scale. Past 38 digits, the scale gives way, down to 6.
Type AdjustedDecimalType(int precision, int scale);

}  // namespace hearth
