#include <algorithm>
#include <map>

#include "absl/strings/ascii.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "master/advisor/evidence.h"
#include "master/sql/ast.h"
#include "master/stages/explain.h"

namespace hearth::advisor {
namespace {

constexpr int64_t kRepeats = 3;
constexpr int64_t kManyRows = 1'000'000;
constexpr absl::Duration kLongReading = absl::Seconds(1);
constexpr int64_t kManyShuffledBytes = 4 << 20;
constexpr int64_t kManyFiles = 100;
constexpr int64_t kTinyFileBytes = 256 << 10;
constexpr int64_t kGoodFileBytes = 128 << 20;
constexpr int64_t kLargeDatabaseRows = 500'000;

// What queries have done with a source since it was last cached or written.
struct Reading {
  const ScanInfo* latest = nullptr;
  const QueryInfo* latest_query = nullptr;
  TableName table;
  int64_t queries = 0;
  int64_t rows = 0;
  absl::Duration time;

  std::string subject() const { return table.sql.empty() ? latest->description : table.sql; }
};

struct Shuffling {
  const ShuffleInfo* latest = nullptr;
  int64_t latest_query = 0;
  int64_t queries = 0;
  int64_t bytes = 0;
};

std::string WhereToRun(const TableName& table) {
  return table.temporary ? " Run the statement in the session that has this view." : "";
}

// For a new table or view that is made from this one.
std::string NameAfter(const TableName& table, std::string_view suffix) {
  std::string name = absl::StrCat(table.last_part.substr(table.last_part.rfind('/') + 1), "_", suffix);
  std::ranges::replace_if(name, [](char c) { return absl::ascii_isascii(c) && !absl::ascii_isalnum(c); }, '_');
  return ast::QuoteIfNeeded(name);
}

bool Overlap(const std::string& a, const std::string& b) {
  return (a + "/").starts_with(b + "/") || b.starts_with(a + "/");
}

std::map<uint64_t, Reading> ReadingsOf(const Evidence& evidence) {
  std::map<uint64_t, Reading> readings;
  for (const QueryInfoPtr& query : evidence.queries) {
    for (const RunInfo& run : query->runs) {
      for (const ScanInfo& scan : run.scans) {
        if (run.fills_cache) {
          readings.erase(scan.source);
          continue;
        }
        Reading& reading = readings[scan.source];
        reading.latest = &scan;
        reading.queries += std::exchange(reading.latest_query, query.get()) != query.get() ? 1 : 0;
        reading.rows += scan.rows;
        reading.time += scan.time;
        if (!scan.table.sql.empty()) reading.table = scan.table;
      }
    }
    for (const std::string& written : query->written) {
      std::erase_if(readings, [&](const auto& entry) { return Overlap(entry.second.latest->location, written); });
    }
  }
  return readings;
}

std::optional<Advice> RepeatedScan(const Reading& reading, const Evidence& evidence) {
  if (reading.queries < kRepeats || (reading.rows < kManyRows && reading.time < kLongReading)) return std::nullopt;
  // A cache that does not fit would only be evicted.
  if (reading.latest->bytes > evidence.memory_limit() / 3) return std::nullopt;
  const bool named = !reading.table.sql.empty();
  return Advice{"repeated_scan", reading.subject(),
                absl::StrFormat("%d queries read it from its source: %d rows in all, which took %.0f ms.%s",
                                reading.queries, reading.rows, absl::ToDoubleMilliseconds(reading.time),
                                named ? WhereToRun(reading.table) : " Call cache() on the DataFrame that loads it."),
                named ? "CACHE TABLE " + reading.table.sql : "", reading.latest_query->id};
}

std::optional<Advice> SmallFiles(const Reading& reading) {
  const ScanInfo& scan = *reading.latest;
  if (scan.files < kManyFiles || scan.bytes / scan.files > kTinyFileBytes) return std::nullopt;
  // It has just been copied.
  if (!reading.latest_query->written.empty()) return std::nullopt;
  Advice advice{
      "small_files", reading.subject(),
      absl::StrFormat("A scan opened %d files of %s on average, and took %.0f ms.", scan.files,
                      FormatBytes(static_cast<double>(scan.bytes) / scan.files), absl::ToDoubleMilliseconds(scan.time)),
      "", reading.latest_query->id};
  if (reading.table.sql.empty()) {
    advice.evidence += " Write its DataFrame again after coalesce(), and read that copy.";
    return advice;
  }
  advice.evidence += " Query a compact copy instead." + WhereToRun(reading.table);
  advice.statement =
      absl::StrFormat("CREATE TABLE %s USING parquet AS SELECT /*+ COALESCE(%d) */ * FROM %s",
                      NameAfter(reading.table, "compact"), 1 + scan.bytes / kGoodFileBytes, reading.table.sql);
  return advice;
}

Advice SingleTaskRead(const ScanInfo& scan, int64_t query, int64_t cores) {
  Advice advice{"single_task_read", scan.table.sql.empty() ? scan.description : scan.table.sql,
                absl::StrFormat("One connection read %d rows in %.0f ms, and the cluster has %d cores.", scan.rows,
                                absl::ToDoubleMilliseconds(scan.time), cores),
                "", query};
  if (!scan.table.takes_options) {
    absl::StrAppend(&advice.evidence, " Load it with the option partitionColumn, such as ", scan.range_column, ".");
    return advice;
  }
  advice.evidence += " Query a view that reads it in ranges instead." + WhereToRun(scan.table);
  advice.statement = absl::StrFormat(
      "CREATE TEMPORARY VIEW %s AS SELECT * FROM %s WITH ('partitionColumn' = '%s', 'numPartitions' = '%d')",
      NameAfter(scan.table, "parallel"), scan.table.sql,
      absl::StrReplaceAll(scan.range_column, {{"\\", "\\\\"}, {"'", "\\'"}, {"$", "\\u0024"}}), cores);
  return advice;
}

// Other options make another source of the same table, so these go by location.
void AdviseOnDatabaseReads(const Evidence& evidence, std::vector<Advice>& advice) {
  std::map<std::string_view, std::pair<const ScanInfo*, int64_t>> slow;
  for (const QueryInfoPtr& query : evidence.queries) {
    for (const RunInfo& run : query->runs) {
      for (const ScanInfo& scan : run.scans) {
        if (scan.range_column.empty()) continue;
        if (scan.partitions > 1) slow.erase(scan.location);
        if (scan.partitions == 1 && scan.rows >= kLargeDatabaseRows) slow[scan.location] = {&scan, query->id};
      }
    }
  }
  if (evidence.cores() == 1) return;
  for (const auto& [location, read] : slow)
    advice.push_back(SingleTaskRead(*read.first, read.second, evidence.cores()));
}

Advice RepeatedShuffle(const Shuffling& shuffling) {
  const ShuffleInfo& shuffle = *shuffling.latest;
  const std::string keys =
      absl::StrJoin(shuffle.keys, ", ", [](std::string* out, const auto& key) { *out += ast::QuoteIfNeeded(key); });
  const std::string copy = NameAfter(shuffle.table, "by_" + absl::StrJoin(shuffle.keys, "_"));
  return {"repeated_shuffle", shuffle.table.sql,
          absl::StrFormat("%d queries shuffled it on %s, and sent %s between workers. Query a copy that is already "
                          "spread that way instead.%s",
                          shuffling.queries, keys, FormatBytes(shuffling.bytes), WhereToRun(shuffle.table)),
          absl::StrFormat("CACHE TABLE %s AS SELECT * FROM %s DISTRIBUTE BY %s", copy, shuffle.table.sql, keys),
          shuffling.latest_query};
}

void AdviseOnShuffles(const Evidence& evidence, std::vector<Advice>& advice) {
  std::map<std::pair<std::string, std::vector<std::string>>, Shuffling> shufflings;
  for (const QueryInfoPtr& query : evidence.queries) {
    for (const RunInfo& run : query->runs) {
      for (const ShuffleInfo& shuffle : run.shuffles) {
        Shuffling& shuffling = shufflings[{shuffle.table.last_part, shuffle.keys}];
        shuffling.latest = &shuffle;
        shuffling.queries += std::exchange(shuffling.latest_query, query->id) != query->id ? 1 : 0;
        shuffling.bytes += shuffle.sent_bytes;
        if (run.fills_cache) shuffling = {};
      }
    }
  }
  for (const auto& [key, shuffling] : shufflings) {
    if (shuffling.queries >= kRepeats && shuffling.bytes >= kManyShuffledBytes) {
      advice.push_back(RepeatedShuffle(shuffling));
    }
  }
}

}  // namespace

void AdviseOnTables(const Evidence& evidence, std::vector<Advice>& advice) {
  for (const auto& [source, reading] : ReadingsOf(evidence)) {
    if (auto found = RepeatedScan(reading, evidence)) advice.push_back(*std::move(found));
    if (auto found = SmallFiles(reading)) advice.push_back(*std::move(found));
  }
  AdviseOnDatabaseReads(evidence, advice);
  AdviseOnShuffles(evidence, advice);
}

}  // namespace hearth::advisor
