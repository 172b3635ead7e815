// The operators that compute columns: Project, Expand and Generate.

#include <algorithm>
#include <mutex>

#include "common/column/reshape.h"
#include "worker/exec/execution.h"
#include "worker/exec/lane_evaluators.h"

namespace hearth {
namespace {

class PickOperator : public Operator {
 public:
  explicit PickOperator(std::vector<size_t> picked) : picked_(std::move(picked)) {}

  StatusOr<bool> Process(Batch batch, int, RowPosition, const BatchConsumer& emit) override {
    Batch result{.rows = batch.rows};
    result.columns.reserve(picked_.size());
    for (const size_t index : picked_) result.columns.push_back(batch.columns[index]);
    return emit(std::move(result));
  }

 private:
  std::vector<size_t> picked_;
};

// Yields a batch for each `width` of its expressions, so that projections share what they have in common.
class ComputeOperator : public Operator {
 public:
  ComputeOperator(Exprs exprs, size_t projections, const Attributes& input, const EvalContext& context)
      : projections_(projections), width_(exprs.size() / projections), evaluators_(std::move(exprs), input, context) {}

  StatusOr<bool> Process(Batch batch, int lane, RowPosition position, const BatchConsumer& emit) override {
    HEARTH_ASSIGN_OR_RETURN(Columns columns, evaluators_.Evaluate(batch, lane, position));
    for (size_t i = 0; i < projections_; ++i) {
      const auto first = std::make_move_iterator(columns.begin() + i * width_);
      HEARTH_ASSIGN_OR_RETURN(const bool more, emit({Columns(first, first + width_), batch.rows}));
      if (!more) return false;
    }
    return true;
  }

 private:
  size_t projections_;
  size_t width_;
  LaneEvaluators evaluators_;
};

// Gives another operator the number of each batch's first row within its partition, rather than within its morsel.
class RowNumbering : public Operator {
 public:
  explicit RowNumbering(std::shared_ptr<Operator> numbered) : numbered_(std::move(numbered)) {}

  StatusOr<bool> Process(Batch batch, int lane, RowPosition position, const BatchConsumer& emit) override {
    {
      const std::lock_guard lock(mutex_);
      position.row = (rows_[position.partition] += batch.rows) - batch.rows;
    }
    return numbered_->Process(std::move(batch), lane, position, emit);
  }

 private:
  std::shared_ptr<Operator> numbered_;
  std::mutex mutex_;
  absl::flat_hash_map<int32_t, int64_t> rows_;
};

// Its input ends with the list, and its output with the position and the element.
class GenerateOperator : public Operator {
 public:
  explicit GenerateOperator(bool outer) : outer_(outer) {}

  StatusOr<bool> Process(Batch batch, int, RowPosition, const BatchConsumer& emit) override {
    const ColumnPtr lists = batch.columns.back();
    batch.columns.pop_back();
    const auto* offsets = lists->flat().offsets.data<Offset>();
    const ColumnPtr& values = lists->flat().children[0];
    for (size_t row = 0, done = 0; row < batch.rows;) {
      Array<RowIndex> rows(kBatchRows), elements(kBatchRows), positions(kBatchRows);
      const Buffer missing = outer_ ? Buffer::Filled(kBatchRows, 0) : Buffer();
      size_t count = 0;
      while (row < batch.rows && count < kBatchRows) {
        const Offset* ends = offsets + lists->FlatRow(row);
        const size_t length = (ends[1] - ends[0]) * !lists->IsNull(row), total = std::max<size_t>(length, outer_);
        const size_t taken = std::min(total - done, kBatchRows - count);
        WriteRun(rows.data() + count, taken, row, 0);
        WriteRun(positions.data() + count, taken, done, 1);
        WriteRun(elements.data() + count, taken, ends[0] + done, 1);
        if (outer_) missing.data()[count] = length == 0;
        count += taken;
        done += taken;
        if (done == total) ++row, done = 0;
      }
      if (count == 0) break;
      Batch result = Take(batch, Rows(rows).first(count));
      result.columns.push_back(MakeNarrowIntegers(count, sizeof(RowIndex), positions.Release(), missing));
      // Elements that follow each other stay as they are, which the operators above take fastest.
      const bool in_place = lists->is_flat() && !outer_ && elements[count - 1] - elements[0] + 1 == count;
      result.columns.push_back(
          in_place ? Slice(values, elements[0], count)
                   : MakeDictionary(values, MakeNarrowIntegers(count, sizeof(RowIndex), elements.Release(), missing)));
      HEARTH_ASSIGN_OR_RETURN(const bool more, emit(std::move(result)));
      if (!more) return false;
    }
    return true;
  }

 private:
  // Writes whole blocks, which the padding allows, so that short lists of any length take the same branches.
  static void WriteRun(RowIndex* out, size_t count, RowIndex first, RowIndex step) {
    constexpr RowIndex kBlock = 8;
    size_t at = 0;
    do {
      for (RowIndex i = 0; i < kBlock; ++i) out[at + i] = first + i * step;
      first += kBlock * step;
    } while ((at += kBlock) < count);
  }

  bool outer_;
};

void AppendComputation(Pipeline& pipeline, const Exprs& exprs, size_t projections, const EvalContext& context,
                       Attributes output, Counters* counters) {
  const auto numbers_rows = [](const ExprPtr& expr) {
    return AnyNode(*expr, [](const Expr& node) { return node.IsCall("monotonically_increasing_id"); });
  };
  std::shared_ptr<Operator> op = std::make_shared<ComputeOperator>(exprs, projections, pipeline.output, context);
  if (std::ranges::any_of(exprs, numbers_rows)) {
    op = std::make_shared<RowNumbering>(op);
    for (Stream& stream : pipeline.streams) stream.numbers_rows = true;
  }
  pipeline.Append(op, std::move(output), counters);
}

}  // namespace

void AppendProjection(Pipeline& pipeline, const Exprs& exprs, const EvalContext& context, Attributes output,
                      Counters* counters) {
  for (size_t i = output.size(); i < exprs.size(); ++i) output.push_back(NameExpr("", exprs[i]).attribute);
  if (!std::ranges::all_of(exprs, &Expr::is_column))
    return AppendComputation(pipeline, exprs, 1, context, std::move(output), counters);
  absl::flat_hash_map<ColumnId, size_t> positions;
  for (size_t i = 0; i < pipeline.output.size(); ++i) positions.emplace(pipeline.output[i].id, i);
  std::vector<size_t> picked;
  bool unchanged = !counters && exprs.size() == pipeline.output.size();
  for (const ExprPtr& expr : exprs) {
    const auto found = positions.find(expr->column);
    picked.push_back(found != positions.end() ? found->second : pipeline.IndexOf(expr->column));
    unchanged &= picked.back() + 1 == picked.size();
  }
  if (unchanged) {
    pipeline.output = std::move(output);
  } else {
    pipeline.Append(std::make_shared<PickOperator>(std::move(picked)), std::move(output), counters);
  }
}

StatusOr<Pipeline> StartProject(Execution& execution, const Plan& plan, const Demand& demand) {
  const std::vector<NamedExpr>& columns = plan.As<Project>()->columns;
  Demand below;
  Exprs exprs;
  Attributes output;
  bool deterministic = true;
  for (const NamedExpr& column : columns) {
    if (!demand.columns.contains(column.attribute.id)) continue;
    below.Add(*column.expr);
    exprs.push_back(column.expr);
    output.push_back(column.attribute);
    deterministic &= IsDeterministic(*column.expr);
  }
  // Dropping rows sooner would change which random numbers the others get.
  if (deterministic) below.filters = demand.FiltersThrough(columns);
  HEARTH_ASSIGN_OR_RETURN(Pipeline pipeline, execution.Start(plan.input(), std::move(below)));
  AppendProjection(pipeline, exprs, execution.eval(), std::move(output), &execution.counters(plan));
  return pipeline;
}

StatusOr<Pipeline> StartExpand(Execution& execution, const Plan& plan, const Demand& demand) {
  const std::vector<Exprs>& projections = plan.As<Expand>()->projections;
  Demand below;
  Exprs exprs;
  for (const Exprs& projection : projections) {
    for (size_t i = 0; i < projection.size(); ++i) {
      if (demand.columns.contains(plan.output[i].id)) below.Add(*exprs.emplace_back(projection[i]));
    }
  }
  if (projections.empty()) return Pipeline{.output = plan.output};
  HEARTH_ASSIGN_OR_RETURN(Pipeline pipeline, execution.Start(plan.input(), std::move(below)));
  AppendComputation(pipeline, exprs, projections.size(), execution.eval(), demand.Among(plan.output),
                    &execution.counters(plan));
  return pipeline;
}

StatusOr<Pipeline> StartGenerate(Execution& execution, const Plan& plan, const Demand& demand) {
  const Generate& generate = *plan.As<Generate>();
  Attributes output = demand.Among(plan.input()->output);
  Exprs exprs = ColumnRefs(output);
  exprs.push_back(generate.list);
  HEARTH_ASSIGN_OR_RETURN(Pipeline pipeline, execution.StartComputing(plan.input(), exprs));
  output.push_back(generate.position.value_or(Attribute{NewColumnId(), "", TypeId::kInt}));
  output.push_back(generate.element);
  pipeline.Append(std::make_shared<GenerateOperator>(generate.outer), std::move(output), &execution.counters(plan));
  return pipeline;
}

}  // namespace hearth
