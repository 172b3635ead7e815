#pragma once

#include "worker/exec/execution.h"

namespace hearth {

// Two ways in which a sort with a limit drops rows early. Both leave other sorts as they are.

// Where the sort reads a cache, finds the best values of its first keys alone, and gives the input with a condition on
// them. The other columns are then decoded for few rows. The result must outlive its pipeline.
StatusOr<PlanPtr> WithCutoff(Execution& execution, const Sort& sort, const PlanPtr& input, const Attributes& wanted);

// Drops the rows that are worse than enough others that their lane has seen. Batches start with the keys.
void AppendTopRowsFilter(const Execution& execution, const Sort& sort, Pipeline& pipeline);

}  // namespace hearth
