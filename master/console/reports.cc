#include "master/console/reports.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "master/session/history_tables.h"
#include "master/session/results.h"
#include "master/session/system_tables.h"

namespace hearth::console {
namespace {

using Json = nlohmann::json;

Json ToJson(const Type& type, const Value& value);

Json ToObject(const Schema& fields, const ResultRow& values) {
  Json object = Json::object();
  for (size_t i = 0; i < fields.size(); ++i) object[fields[i].name] = ToJson(fields[i].type, values[i]);
  return object;
}

// Only the types that system tables have.
Json ToJson(const Type& type, const Value& value) {
  if (value.is_null()) return nullptr;
  Json items = type.Is(TypeId::kMap) ? Json::object() : Json::array();
  switch (type.id()) {
    case TypeId::kBoolean:
      return value.int64() != 0;
    case TypeId::kDouble:
      return value.real();
    case TypeId::kString:
      return value.text();
    case TypeId::kTimestamp:
      return absl::FormatTime("%Y-%m-%dT%H:%M:%E3SZ", absl::FromUnixMicros(value.int64()), absl::UTCTimeZone());
    case TypeId::kStruct:
      return ToObject(type.fields(), value.items());
    case TypeId::kArray:
      for (const Value& item : value.items()) items.push_back(ToJson(type.element(), item));
      return items;
    case TypeId::kMap:
      for (const Value& entry : value.items())
        items[entry.items()[0].text()] = ToJson(type.fields()[1].type, entry.items()[1]);
      return items;
    default:
      return value.int64();
  }
}

Json ToJson(const ResultTable& table) {
  Json rows = Json::array();
  for (const ResultRow& row : RowsOf(table.rows)) rows.push_back(ToObject(table.schema, row));
  return rows;
}

std::string Print(const Json& json) { return json.dump(-1, ' ', false, Json::error_handler_t::replace) + "\n"; }

class MetricsText {
 public:
  // Begins the metric that the next samples belong to.
  void Declare(std::string_view name, std::string_view help) {
    name_ = absl::StrCat("hearth_", name);
    absl::StrAppend(&text_, "# HELP ", name_, " ", help, "\n# TYPE ", name_,
                    name.ends_with("_total") ? " counter\n" : " gauge\n");
  }
  void Sample(std::string_view label, std::string_view label_value, const Json& value) {
    absl::StrAppend(&text_, name_, "{", label, "=\"", label_value, "\"} ", value.dump(), "\n");
  }
  void Add(std::string_view name, std::string_view help, const Json& value) {
    Declare(name, help);
    absl::StrAppend(&text_, name_, " ", value.dump(), "\n");
  }
  const std::string& text() const { return text_; }

 private:
  std::string name_;
  std::string text_;
};

void AddQueryMetrics(const History& history, MetricsText& metrics) {
  const History::Totals totals = history.totals();
  metrics.Add("sessions", "Open sessions.", history.Sessions().size());
  metrics.Add("queries_running", "Queries that have not ended.",
              std::ranges::count(history.Queries(), QueryState::kRunning, &QueryInfo::state));
  metrics.Declare("queries_total", "Queries that have ended.");
  for (const QueryState state : {QueryState::kFinished, QueryState::kFailed, QueryState::kCancelled}) {
    metrics.Sample("state", NameOf(state), totals.by_state[static_cast<size_t>(state)]);
  }
  metrics.Declare("query_cache_use_total", "Ended queries, by what they did with caches.");
  for (size_t use = 0; use < totals.by_cache_use.size(); ++use) {
    metrics.Sample("cache", NameOf(static_cast<CacheUse>(use)), totals.by_cache_use[use]);
  }
  metrics.Add("query_seconds_total", "The time of ended queries.", absl::ToDoubleSeconds(totals.time));
  metrics.Add("query_rows_total", "Rows sent to clients.", totals.rows);
  metrics.Add("source_bytes_total", "Bytes read from files and databases.", totals.source_bytes);
  metrics.Add("shuffled_bytes_total", "Bytes shuffled between workers.", totals.shuffled_bytes);
  metrics.Add("spilled_bytes_total", "Bytes that operators read back from disk.", totals.spilled_bytes);
}

void AddWorkerMetrics(const Json& workers, MetricsText& metrics) {
  struct Gauge {
    const char* column;
    std::string_view name;
    std::string_view help;
  };
  constexpr Gauge kGauges[] = {
      {"cores", "worker_cores", "Threads that run queries."},
      {"running_tasks", "worker_running_tasks", "Tasks in progress."},
      {"memory_limit", "worker_memory_limit_bytes", "The memory that it may use."},
      {"query_memory_bytes", "worker_query_memory_bytes", "Memory that queries hold."},
      {"cache_memory_bytes", "worker_cache_memory_bytes", "Memory that caches hold."},
      {"cache_disk_bytes", "worker_cache_disk_bytes", "Cached batches on disk."},
  };
  metrics.Declare("workers", "Workers in each state. Lost ones count for a while.");
  for (const char* state : {"alive", "draining", "disk_failed", "lost"}) {
    metrics.Sample("state", state, std::count_if(workers.begin(), workers.end(), [&](const Json& row) {
                     return row["state"] == state;
                   }));
  }
  for (const Gauge& gauge : kGauges) {
    metrics.Declare(gauge.name, gauge.help);
    for (const Json& row : workers) {
      if (row["state"] != "lost") metrics.Sample("worker", row["id"].dump(), row[gauge.column]);
    }
  }
}

}  // namespace

std::optional<std::string> TableAsJson(Engine& engine, std::string_view name) {
  const StatusOr<ResultTable> table = ReadSystemTable(engine, name);
  return table.ok() ? std::optional(Print(ToJson(*table))) : std::nullopt;
}

std::optional<std::string> QueryAsJson(Engine& engine, int64_t id) {
  std::vector<QueryInfoPtr> one = engine.history().Queries();
  std::erase_if(one, [&](const QueryInfoPtr& query) { return query->id != id; });
  if (one.empty()) return std::nullopt;
  Json query = ToJson(QueriesTable(one))[0];
  query["plans"] = ToJson(PlansTable(one));
  query["stages"] = ToJson(StagesTable(one));
  query["tasks"] = ToJson(TasksTable(one));
  return Print(query);
}

std::string Metrics(Engine& engine) {
  MetricsText metrics;
  AddQueryMetrics(engine.history(), metrics);
  AddWorkerMetrics(ToJson(ReadSystemTable(engine, "workers").value()), metrics);
  return metrics.text();
}

}  // namespace hearth::console
