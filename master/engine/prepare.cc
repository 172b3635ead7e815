#include "master/engine/prepare.h"

#include <algorithm>
#include <set>

#include "absl/time/clock.h"
#include "common/plan/walk.h"
#include "common/rpc/log.h"
#include "common/rpc/rpc.h"
#include "master/engine/attempt.h"
#include "master/engine/cache_mover.h"
#include "master/engine/recursion.h"
#include "master/optimizer/optimizer.h"

namespace hearth {
namespace {

using Copy = CacheContents::Copy;
using Part = CacheContents::Part;

// Smaller tables of one partition share a worker, where they join with no exchange.
constexpr double kSmallCacheBytes = 16 << 20;

// Null if there is none.
const Copy* LiveCopy(const Part& part, const Members& members) {
  const auto found = std::ranges::find_if(part.copies, [&](const Copy& copy) { return members.contains(copy.worker); });
  return found == part.copies.end() ? nullptr : &*found;
}

bool IsWhole(const CacheContents& contents, const Members& members) {
  return std::ranges::all_of(contents.parts, [&](const Part& part) { return LiveCopy(part, members) != nullptr; });
}

// Absent if some of the rows are lost.
std::optional<CacheLayout> LayoutOf(const CacheContents& contents, const Members& members) {
  CacheLayout layout{.generation = contents.generation, .partitions = contents.partitions};
  WorkerIds readers;
  std::map<WorkerId, std::vector<std::pair<int32_t, int32_t>>> ids_and_slots;
  for (const Part& part : contents.parts) {
    const Copy* copy = LiveCopy(part, members);
    if (!copy) return std::nullopt;
    readers.push_back(copy->worker);
    auto& held = ids_and_slots[copy->worker];
    for (size_t i = 0; i < copy->slots.size(); ++i) held.emplace_back(part.partitions[i].partition, copy->slots[i]);
  }
  for (auto& [worker, held] : ids_and_slots) {
    std::ranges::sort(held);
    std::vector<int32_t>& slots = layout.partitions_on[worker];
    for (const auto& [id, slot] : held) slots.push_back(slot);
  }
  if (layout.partitions_on.size() > 1) {
    layout.key_fields = contents.key_fields;
    for (const int part : contents.part_of_bucket) layout.bucket_owners.push_back(readers[part]);
  }
  if (layout.partitions_on.empty() && !members.empty()) layout.partitions_on[members.begin()->first];
  return layout;
}

PreparedQuery OnWorkers(Members members) {
  PreparedQuery query{.members = std::move(members)};
  for (const auto& [id, member] : query.members) {
    query.cores += member->cores;
    query.options.workers.push_back(id);
    query.options.max_broadcast_bytes = std::min(query.options.max_broadcast_bytes, member->memory_limit / 4);
  }
  query.options.home = query.options.workers.front();
  return query;
}

// Optimizes with the statistics of the very snapshots that will be read.
StatusOr<PlanPtr> OptimizeOver(const PlanWithCaches& cached, const std::vector<CacheContentsPtr>& snapshots,
                               const QueryContext& context) {
  const auto update = [&](const PlanPtr& node) {
    const CacheScan* scan = node->As<CacheScan>();
    if (!scan) return node;
    const auto entry = std::ranges::find(cached.caches, scan->cache, &CacheEntry::id);
    const CacheContentsPtr& snapshot = snapshots[entry - cached.caches.begin()];
    if (!snapshot || snapshot->statistics == scan->statistics) return node;
    CacheScan updated = *scan;
    updated.statistics = snapshot->statistics;
    return MakePlan(std::move(updated));
  };
  return Optimize(cached.caches.empty() ? cached.plan : TransformPlan(cached.plan, update), context.eval,
                  {.optional_rewrites = context.settings.optional_rewrites});
}

// Whether each partition comes from that partition of one scan alone, and the same every time.
bool IsRepeatableByPartition(const PlanPtr& plan) {
  PlanPtr node = plan;
  while (node->As<Filter>() || node->As<Project>() || node->As<Generate>()) node = node->input();
  return node->As<Scan>() && IsDeterministic(plan);
}

CacheRows OutputFor(const CacheEntry& entry, int64_t generation) {
  return {entry.id, generation, entry.settings.cache_compressed, entry.settings.cache_batch_rows,
          entry.level.use_memory};
}

Part PartOn(WorkerId worker, std::vector<CachedPartitionReport> partitions, int64_t generation, Cluster& cluster) {
  std::vector<int32_t> slots;
  for (const CachedPartitionReport& partition : partitions) slots.push_back(partition.slot);
  return {std::move(partitions), {{worker, slots, cluster.HoldCopy(worker, generation, slots)}}};
}

// In the order of their ids.
std::vector<Part> PartForEachPartition(const StageReport& report, int64_t generation, Cluster& cluster) {
  std::vector<Part> parts;
  for (const auto& [worker, task] : report) {
    for (const CachedPartitionReport& made : task.cached.partitions)
      parts.push_back(PartOn(worker, {made}, generation, cluster));
  }
  std::ranges::stable_sort(parts, {}, [](const Part& part) { return part.partitions[0].partition; });
  return parts;
}

// The keys by whose hash the plan's rows have their partitions, if they do. Its `owners` are left empty.
std::optional<HashLayout> PartitionKeys(const PlanPtr& plan) {
  if (const auto* how = plan->As<Repartition>(); how && how->kind == Repartition::Kind::kHash) {
    Exprs keys;
    for (const SortKey& key : how->keys) keys.push_back(key.expr);
    return LayoutOn(keys, {});
  }
  const auto* sort = plan->As<Sort>();
  const auto* project = plan->As<Project>();
  if (!project && !plan->As<Filter>() && (!sort || sort->global)) return std::nullopt;
  std::optional<HashLayout> layout = PartitionKeys(plan->input());
  if (!layout || !project) return layout;
  for (const NamedExpr& column : project->columns) layout->AddAlias(*column.expr, column.attribute.id);
  return layout;
}

// Empty unless the columns include each key.
std::vector<std::vector<int>> KeyFields(const std::optional<HashLayout>& layout, const Attributes& columns) {
  if (!layout) return {};
  std::vector<std::vector<int>> fields = layout->FieldsIn(columns);
  if (std::ranges::any_of(fields, &std::vector<int>::empty)) return {};
  return fields;
}

// Cuts what the tasks of `last`, the end of `plan`, have made into parts, as small as the hash layout allows.
void RecordParts(const PlanPtr& plan, const Fragment& last, const StageReport& report, Cluster& cluster,
                 CacheContents& contents) {
  const int64_t generation = contents.generation;
  contents.key_fields = KeyFields(PartitionKeys(plan), plan->output);
  if (!contents.key_fields.empty() && (last.hash || last.on_one_worker())) {
    contents.part_of_bucket = AllFields(last.partitions);
    contents.parts.resize(last.partitions);
    for (Part& part : PartForEachPartition(report, generation, cluster)) {
      const int32_t bucket = part.partitions[0].partition;
      contents.parts.at(bucket) = std::move(part);
    }
    for (int32_t bucket = 0; bucket < last.partitions; ++bucket) {
      if (!contents.parts[bucket].copies.empty()) continue;
      const WorkerId owner = last.on_one_worker() ? last.workers[0] : last.hash->owners.at(bucket);
      contents.parts[bucket] = PartOn(owner, {}, generation, cluster);
    }
    return;
  }
  contents.key_fields = KeyFields(last.on_one_worker() ? std::nullopt : last.hash, last.plan->output);
  if (contents.key_fields.empty()) {
    contents.parts = PartForEachPartition(report, generation, cluster);
    return;
  }
  for (const auto& [worker, task] : report)
    contents.parts.push_back(PartOn(worker, task.cached.partitions, generation, cluster));
  for (const WorkerId owner : last.hash->owners) {
    contents.part_of_bucket.push_back(std::ranges::find(last.workers, owner) - last.workers.begin());
  }
}

std::vector<CachedColumnReport> MergeColumns(const StageReport& report, size_t columns) {
  std::vector<CachedColumnReport> merged(columns);
  for (const auto& [worker, task] : report) {
    for (size_t i = 0; i < std::min(columns, task.cached.columns.size()); ++i) merged[i].Merge(task.cached.columns[i]);
  }
  return merged;
}

}  // namespace

StatusOr<PreparedQuery> Preparer::Prepare(const PlanPtr& plan, const QueryContext& context, const CacheEntry* filling) {
  PlanWithCaches cached = caches_.UseCaches(plan, context.eval, filling);
  HEARTH_ASSIGN_OR_RETURN(std::vector<CacheContentsPtr> snapshots, Fill(cached.caches, context));
  HEARTH_RETURN_IF_ERROR(RunRecursions(cached, snapshots, context, [&](const CacheEntry& step) {
    return FillWhole(step, {context.settings, context.eval, context.cancellation});
  }));
  std::set<WorkerId> holders;
  for (const CacheContentsPtr& snapshot : snapshots) holders.merge(snapshot->Holders());
  HEARTH_ASSIGN_OR_RETURN(Members members, cluster_.AwaitLive(context.cancellation, holders));
  PreparedQuery query = OnWorkers(std::move(members));
  for (size_t i = 0; i < snapshots.size(); ++i) {
    std::optional<CacheLayout> layout = LayoutOf(*snapshots[i], query.members);
    if (!layout) return SqlError(kPeerUnreachable, "Lost a worker that held part of a cache.");
    query.options.caches[cached.caches[i]->id] = *std::move(layout);
    ++cached.caches[i]->hits;
  }
  HEARTH_ASSIGN_OR_RETURN(query.plan, OptimizeOver(cached, snapshots, context));
  query.snapshots = std::move(snapshots);
  return query;
}

StatusOr<PreparedQuery> Preparer::Preview(const PlanPtr& plan, const QueryContext& context) {
  const PlanWithCaches cached = caches_.UseCaches(plan, context.eval);
  Members members = cluster_.Live();
  PreparedQuery query =
      members.empty() ? PreparedQuery{.cores = 1, .options = {.workers = {0}}} : OnWorkers(std::move(members));
  for (const auto& entry : cached.caches) {
    const CacheContentsPtr& snapshot = query.snapshots.emplace_back(entry->contents());
    std::optional<CacheLayout> layout = snapshot ? LayoutOf(*snapshot, query.members) : std::nullopt;
    if (layout && !layout->partitions_on.empty()) query.options.caches[entry->id] = *std::move(layout);
  }
  HEARTH_ASSIGN_OR_RETURN(query.plan, OptimizeOver(cached, query.snapshots, context));
  return query;
}

StatusOr<std::vector<CacheContentsPtr>> Preparer::Fill(const std::vector<std::shared_ptr<CacheEntry>>& caches,
                                                       const QueryContext& context) {
  const auto is_whole = [&](const CacheContents& contents) { return IsWhole(contents, cluster_.Live()); };
  std::vector<CacheContentsPtr> snapshots;
  for (const auto& entry : caches) {
    const auto fill = [&](const CacheContentsPtr& damaged) { return FillOrRepair(*entry, damaged, context); };
    HEARTH_ASSIGN_OR_RETURN(snapshots.emplace_back(), entry->GetOrFill(is_whole, fill, context.cancellation));
  }
  return snapshots;
}

StatusOr<CacheContentsPtr> Preparer::FillOrRepair(const CacheEntry& entry, const CacheContentsPtr& damaged,
                                                  const QueryContext& reader) {
  // After a restart, the missing rows may be with a worker that is about to come back.
  for (bool waits = damaged != nullptr; waits;) {
    waits = cluster_.ExpectsWorkers();
    if (IsWhole(*damaged, cluster_.Live())) return damaged;
    HEARTH_RETURN_IF_ERROR(reader.cancellation.Check());
    if (waits) absl::SleepFor(absl::Milliseconds(20));
  }
  if (damaged && damaged->recipe_cores) {
    HEARTH_ASSIGN_OR_RETURN(CacheContentsPtr repaired, Repair(entry, *damaged, reader));
    if (repaired) return repaired;
  }
  if (damaged) {
    LogWarning("Part of ", entry.label(),
               " was lost and cannot be made again alone, so the cache takes a new snapshot.");
  }
  EvalContext eval = entry.eval;
  eval.now_micros = reader.eval.now_micros;
  return FillWhole(entry, {entry.settings, eval, reader.cancellation, reader.record});
}

StatusOr<CacheContentsPtr> Preparer::FillWhole(const CacheEntry& entry, const QueryContext& context) {
  HEARTH_ASSIGN_OR_RETURN(PreparedQuery query, Prepare(entry.plan, context, &entry));
  query.options.fills_cache = true;
  if (query.members.size() > 1 && Estimator().Of(query.plan).bytes() > kSmallCacheBytes) {
    query.options.home = EmptiestWorker(query.members);
  }
  auto contents = std::make_shared<CacheContents>(cluster_.NewId());
  contents->filled_at = absl::FromUnixMicros(context.eval.now_micros);
  contents->lease = cluster_.HoldGeneration(contents->generation);

  const std::unique_ptr<Attempt> attempt =
      Attempt::Make(cluster_, query.members, context.eval, context.cancellation, RunRecorder(context.record, entry.id));
  StageGraph graph(attempt.get());
  StagePlanner planner(graph, {context.settings, context.eval, query.cores}, query.options);
  HEARTH_ASSIGN_OR_RETURN(const Fragment last, planner.Distribute(query.plan, /*observed=*/true));
  HEARTH_ASSIGN_OR_RETURN(const StageReport* report,
                          attempt->Await(graph.Submit(last, OutputFor(entry, contents->generation)).stage));

  attempt->RecordSuccess(graph);

  contents->partitions = last.partitions;
  RecordParts(query.plan, last, *report, cluster_, *contents);
  contents->spread_over = Staying(query.members);
  contents->columns = MergeColumns(*report, entry.plan->output.size());
  contents->statistics = std::make_shared<const Statistics>(StatisticsOfContents(*contents));
  if (query.snapshots.empty()) {
    contents->source_versions.emplace();
    for (const auto& version : planner.source_versions()) {
      if (version) contents->source_versions->push_back(*version);
    }
  }
  if (IsRepeatableByPartition(query.plan) && planner.source_versions()[0]) contents->recipe_cores = query.cores;
  if (entry.level.replication <= 1) return contents;

  WorkerIds homes;
  for (const Part& part : contents->parts) homes.push_back(part.copies[0].worker);
  // If this fails the rows are whole nonetheless, and CacheKeeper makes the replicas later.
  StatusOr<CacheContents> replicated =
      MoveParts(cluster_, query.members, entry, *contents, homes, context.cancellation);
  if (replicated.ok()) *contents = *std::move(replicated);
  return contents;
}

StatusOr<CacheContentsPtr> Preparer::Repair(const CacheEntry& entry, CacheContents contents,
                                            const QueryContext& reader) {
  HEARTH_ASSIGN_OR_RETURN(Members members, cluster_.AwaitLive(reader.cancellation));
  PreparedQuery query = OnWorkers(std::move(members));
  query.options.home = EmptiestWorker(query.members);
  std::vector<int32_t>& lost = query.options.only_partitions.emplace();
  const Members live = cluster_.Live();
  std::vector<Part*> lost_parts;
  for (Part& part : contents.parts) {
    if (LiveCopy(part, live)) continue;
    lost.push_back(part.partitions[0].partition);
    lost_parts.push_back(&part);
  }

  EvalContext eval = entry.eval;
  eval.now_micros = absl::ToUnixMicros(contents.filled_at);
  HEARTH_ASSIGN_OR_RETURN(const PlanPtr plan,
                          OptimizeOver({entry.plan}, {}, {entry.settings, eval, reader.cancellation}));
  if (!IsRepeatableByPartition(plan) || !contents.source_versions) return nullptr;
  const std::unique_ptr<Attempt> attempt =
      Attempt::Make(cluster_, query.members, eval, reader.cancellation, RunRecorder(reader.record, entry.id));
  StageGraph graph(attempt.get());
  StagePlanner planner(graph, {entry.settings, eval, *contents.recipe_cores}, query.options);
  HEARTH_ASSIGN_OR_RETURN(const Fragment last, planner.Distribute(plan, /*observed=*/true));
  if (planner.source_versions()[0] != contents.source_versions->at(0)) return nullptr;
  HEARTH_ASSIGN_OR_RETURN(const StageReport* report,
                          attempt->Await(graph.Submit(last, OutputFor(entry, contents.generation)).stage));

  attempt->RecordSuccess(graph);

  std::vector<Part> made = PartForEachPartition(*report, contents.generation, cluster_);
  const auto same_rows = [](const Part& part, const Part* former) {
    return part.partitions[0].partition == former->partitions[0].partition &&
           part.partitions[0].rows == former->partitions[0].rows;
  };
  if (!std::ranges::equal(made, lost_parts, same_rows)) return nullptr;
  for (size_t i = 0; i < made.size(); ++i) *lost_parts[i] = std::move(made[i]);
  LogInfo("Rebuilt ", lost.size(), " of the ", contents.partitions, " partitions of ", entry.label(), ".");
  return std::make_shared<const CacheContents>(std::move(contents));
}

WorkerId Preparer::EmptiestWorker(const Members& members) {
  std::pair<int64_t, WorkerId> emptiest{std::numeric_limits<int64_t>::max(), members.begin()->first};
  for (const WorkerInfo& worker : cluster_.PollWorkers().workers) {
    if (worker.alive && members.contains(worker.id)) emptiest = std::min(emptiest, {worker.cache_bytes, worker.id});
  }
  return emptiest.second;
}

}  // namespace hearth
