#include <algorithm>
#include <chrono>

#include "worker/exec/execution.h"
#include "worker/exec/groups.h"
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
        ordered_(std::ranges::any_of(calls_, DependsOnOrder)) {}

  bool ordered() const { return ordered_; }

  StatusOr<std::unique_ptr<MorselWriter>> Open(const Morsel& morsel) override {
    HEARTH_ASSIGN_OR_RETURN(Groups * groups, GroupsOf(ordered_ ? 0 : morsel.lane));
    return std::make_unique<Writer>(*groups, counters_);
  }

  // Each group is left in exactly one of the results.
  StatusOr<std::vector<std::unique_ptr<Groups>>> Merge(ThreadPool& pool) {
    if (keys_ == 0) HEARTH_RETURN_IF_ERROR(GroupsOf(0).status());
    std::vector<std::unique_ptr<Groups>> lanes = lanes_.TakeAll();
    for (const auto& lane : lanes) lane->Seal();
    std::ranges::sort(lanes, std::greater(), &Groups::size);
    for (size_t owner = 0; owner < lanes.size(); ++owner) {
      for (size_t other = owner + 1; other < lanes.size(); ++other)
        HEARTH_RETURN_IF_ERROR(lanes[owner]->Absorb(*lanes[other], pool));
    }
    return lanes;
  }

 private:
  class Writer : public MorselWriter {
   public:
    Writer(Groups& groups, Counters& counters) : groups_(groups), counters_(counters) {}

    StatusOr<bool> Write(Batch batch) override {
      const auto start = std::chrono::steady_clock::now();
      HEARTH_RETURN_IF_ERROR(groups_.Add(batch));
      counters_.nanos += std::chrono::nanoseconds(std::chrono::steady_clock::now() - start).count();
      return true;
    }

   private:
    Groups& groups_;
    Counters& counters_;
  };

  StatusOr<Groups*> GroupsOf(int lane) {
    return lanes_.Get(lane, [this] { return Groups::Make(keys_, calls_, context_); });
  }

  const size_t keys_;
  const Exprs calls_;
  const EvalContext& context_;
  Counters& counters_;
  const bool ordered_;
  PerLane<Groups> lanes_;
};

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
    inputs.insert(inputs.end(), call->args.begin(), call->args.end());
    if (call->filter) inputs.push_back(call->filter);
    output.push_back(named.attribute);
  }

  AggregateSink sink(aggregate.keys.size(), std::move(calls), execution.eval(), execution.counters(plan));
  {
    HEARTH_ASSIGN_OR_RETURN(const Pipeline input,
                            execution.StartComputing(plan.input(), inputs, demand.FiltersThrough(aggregate.keys)));
    HEARTH_RETURN_IF_ERROR(execution.Run(input, sink, sink.ordered()));
  }
  const auto lanes = std::make_shared<std::vector<std::unique_ptr<Groups>>>();
  HEARTH_RETURN_IF_ERROR(execution.Timed(plan, [&] {
    HEARTH_ASSIGN_OR_RETURN(*lanes, sink.Merge(execution.task().pool));
    return OkStatus();
  }));

  std::vector<std::pair<const Groups*, size_t>> chunks;
  for (const auto& lane : *lanes) {
    for (size_t i = 0; i < lane->chunks(); ++i) chunks.emplace_back(lane.get(), i);
  }
  constexpr size_t kChunksInMorsel = kMorselRows / kBatchRows;
  std::vector<int32_t> partitions((chunks.size() + kChunksInMorsel - 1) / kChunksInMorsel,
                                  execution.task().home_partition);
  const auto read = [lanes, chunks](size_t morsel, const BatchConsumer& emit) -> Status {
    for (size_t i = morsel * kChunksInMorsel; i < std::min(chunks.size(), (morsel + 1) * kChunksInMorsel); ++i) {
      HEARTH_ASSIGN_OR_RETURN(Batch batch, chunks[i].first->Chunk(chunks[i].second));
      HEARTH_ASSIGN_OR_RETURN(const bool more, emit(std::move(batch)));
      if (!more) break;
    }
    return OkStatus();
  };
  return Pipeline::From(MakeSource(std::move(partitions), read), std::move(output), &execution.counters(plan));
}

}  // namespace hearth
