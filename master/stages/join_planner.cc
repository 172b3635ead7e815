#include "master/stages/join_planner.h"

#include <algorithm>

#include "common/settings/settings.h"
#include "master/stages/explain.h"

namespace hearth {
namespace {

Exprs Pick(const Exprs& exprs, const std::vector<size_t>& positions) {
  Exprs picked;
  for (const size_t position : positions) picked.push_back(exprs[position]);
  return picked;
}

}  // namespace

JoinPlanner::JoinPlanner(StagePlanner& planner, const PlanPtr& plan, bool observed)
    : planner_(planner), graph_(planner.graph_), plan_(plan), join_(*plan->As<Join>()), observed_(observed) {
  for (const JoinKey& key : join_.keys) {
    keys_[kLeft].push_back(key.left);
    keys_[kRight].push_back(key.right);
  }
}

StatusOr<Fragment> JoinPlanner::Run() {
  HEARTH_ASSIGN_OR_RETURN(const std::optional<WorkerId> sole, planner_.SoleWorker(plan_));
  if (sole) {
    HEARTH_RETURN_IF_ERROR(PlanBothSides());
    if (Aligned()) return JoinInPlace();
  }
  if (join_.keys.empty() && join_.kind == JoinKind::kFull) return JoinOnOneWorker();

  small_ = ChooseSmallSide();
  large_ = 1 - small_;
  HEARTH_RETURN_IF_ERROR(PlanSide(small_));
  if (PlacedKeys(small_)) {
    HEARTH_RETURN_IF_ERROR(PlanBothSides());
    if (Aligned()) return JoinInPlace();
  }
  if (planner_.context_.settings.adaptive || ShouldBroadcast(EstimatedBytes(small_), /*measured=*/false)) {
    return PlanBySize();
  }
  HEARTH_RETURN_IF_ERROR(PlanBothSides());
  return JoinByShuffle();
}

bool JoinPlanner::Replicable(Side side) const {
  if (join_.kind == JoinKind::kInner) return true;
  return side == kLeft ? join_.kind == JoinKind::kRight
                       : join_.kind != JoinKind::kRight && join_.kind != JoinKind::kFull;
}

bool JoinPlanner::MustReplicate() const { return join_.keys.empty() || join_.null_aware; }

JoinHint JoinPlanner::HintOn(Side side) const { return side == kLeft ? join_.left_hint : join_.right_hint; }

JoinPlanner::Side JoinPlanner::ChooseSmallSide() const {
  const Side probe = streamed();
  const Side build = 1 - probe;
  for (const Side side : {build, probe}) {
    if (HintOn(side) == JoinHint::kBroadcast && Replicable(side)) return side;
  }
  if (Replicable(build) || !Replicable(probe)) return build;
  return MustReplicate() || EstimatedBytes(probe) <= planner_.context_.settings.broadcast_threshold ? probe : build;
}

bool JoinPlanner::ShouldBroadcast(double bytes, bool measured) {
  const auto decide = [&](bool broadcast, std::string_view reason) {
    reason_ = reason;
    return broadcast;
  };
  const int64_t threshold = planner_.context_.settings.broadcast_threshold;
  const std::string size = absl::StrCat("the ", small_ == kLeft ? "left" : "right", " side is ",
                                        measured ? "" : "about ", FormatBytes(bytes));
  if (!Replicable(small_)) return decide(false, "this kind of join cannot copy its smaller side");
  if (join_.keys.empty()) return decide(true, "there is no key to shuffle by");
  if (join_.null_aware) return decide(true, "a NULL on any worker decides the result");
  if (bytes > planner_.options_.max_broadcast_bytes) return decide(false, size + ", too much for a worker's memory");
  if (HintOn(small_) == JoinHint::kBroadcast) return decide(true, "a hint asks for the broadcast");
  if (HintOn(kLeft) == JoinHint::kShuffle || HintOn(kRight) == JoinHint::kShuffle)
    return decide(false, "a hint asks for a shuffle");
  if (threshold < 0) return decide(false, "spark.sql.autoBroadcastJoinThreshold is -1");
  const bool fits = bytes <= threshold;
  if (measured && !fits) graph_.NoteMissedBroadcast(static_cast<int64_t>(bytes));
  return decide(fits, absl::StrCat(size, fits ? ", within" : ", over", " the threshold of ", FormatBytes(threshold)));
}

double JoinPlanner::EstimatedBytes(Side side) const { return planner_.estimator_.Of(plan_->inputs[side]).bytes(); }

Status JoinPlanner::PlanSide(Side side) {
  if (sides_[side].plan) return OkStatus();
  HEARTH_ASSIGN_OR_RETURN(sides_[side], planner_.Distribute(plan_->inputs[side], observed_));
  return OkStatus();
}

Status JoinPlanner::PlanBothSides() {
  HEARTH_RETURN_IF_ERROR(PlanSide(kRight));
  return PlanSide(kLeft);
}

Status JoinPlanner::FilterSide(Side side) {
  HEARTH_ASSIGN_OR_RETURN(sides_[side], planner_.filters_.Apply(plan_->inputs[side], sides_[side]));
  return OkStatus();
}

StatusOr<Fragment> JoinPlanner::PlanBySize() {
  HEARTH_RETURN_IF_ERROR(FilterSide(small_));
  const StageRows small = graph_.Hold(sides_[small_]);
  const bool only_matches_count = Replicable(large_) || join_.kind == JoinKind::kSemi;
  if (only_matches_count && !MustReplicate() && planner_.context_.settings.optional_rewrites) {
    planner_.filters_.Offer(plan_, small_, small);
  }
  // The large side's stages start while that one runs.
  HEARTH_RETURN_IF_ERROR(PlanSide(large_));

  HEARTH_ASSIGN_OR_RETURN(const std::optional<RowsSize> size, graph_.SizeOf(small));
  if (ShouldBroadcast(size ? size->bytes : EstimatedBytes(small_), size.has_value())) return JoinByBroadcast(small);
  sides_[small_] = graph_.ReadInPlace(small);
  return Aligned() ? JoinInPlace() : JoinByShuffle();
}

std::optional<std::vector<size_t>> JoinPlanner::PlacedKeys(Side side) const {
  const Fragment& fragment = sides_[side];
  if (!fragment.hash || fragment.on_one_worker() || MustReplicate()) return std::nullopt;
  return fragment.hash->Match(keys_[side]);
}

bool JoinPlanner::Aligned() const {
  const auto& [left, right] = sides_;
  if (left.workers != right.workers) return false;
  if (left.on_one_worker()) return true;
  const auto placed = PlacedKeys(kLeft);
  return placed && placed == PlacedKeys(kRight) && left.hash->owners == right.hash->owners;
}

StatusOr<Fragment> JoinPlanner::JoinInPlace() {
  if (!sides_[kLeft].on_one_worker()) {
    reason_ = "both sides are already partitioned on the keys";
    return Combine(join_, /*broadcast=*/false);
  }
  // Nothing moves, so the strategy matters only to what the user sees of it.
  if (!planner_.options_.describe && !planner_.Exact(observed_)) return Combine(join_, /*broadcast=*/false);
  small_ = ChooseSmallSide();
  if (reason_.empty() && ShouldBroadcast(EstimatedBytes(small_), /*measured=*/false)) {
    graph_.NoteOn(sides_[small_].plan).exchange_above = "BroadcastExchange";
    return Combine(join_, /*broadcast=*/true);
  }
  for (const Side side : {kLeft, kRight}) {
    HEARTH_ASSIGN_OR_RETURN(sides_[side], planner_.Cluster(sides_[side], keys_[side], observed_));
  }
  return Combine(join_, /*broadcast=*/false);
}

StatusOr<Fragment> JoinPlanner::JoinOnOneWorker() {
  HEARTH_RETURN_IF_ERROR(PlanBothSides());
  for (Fragment& side : sides_) side = graph_.Gather(graph_.Hold(side), planner_.options_.home);
  return Combine(join_, /*broadcast=*/false);
}

Fragment JoinPlanner::JoinByBroadcast(const StageRows& small) {
  sides_[small_] = {graph_.Broadcast(small, AllFields(small.origin.plan->output.size()), small.origin.plan->output)};
  Join join = join_;
  join.build_left = small_ == kLeft;
  return Combine(std::move(join), /*broadcast=*/true);
}

StatusOr<Fragment> JoinPlanner::JoinByShuffle() {
  for (const Side stays : {large_, small_}) {
    const auto placed = PlacedKeys(stays);
    if (!placed) continue;
    const Side moves = 1 - stays;
    HEARTH_RETURN_IF_ERROR(FilterSide(moves));
    const WorkerIds& owners = sides_[stays].hash->owners;
    Repartition how = planner_.ImplicitHash(Pick(keys_[moves], *placed), observed_);
    how.partitions = owners.size();
    const StageRows rows = graph_.Shuffle(sides_[moves], std::move(how));
    sides_[moves] = planner_.ReadHashed(rows, PlanWithOwners(owners, planner_.Exact(observed_)));
    return Combine(join_, /*broadcast=*/false);
  }

  std::vector<StageRows> rows;
  for (const Side side : {kLeft, kRight}) {
    HEARTH_RETURN_IF_ERROR(FilterSide(side));
    rows.push_back(graph_.Shuffle(sides_[side], planner_.ImplicitHash(keys_[side], observed_)));
  }
  // A bucket of one side can be spread if each of its readers may get that whole bucket of the other.
  const Side spread = Replicable(1 - streamed()) ? streamed() : 1 - streamed();
  HEARTH_ASSIGN_OR_RETURN(const BucketPlan buckets,
                          planner_.PlanBuckets(rows, observed_, Replicable(1 - spread) ? &rows[spread] : nullptr));
  for (const Side side : {kLeft, kRight}) sides_[side] = planner_.ReadHashed(rows[side], buckets, side == spread);
  return Combine(join_, /*broadcast=*/false);
}

Fragment JoinPlanner::Combine(Join join, bool broadcast) {
  const Fragment& placement = sides_[join.build_left ? kRight : kLeft];
  Fragment result{.workers = placement.workers,
                  .partitions = std::max<int32_t>(placement.partitions, placement.workers.size())};
  // The NULLs that an outer join adds are not where their hash would put them.
  if (join.kind == JoinKind::kInner) {
    result.hash = placement.hash;
    for (size_t i = 0; result.hash && i < join.keys.size(); ++i) {
      const JoinKey& key = join.keys[i];
      if (key.right->is_column()) result.hash->AddAlias(*key.left, key.right->column);
      if (key.left->is_column()) result.hash->AddAlias(*key.right, key.left->column);
    }
  } else if (join.kind != JoinKind::kFull) {
    result.hash = sides_[join.kind == JoinKind::kRight ? kRight : kLeft].hash;
  }
  result.plan = MakePlan(std::move(join), {sides_[kLeft].plan, sides_[kRight].plan});
  if (planner_.options_.describe) {
    NodeNote& note = graph_.NoteOn(result.plan);
    note.name = broadcast ? "BroadcastHashJoin" : "ShuffledHashJoin";
    if (join_.keys.empty()) note.name = broadcast ? "BroadcastNestedLoopJoin" : "NestedLoopJoin";
    note.remark = reason_;
  }
  return result;
}

}  // namespace hearth
