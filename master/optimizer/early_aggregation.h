#pragma once

#include "master/optimizer/join_search.h"
#include "master/optimizer/split_aggregate.h"

namespace hearth::optimizer {

// An aggregation whose first step runs below some of the joins that feed it.
struct EarlyAggregation {
  PlanPtr joins;         // In no good order yet. One of their inputs is the first step.
  SplitAggregate steps;  // Its Finish takes `joins`.
};

// `aggregate` reads the columns of `graph`. Absent unless this is exact, and clearly cheaper than search.best().
std::optional<EarlyAggregation> AggregateEarly(const Aggregate& aggregate, const JoinGraph& graph,
                                               const JoinSearch& search, const FunctionRegistry& functions);

}  // namespace hearth::optimizer
