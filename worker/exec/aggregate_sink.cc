#include "worker/exec/aggregate_sink.h"

#include <algorithm>
#include <chrono>
#include <utility>

#include "common/column/reshape.h"
#include "worker/exec/partitioned_groups.h"
#include "worker/exec/reservation.h"
#include "worker/exec/sources.h"

namespace hearth {
namespace {

// Users who sort and then aggregate expect these to see the rows in that order.
bool DependsOnOrder(const ExprPtr& call) {
  constexpr std::string_view kOrdered[] = {"first", "last", "collect_list", "array_agg", "listagg", "string_agg"};
  return std::ranges::contains(kOrdered, call->name);
}

enum class Method : uint8_t { kUndecided, kByLane, kPartitioned };

// Goes by how many of a lane's first rows started a group.
Method ChooseMethod(const Groups& groups, size_t rows) {
  constexpr size_t kFitInCache = 1 << 16;
  if (rows < 2 * kBatchRows) return Method::kUndecided;
  if (!groups.hashed() || 2 * groups.size() < rows) return Method::kByLane;
  const bool nearly_all_new = 10 * groups.size() > 9 * rows;
  return groups.size() > (nearly_all_new ? kFitInCache : 3 * kFitInCache) ? Method::kPartitioned : Method::kUndecided;
}

class GroupingSink : public AggregateSink {
 public:
  GroupingSink(size_t keys, Exprs calls, const EvalContext& context, Counters& counters)
      : keys_(keys),
        calls_(std::move(calls)),
        context_(context),
        counters_(counters),
        ordered_(std::ranges::any_of(calls_, DependsOnOrder)),
        divisible_(keys_ > 0 || (!ordered_ && std::ranges::any_of(calls_, &Expr::distinct))),
        method_(keys_ > 0 ? Method::kUndecided : Method::kByLane) {}

  bool ordered() const override { return ordered_; }
  bool overflowed() const override { return overflowed_; }

  StatusOr<std::unique_ptr<MorselWriter>> Open(const Morsel& morsel) override {
    if (overflowed()) return nullptr;
    HEARTH_ASSIGN_OR_RETURN(Lane * lane, LaneOf(ordered_ ? 0 : morsel.lane));
    return std::make_unique<Writer>(*this, *lane);
  }

  StatusOr<std::shared_ptr<MorselSource>> TakeResult(ThreadPool& pool, int32_t partition) override {
    if (keys_ == 0) HEARTH_RETURN_IF_ERROR(LaneOf(0).status());
    std::vector<std::unique_ptr<Lane>> lanes = lanes_.TakeAll();
    if (method_ != Method::kPartitioned) return Merge(std::move(lanes), pool, partition);
    HEARTH_RETURN_IF_ERROR(pool.ForEach(lanes.size(), [&](size_t i, int) { return HandOver(*lanes[i]); }));
    const auto read = [parts = parts_, memory = memory_](size_t part, const BatchConsumer& emit) {
      return parts->Emit(part, emit);
    };
    return MakeSource(std::vector(PartitionedGroups::kParts, partition), read);
  }

 private:
  struct Lane {
    std::unique_ptr<Groups> groups;
    std::vector<Batch> kept;  // The rows that PartitionedGroups gets, if it is chosen.
    size_t kept_rows = 0;
    size_t kept_bytes = 0;
    size_t counted_bytes = 0;  // Its share of `lane_bytes_`.

    void Keep(const Batch& batch) {
      kept_rows += batch.rows;
      kept_bytes += FlatBytes(kept.emplace_back(batch));
    }
    std::vector<Batch> TakeKept() {
      kept_rows = kept_bytes = 0;
      return std::exchange(kept, {});
    }
  };

  class Writer : public MorselWriter {
   public:
    Writer(GroupingSink& sink, Lane& lane) : sink_(sink), lane_(lane) {}

    StatusOr<bool> Write(Batch batch) override {
      const auto start = std::chrono::steady_clock::now();
      HEARTH_RETURN_IF_ERROR(sink_.Add(batch, lane_));
      sink_.Count(lane_);
      sink_.counters_.nanos += std::chrono::nanoseconds(std::chrono::steady_clock::now() - start).count();
      return !sink_.overflowed();
    }

   private:
    GroupingSink& sink_;
    Lane& lane_;
  };

  StatusOr<Lane*> LaneOf(int lane) {
    return lanes_.Get(lane, [this]() -> StatusOr<std::unique_ptr<Lane>> {
      HEARTH_ASSIGN_OR_RETURN(auto groups, Groups::Make(keys_, calls_, context_));
      return std::make_unique<Lane>(std::move(groups));
    });
  }

  Status Add(const Batch& batch, Lane& lane) {
    constexpr size_t kHandOverBytes = 2 << 20;
    Method method = method_;
    if (method == Method::kByLane) {
      if (lane.kept_rows > 0) lane.TakeKept();
      return lane.groups->Add(batch);
    }
    lane.Keep(batch);
    if (method == Method::kPartitioned)
      return lane.kept_rows < 8 * kBatchRows && lane.kept_bytes < kHandOverBytes ? OkStatus() : HandOver(lane);
    HEARTH_RETURN_IF_ERROR(lane.groups->Add(batch));
    // The first lane that can tell decides for all. Until then each still has all its rows.
    const bool too_wide = lane.kept_bytes > WaitingBytes() / 8;
    method_.compare_exchange_strong(method, too_wide ? Method::kByLane : ChooseMethod(*lane.groups, lane.kept_rows));
    return OkStatus();
  }

  Status HandOver(Lane& lane) {
    lane.groups.reset();
    return lane.kept.empty() ? OkStatus() : parts_->Add(Concatenate(lane.TakeKept()));
  }

  void Count(Lane& lane) {
    const size_t own = lane.kept_bytes + (lane.groups ? lane.groups->bytes() : 0);
    const size_t all = lane_bytes_ += own - std::exchange(lane.counted_bytes, own);
    if (divisible_ && !memory_->Covers(all + parts_->bytes())) overflowed_ = true;
  }

  static size_t WaitingBytes() { return std::min<size_t>(256 << 20, Reservation::Largest() / 4); }

  // Leaves each group with exactly one lane.
  StatusOr<std::shared_ptr<MorselSource>> Merge(std::vector<std::unique_ptr<Lane>> lanes, ThreadPool& pool,
                                                int32_t partition) const {
    std::vector<std::shared_ptr<Groups>> all;
    for (const auto& lane : lanes) all.emplace_back(std::move(lane->groups))->Seal();
    std::ranges::sort(all, std::greater(), &Groups::size);
    for (size_t owner = 0; owner < all.size(); ++owner) {
      for (size_t other = owner + 1; other < all.size(); ++other)
        HEARTH_RETURN_IF_ERROR(all[owner]->Absorb(*all[other], other + 1 == all.size(), pool));
    }
    constexpr size_t kChunksInMorsel = kMorselRows / kBatchRows;
    std::vector<std::pair<std::shared_ptr<const Groups>, size_t>> morsels;
    for (const auto& groups : all) {
      for (size_t i = 0; i < groups->chunks(); i += kChunksInMorsel) morsels.emplace_back(groups, i);
    }
    const auto read = [morsels, memory = memory_](size_t morsel, const BatchConsumer& emit) {
      const auto& [groups, first] = morsels[morsel];
      return EmitChunks(*groups, first, first + kChunksInMorsel, emit);
    };
    return MakeSource(std::vector(morsels.size(), partition), read);
  }

  const size_t keys_;
  const Exprs calls_;
  const EvalContext& context_;
  Counters& counters_;
  const bool ordered_;
  const bool divisible_;
  std::atomic<Method> method_;
  std::atomic<size_t> lane_bytes_ = 0;
  std::atomic<bool> overflowed_ = false;
  const std::shared_ptr<Reservation> memory_ = std::make_shared<Reservation>();
  const std::shared_ptr<PartitionedGroups> parts_ =
      std::make_shared<PartitionedGroups>(keys_, calls_, context_, WaitingBytes());
  PerLane<Lane> lanes_;
};

}  // namespace

std::unique_ptr<AggregateSink> AggregateSink::Make(size_t keys, Exprs calls, const EvalContext& context,
                                                   Counters& counters) {
  return std::make_unique<GroupingSink>(keys, std::move(calls), context, counters);
}

}  // namespace hearth
