#include <map>
#include <utility>

#include "common/column/reshape.h"
#include "common/column/selection.h"
#include "common/expr/predicates.h"
#include "worker/exec/execution.h"
#include "worker/exec/order.h"
#include "worker/exec/sources.h"

namespace hearth {
namespace {

// Drops rows that cannot be among the first `limit`, going by the best that its lane has seen. Batches start with keys.
class TopRowsFilter : public Operator {
 public:
  TopRowsFilter(std::vector<SortKey> keys, size_t limit) : keys_(std::move(keys)), limit_(limit) {}

  StatusOr<bool> Process(Batch batch, int lane, RowPosition, const BatchConsumer& emit) override {
    Best& best = **lanes_.Get(lane, []() -> StatusOr<std::unique_ptr<Best>> { return std::make_unique<Best>(); });
    if (best.worst) batch = NoWorseThan(best.worst, batch.columns[0]).Apply(batch);
    if (batch.rows > limit_) batch = Take(batch, SortedRows(keys_, batch.columns, batch.rows, limit_));
    best.values.push_back(Compact(batch.columns[0]));
    best.rows += batch.rows;
    if (best.rows >= (best.worst ? 2 * limit_ : limit_)) {
      const ColumnPtr all = Concatenate(best.values);
      best.values = {Compact(Take(all, SortedRows(std::span(keys_).first(1), {&all, 1}, all->size, limit_)))};
      best.rows = limit_;
      best.worst = RepeatRow(best.values[0], limit_ - 1, 1);
    }
    return emit(std::move(batch));
  }

 private:
  struct Best {
    Columns values;  // Of the first key.
    size_t rows = 0;
    ColumnPtr worst;
  };

  Selection NoWorseThan(const ColumnPtr& worst, const ColumnPtr& values) const {
    const SortKey& key = keys_[0];
    const Buffer nulls = CombinedNulls({&values, 1});
    if (worst->IsNull(0)) {
      if (!key.nulls_first) return Selection(values->size);
      return nulls ? Selection::FromMask(nulls, values->size) : Selection(values->size).Complement();
    }
    const Comparison worse = key.descending ? Comparison::kLess : Comparison::kGreater;
    Selection kept = Selection::Where(*CompareColumns(worse, values, RepeatRow(worst, 0, values->size))).Complement();
    if (nulls && !key.nulls_first) kept.Intersect(Selection::FromMask(nulls, values->size).Complement());
    return kept;
  }

  const std::vector<SortKey> keys_;
  const size_t limit_;
  PerLane<Best> lanes_;
};

// Sorts rows that start with their keys, and yields their other columns.
Stream SortedStream(const Sort& sort, Batch rows, int32_t partition, Counters& counters) {
  const auto order =
      std::make_shared<Array<RowIndex>>(SortedRows(sort.keys, rows.columns, rows.rows, sort.limit.value_or(INT64_MAX)));
  rows.columns.erase(rows.columns.begin(), rows.columns.begin() + sort.keys.size());
  const auto take = [rows, order](size_t begin, size_t count) {
    return Take(rows, Rows(*order).subspan(begin, count));
  };
  return {MakeRowRangeSource(order->size(), partition, take), &counters};
}

}  // namespace

StatusOr<Pipeline> StartSort(Execution& execution, const Plan& plan, const Demand& demand) {
  const Sort& sort = *plan.As<Sort>();
  Pipeline result{.output = demand.Among(plan.output)};
  if (sort.limit == 0) return result;
  Exprs inputs;
  for (const SortKey& key : sort.keys) inputs.push_back(key.expr);
  for (const Attribute& column : result.output) inputs.push_back(MakeColumnRef(column));
  HEARTH_ASSIGN_OR_RETURN(
      Pipeline input,
      execution.StartComputing(plan.input(), inputs, sort.limit ? std::vector<ColumnFilter>() : demand.filters));
  Counters& counters = execution.counters(plan);

  if (sort.global) {
    if (sort.limit && !sort.keys.empty())
      input.Append(std::make_shared<TopRowsFilter>(sort.keys, *sort.limit), input.output);
    HEARTH_ASSIGN_OR_RETURN(Batch rows, execution.CollectAsOne(input));
    HEARTH_RETURN_IF_ERROR(execution.Timed(plan, [&] {
      result.streams.push_back(SortedStream(sort, std::move(rows), execution.task().home_partition, counters));
      return OkStatus();
    }));
    return result;
  }

  HEARTH_ASSIGN_OR_RETURN(std::vector<PartitionBatch> batches, execution.Collect(input));
  std::map<int32_t, std::vector<Batch>> by_partition;
  for (auto& [partition, batch] : batches) by_partition[partition].push_back(std::move(batch));
  std::vector<int32_t> ids;
  for (const auto& [partition, rows] : by_partition) ids.push_back(partition);
  result.streams.resize(ids.size());
  HEARTH_RETURN_IF_ERROR(execution.task().pool.ForEach(ids.size(), [&](size_t i, int) {
    result.streams[i] = SortedStream(sort, Concatenate(std::exchange(by_partition.at(ids[i]), {})), ids[i], counters);
    return OkStatus();
  }));
  return result;
}

}  // namespace hearth
