#include "master/optimizer/estimate.h"

#include <algorithm>
#include <cmath>

#include "common/sources/source.h"
#include "master/optimizer/costs.h"
#include "master/optimizer/selectivity.h"

namespace hearth {
namespace {

using namespace optimizer;

constexpr double kUnknownRows = 1e7;  // Too many to broadcast.
constexpr double kMostRows = 1e100;

using Inputs = std::span<const Estimate* const>;

ColumnEstimate KnownColumn(const Type& type, const ColumnStatistics& known, double rows) {
  ColumnEstimate column = UnknownColumn(type, rows);
  if (const double min = NumberOf(known.min), max = NumberOf(known.max); min <= max) {
    column.min = min;
    column.max = max;
  }
  if (known.distinct) column.distinct = std::clamp(*known.distinct, 1.0, column.table_rows);
  column.guessed = !known.distinct;
  if (const double values = column.max - column.min + 1;
      column.has_range() && !type.IsReal() && values <= column.distinct) {
    column.distinct = values;
    column.guessed = false;
  }
  column.domain = column.distinct;
  column.null_fraction = std::min(1.0, known.nulls.value_or(0) / column.table_rows);
  column.bytes = known.average_bytes.value_or(column.bytes);
  return column;
}

Estimate OfTable(const Statistics& statistics, const std::vector<int>& fields, const Attributes& output) {
  constexpr double kUnknownRowBytes = 64;
  Estimate estimate{
      .rows = statistics.rows.value_or(statistics.bytes ? *statistics.bytes / kUnknownRowBytes : kUnknownRows)};
  for (size_t i = 0; i < output.size(); ++i) {
    const bool known = i < fields.size() && fields[i] < std::ssize(statistics.columns);
    estimate.columns.push_back(
        KnownColumn(output[i].type, known ? statistics.columns[fields[i]] : ColumnStatistics(), estimate.rows));
    estimate.columns.back().from_scan = true;
  }
  estimate.fixed_work = estimate.rows * cost::kTest;
  estimate.reducible_work = estimate.rows * cost::kColumn * static_cast<double>(output.size());
  return estimate;
}

Estimate OfValues(const Values& values) {
  Estimate estimate{.rows = static_cast<double>(values.rows.rows)};
  for (const Attribute& column : values.output) {
    estimate.columns.push_back(UnknownColumn(column.type, estimate.rows));
    estimate.columns.back().table_rows = kUnknownRows;  // A list of values is no table that keys refer to.
  }
  return estimate;
}

// Estimates one operator from its inputs.
class OperatorEstimator {
 public:
  OperatorEstimator(const Plan& plan, Inputs inputs) : plan_(plan), inputs_(inputs), input_rows_(inputs[0]->rows) {
    result_.rows = input_rows_;
    for (size_t i = 0; i < inputs.size(); ++i) {
      if (!plan.As<Union>()) AddEstimates(plan.inputs[i]->output, *inputs[i], columns_);
      result_.fixed_work += inputs[i]->fixed_work;
      result_.reducible_work += inputs[i]->reducible_work;
    }
  }

  Estimate Run() {
    std::visit([this](const auto& node) { Apply(node); }, plan_.node);
    result_.rows = std::min(result_.rows, kMostRows);
    result_.columns.reserve(plan_.output.size());
    for (const Attribute& attribute : plan_.output) {
      const auto found = columns_.find(attribute.id);
      result_.columns.push_back(found == columns_.end() ? UnknownColumn(attribute.type, result_.rows) : found->second);
      result_.columns.back().distinct = std::clamp(result_.rows, 1.0, std::max(1.0, result_.columns.back().distinct));
    }
    return std::move(result_);
  }

 private:
  template <typename Node>
  void Apply(const Node&) {}

  void Apply(const Filter& filter) {
    const double share = ApplyPredicate(*filter.condition, columns_);
    Thin(0, share);
    result_.rows = std::max(std::min(1.0, input_rows_), input_rows_ * share);
    // A scan decodes only the rows that pass.
    if (plan_.input()->inputs.empty()) result_.reducible_work *= share;
    result_.reducible_work += input_rows_ * cost::kTest * static_cast<double>(Conjuncts(filter.condition).size());
  }

  void Apply(const Project& project) { Define(project.columns); }

  void Apply(const Expand& expand) {
    result_.rows *= static_cast<double>(expand.projections.size());
    for (size_t i = 0; i < expand.output.size(); ++i) {
      ColumnEstimate widest;
      for (const Exprs& projection : expand.projections) {
        const ColumnEstimate column = EstimateExpr(*projection[i], columns_, input_rows_);
        if (column.distinct >= widest.distinct) widest = column;
      }
      widest.distinct = widest.domain = std::max(widest.distinct, static_cast<double>(expand.projections.size()));
      columns_[expand.output[i].id] = widest;
    }
    StopFilters();
  }

  void Apply(const Join& join) {
    using enum JoinKind;
    const double right_rows = inputs_[1]->rows;
    const Exprs conditions = MatchConditions(join);
    const ColumnSet right = ColumnsOf(*plan_.inputs[1]);
    const MatchEstimate match = EstimateMatch(conditions, columns_, right, right_rows);
    result_.rows = input_rows_ * RowsPerLeftRow(join.kind == kRight ? kInner : join.kind, match, right_rows);
    result_.rows =
        std::max(result_.rows, join.kind == kRight || join.kind == kFull ? right_rows : std::min(1.0, input_rows_));
    if (join.kind == kInner || join.kind == kSemi) {
      Thin(0, result_.rows / std::max(1.0, input_rows_));
      Thin(1, result_.rows / std::max(1.0, right_rows));
      for (const ExprPtr& condition : conditions) ShareDistinct(AsJoinKey(condition, right));
    }
    result_.reducible_work += result_.rows * cost::kColumn * static_cast<double>(plan_.output.size());
    result_.fixed_work += (join.build_left ? input_rows_ : right_rows) * cost::kBuild;
  }

  void Apply(const Aggregate& aggregate) {
    Define(aggregate.keys);
    std::vector<ColumnEstimate> keys;
    for (const NamedExpr& key : aggregate.keys) keys.push_back(columns_[key.attribute.id]);
    result_.rows = EstimateGroups(keys, input_rows_);
    result_.reducible_work += input_rows_ * GroupingCost(keys, aggregate.aggregates.size());
    for (const NamedExpr& call : aggregate.aggregates) columns_[call.attribute.id] = OfAggregateCall(*call.expr);
  }

  ColumnEstimate OfAggregateCall(const Expr& call) const {
    ColumnEstimate result = UnknownColumn(call.type, result_.rows);
    if (call.args.empty() || (call.name != "sum" && call.name != "min" && call.name != "max")) return result;
    const ColumnEstimate arg = EstimateExpr(*call.args[0], columns_, input_rows_);
    const double terms = call.name == "sum" ? input_rows_ / result_.rows : 1;
    if (arg.has_range() && call.type.scale() == call.args[0]->type.scale()) {
      result.min = arg.min * terms;
      result.max = arg.max * terms;
    }
    return result;
  }

  void Apply(const Window&) {
    result_.reducible_work += input_rows_ * cost::kSort;
    StopFilters();
  }

  void Apply(const Generate&) {
    constexpr double kElements = 4;
    result_.rows *= kElements;
  }

  void Apply(const Sort& sort) {
    if (sort.limit) Apply(Limit{.count = sort.limit});
  }

  void Apply(const Limit& limit) {
    result_.rows = std::max(0.0, input_rows_ - static_cast<double>(limit.offset));
    if (limit.count) result_.rows = std::min(result_.rows, static_cast<double>(*limit.count));
    StopFilters();
  }

  void Apply(const Union& all) {
    for (const Estimate* input : inputs_.subspan(1)) result_.rows += input->rows;
    for (size_t i = 0; i < all.output.size(); ++i) {
      ColumnEstimate merged = inputs_[0]->columns[i];
      for (const Estimate* input : inputs_.subspan(1)) Merge(input->columns[i], merged);
      columns_[all.output[i].id] = merged;
    }
  }

  static void Merge(const ColumnEstimate& column, ColumnEstimate& merged) {
    const bool ranges = merged.has_range() && column.has_range();
    // Values from ranges that overlap are taken to be the same ones.
    const bool overlap = ranges && column.min <= merged.max && merged.min <= column.max;
    merged.distinct = overlap ? std::max(merged.distinct, column.distinct) : merged.distinct + column.distinct;
    merged.domain = overlap ? std::max(merged.domain, column.domain) : merged.domain + column.domain;
    merged.table_rows += column.table_rows;
    merged.bytes = std::max(merged.bytes, column.bytes);
    merged.min = ranges ? std::min(merged.min, column.min) : 0;
    merged.max = ranges ? std::max(merged.max, column.max) : -1;
  }

  void Apply(const Shared& shared) {
    for (size_t i = 0; i < shared.output.size(); ++i) columns_[shared.output[i].id] = inputs_[0]->columns[i];
    StopFilters();
  }

  void Define(const std::vector<NamedExpr>& columns) {
    for (const NamedExpr& column : columns) {
      const ColumnEstimate defined = EstimateExpr(*column.expr, columns_, input_rows_);
      columns_[column.attribute.id] = defined;
    }
  }

  // Only `share` of the rows of one input go on.
  void Thin(size_t side, double share) {
    const Estimate& input = *inputs_[side];
    for (size_t i = 0; i < input.columns.size() && share < 1; ++i) {
      double& distinct = columns_[plan_.inputs[side]->output[i].id].distinct;
      distinct = std::min(distinct, DistinctAfterSampling(input.columns[i].distinct, input.rows, share));
    }
  }

  void ShareDistinct(const std::optional<JoinKey>& key) {
    if (!key || !key->left->is_column() || !key->right->is_column()) return;
    const double fewer = std::min(columns_[key->left->column].distinct, columns_[key->right->column].distinct);
    columns_[key->left->column].distinct = fewer;
    columns_[key->right->column].distinct = fewer;
  }

  // The filters of joins above cannot pass this operator.
  void StopFilters() {
    for (auto& [id, column] : columns_) column.from_scan = false;
  }

  const Plan& plan_;
  const Inputs inputs_;
  const double input_rows_;
  ColumnEstimates columns_;  // The inputs', and then those that the operator adds.
  Estimate result_;
};

}  // namespace

double Estimate::bytes() const {
  double row_bytes = 0;
  for (const ColumnEstimate& column : columns) row_bytes += column.bytes;
  return rows * std::max(1.0, row_bytes);
}

void Estimator::SetActual(const PlanPtr& plan, double rows, double bytes, const PlanPtr& origin) {
  const bool has_origin = origin && origin->output.size() == plan->output.size();
  Estimate actual = has_origin ? Of(origin) : OfTable({.rows = rows}, {}, plan->output);
  actual.rows = rows;
  const double correction = rows > 0 ? bytes / actual.bytes() : 1;
  for (ColumnEstimate& column : actual.columns) {
    column.bytes *= correction;
    column.distinct = std::clamp(rows, 1.0, column.distinct);
  }
  *known_.try_emplace(plan, std::make_unique<Estimate>()).first->second = std::move(actual);
}

const Estimate& Estimator::Of(const PlanPtr& plan) {
  if (const auto found = known_.find(plan); found != known_.end()) return *found->second;
  auto estimate = std::make_unique<Estimate>(Compute(*plan));
  return *(known_[plan] = std::move(estimate));
}

Estimate Estimator::Compute(const Plan& plan) {
  if (const Values* values = plan.As<Values>()) return OfValues(*values);
  if (const CacheScan* scan = plan.As<CacheScan>(); scan && scan->statistics) {
    return OfTable(*scan->statistics, scan->fields, scan->output);
  }
  if (const Scan* scan = plan.As<Scan>(); scan && scan->source) {
    std::shared_ptr<const Statistics>& statistics = source_statistics_[scan->source];
    if (!statistics) statistics = std::make_shared<Statistics>(scan->source->EstimateStatistics());
    return OfTable(*statistics, scan->fields, scan->output);
  }
  if (plan.inputs.empty()) return OfTable({}, {}, plan.output);
  std::vector<const Estimate*> inputs;
  for (const PlanPtr& input : plan.inputs) inputs.push_back(&Of(input));
  return OperatorEstimator(plan, inputs).Run();
}

}  // namespace hearth
