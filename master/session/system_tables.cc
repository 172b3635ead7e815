#include "master/session/system_tables.h"

#include <cmath>

#include "master/advisor/advisor.h"
#include "master/cache/cache_manager.h"
#include "master/session/history_tables.h"
#include "master/session/results.h"

namespace hearth {
namespace {

Value Count(int64_t count) { return Value::Integer(count); }
Value NameOf(const CacheReport& cache) { return TextUnlessEmpty(cache.name); }

ResultRow CachedTableRow(const CacheReport& cache) {
  int64_t memory_bytes = 0;
  int64_t disk_bytes = 0;
  ResultRow workers;
  for (const CacheShare& share : cache.shares) {
    memory_bytes += share.memory_bytes;
    disk_bytes += share.disk_bytes;
    workers.push_back(Value::List({Count(share.worker), Count(share.partitions), Count(share.rows),
                                   Count(share.batches), Count(share.memory_bytes), Count(share.disk_bytes)}));
  }
  const auto held = static_cast<double>(memory_bytes + disk_bytes);
  const auto if_filled = [&](int64_t count) { return cache.filled ? Count(count) : Value(); };
  return {Count(cache.id),
          NameOf(cache),
          TextValue(cache.level.ToString()),
          BooleanValue(cache.filled),
          if_filled(absl::ToUnixMicros(cache.filled_at)),
          Count(cache.hits),
          if_filled(cache.rows),
          if_filled(cache.partitions),
          if_filled(cache.raw_bytes),
          if_filled(cache.stored_bytes),
          Count(memory_bytes),
          Count(disk_bytes),
          held > 0 ? Value::Real(static_cast<double>(memory_bytes) / held) : Value(),
          Value::List(std::move(workers))};
}

ResultTable CachedTables(const std::vector<CacheReport>& caches) {
  ResultRows rows;
  for (const CacheReport& cache : caches) rows.push_back(CachedTableRow(cache));
  return MakeResult(
      "id BIGINT, name STRING, storage_level STRING, filled BOOLEAN, filled_at TIMESTAMP, hits BIGINT, rows BIGINT,"
      " partitions BIGINT, raw_bytes BIGINT, stored_bytes BIGINT, memory_bytes BIGINT, disk_bytes BIGINT,"
      " share_in_memory DOUBLE, workers ARRAY<STRUCT<worker BIGINT, partitions BIGINT, rows BIGINT, batches BIGINT,"
      " memory_bytes BIGINT, disk_bytes BIGINT>>",
      rows);
}

ResultTable CachedColumns(const std::vector<CacheReport>& caches) {
  ResultRows rows;
  for (const CacheReport& cache : caches) {
    for (size_t i = 0; i < cache.columns.size(); ++i) {
      const CachedColumnReport& column = cache.columns[i];
      ResultRow encodings;
      for (const auto& [name, batches] : column.encodings)
        encodings.push_back(Value::List({TextValue(name), Count(batches)}));
      rows.push_back({Count(cache.id), NameOf(cache), TextValue(cache.schema[i].name),
                      TextValue(cache.schema[i].type.ToString()), Count(column.raw_bytes), Count(column.stored_bytes),
                      Count(column.nulls), Count(std::llround(column.distinct.Estimate())),
                      Value::List(std::move(encodings))});
    }
  }
  return MakeResult(
      "id BIGINT, name STRING, column STRING, type STRING, raw_bytes BIGINT, stored_bytes BIGINT, nulls BIGINT,"
      " distinct_estimate BIGINT, encodings MAP<STRING, BIGINT>",
      rows);
}

std::string_view StateOf(const WorkerInfo& worker) {
  if (!worker.alive) return "lost";
  if (worker.draining) return "draining";
  return worker.disk_failed ? "disk_failed" : "alive";
}

ResultTable Workers(const std::vector<WorkerInfo>& workers, const std::vector<CacheReport>& caches) {
  std::map<int64_t, CacheShare> totals;
  for (const CacheReport& cache : caches) {
    for (const CacheShare& share : cache.shares) {
      totals[share.worker].memory_bytes += share.memory_bytes;
      totals[share.worker].disk_bytes += share.disk_bytes;
    }
  }
  ResultRows rows;
  for (const WorkerInfo& worker : workers) {
    const CacheShare& cached = totals[worker.id];
    rows.push_back({Count(worker.id), TextValue(StateOf(worker)), TextUnlessEmpty(worker.address), Count(worker.pid),
                    Count(worker.cores), Count(worker.running_tasks), Count(worker.memory_limit),
                    Count(std::max<int64_t>(worker.memory_bytes - cached.memory_bytes, 0)), Count(cached.memory_bytes),
                    Count(cached.disk_bytes)});
  }
  return MakeResult(
      "id BIGINT, state STRING, address STRING, pid BIGINT, cores BIGINT, running_tasks BIGINT, memory_limit BIGINT,"
      " query_memory_bytes BIGINT, cache_memory_bytes BIGINT, cache_disk_bytes BIGINT",
      rows);
}

ResultTable AdviceTable(const std::vector<Advice>& findings) {
  ResultRows rows;
  for (const Advice& advice : findings) {
    rows.push_back({TextValue(advice.kind), TextValue(advice.subject), TextValue(advice.evidence),
                    TextUnlessEmpty(advice.statement), advice.query_id ? Count(*advice.query_id) : Value()});
  }
  return MakeResult("kind STRING, subject STRING, evidence STRING, statement STRING, query_id BIGINT", rows);
}

}  // namespace

StatusOr<ResultTable> ReadSystemTable(Engine& engine, std::string_view name) {
  if (name == "cached_tables") return CachedTables(engine.caches().Reports());
  if (name == "cached_columns") return CachedColumns(engine.caches().Reports());
  if (name == "workers") return Workers(engine.Workers(), engine.caches().Reports());
  if (name == "sessions") return SessionsTable(engine.history().Sessions());
  if (name == "queries") return QueriesTable(engine.history().Queries());
  if (name == "plans") return PlansTable(engine.history().Queries());
  if (name == "stages") return StagesTable(engine.history().Queries());
  if (name == "tasks") return TasksTable(engine.history().Queries());
  if (name == "advice") return AdviceTable(Advise(engine));
  return SqlError(kTableNotFound,
                  "There is no table `system`.`{}`, only advice, cached_columns, cached_tables, plans, queries, "
                  "sessions, stages, tasks and workers.",
                  name);
}

}  // namespace hearth
