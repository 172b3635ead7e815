#pragma once

#include "common/column/selection.h"
#include "common/expr/evaluator.h"
#include "worker/exec/execution.h"

namespace hearth {

// A batch whose columns cost something to get, so that each is asked for as late and as little as can be.
class LazyBatch {
 public:
  virtual ~LazyBatch() = default;
  virtual StatusOr<ColumnPtr> Get(size_t column, const Selection& rows) = 0;
  StatusOr<Batch> Get(std::span<const size_t> columns, const Selection& rows);
};

// Finds the rows that pass some conditions and key filters. It learns which are cheap and drop most, runs those first,
// and rests key filters that drop little. Each lane has its own.
class RowFilter {
 public:
  // Key filters on columns that `input` lacks are ignored.
  static StatusOr<std::unique_ptr<RowFilter>> Make(const Exprs& conditions, const std::vector<ColumnFilter>& filters,
                                                   const Attributes& input, const EvalContext& context);
  StatusOr<Selection> Apply(LazyBatch& batch, size_t rows, RowPosition position);

 private:
  struct Term {
    size_t written_order = 0;
    std::vector<size_t> columns;
    std::unique_ptr<Evaluator> condition;
    std::shared_ptr<const KeyFilter> key_filter;
    double cost = 1;  // For each row, with a comparison of integers as 1.
    bool reads_text = false;
    double rows_in = 1;
    double rows_out = 0.5;

    double pass_rate() const { return rows_out / rows_in; }
  };

  Status ApplyTerm(Term& term, LazyBatch& batch, RowPosition position, Selection& selection) const;

  std::vector<Term> terms_;
  bool as_written_ = false;  // Each term sees only rows that passed those written before it.
  size_t batches_ = 0;
};

}  // namespace hearth
