#pragma once

#include "common/plan/plan.h"

namespace hearth {

// As EXPLAIN shows it: "((a#1 + 2) > b#3)". Very long expressions are cut short with "...".
std::string PrintExpr(const Expr& expr);
// Separated by commas.
std::string PrintExprs(const Exprs& exprs);
// "[a#1, b#3]"
std::string PrintAttributes(const Attributes& attributes);
// "a#1 ASC NULLS FIRST, b#3 DESC NULLS LAST"
std::string PrintSortKeys(const std::vector<SortKey>& keys);
// What follows the operator's name in PrintNode: "[a#1], [b#3], Inner, BuildRight".
std::string PrintNodeDetails(const Plan& plan);
// One line, without its inputs: "Filter (a#1 > 2)".
std::string PrintNode(const Plan& plan);

// Returns the line for a node. It may add to PrintNode's, or give an operator another name.
using NodePrinter = std::function<std::string(const Plan&)>;
// A tree drawn as Spark draws it, each line ending in a newline. The input of a Shared node appears once.
std::string PrintPlan(const PlanPtr& plan, const NodePrinter& print_node = PrintNode);

}  // namespace hearth
