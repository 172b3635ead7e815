#pragma once

#include "master/optimizer/optimizer.h"

// The optimizer's passes. Each keeps the rows of a plan, and its columns with their ids and order.
namespace hearth::optimizer {

// Folds constants and simplifies every expression, in subqueries too.
PlanPtr SimplifyExprs(const PlanPtr& plan, const EvalContext& context);

// Turns subqueries and lateral joins into plain joins, and right joins into left joins. The passes below need that.
StatusOr<PlanPtr> RemoveSubqueries(const PlanPtr& plan, const EvalContext& context);

// Fails if a constant that the result needs could not be folded, as Spark does even where there is no row to compute it
// for.
Status CheckConstants(const PlanPtr& plan, const EvalContext& context);

// Makes aggregations that are written more than once Shared.
PlanPtr ShareRepeatedSubplans(const PlanPtr& plan);
// Replaces a Shared node by its input where there is no other use.
PlanPtr InlineSingleUses(const PlanPtr& plan);
// Also where the input only streams rows, and so gains more from each use's filters than from running once.
PlanPtr InlineStreamingSubplans(const PlanPtr& plan);
// Where every use of a Shared subplan is filtered, puts the OR of the filters inside it, or inlines it if that is
// cheaper. PushFilters must run before, and again if the plan changes.
PlanPtr FilterSharedSubplans(const PlanPtr& plan, const EvalContext& context);

// Moves each predicate as far down as it can go. The optional part adds implied ones and makes outer joins inner.
PlanPtr PushFilters(const PlanPtr& plan, const EvalContext& context, const OptimizerOptions& options = {});

// Drops the columns that nothing reads, and the operators that only made those.
PlanPtr PruneColumns(const PlanPtr& plan);

// Lets a Project or an Aggregate at the top of `plan` compute what the Project below it does.
PlanPtr AbsorbProject(const PlanPtr& plan);
// Merges dozens of stacked projections, as withColumn calls make, so that no later pass copies each with all its
// columns.
PlanPtr MergeTallProjections(const PlanPtr& plan);
// Rules that look at a node and its inputs: merged projections, limits, needless sorts, empty inputs.
PlanPtr ApplyLocalRules(const PlanPtr& plan);

// Makes the coarser of an aggregate's grouping sets from the groups of finer ones.
PlanPtr CascadeGroupingSets(const PlanPtr& plan);
// Groups by the arguments of DISTINCT calls first, where those have many values.
PlanPtr SplitDistinctAggregates(const PlanPtr& plan);

// Chooses the order and the build sides of joins, and aggregates below them where that pays.
PlanPtr OrderJoins(const PlanPtr& plan, const EvalContext& context);

// Gives joins their keys and hints.
PlanPtr FinishJoins(const PlanPtr& plan);
// Tells each Scan of the filters and the limit right above it.
PlanPtr InformScans(const PlanPtr& plan);

}  // namespace hearth::optimizer
