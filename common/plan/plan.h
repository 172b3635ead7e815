#pragma once

#include <variant>

#include "common/plan/nodes.h"

namespace hearth {

using PlanPtr = std::shared_ptr<const Plan>;
using Plans = std::vector<PlanPtr>;
using PlanNode = std::variant<Scan, CacheScan, StageInput, Values, Filter, Project, Expand, Join, Aggregate, Window,
                              Generate, Sort, Limit, Union, Repartition, Hint, Shared>;

// A resolved plan, from the analyzer's output down to the fragment that a worker runs. Immutable.
struct Plan {
  PlanNode node;
  Plans inputs;
  Attributes output;

  template <typename Node>
  const Node* As() const {
    return std::get_if<Node>(&node);
  }
  const PlanPtr& input() const { return inputs[0]; }
};

// Works out the output, with the nullability that outer joins add.
PlanPtr MakePlan(PlanNode node, Plans inputs = {});
// `plan` itself if the inputs are the ones it has.
PlanPtr WithInputs(const PlanPtr& plan, Plans inputs);

// The expressions in one node.
Exprs ExprsOf(const Plan& plan);
// Replaces each of them. `plan` itself if none changes.
PlanPtr MapExprs(const PlanPtr& plan, const std::function<ExprPtr(const ExprPtr&)>& rewrite);

std::vector<ColumnId> IdsOf(const Attributes& attributes);
Schema SchemaOf(const Attributes& attributes);
// With new ids.
Attributes AttributesOf(const Schema& schema);
NamedExpr PassThrough(const Attribute& attribute);
// As a new column.
NamedExpr NameExpr(std::string name, ExprPtr expr);

}  // namespace hearth
