#pragma once

#include "common/expr/function.h"

namespace hearth {

// Computes expressions over batches. It remembers results for the dictionaries it meets, so each thread has its own.
class Evaluator {
 public:
  // Column i of each batch is input[i]. What several of `exprs` have in common is computed once.
  static StatusOr<std::unique_ptr<Evaluator>> Make(const Exprs& exprs, std::span<const ColumnId> input,
                                                   const EvalContext& context);
  virtual ~Evaluator() = default;
  // A column for each expression.
  virtual StatusOr<Columns> Evaluate(const Batch& batch, RowPosition position = {}) = 0;
};

// The value of an expression that reads no column.
StatusOr<Value> EvaluateConstant(const ExprPtr& expr, const EvalContext& context);

}  // namespace hearth
