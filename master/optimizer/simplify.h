#pragma once

#include "common/expr/function.h"

namespace hearth::optimizer {

// An expression with the same type and values. A constant that fails is left to fail when a row reaches it.
// Comparisons come out with a literal on the right, and ANDs and ORs flat.
ExprPtr Simplify(const ExprPtr& expr, const EvalContext& context);

}  // namespace hearth::optimizer
