#pragma once

#include "common/expr/evaluator.h"
#include "common/plan/plan.h"
#include "worker/exec/pipeline.h"

namespace hearth {

// Expressions that any lane may compute.
class LaneEvaluators {
 public:
  LaneEvaluators(Exprs exprs, const Attributes& input, const EvalContext& context)
      : exprs_(std::move(exprs)), input_(IdsOf(input)), context_(context) {}

  StatusOr<Columns> Evaluate(const Batch& batch, int lane, RowPosition position = {}) {
    HEARTH_ASSIGN_OR_RETURN(Evaluator * evaluator,
                            lanes_.Get(lane, [this] { return Evaluator::Make(exprs_, input_, context_); }));
    return evaluator->Evaluate(batch, position);
  }

 private:
  Exprs exprs_;
  std::vector<ColumnId> input_;
  const EvalContext& context_;
  PerLane<Evaluator> lanes_;
};

}  // namespace hearth
