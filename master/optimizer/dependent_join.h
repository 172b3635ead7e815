#pragma once

#include "master/optimizer/rewriting.h"

// Removes the references that one plan, `right`, makes to the columns of another, `left`. Neither holds a subquery.
// References to queries further out stay as they are.
namespace hearth::optimizer {

// The rows of `right` that meet `conditions` for a row of `left` are those that the original yielded for that row.
// Both plans keep their columns, and may have more.
struct Unnested {
  PlanPtr left;
  PlanPtr right;
  Exprs conditions;
};

StatusOr<Unnested> Unnest(const PlanPtr& left, const PlanPtr& right, const EvalContext& context);

bool HasExactlyOneRow(const Plan& plan);
// Each row of `left` with the columns of `right`, which must have exactly one row, and perhaps others.
StatusOr<PlanPtr> JoinOneRow(const PlanPtr& left, const PlanPtr& right, const EvalContext& context);

}  // namespace hearth::optimizer
