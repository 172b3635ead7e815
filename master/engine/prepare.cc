#include "master/engine/prepare.h"

#include <algorithm>
#include <set>

#include "common/plan/walk.h"
#include "common/rpc/log.h"
#include "common/rpc/rpc.h"
#include "master/engine/attempt.h"
#include "master/optimizer/optimizer.h"

namespace hearth {
namespace {

using Part = CacheContents::Part;

// Smaller tables of one partition share a worker, where they join with no exchange.
constexpr double kSmallCacheBytes = 16 << 20;

std::optional<WorkerId> LiveHolder(const Part& part, const Members& members) {
  const auto found = std::ranges::find_if(part.holders, [&](WorkerId worker) { return members.contains(worker); });
  return found == part.holders.end() ? std::nullopt : std::optional(*found);
}

std::vector<int32_t> PartitionsOf(const Part& part) {
  std::vector<int32_t> partitions;
  for (const CachedPartitionReport& report : part.partitions) partitions.push_back(report.partition);
  return partitions;
}

// Absent if some of the rows are lost.
std::optional<CacheLayout> LayoutOf(const CacheContents& contents, const Members& members) {
  CacheLayout layout{
      .generation = contents.generation, .partitions = contents.partitions, .key_fields = contents.key_fields};
  WorkerIds readers;
  for (const Part& part : contents.parts) {
    const std::optional<WorkerId> holder = LiveHolder(part, members);
    if (!holder) return std::nullopt;
    readers.push_back(*holder);
    layout.partitions_on[*holder].append_range(PartitionsOf(part));
  }
  for (auto& [worker, partitions] : layout.partitions_on) std::ranges::sort(partitions);
  for (const int part : contents.part_of_bucket) layout.bucket_owners.push_back(readers[part]);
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

// Copies each part to the next workers in turn, as many as the storage level asks for and the cluster has.
Status Replicate(const CacheEntry& entry, int64_t generation, const WorkerIds& workers, StageGraph& graph,
                 StageRunner& runner, std::vector<Part>& parts) {
  const size_t copies = std::min<size_t>(std::max(entry.level.replication, 1), workers.size());
  if (copies == 1 || parts.empty()) return OkStatus();
  Leaf originals;
  WorkerIds sources;
  for (const Part& part : parts) {
    sources.push_back(part.holders[0]);
    originals.inputs[part.holders[0]] = CacheRead{entry.id, generation, PartitionsOf(part)};
  }
  CacheScan scan{.cache = entry.id, .fields = AllFields(entry.plan->output.size()), .output = entry.plan->output};

  scan.input = graph.AddLeaf(std::move(originals));
  const StageRows rows = graph.Hold({MakePlan(std::move(scan)), sources});

  for (size_t distance = 1; distance < copies; ++distance) {
    std::map<WorkerId, WorkerId> targets;
    for (Part& part : parts) {
      const size_t position = std::ranges::find(workers, part.holders[0]) - workers.begin();
      part.holders.push_back(targets[part.holders[0]] = workers[(position + distance) % workers.size()]);
    }
    const StageRows copy = graph.Submit(graph.Move(rows, targets), OutputFor(entry, generation));
    HEARTH_RETURN_IF_ERROR(runner.Await(copy.stage).status());
  }
  return OkStatus();
}

std::vector<Part> PartsOf(const StageReport& report, bool keep_empty) {
  std::vector<Part> parts;
  for (const auto& [worker, task] : report) {
    if (keep_empty || !task.cached.partitions.empty()) parts.push_back({{worker}, task.cached.partitions});
  }
  return parts;
}

bool HaveDistinctPartitions(const std::vector<Part>& parts) {
  std::set<int32_t> seen;
  for (const Part& part : parts) {
    if (!std::ranges::all_of(PartitionsOf(part), [&](int32_t id) { return seen.insert(id).second; })) return false;
  }
  return true;
}

// Leaves `contents` without keys unless the cache has a field for each.
void RecordHashLayout(const Fragment& fragment, CacheContents& contents) {
  if (!fragment.hash || fragment.on_one_worker()) return;
  std::vector<std::vector<int>> key_fields = fragment.hash->FieldsIn(fragment.plan->output);
  if (std::ranges::any_of(key_fields, &std::vector<int>::empty)) return;
  contents.key_fields = std::move(key_fields);
  for (const WorkerId owner : fragment.hash->owners) {
    contents.part_of_bucket.push_back(std::ranges::find(fragment.workers, owner) - fragment.workers.begin());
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
  const PlanWithCaches cached = caches_.UseCaches(plan, context.eval, filling);
  HEARTH_ASSIGN_OR_RETURN(std::vector<CacheContentsPtr> snapshots, Fill(cached.caches, context));
  HEARTH_ASSIGN_OR_RETURN(Members members, cluster_.AwaitLive(context.cancellation));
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
  const auto is_whole = [&](const CacheContents& contents) {
    const Members live = cluster_.Live();
    return std::ranges::all_of(contents.parts, [&](const Part& part) { return LiveHolder(part, live).has_value(); });
  };
  std::vector<CacheContentsPtr> snapshots;
  for (const auto& entry : caches) {
    const auto fill = [&](const CacheContentsPtr& damaged) { return FillOrRepair(*entry, damaged, context); };
    HEARTH_ASSIGN_OR_RETURN(snapshots.emplace_back(), entry->GetOrFill(is_whole, fill, context.cancellation));
  }
  return snapshots;
}

StatusOr<CacheContentsPtr> Preparer::FillOrRepair(const CacheEntry& entry, const CacheContentsPtr& damaged,
                                                  const QueryContext& reader) {
  if (damaged && damaged->recipe) {
    HEARTH_ASSIGN_OR_RETURN(CacheContentsPtr repaired, Repair(entry, *damaged, reader));
    if (repaired) return repaired;
  }
  if (damaged) {
    LogWarning("Part of cache ", entry.id, entry.name.empty() ? "" : " of ", entry.name,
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
  contents->lease =
      std::shared_ptr<void>(nullptr, [&cluster = cluster_, cache = entry.id, generation = contents->generation](void*) {
        cluster.ReleaseCache(cache, generation);
      });

  const std::unique_ptr<Attempt> attempt =
      Attempt::Make(cluster_, query.members, context.eval, context.cancellation, RunRecorder(context.record, entry.id));
  StageGraph graph(attempt.get());
  StagePlanner planner(graph, {context.settings, context.eval, query.cores}, query.options);
  HEARTH_ASSIGN_OR_RETURN(const Fragment last, planner.Distribute(query.plan, /*observed=*/true));
  HEARTH_ASSIGN_OR_RETURN(const StageReport* report,
                          attempt->Await(graph.Submit(last, OutputFor(entry, contents->generation)).stage));

  attempt->RecordSuccess(graph);

  contents->partitions = last.partitions;
  RecordHashLayout(last, *contents);
  contents->parts = PartsOf(*report, /*keep_empty=*/!contents->key_fields.empty());
  contents->columns = MergeColumns(*report, entry.plan->output.size());
  contents->statistics = std::make_shared<const Statistics>(StatisticsOfContents(*contents));
  if (IsRepeatableByPartition(query.plan) && planner.source_versions()[0]) {
    contents->recipe = {query.plan, query.cores, *planner.source_versions()[0]};
  }
  // A copy would overwrite the partition of that number which its new worker already has.
  if (HaveDistinctPartitions(contents->parts)) {
    HEARTH_RETURN_IF_ERROR(
        Replicate(entry, contents->generation, query.options.workers, graph, *attempt, contents->parts));
  }
  return contents;
}

StatusOr<CacheContentsPtr> Preparer::Repair(const CacheEntry& entry, CacheContents contents,
                                            const QueryContext& reader) {
  HEARTH_ASSIGN_OR_RETURN(Members members, cluster_.AwaitLive(reader.cancellation));
  PreparedQuery query = OnWorkers(std::move(members));
  query.options.home = EmptiestWorker(query.members);
  std::vector<int32_t>& lost = query.options.only_partitions.emplace();
  std::erase_if(contents.parts, [&](const Part& part) {
    if (LiveHolder(part, query.members)) return false;
    lost.append_range(PartitionsOf(part));
    return true;
  });

  EvalContext eval = entry.eval;
  eval.now_micros = absl::ToUnixMicros(contents.filled_at);
  const std::unique_ptr<Attempt> attempt =
      Attempt::Make(cluster_, query.members, eval, reader.cancellation, RunRecorder(reader.record, entry.id));
  StageGraph graph(attempt.get());
  StagePlanner planner(graph, {entry.settings, eval, contents.recipe->cores}, query.options);
  HEARTH_ASSIGN_OR_RETURN(const Fragment last, planner.Distribute(contents.recipe->plan, /*observed=*/true));
  if (planner.source_versions()[0] != contents.recipe->source_version) return nullptr;
  HEARTH_ASSIGN_OR_RETURN(const StageReport* report,
                          attempt->Await(graph.Submit(last, OutputFor(entry, contents.generation)).stage));

  attempt->RecordSuccess(graph);

  std::vector<Part> parts = PartsOf(*report, /*keep_empty=*/false);
  HEARTH_RETURN_IF_ERROR(Replicate(entry, contents.generation, query.options.workers, graph, *attempt, parts));
  contents.parts.append_range(parts);
  LogInfo("Rebuilt ", lost.size(), " of the ", contents.partitions, " partitions of cache ", entry.id, ".");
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
