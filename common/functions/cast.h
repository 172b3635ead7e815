#pragma once

#include "common/expr/function.h"

namespace hearth {

inline constexpr ErrorClass kNumericOutOfRange{"NUMERIC_VALUE_OUT_OF_RANGE.WITH_SUGGESTION", "22003",
                                               ErrorKind::kArithmetic};
inline constexpr ErrorClass kCastOverflow{"CAST_OVERFLOW", "22003", ErrorKind::kArithmetic};

// Converts its first argument. The types are ones that BindCast accepts.
Kernel MakeCastKernel(const Type& from, const Type& to, EvalMode mode, const EvalContext& context);

// The low bits of `value` as the integer `type` reads them, as Java's arithmetic leaves it.
Int128 WrapAround(Int128 value, const Type& type);
// As Java converts: toward zero, stopping at the ends of the range, and 0 for NaN.
int64_t SaturatingLong(double value);

}  // namespace hearth
