#include <algorithm>

#include "common/expr/predicates.h"
#include "worker/exec/row_filter.h"

namespace hearth {
namespace {

class ReadyBatch : public LazyBatch {
 public:
  explicit ReadyBatch(const Batch& batch) : batch_(batch) {}
  using LazyBatch::Get;
  StatusOr<ColumnPtr> Get(size_t column, const Selection& rows) override { return rows.Apply(batch_.columns[column]); }

 private:
  const Batch& batch_;
};

class FilterOperator : public Operator {
 public:
  FilterOperator(Exprs conditions, const Demand& demand, const Attributes& input, const EvalContext& context)
      : conditions_(std::move(conditions)), filters_(demand.filters), input_(input), context_(context) {
    for (size_t i = 0; i < input.size(); ++i) {
      if (demand.columns.contains(input[i].id)) kept_.push_back(i);
    }
  }

  StatusOr<bool> Process(Batch batch, int lane, RowPosition position, const BatchConsumer& emit) override {
    HEARTH_ASSIGN_OR_RETURN(RowFilter * filter, lanes_.Get(lane, [this] {
      return RowFilter::Make(conditions_, filters_, input_, context_);
    }));
    ReadyBatch ready(batch);
    HEARTH_ASSIGN_OR_RETURN(const Selection passed, filter->Apply(ready, batch.rows, position));
    if (passed.count() == 0) return true;
    HEARTH_ASSIGN_OR_RETURN(Batch result, ready.Get(kept_, passed));
    return emit(std::move(result));
  }

 private:
  Exprs conditions_;
  std::vector<ColumnFilter> filters_;
  Attributes input_;
  const EvalContext& context_;
  std::vector<size_t> kept_;
  PerLane<RowFilter> lanes_;
};

void AddCeilings(const ExprPtr& condition, Demand& demand) {
  for (const ExprPtr& term : Conjuncts(condition)) {
    if (term->kind != ExprKind::kCall || !ComparisonNamed(term->name)) continue;
    const size_t bound = term->args[1]->is_literal();
    const Expr& literal = *term->args[bound];
    const std::optional<ColumnId> column = SameValuesAs(*term->args[1 - bound]);
    if (!column || !literal.is_literal() || !literal.type.IsIntegral() || literal.value.is_null()) continue;
    const std::string_view below = bound ? "<" : ">", up_to = bound ? "<=" : ">=";
    if (term->name != below && term->name != up_to && term->name != "=") continue;
    demand.ceilings.emplace(*column, std::max<int64_t>(literal.value.int64(), 0) - (term->name == below));
  }
}

}  // namespace

void AppendFilter(Pipeline& pipeline, Exprs conditions, const Demand& demand, const EvalContext& context,
                  Counters* counters) {
  if (conditions.empty() && demand.filters.empty() && !counters) return;
  pipeline.Append(std::make_shared<FilterOperator>(std::move(conditions), demand, pipeline.output, context),
                  demand.Among(pipeline.output), counters);
}

StatusOr<Pipeline> StartFilter(Execution& execution, const Plan& plan, const Demand& demand) {
  const ExprPtr& condition = plan.As<Filter>()->condition;
  const bool deterministic = IsDeterministic(*condition);
  if (deterministic && plan.input()->As<CacheScan>()) return StartCacheScan(execution, *plan.input(), demand, &plan);
  Demand below = demand, here{.columns = demand.columns};
  below.Add(*condition);
  if (deterministic && plan.input()->As<Window>()) AddCeilings(condition, below);
  // Right above a leaf, conditions and key filters do best in one operator, which puts them in order.
  if (!deterministic || plan.input()->inputs.empty()) std::swap(below.filters, here.filters);
  HEARTH_ASSIGN_OR_RETURN(Pipeline pipeline, execution.Start(plan.input(), std::move(below)));
  AppendFilter(pipeline, Conjuncts(condition), here, execution.eval(), &execution.counters(plan));
  return pipeline;
}

}  // namespace hearth
