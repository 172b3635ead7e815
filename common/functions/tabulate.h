#pragma once

#include "common/expr/function.h"

namespace hearth {

// These speed up the kernel of a call that has one argument that is not a literal, and gives NULL for NULL. `kernel`
// runs once for each value of a small range, and rows look their results up. Other calls keep `kernel`.

// For dates, and other integers while their range is small.
Kernel Tabulate(Kernel kernel, const Expr& call);

enum class DayResult : uint8_t { kFixed, kPlusTimeOfDay };
// For timestamps, where the result is the same all day on the session's clock, or else moves with the time of day.
Kernel TabulateByDay(Kernel kernel, const Expr& call, const EvalContext& context, DayResult result);

}  // namespace hearth
