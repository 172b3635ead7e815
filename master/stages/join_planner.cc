#include "master/stages/join_planner.h"

#include <algorithm>

#include "common/plan/walk.h"
#include "common/settings/settings.h"
#include "master/stages/explain.h"

namespace hearth {
namespace {

// The most keys that are sent to all workers so that they can drop rows early.
constexpr double kMaxFilterRows = 2'000'000;
constexpr char kRuntimeFilter[] = "RuntimeFilter";

int PositionOf(const Attributes& columns, ColumnId id) {
  const auto found = std::ranges::find(columns, id, &Attribute::id);
  return found == columns.end() ? -1 : found - columns.begin();
}

// The keys in terms of the input of a node that computes `columns`. Those that are not plain columns become null.
void TraceKeys(const std::vector<NamedExpr>& columns, Exprs& keys) {
  for (ExprPtr& key : keys) {
    if (!key) continue;
    const auto found =
        std::ranges::find_if(columns, [&](const auto& column) { return column.attribute.id == key->column; });
    key = found != columns.end() && found->expr->is_column() ? found->expr : nullptr;
  }
}

Exprs KeysWithin(const Attributes& columns, Exprs keys) {
  for (ExprPtr& key : keys) {
    if (key && (!key->is_column() || PositionOf(columns, key->column) < 0)) key = nullptr;
  }
  return keys;
}

// Applies `filter` to the input of the lowest aggregate that groups by some of `keys`. Null if there is none.
PlanPtr FilterBelowAggregate(const PlanPtr& plan, Exprs keys,
                             const std::function<PlanPtr(const PlanPtr&, const Exprs&)>& filter) {
  keys = KeysWithin(plan->output, std::move(keys));
  size_t inputs = 1;
  const Aggregate* aggregate = plan->As<Aggregate>();
  if (aggregate) {
    TraceKeys(aggregate->keys, keys);
  } else if (const auto* project = plan->As<Project>()) {
    TraceKeys(project->columns, keys);
  } else if (const auto* join = plan->As<Join>();
             join && join->kind != JoinKind::kRight && join->kind != JoinKind::kFull) {
    if (join->kind == JoinKind::kInner) inputs = 2;
  } else if (!plan->As<Filter>()) {
    return nullptr;
  }
  if (std::ranges::count(keys, nullptr) == keys.size()) return nullptr;

  for (size_t i = 0; i < inputs; ++i) {
    PlanPtr input = FilterBelowAggregate(plan->inputs[i], keys, filter);
    if (!input && aggregate) input = filter(plan->input(), keys);
    if (!input) continue;
    Plans replaced = plan->inputs;
    replaced[i] = std::move(input);
    return WithInputs(plan, std::move(replaced));
  }
  return nullptr;
}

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
  // An optimized plan has no StageInput, so this is a join that FilterBy made.
  if (plan_->inputs[kRight]->As<StageInput>()) return PlanRuntimeFilter();

  HEARTH_ASSIGN_OR_RETURN(const std::optional<WorkerId> sole, planner_.SoleWorker(plan_));
  if (sole) {
    HEARTH_RETURN_IF_ERROR(PlanBothSides());
    if (Aligned()) return JoinInPlace();
  }
  if (join_.keys.empty() && join_.kind == JoinKind::kFull) return JoinOnOneWorker();

  small_ = ChooseSmallSide();
  large_ = 1 - small_;
  HEARTH_RETURN_IF_ERROR(PlanSide(small_, plan_->inputs[small_]));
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
  return decide(fits, absl::StrCat(size, fits ? ", within" : ", over", " the threshold of ", FormatBytes(threshold)));
}

double JoinPlanner::EstimatedBytes(Side side) const { return planner_.estimator_.Of(plan_->inputs[side]).bytes(); }

Status JoinPlanner::PlanSide(Side side, const PlanPtr& plan) {
  if (sides_[side].plan) return OkStatus();
  HEARTH_ASSIGN_OR_RETURN(sides_[side], planner_.Distribute(plan, observed_));
  return OkStatus();
}

Status JoinPlanner::PlanBothSides() {
  HEARTH_RETURN_IF_ERROR(PlanSide(kRight, plan_->inputs[kRight]));
  return PlanSide(kLeft, plan_->inputs[kLeft]);
}

StatusOr<Fragment> JoinPlanner::PlanBySize() {
  const StageRows small = graph_.Hold(sides_[small_]);

  // The large side's stages start meanwhile, unless they stand to gain by waiting for the small side's keys.
  PlanPtr large = plan_->inputs[large_];
  bool filtered = false;
  const auto unchanged = [](const PlanPtr& plan, const Exprs&) { return plan; };
  if (!sides_[large_].plan && FilterBelowAggregate(large, keys_[large_], unchanged) && WorthFiltering(1)) {
    HEARTH_ASSIGN_OR_RETURN(const RowsSize size, SizeOf(small));
    filtered = WorthFiltering(size.rows);
    const auto filter = [&](const PlanPtr& plan, const Exprs& keys) { return FilterBy(small, plan, keys); };
    if (filtered) large = FilterBelowAggregate(large, keys_[large_], filter);
  }
  HEARTH_RETURN_IF_ERROR(PlanSide(large_, large));

  HEARTH_ASSIGN_OR_RETURN(const std::optional<RowsSize> real, graph_.SizeOf(small));
  HEARTH_ASSIGN_OR_RETURN(const RowsSize size, SizeOf(small));
  if (ShouldBroadcast(size.bytes, real.has_value())) return JoinByBroadcast(small);

  sides_[small_] = graph_.ReadInPlace(small);
  if (Aligned()) return JoinInPlace();
  if (!filtered && !PlacedKeys(large_) && WorthFiltering(size.rows)) {
    sides_[large_].plan = FilterBy(small, sides_[large_].plan, keys_[large_]);
    graph_.NoteOn(sides_[large_].plan).name = kRuntimeFilter;
  }
  return JoinByShuffle();
}

StatusOr<RowsSize> JoinPlanner::SizeOf(const StageRows& small) {
  HEARTH_ASSIGN_OR_RETURN(const std::optional<RowsSize> real, graph_.SizeOf(small));
  if (real) return *real;
  return RowsSize{planner_.estimator_.Of(plan_->inputs[small_]).rows, EstimatedBytes(small_)};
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

bool JoinPlanner::WorthFiltering(double rows) const {
  const bool only_matches_count = Replicable(large_) || join_.kind == JoinKind::kSemi;
  if (!only_matches_count || MustReplicate() || rows > kMaxFilterRows ||
      !planner_.context_.settings.optional_rewrites) {
    return false;
  }
  const PlanPtr& large = plan_->inputs[large_];
  const Estimate& estimate = planner_.estimator_.Of(large);
  double domain = 1;
  for (const ExprPtr& key : KeysWithin(large->output, keys_[large_])) {
    if (key) domain *= estimate.columns[PositionOf(large->output, key->column)].domain;
  }
  return 2 * rows < domain && 2 * rows < estimate.rows;
}

PlanPtr JoinPlanner::FilterBy(const StageRows& small, const PlanPtr& plan, const Exprs& keys) {
  Join filter{.kind = JoinKind::kSemi};
  std::vector<int> columns;
  Attributes output;
  Substitutions renamed;
  for (size_t i = 0; i < keys.size(); ++i) {
    if (!keys[i]) continue;
    for (Attribute column : FreeColumns(*keys_[small_][i])) {
      const ColumnId id = std::exchange(column.id, NewColumnId());
      if (!renamed.emplace(id, MakeColumnRef(column)).second) continue;
      columns.push_back(PositionOf(small.origin.plan->output, id));
      output.push_back(std::move(column));
    }
    filter.keys.push_back({keys[i], Substitute(keys_[small_][i], renamed), join_.keys[i].nulls_equal});
  }
  return MakePlan(std::move(filter), {plan, graph_.Broadcast(small, std::move(columns), std::move(output))});
}

StatusOr<Fragment> JoinPlanner::PlanRuntimeFilter() {
  HEARTH_ASSIGN_OR_RETURN(Fragment fragment, planner_.Distribute(plan_->inputs[kLeft], observed_));
  fragment.plan = MakePlan(join_, {fragment.plan, plan_->inputs[kRight]});
  graph_.NoteOn(fragment.plan).name = kRuntimeFilter;
  return fragment;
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
    const WorkerIds& owners = sides_[stays].hash->owners;
    Repartition how = planner_.ImplicitHash(Pick(keys_[moves], *placed), observed_);
    how.partitions = owners.size();
    const StageRows rows = graph_.Shuffle(sides_[moves], std::move(how));
    sides_[moves] = planner_.ReadHashed(rows, PlanWithOwners(owners, planner_.Exact(observed_)));
    return Combine(join_, /*broadcast=*/false);
  }

  std::vector<StageRows> rows;
  for (const Side side : {kLeft, kRight})
    rows.push_back(graph_.Shuffle(sides_[side], planner_.ImplicitHash(keys_[side], observed_)));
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
