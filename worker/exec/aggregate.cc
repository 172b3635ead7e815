#include <algorithm>

#include "common/expr/only_where.h"
#include "worker/exec/aggregate_sink.h"
#include "worker/exec/execution.h"
#include "worker/exec/pieces.h"
#include "worker/exec/sources.h"

namespace hearth {
namespace {

// Into how many parts each piece has to be cut for their groups to fit. Hashing makes them alike, so one is tried.
StatusOr<size_t> PartsToFit(const Execution& execution, const std::vector<HeldBatches>& pieces, size_t keys,
                            const Exprs& calls) {
  std::vector<std::span<const HeldBatch>> by_size(pieces.begin(), pieces.end());
  std::ranges::sort(by_size, {}, BytesIn);
  const std::span<const HeldBatch> typical = by_size[by_size.size() / 2];
  HEARTH_ASSIGN_OR_RETURN(const auto groups, Groups::Make(keys, calls, execution.eval()));
  const size_t room = BytesForEachPiece(execution);
  size_t rows = 0;
  HEARTH_ASSIGN_OR_RETURN(const bool fits, EmitHeld(typical, nullptr, [&](const Batch& batch) -> StatusOr<bool> {
                            HEARTH_RETURN_IF_ERROR(groups->Add(batch));
                            rows += batch.rows;
                            return groups->bytes() <= 2 * room;
                          }));
  return fits ? 1 : PiecesToFit(execution, groups->bytes() / rows * RowsIn(typical));
}

StatusOr<std::shared_ptr<MorselSource>> AggregateInPieces(Execution& execution, const Pipeline& input, size_t keys,
                                                          const Exprs& calls, Counters& counters) {
  // The input's size is not known yet, only that it exceeds the budget.
  constexpr size_t kAssumedBudgets = 16;
  const size_t count =
      std::min(kMostPiecesInOnePass, PiecesToFit(execution, kAssumedBudgets * execution.operator_budget()));
  HEARTH_ASSIGN_OR_RETURN(auto pieces, CutByHash(execution, input, 0, keys, count));
  HEARTH_ASSIGN_OR_RETURN(const size_t parts, PartsToFit(execution, pieces, keys, calls));
  if (parts > 1) {
    HEARTH_ASSIGN_OR_RETURN(pieces,
                            CutEachByHash(execution, std::move(pieces), input.output, 0, keys, parts, /*pass=*/1));
  }
  const auto run = [keys, calls, &context = execution.eval(), &counters](const HeldBatches& piece, size_t,
                                                                         const BatchConsumer& emit) -> Status {
    HEARTH_ASSIGN_OR_RETURN(const auto groups, Groups::Make(keys, calls, context));
    const auto add = [&](const Batch& batch) -> StatusOr<bool> {
      HEARTH_RETURN_IF_ERROR(groups->Add(batch));
      return true;
    };
    HEARTH_RETURN_IF_ERROR(EmitHeld(piece, &counters, add).status());
    groups->Seal();
    return EmitChunks(*groups, 0, groups->chunks(), emit);
  };
  return MakePieceSource(std::move(pieces), execution.task().home_partition, run);
}

// The result of one call over all of `rows`, whose columns from `first` are its arguments and its filter.
StatusOr<ColumnPtr> AggregateOneCall(Execution& execution, const HeldBatches& rows, const Attributes& columns,
                                     const ExprPtr& call, size_t first, Counters& counters) {
  std::vector<HeldBatches> pieces{rows};
  if (call->distinct) {
    constexpr size_t kTableBytesForEachRow = 32;
    const size_t count = PiecesToFit(execution, 2 * BytesIn(rows) + kTableBytesForEachRow * RowsIn(rows));
    HEARTH_ASSIGN_OR_RETURN(
        pieces, CutByHash(execution, Pipeline::From(MakeBatchSource(rows), columns), first, call->args.size(), count));
  }
  HEARTH_ASSIGN_OR_RETURN(const auto groups, Groups::Make(0, {call}, execution.eval()));
  const auto add = [&](Batch batch) -> StatusOr<bool> {
    HEARTH_RETURN_IF_ERROR(execution.task().cancellation.Check());
    batch.columns.erase(batch.columns.begin(), batch.columns.begin() + first);
    HEARTH_RETURN_IF_ERROR(groups->Add(batch));
    return true;
  };
  for (HeldBatches& piece : pieces) {
    HEARTH_RETURN_IF_ERROR(EmitHeld(std::exchange(piece, {}), &counters, add).status());
    groups->ForgetDistinctValues();
  }
  HEARTH_ASSIGN_OR_RETURN(const Batch result, groups->Chunk(0));
  return result.columns[0];
}

// With no keys to cut by, each DISTINCT call has the rows cut by its own arguments.
StatusOr<std::shared_ptr<MorselSource>> AggregateCallByCall(Execution& execution, const Pipeline& input,
                                                            const Exprs& calls, Counters& counters) {
  HEARTH_ASSIGN_OR_RETURN(const HeldBatches rows, execution.Collect(input));
  Batch result{.rows = 1};
  for (size_t first = 0; const ExprPtr& call : calls) {
    HEARTH_ASSIGN_OR_RETURN(result.columns.emplace_back(),
                            AggregateOneCall(execution, rows, input.output, call, first, counters));
    first += call->args.size() + (call->filter != nullptr);
  }
  return MakeBatchSource({HeldBatch(execution.task().home_partition, std::move(result))});
}

// COUNT(1) needs no argument.
ExprPtr Simplified(const ExprPtr& call) {
  const auto is_never_null = [](const ExprPtr& arg) { return arg->is_literal() && !arg->value.is_null(); };
  if (call->name != "count" || call->distinct || !std::ranges::all_of(call->args, is_never_null)) return call;
  auto plain = std::make_shared<Expr>(*call);
  plain->args.clear();
  return plain;
}

}  // namespace

StatusOr<Pipeline> StartAggregate(Execution& execution, const Plan& plan, const Demand& demand) {
  const Aggregate& aggregate = *plan.As<Aggregate>();
  Exprs inputs, calls;
  Attributes output;
  for (const NamedExpr& key : aggregate.keys) {
    inputs.push_back(key.expr);
    output.push_back(key.attribute);
  }
  for (const NamedExpr& named : aggregate.aggregates) {
    if (!demand.columns.contains(named.attribute.id)) continue;
    const ExprPtr& call = calls.emplace_back(Simplified(named.expr));
    for (const ExprPtr& arg : call->args) inputs.push_back(OnlyWhere(call->filter, arg));
    if (call->filter) inputs.push_back(call->filter);
    output.push_back(named.attribute);
  }

  const auto start_input = [&] {
    return execution.StartComputing(plan.input(), inputs, demand.FiltersThrough(aggregate.keys));
  };
  Counters& counters = execution.counters(plan);
  auto sink = AggregateSink::Make(aggregate.keys.size(), calls, execution.eval(), counters);
  {
    HEARTH_ASSIGN_OR_RETURN(const Pipeline input, start_input());
    HEARTH_RETURN_IF_ERROR(execution.Run(input, *sink, sink->ordered()));
  }
  // Starting over costs no more than the rows that filled the budget, and no accumulator has to be written to disk.
  if (sink->overflowed()) {
    sink.reset();
    HEARTH_ASSIGN_OR_RETURN(const Pipeline input, start_input());
    HEARTH_ASSIGN_OR_RETURN(auto source,
                            aggregate.keys.empty()
                                ? AggregateCallByCall(execution, input, calls, counters)
                                : AggregateInPieces(execution, input, aggregate.keys.size(), calls, counters));
    return Pipeline::From(std::move(source), std::move(output), &counters);
  }
  std::shared_ptr<MorselSource> source;
  HEARTH_RETURN_IF_ERROR(execution.Timed(plan, [&] {
    HEARTH_ASSIGN_OR_RETURN(source, sink->TakeResult(execution.task().pool, execution.task().home_partition));
    return OkStatus();
  }));
  return Pipeline::From(std::move(source), std::move(output), &counters);
}

}  // namespace hearth
