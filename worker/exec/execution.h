#pragma once

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "absl/container/node_hash_map.h"
#include "worker/exec/executor.h"
#include "worker/exec/pipeline.h"

namespace hearth {

class KeyFilter;

struct ColumnFilter {
  ColumnId column = 0;
  std::shared_ptr<const KeyFilter> filter;
};

// What the operators above need from a plan node.
struct Demand {
  absl::flat_hash_set<ColumnId> columns;
  // A join above will drop the rows that fail these, so the node may drop them sooner.
  std::vector<ColumnFilter> filters;
  // For a window: the filter right above will drop the rows in which these columns are larger.
  absl::flat_hash_map<ColumnId, int64_t> ceilings;

  static Demand ForAll(const Attributes& columns);
  void Add(const Expr& expr);
  // The demanded ones among `attributes`.
  Attributes Among(const Attributes& attributes) const;
  // The filters on those of `named` that only rename a column, as filters on that column.
  std::vector<ColumnFilter> FiltersThrough(const std::vector<NamedExpr>& named) const;
};

// One run of a fragment. Used by the task's own thread alone.
class Execution {
 public:
  Execution(const PlanPtr& fragment, const TaskContext& task);

  const TaskContext& task() const { return task_; }
  const EvalContext& eval() const { return task_.eval; }
  Counters& counters(const Plan& node) { return counters_[&node]; }

  // Runs whatever must end before the node's rows can flow, such as the build sides of joins. The pipeline yields at
  // least the demanded columns that the node has, in any order.
  StatusOr<Pipeline> Start(const PlanPtr& plan, Demand demand);
  // The same, yielding exactly the given expressions over the node's columns.
  StatusOr<Pipeline> StartComputing(const PlanPtr& plan, const Exprs& exprs, std::vector<ColumnFilter> filters = {});

  Status Run(const Pipeline& pipeline, Sink& sink, bool serial = false);
  StatusOr<HeldBatches> Collect(const Pipeline& pipeline);
  // As LoadAsOne, on all threads. There need be no batch.
  StatusOr<Batch> LoadWhole(HeldBatches batches, const Attributes& columns, Counters& counters);
  // How many bytes one operator may keep in memory.
  size_t operator_budget() const;

  // Adds the time that `work` takes to the node's.
  Status Timed(const Plan& node, const std::function<Status()>& work);

 private:
  StatusOr<Pipeline> StartUnion(const Plan& plan, const Demand& demand);
  StatusOr<Pipeline> StartShared(const Plan& plan, const Demand& demand);

  const TaskContext& task_;
  absl::node_hash_map<const Plan*, Counters> counters_;
  absl::flat_hash_map<const Plan*, size_t> union_numbers_;
  absl::flat_hash_map<int64_t, PlanPtr> shared_plans_;
  absl::flat_hash_map<int64_t, HeldBatches> shared_rows_;
};

// Each is Execution::Start for one kind of node, and lives in a file of its own.
StatusOr<Pipeline> StartJoin(Execution& execution, const Plan& plan, const Demand& demand);
StatusOr<Pipeline> StartAggregate(Execution& execution, const Plan& plan, const Demand& demand);
StatusOr<Pipeline> StartSort(Execution& execution, const Plan& plan, const Demand& demand);
StatusOr<Pipeline> StartWindow(Execution& execution, const Plan& plan, const Demand& demand);
StatusOr<Pipeline> StartLimit(Execution& execution, const Plan& plan, const Demand& demand);
StatusOr<Pipeline> StartRepartition(Execution& execution, const Plan& plan, const Demand& demand);
StatusOr<Pipeline> StartProject(Execution& execution, const Plan& plan, const Demand& demand);
StatusOr<Pipeline> StartFilter(Execution& execution, const Plan& plan, const Demand& demand);
StatusOr<Pipeline> StartExpand(Execution& execution, const Plan& plan, const Demand& demand);
StatusOr<Pipeline> StartGenerate(Execution& execution, const Plan& plan, const Demand& demand);
// With the conditions of the Filter node above it, if any.
StatusOr<Pipeline> StartCacheScan(Execution& execution, const Plan& plan, const Demand& demand, const Plan* filter);

// The column whose stored values `expr` merely passes on, if there is one.
std::optional<ColumnId> SameValuesAs(const Expr& expr);
Exprs ColumnRefs(const Attributes& attributes);
// Makes the pipeline yield `exprs`, as the columns `output` or else as new ones.
void AppendProjection(Pipeline& pipeline, const Exprs& exprs, const EvalContext& context, Attributes output = {},
                      Counters* counters = nullptr);
// Makes it drop the rows that fail any condition or any of the demand's filters, and the columns not demanded.
void AppendFilter(Pipeline& pipeline, Exprs conditions, const Demand& demand, const EvalContext& context,
                  Counters* counters = nullptr);

}  // namespace hearth
