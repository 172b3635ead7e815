#include "master/cache/cache_manager.h"

#include <algorithm>
#include <numeric>

#include "common/plan/walk.h"
#include "common/sources/source.h"
#include "master/cache/cache_entry.h"

namespace hearth {
namespace {

bool HasTimestamp(const Type& type) {
  if (!type.IsNested()) return type.Is(TypeId::kTimestamp);
  return std::ranges::any_of(type.fields(), [](const Field& field) { return HasTimestamp(field.type); });
}

// Errs towards yes: any function but the plainest may look at the zone.
bool MayUseTimeZone(const Expr& expr) {
  static constexpr std::string_view kPlain[] = {"and", "or",   "not",  "isnull",   "isnotnull", "=",        "<>",
                                                "<",   "<=",   ">",    ">=",       "<=>",       "in",       "like",
                                                "add", "cast", "case", "coalesce", "subtract",  "multiply", "divide"};
  return HasTimestamp(expr.type) || (expr.kind == ExprKind::kCall && !std::ranges::contains(kPlain, expr.name));
}

bool NodeMayUseTimeZone(const Plan& plan) {
  if (plan.As<Scan>()) return std::ranges::any_of(plan.output, HasTimestamp, &Attribute::type);
  return std::ranges::any_of(ExprsOf(plan), [](const ExprPtr& expr) { return AnyNode(*expr, MayUseTimeZone); });
}

std::vector<std::string> LocationsOf(const PlanPtr& plan) {
  std::vector<std::string> locations;
  VisitPlan(plan, [&](const PlanPtr& node) {
    if (const Scan* scan = node->As<Scan>()) locations.append_range(scan->source->Locations());
  });
  return locations;
}

bool Serves(const CacheEntry& entry, const Fingerprint& fingerprint, const EvalContext& eval) {
  return entry.fingerprint == fingerprint && (!entry.depends_on_time_zone || (entry.eval.time_zone == eval.time_zone &&
                                                                              entry.eval.switches == eval.switches));
}

PlanPtr ScanOf(const CacheEntry& entry, const Attributes& output) {
  CacheScan scan{.cache = entry.id, .name = entry.name, .fields = std::vector<int>(output.size()), .output = output};
  std::iota(scan.fields.begin(), scan.fields.end(), 0);
  if (const CacheContentsPtr contents = entry.contents()) scan.statistics = contents->statistics;
  return MakePlan(std::move(scan));
}

std::vector<CacheShare> SharesOf(const CacheContents& contents, const std::vector<CacheManager::Usage>& usage) {
  std::vector<CacheShare> shares;
  for (const CacheManager::Usage& held : usage) {
    if (held.generation != contents.generation) continue;
    CacheShare share{.worker = held.worker, .memory_bytes = held.memory_bytes, .disk_bytes = held.disk_bytes};
    for (const CacheContents::Part& part : contents.parts) {
      if (!std::ranges::contains(part.copies, held.worker, &CacheContents::Copy::worker)) continue;
      for (const CachedPartitionReport& partition : part.partitions) {
        ++share.partitions;
        share.rows += partition.rows;
        share.batches += partition.batches;
      }
    }
    // Copies that are on their way in or out do not count.
    if (share.partitions > 0) shares.push_back(share);
  }
  return shares;
}

CacheReport ReportOf(const CacheEntry& entry, const std::vector<CacheManager::Usage>& usage) {
  CacheReport report{.id = entry.id,
                     .name = entry.name,
                     .level = entry.level,
                     .schema = SchemaOf(entry.plan->output),
                     .hits = entry.hits};
  const CacheContentsPtr contents = entry.contents();
  if (!contents) return report;
  report.filled = true;
  report.generation = contents->generation;
  report.filled_at = contents->filled_at;
  report.rows = static_cast<int64_t>(*contents->statistics->rows);
  report.partitions = contents->partitions;
  report.columns = contents->columns;
  for (const CachedColumnReport& column : contents->columns) {
    report.raw_bytes += column.raw_bytes;
    report.stored_bytes += column.stored_bytes;
  }
  report.shares = SharesOf(*contents, usage);
  return report;
}

}  // namespace

CacheManager::CacheManager(std::function<std::vector<Usage>()> ask_workers) : ask_workers_(std::move(ask_workers)) {}

bool CacheManager::Cache(const PlanPtr& plan, std::string name, StorageLevel level, const Settings& settings,
                         const EvalContext& eval) {
  if (!level.use_disk && !level.use_memory) return true;
  auto entry = std::make_shared<CacheEntry>();
  entry->name = std::move(name);
  entry->level = level;
  entry->plan = plan;
  entry->settings = settings;
  entry->eval = eval;
  entry->locations = LocationsOf(plan);
  Fingerprinter fingerprints;
  entry->fingerprint = fingerprints.Of(plan);
  VisitPlan(plan, [&](const PlanPtr& node) {
    entry->subplans.push_back(fingerprints.Of(node));
    entry->depends_on_time_zone |= NodeMayUseTimeZone(*node);
  });

  std::lock_guard lock(mutex_);
  if (std::ranges::any_of(entries_, [&](const auto& other) { return Serves(*other, entry->fingerprint, eval); })) {
    return false;
  }
  entry->id = next_id_++;
  entries_.push_back(std::move(entry));
  return true;
}

std::optional<StorageLevel> CacheManager::Lookup(const PlanPtr& plan, const EvalContext& eval) const {
  const std::shared_ptr<CacheEntry> entry = Find(plan, eval);
  return entry ? std::optional(entry->level) : std::nullopt;
}

std::shared_ptr<const Statistics> CacheManager::StatisticsOf(const PlanPtr& plan, const EvalContext& eval) const {
  const std::shared_ptr<CacheEntry> entry = Find(plan, eval);
  const CacheContentsPtr contents = entry ? entry->contents() : nullptr;
  return contents ? contents->statistics : nullptr;
}

// Whatever their time zone: a cache must not be left behind because the session's zone has changed.
void CacheManager::Uncache(const PlanPtr& plan, const EvalContext& /*eval*/, bool cascade) {
  const Fingerprint fingerprint = Fingerprinter().Of(plan);
  RemoveIf([&](const CacheEntry& entry) {
    return entry.fingerprint == fingerprint || (cascade && std::ranges::contains(entry.subplans, fingerprint));
  });
}

void CacheManager::UncacheLocation(std::string_view location) {
  RemoveIf([&](const CacheEntry& entry) { return entry.ReadsWithin(location); });
  RefreshLocation(location);
}

void CacheManager::Clear() {
  RemoveIf([](const CacheEntry&) { return true; });
}

void CacheManager::Refresh(const PlanPtr& plan, const EvalContext& /*eval*/) {
  const Fingerprint fingerprint = Fingerprinter().Of(plan);
  for (const std::string& location : LocationsOf(plan)) RefreshLocation(location);
  for (const auto& entry : entries()) {
    if (std::ranges::contains(entry->subplans, fingerprint)) entry->Invalidate();
  }
}

void CacheManager::RefreshLocation(std::string_view location) {
  Entries stale = entries();
  std::erase_if(stale, [&](const auto& entry) { return !entry->ReadsFrom(location); });
  // Inner caches first, or an outer one could be refilled from their old rows.
  std::ranges::sort(stale, {}, [](const auto& entry) { return entry->subplans.size(); });
  for (const auto& entry : stale) entry->Invalidate();
}

std::vector<CacheReport> CacheManager::Reports() const {
  const std::vector<Usage> usage = ask_workers_();
  std::vector<CacheReport> reports;
  for (const auto& entry : entries()) reports.push_back(ReportOf(*entry, usage));
  return reports;
}

PlanWithCaches CacheManager::UseCaches(const PlanPtr& plan, const EvalContext& eval, const CacheEntry* except) const {
  Entries candidates = entries();
  if (except) std::erase_if(candidates, [&](const auto& entry) { return entry->fingerprint == except->fingerprint; });
  if (candidates.empty()) return {plan, {}};

  PlanWithCaches result;
  Fingerprinter fingerprints;
  result.plan = ReplaceSubplans(plan, [&](const PlanPtr& node) -> PlanPtr {
    const Fingerprint fingerprint = fingerprints.Of(node);
    // Hints and new names leave the rows as they are, and stay above the scan.
    if (node->inputs.size() == 1 && fingerprints.Of(node->input()) == fingerprint) return nullptr;
    const auto found =
        std::ranges::find_if(candidates, [&](const auto& entry) { return Serves(*entry, fingerprint, eval); });
    if (found == candidates.end()) return nullptr;
    if (!std::ranges::contains(result.caches, *found)) result.caches.push_back(*found);
    return ScanOf(**found, node->output);
  });
  return result;
}

CacheManager::Entries CacheManager::entries() const {
  std::lock_guard lock(mutex_);
  return entries_;
}

std::shared_ptr<CacheEntry> CacheManager::Find(const PlanPtr& plan, const EvalContext& eval) const {
  const Fingerprint fingerprint = Fingerprinter().Of(plan);
  for (const auto& entry : entries()) {
    if (Serves(*entry, fingerprint, eval)) return entry;
  }
  return nullptr;
}

void CacheManager::RemoveIf(const std::function<bool(const CacheEntry&)>& test) {
  Entries removed;
  {
    std::lock_guard lock(mutex_);
    std::ranges::copy_if(entries_, std::back_inserter(removed), [&](const auto& entry) { return test(*entry); });
    std::erase_if(entries_, [&](const auto& entry) { return test(*entry); });
  }
  for (const auto& entry : removed) entry->Drop();
}

}  // namespace hearth
