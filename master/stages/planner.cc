#include "master/stages/planner.h"

#include <algorithm>

#include "common/expr/only_where.h"
#include "common/plan/print.h"
#include "common/settings/settings.h"
#include "master/optimizer/split_aggregate.h"
#include "master/stages/explain.h"
#include "master/stages/join_planner.h"

namespace hearth {
namespace {

// One worker sorts so much sooner than several could agree on ranges.
constexpr double kMaxGatheredSortBytes = 2 << 20;
constexpr int64_t kSampleRowsPerRange = 200;
constexpr int64_t kMaxSampleRows = 100'000;
// With fewer distinct keys it is not worth finding out whether they came in order.
constexpr double kMinOrderedKeys = 100'000;
// Buckets that no user sees only need to be enough to balance the workers.
constexpr int64_t kMaxHiddenBuckets = 4096;

// Whether the partitions of a node's inputs can be seen, given whether its own can.
bool InputsObserved(const Plan& plan, bool observed) {
  if (const auto* sort = plan.As<Sort>(); sort && !sort->global) return true;
  if (const auto* how = plan.As<Repartition>()) {
    if (how->kind != Repartition::Kind::kCoalesce) observed = false;
  } else if (plan.As<Aggregate>() || plan.As<Sort>() || plan.As<Limit>()) {
    observed = false;
  }
  return observed || std::ranges::any_of(ExprsOf(plan), DependsOnPosition);
}

template <typename Items>
Exprs ExprsIn(const Items& items) {
  Exprs exprs;
  for (const auto& item : items) exprs.push_back(item.expr);
  return exprs;
}

Fragment WithAliases(Fragment fragment, const std::vector<NamedExpr>& columns) {
  if (!fragment.hash) return fragment;
  for (const NamedExpr& column : columns) fragment.hash->AddAlias(*column.expr, column.attribute.id);
  return fragment;
}

// For a node whose rows belong to the home partition of their task.
Fragment InHomePartitions(Fragment fragment) {
  fragment.partitions = fragment.workers.size();
  return fragment;
}

Fragment WithAggregate(const Fragment& input, const Aggregate& aggregate) {
  return InHomePartitions(WithAliases(input.With(aggregate), aggregate.keys));
}

Fragment WithLocalRepartition(const Fragment& input, const Repartition& how) {
  Fragment fragment = input.With(how);
  fragment.partitions = *how.partitions;
  if (fragment.on_one_worker()) fragment.hash.reset();
  return fragment;
}

// Computes the keys and arguments below the aggregate, so that only they are sent, and each is computed once.
// Where repeated rows cannot matter they are dropped too.
Fragment PrecomputeInputs(const Fragment& input, Aggregate& aggregate) {
  Project project;
  const auto precompute = [&](ExprPtr& expr) {
    if (!expr || expr->is_literal()) return;
    auto column =
        std::ranges::find_if(project.columns, [&](const NamedExpr& known) { return SameExpr(*known.expr, *expr); });
    if (column == project.columns.end()) column = project.columns.insert(column, NameExpr(expr->name, expr));
    expr = MakeColumnRef(column->attribute);
  };
  bool repeats_matter = false;
  for (NamedExpr& key : aggregate.keys) precompute(key.expr);
  for (NamedExpr& result : aggregate.aggregates) {
    Expr call = *result.expr;
    for (ExprPtr& arg : call.args) precompute(arg = OnlyWhere(call.filter, arg));
    precompute(call.filter);
    repeats_matter |= !call.distinct && call.name != "min" && call.name != "max";
    result.expr = std::make_shared<const Expr>(std::move(call));
  }
  if (repeats_matter || project.columns.empty()) return input.With(std::move(project));
  return InHomePartitions(input.With(Aggregate{.keys = std::move(project.columns), .partial = true}));
}

}  // namespace

StagePlanner::StagePlanner(StageGraph& graph, const SourceContext& context, PlannerOptions options)
    : graph_(graph), context_(context), options_(std::move(options)) {}

StatusOr<Fragment> StagePlanner::Distribute(const PlanPtr& plan, bool observed) {
  if (plan->inputs.empty()) return PlanLeaf(plan);
  if (plan->As<Shared>()) return PlanShared(plan, observed);
  if (plan->As<Union>()) return PlanUnion(plan, observed);
  const bool inputs_observed = InputsObserved(*plan, observed);
  if (plan->As<Join>()) return JoinPlanner(*this, plan, inputs_observed).Run();

  HEARTH_ASSIGN_OR_RETURN(Fragment input, Distribute(plan->input(), inputs_observed));
  if (const auto* project = plan->As<Project>()) return WithAliases(input.With(*project), project->columns);
  if (plan->As<Aggregate>()) return PlanAggregate(plan, std::move(input), observed);
  if (const auto* window = plan->As<Window>()) return PlanWindow(*window, std::move(input), observed);
  if (const auto* sort = plan->As<Sort>()) return PlanSort(*sort, std::move(input), observed);
  if (const auto* limit = plan->As<Limit>()) return PlanLimit(*limit, std::move(input), observed);
  if (const auto* how = plan->As<Repartition>()) return PlanRepartition(*how, input, observed);
  if (plan->As<Expand>()) input.hash.reset();
  return input.With(plan->node);
}

StatusOr<Fragment> StagePlanner::PlanLeaf(const PlanPtr& plan) {
  if (const auto known = leaves_.find(plan); known != leaves_.end()) return known->second;
  Fragment fragment{plan, {options_.home}};
  if (const auto* scan = plan->As<Scan>()) {
    HEARTH_ASSIGN_OR_RETURN(fragment, PlanScan(*scan));
  } else if (const auto* cached = plan->As<CacheScan>()) {
    fragment = PlanCacheScan(*cached);
  }
  return leaves_[plan] = std::move(fragment);
}

StatusOr<Fragment> StagePlanner::PlanScan(Scan scan) {
  HEARTH_ASSIGN_OR_RETURN(PlannedScan planned,
                          scan.source->PlanScan({scan.fields, scan.output, scan.filters, scan.limit}, context_));
  source_versions_.push_back(std::move(planned.version));
  std::vector<Split> splits = std::exchange(planned.job.splits, {});
  if (const auto& wanted = options_.only_partitions) {
    std::erase_if(splits, [&](const Split& split) { return !std::ranges::contains(*wanted, split.partition); });
  }

  // Partitions with no split are left out, so that they leave no worker idle.
  std::vector<int64_t> weights;
  std::vector<size_t> slots;
  for (size_t i = 0; i < splits.size(); ++i) {
    if (i == 0 || splits[i].partition != splits[i - 1].partition) weights.push_back(0);
    weights.back() += std::max<int64_t>(splits[i].bytes, 1);
    slots.push_back(weights.size() - 1);
  }
  WorkerIds owners = weights.size() > 1 ? SpreadInOrder(weights, options_.workers) : WorkerIds{options_.home};
  Leaf leaf{.elsewhere = planned.job};
  for (size_t i = 0; i < splits.size(); ++i) {
    LeafInput& input = leaf.inputs.try_emplace(owners[slots[i]], planned.job).first->second;
    std::get<ScanJob>(input).splits.push_back(std::move(splits[i]));
  }

  scan.input = graph_.AddLeaf(std::move(leaf));
  scan.filters = std::move(planned.pushed_filters);
  const int32_t partitions = std::max(planned.job.partitions, 1);
  Fragment fragment{MakePlan(std::move(scan)), SortedDistinct(std::move(owners)), partitions};
  if (options_.describe) graph_.NoteOn(fragment.plan).remark = CountOf(planned.job.partitions, "partition");
  return fragment;
}

Fragment StagePlanner::PlanCacheScan(CacheScan scan) {
  const auto found = options_.caches.find(scan.cache);
  if (found == options_.caches.end()) {
    scan.input = graph_.AddLeaf({});
    Fragment fragment{MakePlan(std::move(scan)), options_.workers, context_.cores};
    graph_.NoteOn(fragment.plan).remark = "the first query will fill it";
    return fragment;
  }

  const CacheLayout& layout = found->second;
  Fragment fragment{.partitions = layout.partitions};
  Leaf leaf;
  for (const auto& [worker, partitions] : layout.partitions_on) {
    fragment.workers.push_back(worker);
    leaf.inputs[worker] = CacheRead{scan.cache, layout.generation, partitions};
  }
  if (!layout.key_fields.empty())
    fragment.hash = LayoutOfFields(layout.key_fields, scan.fields, scan.output, layout.bucket_owners);
  scan.input = graph_.AddLeaf(std::move(leaf));
  fragment.plan = MakePlan(std::move(scan));
  if (options_.describe) graph_.NoteOn(fragment.plan).remark = CountOf(layout.partitions, "partition");
  return fragment;
}

StatusOr<Fragment> StagePlanner::PlanShared(const PlanPtr& plan, bool observed) {
  // A cluster of one runs the whole query as one task, which then does the sharing.
  const bool within_task = options_.workers.size() == 1;
  const Shared& use = *plan->As<Shared>();
  if (!shared_.contains(use.id)) {
    HEARTH_ASSIGN_OR_RETURN(const Fragment input, Distribute(plan->input(), observed));
    shared_.emplace(use.id, within_task ? StageRows{.origin = input} : graph_.Hold(input));
  }
  StageRows rows = shared_.at(use.id);
  const PlanPtr input = rows.origin.plan;
  rows.origin = rows.origin.With(use);
  if (std::optional<HashLayout>& hash = rows.origin.hash) {
    hash = LayoutOfFields(hash->FieldsIn(input->output), AllFields(input->output.size()), use.output, hash->owners);
  }
  return within_task ? rows.origin : graph_.ReadInPlace(rows);
}

StatusOr<Fragment> StagePlanner::PlanUnion(const PlanPtr& plan, bool observed) {
  std::vector<Fragment> branches;
  Fragment all{.partitions = 0};
  for (const PlanPtr& input : plan->inputs) {
    HEARTH_ASSIGN_OR_RETURN(Fragment branch, Distribute(input, observed));
    all.workers.append_range(branch.workers);
    branches.push_back(std::move(branch));
  }
  all.workers = SortedDistinct(std::move(all.workers));

  Plans inputs;
  std::vector<int32_t> offsets;
  for (const Fragment& branch : branches) {
    // Constants and whole-table aggregates yield rows wherever they run, so a branch runs only on its own workers.
    inputs.push_back(branch.workers == all.workers ? branch.plan : graph_.ReadInPlace(graph_.Hold(branch)).plan);
    offsets.push_back(all.partitions);
    if (__builtin_add_overflow(all.partitions, branch.partitions, &all.partitions)) {
      return SqlError(kLimitExceeded, "A union has more than {} partitions.", std::numeric_limits<int32_t>::max());
    }
  }
  all.plan = MakePlan(plan->node, std::move(inputs));
  graph_.SetUnionOffsets(all.plan, std::move(offsets));
  return all;
}

StatusOr<Fragment> StagePlanner::PlanAggregate(const PlanPtr& plan, Fragment input, bool observed) {
  const Aggregate& aggregate = *plan->As<Aggregate>();
  if (aggregate.partial) return WithAggregate(input, aggregate);
  const Exprs keys = ExprsIn(aggregate.keys);
  const bool in_place = input.Clusters(keys);
  if (!in_place) {
    HEARTH_ASSIGN_OR_RETURN(input, filters_.Apply(plan->input(), std::move(input)));
  }
  Fragment result;
  if (in_place) {
    NoteSkipped(input, ImplicitHash(keys, observed));
    result = WithAggregate(input, aggregate);
    if (!input.on_one_worker()) return result;
  } else if (const std::optional<SplitAggregate> split = SplitInTwo(aggregate)) {
    HEARTH_ASSIGN_OR_RETURN(const Fragment partials, ClusterPartials(WithAggregate(input, split->partial),
                                                                     ExprsIn(split->merge.keys), plan, observed));
    result = WithAggregate(partials, split->merge);
    if (!split->finish.empty()) result = WithAliases(result.With(Project{split->finish}), split->finish);
  } else {
    Aggregate over_columns = aggregate;
    const Fragment columns = PrecomputeInputs(input, over_columns);
    HEARTH_ASSIGN_OR_RETURN(const Fragment rows, Cluster(columns, ExprsIn(over_columns.keys), observed));
    result = WithAggregate(rows, over_columns);
  }
  if (keys.empty() || !Exact(observed)) return result;
  Exprs yielded_keys;
  for (const NamedExpr& key : aggregate.keys) yielded_keys.push_back(MakeColumnRef(key.attribute));
  return WithLocalRepartition(result, ImplicitHash(yielded_keys, observed));
}

StatusOr<Fragment> StagePlanner::PlanWindow(const Window& window, Fragment input, bool observed) {
  const bool by_position = std::ranges::any_of(window.partition_by, DependsOnPosition) ||
                           std::ranges::any_of(window.order_by, DependsOnPosition, &SortKey::expr);
  HEARTH_ASSIGN_OR_RETURN(input, Cluster(input, by_position ? Exprs() : window.partition_by, observed));
  return input.With(window);
}

StatusOr<Fragment> StagePlanner::PlanSort(Sort sort, Fragment input, bool observed) {
  if (!sort.global) return input.With(std::move(sort));
  const bool by_position = std::ranges::any_of(sort.keys, DependsOnPosition, &SortKey::expr);
  Repartition ranges{Repartition::Kind::kRange, sort.keys, static_cast<int32_t>(context_.settings.shuffle_partitions)};
  if (Exact(observed) && !sort.limit && !by_position) {
    HEARTH_ASSIGN_OR_RETURN(input, ShuffleByRange(input, ranges, /*exact=*/true));
    sort.global = false;
    return input.With(std::move(sort));
  }

  if (input.on_one_worker()) {
    if (!sort.limit) NoteSkipped(input, ranges);
  } else if (by_position) {
    input = Gather(input);
  } else if (sort.limit) {
    input = Gather(InHomePartitions(input.With(sort)));
  } else {
    const StageRows rows = graph_.Hold(input);
    HEARTH_ASSIGN_OR_RETURN(const std::optional<RowsSize> size, graph_.SizeOf(rows));
    if (size && size->bytes <= kMaxGatheredSortBytes) {
      input = graph_.Gather(rows, input.workers[0]);
    } else {
      ranges.partitions = std::min<int32_t>(*ranges.partitions, options_.workers.size());
      HEARTH_ASSIGN_OR_RETURN(input, ShuffleByRange(graph_.ReadInPlace(rows), ranges, /*exact=*/false));
    }
  }
  return InHomePartitions(input.With(std::move(sort)));
}

Fragment StagePlanner::PlanLimit(const Limit& limit, Fragment input, bool observed) {
  int64_t needed = 0;
  if (!input.on_one_worker() && limit.count && !__builtin_add_overflow(*limit.count, limit.offset, &needed)) {
    input = input.With(Limit{.count = needed, .from_end = limit.from_end});
  }
  input = Gather(input).With(limit);
  return observed ? PlanCoalesce({.kind = Repartition::Kind::kCoalesce, .partitions = 1}, input) : input;
}

StatusOr<Fragment> StagePlanner::PlanRepartition(Repartition how, const Fragment& input, bool observed) {
  if (how.kind == Repartition::Kind::kCoalesce) return PlanCoalesce(how, input);
  if (!how.partitions) {
    // A cache's layout must not depend on the data, or two caches on one key would not line up.
    const bool merge = context_.settings.adaptive && !options_.fills_cache;
    how.partitions = std::min<int64_t>(context_.settings.shuffle_partitions, merge ? context_.cores : INT32_MAX);
  }
  if (how.kind == Repartition::Kind::kRange) return ShuffleByRange(input, how, /*exact=*/true);
  if (options_.workers.size() > 1) {
    return ReadHashed(graph_.Shuffle(input, how), PlanWithOwners(DealBuckets(*how.partitions, options_.workers), true));
  }
  if (observed) return WithLocalRepartition(input, how);
  NoteSkipped(input, how);
  return input;
}

Fragment StagePlanner::PlanCoalesce(const Repartition& how, const Fragment& input) {
  const int32_t partitions = how.partitions.value_or(input.partitions);
  if (partitions >= input.partitions) return input;
  if (input.on_one_worker()) return WithLocalRepartition(input, how);
  Fragment merged = graph_.ReadMerged(graph_.Hold(input), partitions);
  graph_.NoteOn(merged.plan).name = absl::StrCat("Coalesce ", partitions);
  return merged;
}

StatusOr<Fragment> StagePlanner::Cluster(const Fragment& input, const Exprs& keys, bool observed) {
  if (keys.empty()) return Gather(input);
  const Repartition how = ImplicitHash(keys, observed);
  if (input.Clusters(keys)) {
    if (input.on_one_worker() && Exact(observed)) return WithLocalRepartition(input, how);
    NoteSkipped(input, how);
    return input;
  }
  const StageRows rows = graph_.Shuffle(input, how);
  HEARTH_ASSIGN_OR_RETURN(const BucketPlan plan, PlanBuckets({rows}, observed));
  return ReadHashed(rows, plan);
}

StatusOr<Fragment> StagePlanner::ClusterPartials(const Fragment& partials, const Exprs& keys, const PlanPtr& aggregate,
                                                 bool observed) {
  HoldRows hold;
  for (int key = 0; context_.settings.adaptive && key < keys.size(); ++key) {
    const Type& type = keys[key]->type;
    const bool is_integer = type.storage() == Storage::kInteger && type.range().FitsIn<int64_t>();
    if (is_integer && estimator_.Of(aggregate).columns[key].distinct >= kMinOrderedKeys)
      hold.ranged_columns.push_back(key);
  }
  if (hold.ranged_columns.empty() || !graph_.runs()) return Cluster(partials, keys, observed);

  const StageRows rows = graph_.Submit(partials, std::move(hold));
  HEARTH_ASSIGN_OR_RETURN(const std::optional<RowsSize> size, graph_.SizeOf(rows));
  if (size->bytes < 2 * kMinTaskBytes) return graph_.Gather(rows, partials.workers[0]);
  HEARTH_ASSIGN_OR_RETURN(const auto ranges, graph_.RangesOf(rows));
  for (const auto& [column, held] : ranges) {
    if (const auto shares = SplitByValue(held); shares.size() > 1) return graph_.ReadByValue(rows, shares);
  }
  return Cluster(graph_.ReadInPlace(rows), keys, observed);
}

Fragment StagePlanner::Gather(const Fragment& input) {
  return input.on_one_worker() ? input : graph_.Gather(graph_.Hold(input), input.workers[0]);
}

StatusOr<Fragment> StagePlanner::ShuffleByRange(const Fragment& input, const Repartition& how, bool exact) {
  if (options_.workers.size() == 1) return WithLocalRepartition(input, how);
  const StageRows held = graph_.Hold(input);
  HEARTH_ASSIGN_OR_RETURN(const std::optional<RowsSize> size, graph_.SizeOf(held));
  StageRead sample = StageGraph::ReadOf(held);
  if (size) sample.stride = std::max(1.0, size->rows / std::min(kSampleRowsPerRange * *how.partitions, kMaxSampleRows));
  const StageRows rows = graph_.Shuffle(graph_.ReadInPlace(held), how, std::move(sample));
  return graph_.ReadBuckets(rows, PlanWithOwners(SpreadEvenly(*how.partitions, options_.workers), exact));
}

StatusOr<BucketPlan> StagePlanner::PlanBuckets(const std::vector<StageRows>& shuffles, bool observed,
                                               const StageRows* splittable) {
  const int32_t buckets = *shuffles[0].origin.plan->As<Repartition>()->partitions;
  if (!context_.settings.adaptive) return PlanWithOwners(DealBuckets(buckets, options_.workers), observed);

  std::vector<int64_t> total(buckets);
  std::vector<int64_t> splittable_bytes;
  for (const StageRows& rows : shuffles) {
    HEARTH_ASSIGN_OR_RETURN(std::vector<int64_t> bytes, graph_.BucketBytesOf(rows));
    if (bytes.empty()) return PlanWithOwners(SpreadEvenly(buckets, options_.workers), /*exact=*/false);
    std::ranges::transform(total, bytes, total.begin(), std::plus());
    if (splittable && splittable->stage == rows.stage) splittable_bytes = std::move(bytes);
  }
  // If few workers are needed, let them be those that hold the rows.
  WorkerIds workers = options_.workers;
  std::ranges::stable_partition(workers,
                                [&](WorkerId id) { return std::ranges::contains(shuffles[0].origin.workers, id); });
  return BalanceBuckets(std::move(total), splittable_bytes, std::move(workers));
}

Fragment StagePlanner::ReadHashed(const StageRows& rows, const BucketPlan& plan, bool split_skewed) {
  Fragment fragment = graph_.ReadBuckets(rows, plan, split_skewed);
  const Repartition& how = *rows.origin.plan->As<Repartition>();
  if (how.kind == Repartition::Kind::kHash && plan.skewed.empty())
    fragment.hash = LayoutOn(ExprsIn(how.keys), plan.owners);
  if (options_.describe) {
    std::string& remark = graph_.NoteOn(fragment.plan).remark;
    remark = absl::StrCat("read by ", CountOf(plan.workers.size(), "task"));
    if (split_skewed && !plan.skewed.empty())
      absl::StrAppend(&remark, ", ", CountOf(plan.skewed.size(), "skewed bucket"), " split");
  }
  return fragment;
}

Repartition StagePlanner::ImplicitHash(const Exprs& keys, bool observed) const {
  const int64_t buckets = context_.settings.shuffle_partitions;
  Repartition how{.partitions = Exact(observed) ? buckets : std::min(buckets, kMaxHiddenBuckets)};
  for (const ExprPtr& key : keys) how.keys.push_back({key});
  return how;
}

bool StagePlanner::Exact(bool observed) const { return observed && !context_.settings.adaptive; }

void StagePlanner::NoteSkipped(const Fragment& input, const Repartition& how) {
  if (!options_.describe) return;
  if (!input.on_one_worker()) {
    std::string& remark = graph_.NoteOn(input.plan).remark;
    absl::StrAppend(&remark, remark.empty() ? "" : "; ", "already partitioned on the keys");
  } else if (!how.keys.empty() || how.kind == Repartition::Kind::kRoundRobin) {
    graph_.NoteOn(input.plan).exchange_above = DescribeExchange(how);
  }
}

StatusOr<std::optional<WorkerId>> StagePlanner::SoleWorker(const PlanPtr& plan) {
  if (options_.workers.size() == 1) return options_.workers[0];
  if (const auto known = sole_workers_.find(plan); known != sole_workers_.end()) return known->second;
  std::optional<WorkerId> sole;
  const Repartition* how = plan->As<Repartition>();
  if (plan->inputs.empty()) {
    HEARTH_ASSIGN_OR_RETURN(const Fragment leaf, PlanLeaf(plan));
    if (leaf.on_one_worker()) sole = leaf.workers[0];
  } else if (!how || how->kind == Repartition::Kind::kCoalesce) {
    HEARTH_ASSIGN_OR_RETURN(sole, SoleWorker(plan->input()));
    for (size_t i = 1; sole && i < plan->inputs.size(); ++i) {
      HEARTH_ASSIGN_OR_RETURN(const std::optional<WorkerId> other, SoleWorker(plan->inputs[i]));
      if (other != sole) sole.reset();
    }
  }
  return sole_workers_[plan] = sole;
}

}  // namespace hearth
