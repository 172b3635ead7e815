#pragma once

#include <optional>

#include "common/expr/function.h"

namespace hearth {

enum class Comparison : uint8_t { kEqual, kNotEqual, kLess, kLessOrEqual, kGreater, kGreaterOrEqual };

// Absent for any other function, "<=>" included.
std::optional<Comparison> ComparisonNamed(std::string_view name);
// The comparison that holds with the operands swapped.
Comparison Mirror(Comparison comparison);
// Whether the comparison holds, given a three-way comparison's result.
bool Holds(Comparison comparison, int order);
// A boolean column. Both inputs have one type.
ColumnPtr CompareColumns(Comparison comparison, const ColumnPtr& a, const ColumnPtr& b);

// The kernel of a comparison, "not", "isnull", "isnotnull", or an "in" whose list is literals, which is then given
// its first argument alone. Unset for other calls.
Kernel MakePredicateKernel(const Expr& call);

}  // namespace hearth
