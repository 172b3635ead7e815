#include <algorithm>
#include <chrono>

#include "common/expr/only_where.h"
#include "worker/exec/execution.h"
#include "worker/exec/groups.h"
#include "worker/exec/pieces.h"
#include "worker/exec/reservation.h"
#include "worker/exec/sources.h"

namespace hearth {
namespace {

// Users who sort and then aggregate expect these to see the rows in that order.
bool DependsOnOrder(const ExprPtr& call) {
  constexpr std::string_view kOrdered[] = {"first", "last", "collect_list", "array_agg", "listagg", "string_agg"};
  return std::ranges::contains(kOrdered, call->name);
}

class AggregateSink : public Sink {
 public:
  AggregateSink(size_t keys, Exprs calls, const EvalContext& context, Counters& counters)
      : keys_(keys),
        calls_(std::move(calls)),
        context_(context),
        counters_(counters),
        ordered_(std::ranges::any_of(calls_, DependsOnOrder)),
        divisible_(keys_ > 0 || (!ordered_ && std::ranges::any_of(calls_, &Expr::distinct))) {}

  bool ordered() const { return ordered_; }
  // If so, it has stopped taking rows.
  bool overflowed() const { return overflowed_; }
  // To be kept for as long as the groups are.
  std::shared_ptr<Reservation> memory() const { return memory_; }

  StatusOr<std::unique_ptr<MorselWriter>> Open(const Morsel& morsel) override {
    if (overflowed()) return nullptr;
    HEARTH_ASSIGN_OR_RETURN(Groups * groups, GroupsOf(ordered_ ? 0 : morsel.lane));
    return std::make_unique<Writer>(*this, *groups);
  }

  // Each group is left in exactly one of the results.
  StatusOr<std::vector<std::unique_ptr<Groups>>> Merge(ThreadPool& pool) {
    if (keys_ == 0) HEARTH_RETURN_IF_ERROR(GroupsOf(0).status());
    std::vector<std::unique_ptr<Groups>> lanes = lanes_.TakeAll();
    for (const auto& lane : lanes) lane->Seal();
    std::ranges::sort(lanes, std::greater(), &Groups::size);
    for (size_t owner = 0; owner < lanes.size(); ++owner) {
      for (size_t other = owner + 1; other < lanes.size(); ++other)
        HEARTH_RETURN_IF_ERROR(lanes[owner]->Absorb(*lanes[other], other + 1 == lanes.size(), pool));
    }
    return lanes;
  }

 private:
  class Writer : public MorselWriter {
   public:
    Writer(AggregateSink& sink, Groups& groups) : sink_(sink), groups_(groups) {}

    StatusOr<bool> Write(Batch batch) override {
      const auto start = std::chrono::steady_clock::now();
      const size_t before = groups_.bytes();
      HEARTH_RETURN_IF_ERROR(groups_.Add(batch));
      const size_t bytes = sink_.bytes_ += groups_.bytes() - before;
      if (sink_.divisible_ && !sink_.memory_->Covers(bytes)) sink_.overflowed_ = true;
      sink_.counters_.nanos += std::chrono::nanoseconds(std::chrono::steady_clock::now() - start).count();
      return !sink_.overflowed();
    }

   private:
    AggregateSink& sink_;
    Groups& groups_;
  };

  StatusOr<Groups*> GroupsOf(int lane) {
    return lanes_.Get(lane, [this] { return Groups::Make(keys_, calls_, context_); });
  }

  const size_t keys_;
  const Exprs calls_;
  const EvalContext& context_;
  Counters& counters_;
  const bool ordered_;
  const bool divisible_;
  std::atomic<size_t> bytes_ = 0;
  const std::shared_ptr<Reservation> memory_ = std::make_shared<Reservation>();
  std::atomic<bool> overflowed_ = false;
  PerLane<Groups> lanes_;
};

Status EmitChunks(const Groups& groups, size_t begin, size_t end, const BatchConsumer& emit) {
  for (size_t i = begin; i < std::min(end, groups.chunks()); ++i) {
    HEARTH_ASSIGN_OR_RETURN(Batch batch, groups.Chunk(i));
    HEARTH_ASSIGN_OR_RETURN(const bool more, emit(std::move(batch)));
    if (!more) break;
  }
  return OkStatus();
}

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
  auto sink = std::make_unique<AggregateSink>(aggregate.keys.size(), calls, execution.eval(), counters);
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
  const auto lanes = std::make_shared<std::vector<std::unique_ptr<Groups>>>();
  HEARTH_RETURN_IF_ERROR(execution.Timed(plan, [&] {
    HEARTH_ASSIGN_OR_RETURN(*lanes, sink->Merge(execution.task().pool));
    return OkStatus();
  }));

  constexpr size_t kChunksInMorsel = kMorselRows / kBatchRows;
  std::vector<std::pair<const Groups*, size_t>> morsels;
  for (const auto& lane : *lanes) {
    for (size_t i = 0; i < lane->chunks(); i += kChunksInMorsel) morsels.emplace_back(lane.get(), i);
  }
  std::vector<int32_t> partitions(morsels.size(), execution.task().home_partition);
  const auto read = [lanes, morsels, memory = sink->memory()](size_t morsel, const BatchConsumer& emit) {
    const auto [groups, first] = morsels[morsel];
    return EmitChunks(*groups, first, first + kChunksInMorsel, emit);
  };
  return Pipeline::From(MakeSource(std::move(partitions), read), std::move(output), &execution.counters(plan));
}

}  // namespace hearth
