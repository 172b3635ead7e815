#pragma once

#include "common/expr/function.h"

namespace hearth {

// Speeds up the kernel of a call whose only argument that is not a literal is a date. A column has few distinct
// days, so `kernel` runs once for each day of their range, and rows look their results up. Other calls keep `kernel`.
Kernel TabulateDates(Kernel kernel, const Expr& call);

}  // namespace hearth
