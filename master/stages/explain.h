#pragma once

#include "master/stages/stage_graph.h"

namespace hearth {

// "1.5 MiB"
std::string FormatBytes(double bytes);
// "1 task", "2 tasks"
std::string CountOf(int64_t count, std::string_view noun);
// "Exchange hashpartitioning(a#1, 200)"
std::string DescribeExchange(const Repartition& how);

// The operators of all stages as one tree, from the last stage down.
std::string ExplainStages(const StageGraph& graph);
// A tree of numbered names, and then each operator's details.
std::string ExplainFormatted(const StageGraph& graph);
// The tree with what each operator did. `reports` has an entry for each stage.
std::string ExplainMeasured(const StageGraph& graph, const std::vector<const StageReport*>& reports);
// That tree, then the tasks and the totals.
std::string ExplainAnalyzed(const StageGraph& graph, const std::vector<const StageReport*>& reports);
// A plan with the estimated size of each node.
std::string ExplainCost(const PlanPtr& plan);

}  // namespace hearth
