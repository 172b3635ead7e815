#pragma once

#include <optional>

#include "common/plan/plan.h"

namespace hearth {

// An Aggregate in two steps, both made of ordinary aggregate calls.
struct SplitAggregate {
  // Takes the original's input. Its keys come first, one for each of the original's.
  Aggregate partial;
  // Takes any number of partial results, by the ids of `partial`.
  Aggregate merge;
  // Applied to the output of `merge`, gives the original's ids and types. Empty if `merge` does that itself.
  std::vector<NamedExpr> finish;

  // `merge` and `finish` over `partials`.
  PlanPtr Finish(PlanPtr partials) const;
};

// Absent if some call, such as a DISTINCT one, cannot be computed in parts.
std::optional<SplitAggregate> SplitInTwo(const Aggregate& aggregate);

}  // namespace hearth
