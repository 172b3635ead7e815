#include "worker/exec/execution.h"

#include <algorithm>
#include <chrono>

#include "common/column/reshape.h"
#include "worker/exec/collect.h"
#include "worker/exec/reservation.h"
#include "worker/exec/sources.h"

namespace hearth {
namespace {

void VisitInPreOrder(const Plan& root, const std::function<void(const Plan&)>& visit) {
  absl::flat_hash_set<int64_t> entered;
  const auto walk = [&](this const auto& self, const Plan& plan) -> void {
    visit(plan);
    if (const Shared* shared = plan.As<Shared>(); shared && !entered.insert(shared->id).second) return;
    for (const PlanPtr& input : plan.inputs) self(*input);
  };
  walk(root);
}

}  // namespace

Demand Demand::ForAll(const Attributes& columns) {
  Demand demand;
  for (const Attribute& column : columns) demand.columns.insert(column.id);
  return demand;
}

void Demand::Add(const Expr& expr) {
  AnyNode(expr, [this](const Expr& node) {
    if (node.is_column()) columns.insert(node.column);
    return false;
  });
}

Attributes Demand::Among(const Attributes& attributes) const {
  Attributes demanded;
  std::ranges::copy_if(attributes, std::back_inserter(demanded),
                       [&](const Attribute& a) { return columns.contains(a.id); });
  return demanded;
}

std::vector<ColumnFilter> Demand::FiltersThrough(const std::vector<NamedExpr>& named) const {
  std::vector<ColumnFilter> passed;
  for (const auto& [column, filter] : filters) {
    const auto found = std::ranges::find(named, column, [](const NamedExpr& item) { return item.attribute.id; });
    if (found == named.end()) continue;
    if (const std::optional<ColumnId> source = SameValuesAs(*found->expr)) passed.push_back({*source, filter});
  }
  return passed;
}

std::optional<ColumnId> SameValuesAs(const Expr& expr) {
  if (expr.is_column()) return expr.column;
  if (!expr.IsCall("cast")) return std::nullopt;
  const Type &from = expr.args[0]->type, &to = expr.type;
  const bool widens =
      from.IsExactNumeric() && to.IsExactNumeric() && from.scale() == to.scale() && to.range().Contains(from.range());
  return widens ? SameValuesAs(*expr.args[0]) : std::nullopt;
}

Exprs ColumnRefs(const Attributes& attributes) {
  Exprs refs;
  for (const Attribute& attribute : attributes) refs.push_back(MakeColumnRef(attribute));
  return refs;
}

Execution::Execution(const PlanPtr& fragment, const TaskContext& task) : task_(task) {
  size_t unions = 0;
  VisitInPreOrder(*fragment, [&](const Plan& node) {
    if (node.As<Union>()) union_numbers_.emplace(&node, unions++);
    if (const Shared* shared = node.As<Shared>()) shared_plans_.emplace(shared->id, node.input());
  });
}

StatusOr<Pipeline> Execution::Start(const PlanPtr& plan, Demand demand) {
  HEARTH_RETURN_IF_ERROR(task_.cancellation.Check());
  if (plan->As<Filter>()) return StartFilter(*this, *plan, demand);
  if (plan->As<Project>()) return StartProject(*this, *plan, demand);
  if (plan->As<CacheScan>()) return StartCacheScan(*this, *plan, demand, /*filter=*/nullptr);
  if (plan->As<Join>()) return StartJoin(*this, *plan, demand);
  if (plan->As<Aggregate>()) return StartAggregate(*this, *plan, demand);
  if (plan->As<Sort>()) return StartSort(*this, *plan, demand);
  if (plan->As<Window>()) return StartWindow(*this, *plan, demand);
  if (plan->As<Limit>()) return StartLimit(*this, *plan, demand);
  if (plan->As<Repartition>()) return StartRepartition(*this, *plan, demand);
  if (plan->As<Expand>()) return StartExpand(*this, *plan, demand);
  if (plan->As<Generate>()) return StartGenerate(*this, *plan, demand);
  if (plan->As<Union>()) return StartUnion(*plan, demand);
  if (plan->As<Shared>()) return StartShared(*plan, demand);
  if (plan->As<Hint>()) return Start(plan->input(), std::move(demand));

  std::shared_ptr<MorselSource> source;
  if (const Scan* scan = plan->As<Scan>()) {
    source = MakeSplitSource(std::get<ScanJob>(task_.inputs.at(scan->input)), task_, counters(*plan));
  } else if (const StageInput* input = plan->As<StageInput>()) {
    source = MakeBatchSource(std::get<HeldBatches>(task_.inputs.at(input->input)), &counters(*plan));
  } else {
    const Batch& rows = plan->As<Values>()->rows;
    source = MakeRowRangeSource(rows.rows, task_.home_partition,
                                [&rows](size_t begin, size_t count) { return Slice(rows, begin, count); });
  }
  Pipeline pipeline = Pipeline::From(std::move(source), plan->output, &counters(*plan));
  AppendFilter(pipeline, {}, demand, eval());
  return pipeline;
}

StatusOr<Pipeline> Execution::StartComputing(const PlanPtr& plan, const Exprs& exprs,
                                             std::vector<ColumnFilter> filters) {
  Demand demand{.filters = std::move(filters)};
  for (const ExprPtr& expr : exprs) demand.Add(*expr);
  HEARTH_ASSIGN_OR_RETURN(Pipeline pipeline, Start(plan, std::move(demand)));
  AppendProjection(pipeline, exprs, eval());
  return pipeline;
}

StatusOr<Pipeline> Execution::StartUnion(const Plan& plan, const Demand& demand) {
  struct Numbering {
    size_t input = 0;
    int32_t first = 0;
    int32_t next = 0;
  };
  const auto numbering = std::make_shared<Numbering>();
  const size_t number = union_numbers_.at(&plan);
  const std::vector<int32_t> offsets =
      number < task_.union_offsets.size() ? task_.union_offsets[number] : std::vector<int32_t>();
  Pipeline result{.output = demand.Among(plan.output)};
  for (size_t i = 0; i < plan.inputs.size(); ++i) {
    std::vector<NamedExpr> renamed;
    Exprs exprs;
    for (size_t column = 0; column < plan.output.size(); ++column) {
      if (!demand.columns.contains(plan.output[column].id)) continue;
      exprs.push_back(MakeColumnRef(plan.inputs[i]->output[column]));
      renamed.push_back({plan.output[column], exprs.back()});
    }
    HEARTH_ASSIGN_OR_RETURN(Pipeline part, StartComputing(plan.inputs[i], exprs, demand.FiltersThrough(renamed)));
    const std::optional<int32_t> offset = offsets.empty() ? std::nullopt : std::optional(offsets[i]);
    for (Stream& stream : part.streams) {
      stream.source = Renumbered(stream.source, [numbering, i, offset](std::vector<int32_t>& partitions) {
        if (numbering->input != i) *numbering = {i, numbering->next, numbering->next};
        for (int32_t& partition : partitions) {
          partition += offset.value_or(numbering->first);
          numbering->next = std::max(numbering->next, partition + 1);
        }
      });
      result.streams.push_back(std::move(stream));
    }
  }
  AppendProjection(result, ColumnRefs(result.output), eval(), result.output, &counters(plan));
  return result;
}

StatusOr<Pipeline> Execution::StartShared(const Plan& plan, const Demand& demand) {
  const int64_t id = plan.As<Shared>()->id;
  if (!shared_rows_.contains(id)) {
    const PlanPtr& shared = shared_plans_.at(id);
    HEARTH_ASSIGN_OR_RETURN(const Pipeline input, StartComputing(shared, ColumnRefs(shared->output)));
    HEARTH_ASSIGN_OR_RETURN(shared_rows_[id], Collect(input));
  }
  Pipeline pipeline = Pipeline::From(MakeBatchSource(shared_rows_[id], &counters(plan)), plan.output, &counters(plan));
  AppendFilter(pipeline, {}, demand, eval());
  return pipeline;
}

Status Execution::Run(const Pipeline& pipeline, Sink& sink, bool serial) {
  return Drive(pipeline, sink, {task_.pool, task_.cancellation, task_.measure_operators, serial, task_.morsels});
}

StatusOr<HeldBatches> Execution::Collect(const Pipeline& pipeline) {
  CollectSink sink;
  HEARTH_RETURN_IF_ERROR(Run(pipeline, sink));
  return sink.TakeBatches();
}

size_t Execution::operator_budget() const { return Reservation::Largest(); }

StatusOr<Batch> Execution::LoadWhole(HeldBatches batches, const Attributes& columns, Counters& counters) {
  Batch whole{Columns(columns.size()), RowsIn(batches)};
  std::vector<Batch> parts;
  for (const HeldBatch& batch : batches) {
    HEARTH_ASSIGN_OR_RETURN(parts.emplace_back(), batch.Load(&counters.spilled_bytes));
  }
  batches.clear();
  const auto join_column = [&](size_t column, int) {
    Columns pieces;
    for (Batch& part : parts) pieces.push_back(std::move(part.columns[column]));
    whole.columns[column] = pieces.empty() ? MakeConstant(columns[column].type, {}, 0) : Concatenate(pieces);
    return OkStatus();
  };
  if (whole.rows > kMorselRows) {
    HEARTH_RETURN_IF_ERROR(task_.pool.ForEach(whole.columns.size(), join_column));
  } else {
    for (size_t column = 0; column < whole.columns.size(); ++column) join_column(column, 0).IgnoreError();
  }
  return whole;
}

Status Execution::Timed(const Plan& node, const std::function<Status()>& work) {
  const auto start = std::chrono::steady_clock::now();
  const Status status = work();
  counters(node).nanos += std::chrono::nanoseconds(std::chrono::steady_clock::now() - start).count();
  return status;
}

StatusOr<std::vector<OperatorMetrics>> ExecuteFragment(const PlanPtr& fragment, const TaskContext& task, Sink& sink) {
  try {
    Execution execution(fragment, task);
    HEARTH_ASSIGN_OR_RETURN(const Pipeline pipeline, execution.StartComputing(fragment, ColumnRefs(fragment->output)));
    HEARTH_RETURN_IF_ERROR(execution.Run(pipeline, sink));
    std::vector<OperatorMetrics> metrics;
    VisitInPreOrder(*fragment, [&](const Plan& node) {
      const Counters& c = execution.counters(node);
      metrics.push_back({c.rows, c.bytes, c.nanos, c.source_bytes, c.batches_read, c.batches_skipped, c.spilled_bytes});
    });
    return metrics;
  } catch (...) {
    return CurrentExceptionToStatus();
  }
}

}  // namespace hearth
