#include "common/functions/loops.h"

#include <hwy/base.h>

#include <bit>

namespace hearth {

ColumnPtr DivideAll(const ColumnPtr& integers, Int128 divisor, Rounding rounding) {
  if (divisor == 1) return integers;
  if (divisor > INT64_MAX) return nullptr;
  const auto whole = static_cast<uint64_t>(divisor);
  const hwy::Divisor64 by(whole);
  // Each way of rounding adds something to the magnitude, which may depend on the sign.
  const auto adds = [&](Rounding away) {
    return rounding == away ? whole - 1 : rounding <= Rounding::kHalfEven ? whole / 2 : 0;
  };
  const uint64_t positive = adds(Rounding::kCeiling), negative = adds(Rounding::kFloor);
  const bool to_even = rounding == Rounding::kHalfEven && whole % 2 == 0;
  // Vectors can divide doubles, and below 2^52 no quotient rounds up to the next integer. There, an integer's bits are
  // the low bits of the double that is 2^52 larger.
  constexpr double kShift = 0x1p52;
  constexpr auto kShiftBits = std::bit_cast<uint64_t>(kShift);
  if (!to_even && Range{0, (Int128{1} << 52) - divisor}.Contains(integers->range)) {
    return MapNumbers<int64_t>(integers, [positive, by = static_cast<double>(whole)](int64_t value) {
      const double quotient = (std::bit_cast<double>((value + positive) | kShiftBits) - kShift) / by;
      const double nearest = quotient + kShift;
      return static_cast<int64_t>((std::bit_cast<uint64_t>(nearest) - kShiftBits) - (nearest - kShift > quotient));
    });
  }
  return MapNumbers<int64_t>(integers, [by, positive, negative, to_even](int64_t value) {
    const auto sign = static_cast<uint64_t>(value >> 63);
    const uint64_t raised = (value ^ sign) - sign + (positive ^ ((positive ^ negative) & sign));
    uint64_t quotient = by.Divide(raised);
    if (to_even) quotient -= quotient & (quotient * by.GetDivisor() == raised);
    return static_cast<int64_t>((quotient ^ sign) - sign);
  });
}

}  // namespace hearth
