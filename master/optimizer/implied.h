#pragma once

#include "master/optimizer/rewriting.h"

// Predicates that follow from others. None of them can fail, so they may be tested on any row.
namespace hearth::optimizer {

// Appends predicates that the filters and inner joins near the top of `plan` make true for all its rows.
void CollectFacts(const Plan& plan, Exprs& facts);

// From a = b and a > 5 follows b > 5. Returns such predicates over `columns` that are not among `facts`.
Exprs ImpliedByEqualities(const Exprs& facts, const ColumnSet& columns);

// From (a = 1 AND b = 2) OR (a = 3 AND b = 4) follows a = 1 OR a = 3. Returns such predicates over `columns`.
Exprs ImpliedByBranches(const Exprs& predicates, const ColumnSet& columns, const EvalContext& context);

}  // namespace hearth::optimizer
