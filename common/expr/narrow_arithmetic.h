#pragma once

#include <functional>

#include "common/column/column.h"
#include "common/expr/expr.h"

namespace hearth {

// Computes a call in the narrowest lanes and with no checks, or returns null if its arguments' ranges do not prove
// that nothing overflows or rounds.
using NarrowKernel = std::function<ColumnPtr(std::span<const ColumnPtr> args)>;

// Unset unless `call` is an addition, subtraction, multiplication or cast of suitable types.
NarrowKernel MakeNarrowKernel(const Expr& call);

}  // namespace hearth
