#include <map>
#include <utility>

#include "common/column/reshape.h"
#include "common/column/selection.h"
#include "common/expr/predicates.h"
#include "worker/exec/execution.h"
#include "worker/exec/order.h"
#include "worker/exec/pieces.h"
#include "worker/exec/range_pieces.h"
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

// Sorts each piece by itself. Its rows start with their keys, which are not yielded.
Stream SortPieces(const Sort& sort, std::vector<HeldBatches> pieces, int32_t partition, Counters& counters) {
  // How many rows the pieces before each one have.
  std::vector<size_t> before{0};
  for (const HeldBatches& piece : pieces) before.push_back(before.back() + RowsIn(piece));
  const auto run = [&sort, &counters, before](const HeldBatches& piece, size_t number,
                                              const BatchConsumer& emit) -> Status {
    const size_t limit = sort.limit.value_or(INT64_MAX);
    if (before[number] >= limit) return OkStatus();
    return EmitSorted(piece, sort.keys, limit - before[number], sort.keys.size(), counters, emit);
  };
  return {MakePieceSource(std::move(pieces), partition, run), &counters};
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
  // The filter keeps a few copies of that many keys for each thread, and cannot move them to disk.
  constexpr size_t kFilterBytesForEachRow = 256;
  const size_t most_filtered = execution.operator_budget() / execution.task().pool.threads() / kFilterBytesForEachRow;
  if (sort.global && sort.limit && *sort.limit <= most_filtered && !sort.keys.empty())
    input.Append(std::make_shared<TopRowsFilter>(sort.keys, *sort.limit), input.output);
  HEARTH_ASSIGN_OR_RETURN(HeldBatches batches, execution.Collect(input));
  std::map<int32_t, HeldBatches> by_partition;
  for (HeldBatch& batch : batches)
    by_partition[sort.global ? execution.task().home_partition : batch.partition()].push_back(std::move(batch));
  for (auto& [partition, rows] : by_partition) {
    HEARTH_ASSIGN_OR_RETURN(auto pieces, CutByRange(execution, sort.keys, std::move(rows), input.output));
    result.streams.push_back(SortPieces(sort, std::move(pieces), partition, execution.counters(plan)));
  }
  return result;
}

}  // namespace hearth
