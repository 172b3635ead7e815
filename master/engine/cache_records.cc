#include "master/engine/cache_records.h"

#include <algorithm>
#include <filesystem>
#include <thread>

#include "absl/strings/escaping.h"
#include "common/plan/walk.h"
#include "common/rpc/log.h"
#include "common/wire/wire.h"
#include "master/cache/cache_entry.h"
#include "master/catalog/sqlite.h"
#include "master/engine/cluster.h"
#include "proto/cache_record.pb.h"

namespace hearth {
namespace {

using Record = proto::CacheRecord;

template <typename Items, typename Repeated>
void AddAll(const Items& items, Repeated* repeated) {
  repeated->Add(items.begin(), items.end());
}

template <typename Repeated>
auto ToVector(const Repeated& repeated) {
  return std::vector<typename Repeated::value_type>(repeated.begin(), repeated.end());
}

// Absent if a successor could make no use of the rows.
std::optional<Record> RecordOf(const CacheEntry& entry, const CacheOrigin& origin, const Cluster& cluster) {
  const CacheContentsPtr contents = entry.dropped() ? nullptr : entry.contents();
  if (!contents || !contents->source_versions) return std::nullopt;
  Record record;
  bool has_rows = false;
  for (const CacheContents::Part& part : contents->parts) {
    Record::Part& stored = *record.add_parts();
    ToProto(CacheFillReport{.partitions = part.partitions}, stored.mutable_partitions());
    for (const CacheContents::Copy& copy : part.copies) {
      const std::optional<uint64_t> instance = cluster.InstanceOf(copy.worker);
      if (!instance) continue;
      has_rows = true;
      Record::Copy& place = *stored.add_copies();
      place.set_worker(copy.worker);
      place.set_instance(*instance);
      AddAll(copy.slots, place.mutable_slots());
    }
  }
  if (!has_rows) return std::nullopt;
  record.set_version(HEARTH_VERSION);
  AddAll(origin.table, record.mutable_table());
  record.set_name(entry.name);
  record.mutable_settings()->insert(origin.settings.begin(), origin.settings.end());
  Record::Level& level = *record.mutable_level();
  level.set_use_disk(entry.level.use_disk);
  level.set_use_memory(entry.level.use_memory);
  level.set_use_off_heap(entry.level.use_off_heap);
  level.set_deserialized(entry.level.deserialized);
  level.set_replication(entry.level.replication);
  record.set_fingerprint(entry.fingerprint.ToString());
  for (const std::string& version : *contents->source_versions) record.add_source_versions(absl::Base64Escape(version));
  record.set_generation(contents->generation);
  record.set_partitions(contents->partitions);
  for (const std::vector<int>& fields : contents->key_fields) AddAll(fields, record.add_key_fields()->mutable_fields());
  AddAll(contents->part_of_bucket, record.mutable_part_of_bucket());
  record.set_recipe_cores(contents->recipe_cores.value_or(0));
  ToProto(CacheFillReport{.columns = contents->columns}, record.mutable_columns());
  record.set_filled_at_micros(absl::ToUnixMicros(contents->filled_at));
  AddAll(contents->spread_over, record.mutable_spread_over());
  return record;
}

// The versions that the rows were made from, if all those files are still the same. A database has no versions.
StatusOr<std::optional<std::vector<std::string>>> UnchangedVersions(const CacheEntry& entry, const Record& record) {
  std::vector<SourcePtr> sources;
  VisitPlan(entry.plan, [&](const PlanPtr& node) {
    if (const Scan* scan = node->As<Scan>(); scan && record.source_versions_size() > 0) sources.push_back(scan->source);
  });
  std::map<std::string, std::string> present;
  for (const SourcePtr& source : sources) {
    HEARTH_ASSIGN_OR_RETURN(const PlannedScan scan, source->PlanScan({}, {entry.settings, entry.eval}));
    if (scan.version) present[absl::Base64Escape(*scan.version)] = *scan.version;
  }
  std::vector<std::string> versions;
  for (const std::string& version : record.source_versions()) {
    if (!present.contains(version)) return std::nullopt;
    versions.push_back(present[version]);
  }
  return versions;
}

struct Adoption {
  Record record;
  std::shared_ptr<CacheEntry> entry;
  std::optional<std::vector<std::string>> versions;  // Absent if the rows are stale.
};

Status Examine(Adoption& adoption, const CacheRecords::Recache& recache) try {
  const Record& record = adoption.record;
  const Record::Level& level = record.level();
  HEARTH_ASSIGN_OR_RETURN(
      adoption.entry,
      recache({ToVector(record.table()), {record.settings().begin(), record.settings().end()}}, record.name(),
              {level.use_disk(), level.use_memory(), level.use_off_heap(), level.deserialized(), level.replication()}));
  if (!adoption.entry) return OkStatus();
  if (adoption.entry->fingerprint.ToString() == record.fingerprint()) {
    HEARTH_ASSIGN_OR_RETURN(adoption.versions, UnchangedVersions(*adoption.entry, record));
  }
  if (!adoption.versions)
    LogInfo("The source of ", adoption.entry->label(), " has changed, so it takes a new snapshot.");
  return OkStatus();
} catch (...) {
  return CurrentExceptionToStatus();
}

// With other settings the files might be cut into other partitions, so none could be made again alone.
Status Adopt(const Adoption& adoption, bool same_settings, Cluster& cluster) {
  const Record& record = adoption.record;
  CacheContents contents{.generation = record.generation(),
                         .partitions = record.partitions(),
                         .part_of_bucket = ToVector(record.part_of_bucket()),
                         .spread_over = ToVector(record.spread_over()),
                         .source_versions = adoption.versions,
                         .filled_at = absl::FromUnixMicros(record.filled_at_micros()),
                         .lease = cluster.HoldGeneration(record.generation())};
  for (const Record::Fields& fields : record.key_fields()) contents.key_fields.push_back(ToVector(fields.fields()));
  if (same_settings && record.recipe_cores() > 0) contents.recipe_cores = record.recipe_cores();
  for (const Record::Part& stored : record.parts()) {
    HEARTH_ASSIGN_OR_RETURN(CacheFillReport report, FromProto(stored.partitions()));
    CacheContents::Part& part = contents.parts.emplace_back(std::move(report.partitions));
    for (const Record::Copy& copy : stored.copies()) {
      cluster.Expect(copy.worker(), copy.instance());
      part.copies.push_back({copy.worker(), ToVector(copy.slots()),
                             cluster.HoldCopy(copy.worker(), contents.generation, ToVector(copy.slots()))});
    }
  }
  HEARTH_ASSIGN_OR_RETURN(CacheFillReport report, FromProto(record.columns()));
  contents.columns = std::move(report.columns);
  contents.statistics = std::make_shared<const Statistics>(StatisticsOfContents(contents));
  if (adoption.entry->Replace(nullptr, std::move(contents))) LogInfo("Adopted ", adoption.entry->label(), ".");
  return OkStatus();
}

StatusOr<Sqlite> OpenAndRead(const std::string& path, std::vector<Adoption>& adoptions) {
  HEARTH_ASSIGN_OR_RETURN(Sqlite file, Sqlite::Open(path));
  HEARTH_RETURN_IF_ERROR(file.Execute("CREATE TABLE IF NOT EXISTS caches (id INTEGER PRIMARY KEY, record TEXT)"));
  HEARTH_ASSIGN_OR_RETURN(const std::vector<Sqlite::Row> rows, file.Query("SELECT record FROM caches ORDER BY id"));
  for (const Sqlite::Row& row : rows) {
    std::string bytes;
    Record record;
    if (absl::Base64Unescape(row[0].text(), &bytes) && record.ParseFromString(bytes) &&
        record.version() == HEARTH_VERSION) {
      adoptions.push_back({std::move(record)});
    }
  }
  return file;
}

}  // namespace

CacheRecords::CacheRecords(Cluster& cluster) : cluster_(cluster) {}

// Workers that have just left must not be waited for.
CacheRecords::~CacheRecords() {
  for (const auto& [cache, tracked] : std::map(tracked_)) Store(cache);
}

Status CacheRecords::Open(const std::string& path, const Recache& recache) {
  std::vector<Adoption> adoptions;
  StatusOr<Sqlite> file = OpenAndRead(path, adoptions);
  if (!file.ok()) {
    LogWarning("No cache is adopted. ", DetailsOf(file.status()).message);
    std::error_code ignored;
    std::filesystem::remove(path, ignored);
    file = OpenAndRead(path, adoptions);
    HEARTH_RETURN_IF_ERROR(file.status());
  }
  {
    // Each may wait for a database that is down.
    std::vector<std::jthread> threads;
    for (Adoption& adoption : adoptions) {
      threads.emplace_back([&] {
        const Status status = Examine(adoption, recache);
        if (!status.ok()) LogWarning("Cannot adopt the cache of ", adoption.record.name(), ". ", FormatError(status));
      });
    }
  }
  for (const Adoption& adoption : adoptions) {
    if (!adoption.versions) continue;
    const auto& stored = adoption.record.settings();
    const std::map<std::string, std::string> settings(stored.begin(), stored.end());
    const auto tracked = tracked_.find(adoption.entry->id);
    if (tracked == tracked_.end()) continue;
    HEARTH_RETURN_IF_ERROR(Adopt(adoption, tracked->second.origin.settings == settings, cluster_));
  }
  const std::lock_guard lock(mutex_);
  file_ = std::make_unique<Sqlite>(*std::move(file));
  return file_->InTransaction([&] {
    HEARTH_RETURN_IF_ERROR(file_->Execute("DELETE FROM caches"));
    for (const auto& [cache, tracked] : std::map(tracked_)) Store(cache);
    return OkStatus();
  });
}

void CacheRecords::Track(const std::shared_ptr<CacheEntry>& entry, CacheOrigin origin) {
  const auto store = [this, cache = entry->id] {
    const std::lock_guard lock(mutex_);
    Store(cache);
  };
  {
    const std::lock_guard lock(mutex_);
    tracked_.try_emplace(entry->id, entry, std::move(origin));
  }
  entry->OnChange(store);
  store();
}

std::shared_ptr<void> CacheRecords::Suspend(std::vector<std::string> locations) {
  const std::lock_guard lock(mutex_);
  suspended_.insert_range(locations);
  StoreReadersOf(locations);
  return std::shared_ptr<void>(nullptr, [this, locations = std::move(locations)](void*) {
    const std::lock_guard lock(mutex_);
    for (const std::string& location : locations) suspended_.erase(suspended_.find(location));
    StoreReadersOf(locations);
  });
}

void CacheRecords::StoreReadersOf(const std::vector<std::string>& locations) {
  std::vector<int64_t> readers;
  for (const auto& [cache, tracked] : tracked_) {
    const std::shared_ptr<CacheEntry> entry = tracked.entry.lock();
    if (entry && std::ranges::any_of(locations, std::bind_front(&CacheEntry::ReadsFrom, entry)))
      readers.push_back(cache);
  }
  for (const int64_t cache : readers) Store(cache);
}

void CacheRecords::Store(int64_t cache) {
  const auto found = tracked_.find(cache);
  if (found == tracked_.end()) return;
  Tracked& tracked = found->second;
  const std::shared_ptr<CacheEntry> entry = tracked.entry.lock();
  std::optional<Record> record;
  if (file_ && !failed_ && entry && std::ranges::none_of(suspended_, std::bind_front(&CacheEntry::ReadsFrom, entry))) {
    record = RecordOf(*entry, tracked.origin, cluster_);
  }
  Status status;
  if (record) {
    status = file_->Execute("INSERT OR REPLACE INTO caches VALUES (?, ?)",
                            {Value::Integer(cache), Value::Text(absl::Base64Escape(record->SerializeAsString()))});
  } else if (tracked.stored) {
    status = file_->Execute("DELETE FROM caches WHERE id = ?", {Value::Integer(cache)});
  }
  tracked.stored = record.has_value();
  if (!entry || entry->dropped()) tracked_.erase(found);
  if (status.ok()) return;
  // No record is better than an outdated one.
  LogWarning("Caches will not outlast this master. ", DetailsOf(status).message);
  std::error_code ignored;
  std::filesystem::remove(file_->path(), ignored);
  for (auto& [id, other] : tracked_) other.stored = false;
  failed_ = true;
}

}  // namespace hearth
