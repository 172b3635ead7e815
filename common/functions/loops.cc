#include "common/functions/loops.h"

#include <hwy/base.h>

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
  return MapNumbers<int64_t>(integers, [by, positive = adds(Rounding::kCeiling), negative = adds(Rounding::kFloor),
                                        to_even = rounding == Rounding::kHalfEven && whole % 2 == 0](int64_t value) {
    const auto sign = static_cast<uint64_t>(value >> 63);
    const uint64_t raised = (value ^ sign) - sign + (positive ^ ((positive ^ negative) & sign));
    uint64_t quotient = by.Divide(raised);
    if (to_even) quotient -= quotient & (quotient * by.GetDivisor() == raised);
    return static_cast<int64_t>((quotient ^ sign) - sign);
  });
}

}  // namespace hearth
