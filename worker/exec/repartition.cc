#include <algorithm>

#include "worker/exec/pieces.h"
#include "worker/exec/sources.h"

namespace hearth {
namespace {

// Neighbouring partitions become one.
void MergePartitions(std::vector<int32_t>& partitions, int32_t count, int32_t first) {
  std::vector<int32_t> distinct = partitions;
  std::ranges::sort(distinct);
  distinct.erase(std::ranges::unique(distinct).begin(), distinct.end());
  const size_t merged = std::min<size_t>(count, distinct.size());
  for (int32_t& partition : partitions) {
    partition = first + (std::ranges::lower_bound(distinct, partition) - distinct.begin()) * merged / distinct.size();
  }
}

}  // namespace

StatusOr<Pipeline> StartRepartition(Execution& execution, const Plan& plan, const Demand& demand) {
  const Repartition& how = *plan.As<Repartition>();
  Demand below = demand;
  for (const SortKey& key : how.keys) below.Add(*key.expr);
  // Where a row goes depends on the other rows, unless it goes by hash.
  if (how.kind != Repartition::Kind::kHash) below.filters.clear();
  HEARTH_ASSIGN_OR_RETURN(Pipeline input, execution.Start(plan.input(), std::move(below)));
  if (!how.partitions || input.streams.empty()) return input;

  const bool coalesces = how.kind == Repartition::Kind::kCoalesce;
  Batch bounds;
  if (how.kind == Repartition::Kind::kRange || (coalesces && input.streams.size() > 1)) {
    HEARTH_ASSIGN_OR_RETURN(HeldBatches batches, execution.Collect(input));
    HEARTH_ASSIGN_OR_RETURN(bounds, SampleBounds(how, batches, input.output, execution.eval()));
    input = Pipeline::From(MakeBatchSource(std::move(batches)), input.output);
  }
  if (coalesces) {
    const auto merge = [count = *how.partitions, first = execution.task().home_partition](
                           std::vector<int32_t>& partitions) { MergePartitions(partitions, count, first); };
    input.streams[0].source = Renumbered(input.streams[0].source, merge);
    AppendProjection(input, ColumnRefs(input.output), execution.eval(), input.output, &execution.counters(plan));
    return input;
  }
  HEARTH_ASSIGN_OR_RETURN(HeldBatches regrouped, Regroup(execution, input, how, bounds));
  return Pipeline::From(MakeBatchSource(std::move(regrouped), &execution.counters(plan)), input.output,
                        &execution.counters(plan));
}

}  // namespace hearth
