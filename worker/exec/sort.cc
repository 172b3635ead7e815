#include <map>
#include <utility>

#include "common/column/reshape.h"
#include "worker/exec/execution.h"
#include "worker/exec/order.h"
#include "worker/exec/pieces.h"
#include "worker/exec/range_pieces.h"
#include "worker/exec/sources.h"
#include "worker/exec/top_rows.h"

namespace hearth {
namespace {

struct Piece {
  int32_t partition;
  size_t wanted;  // How many of its first rows.
  HeldBatches rows;
};

// Sorts each piece by itself. Its rows start with their keys, which are not yielded.
std::shared_ptr<MorselSource> SortPieces(const Sort& sort, std::vector<Piece> pieces, Counters& counters) {
  std::vector<int32_t> partitions;
  for (const Piece& piece : pieces) partitions.push_back(piece.partition);
  return MakeSource(
      std::move(partitions),
      [&sort, &counters, pieces = std::move(pieces)](size_t number, const BatchConsumer& emit) mutable -> Status {
        Piece& piece = pieces[number];
        return EmitSorted(std::exchange(piece.rows, {}), sort.keys, piece.wanted, sort.keys.size(), counters, emit);
      });
}

}  // namespace

StatusOr<Pipeline> StartSort(Execution& execution, const Plan& plan, const Demand& demand) {
  const Sort& sort = *plan.As<Sort>();
  Pipeline result{.output = demand.Among(plan.output)};
  if (sort.limit == 0) return result;
  Exprs inputs;
  for (const SortKey& key : sort.keys) inputs.push_back(key.expr);
  for (const Attribute& column : result.output) inputs.push_back(MakeColumnRef(column));
  HEARTH_ASSIGN_OR_RETURN(const PlanPtr source, WithCutoff(execution, sort, plan.input(), result.output));
  HEARTH_ASSIGN_OR_RETURN(
      Pipeline input,
      execution.StartComputing(source, inputs, sort.limit ? std::vector<ColumnFilter>() : demand.filters));
  AppendTopRowsFilter(execution, sort, input);
  HEARTH_ASSIGN_OR_RETURN(HeldBatches batches, execution.Collect(input));
  std::map<int32_t, HeldBatches> by_partition;
  for (HeldBatch& batch : batches)
    by_partition[sort.global ? execution.task().home_partition : batch.partition()].push_back(std::move(batch));
  std::vector<Piece> pieces;
  for (auto& [partition, rows] : by_partition) {
    HEARTH_ASSIGN_OR_RETURN(auto ranges, CutByRange(execution, sort.keys, std::move(rows), input.output));
    for (size_t wanted = sort.limit.value_or(INT64_MAX); HeldBatches& range : ranges) {
      const size_t taken = std::min(wanted, RowsIn(range));
      if (taken > 0) pieces.push_back({partition, taken, std::move(range)});
      wanted -= taken;
    }
  }
  Counters& counters = execution.counters(plan);
  result.streams.push_back({SortPieces(sort, std::move(pieces), counters), &counters});
  return result;
}

}  // namespace hearth
