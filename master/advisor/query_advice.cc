#include <algorithm>
#include <bit>
#include <set>

#include "absl/strings/str_format.h"
#include "master/advisor/evidence.h"
#include "master/stages/explain.h"

namespace hearth::advisor {
namespace {

constexpr int64_t kMegabyte = 1 << 20;
constexpr int64_t kJustOver = 3;  // Times the threshold.
constexpr double kSkew = 1.6;
constexpr int64_t kManyShuffledRows = 200'000;
// An operator spills once its state passes this share of a worker's memory.
constexpr int64_t kOperatorShare = 6;

Advice About(const QueryInfo& query, std::string_view kind, std::string evidence, std::string statement) {
  return {kind, absl::StrCat("query ", query.id), std::move(evidence), std::move(statement), query.id};
}

std::optional<Advice> NearBroadcast(const QueryInfo& query, const Evidence& evidence) {
  int64_t side = 0;
  for (const int64_t bytes : query.runs.back().missed_broadcasts) {
    if (bytes / kJustOver <= query.broadcast_threshold) side = std::max(side, bytes);
  }
  const int64_t shuffled = query.Total(&TaskInfo::shuffled_bytes);
  const int64_t copies = std::ssize(evidence.workers) - 1;
  if (side == 0 || shuffled < std::max(kMegabyte, side * copies)) return std::nullopt;
  return About(query, "near_broadcast",
               absl::StrFormat("One side of a join was %s, just over the broadcast threshold of %s, and the query "
                               "shuffled %s between workers.",
                               FormatBytes(side), FormatBytes(query.broadcast_threshold), FormatBytes(shuffled)),
               absl::StrCat("SET spark.sql.autoBroadcastJoinThreshold=", (side + side / 4) / kMegabyte + 1, "m"));
}

std::optional<Advice> Spill(const QueryInfo& query, const Evidence& evidence) {
  const int64_t spilled = query.Total(&TaskInfo::spilled_bytes);
  if (spilled == 0) return std::nullopt;
  const int64_t workers = std::ssize(evidence.workers);
  const int64_t limit = evidence.memory_limit() / workers;
  const uint64_t wanted = std::max(2 * limit, limit + kOperatorShare * spilled / workers);
  return About(query, "spill",
               absl::StrFormat("It read %s back from disk, as each worker has only %s. No setting changes that: "
                               "restart the workers with more memory, which also empties the caches.",
                               FormatBytes(spilled), FormatBytes(limit)),
               absl::StrFormat("hearth cluster stop && hearth cluster start --workers %d --memory %dm", workers,
                               std::bit_ceil(wanted / kMegabyte)));
}

std::optional<Advice> Skew(const QueryInfo& query) {
  for (const StageInfo& stage : query.runs.back().stages) {
    const int64_t rows = stage.Total(&TaskInfo::shuffled_rows);
    if (rows < kManyShuffledRows || stage.Skew() < kSkew) continue;
    const TaskInfo busiest = std::ranges::max(stage.tasks, {}, &TaskInfo::shuffled_rows);
    return About(query, "skew",
                 absl::StrFormat("In stage %d, worker %d read %d of the %d shuffled rows, %.1f times its share. %s",
                                 stage.id, busiest.worker, busiest.shuffled_rows, rows, stage.Skew(),
                                 query.adaptive ? "Filter out the most common key, or add a second key."
                                                : "Adaptive execution, which splits a join's hot keys, was off."),
                 query.adaptive ? "" : "SET spark.sql.adaptive.enabled=true");
  }
  return std::nullopt;
}

}  // namespace

void AdviseOnQueries(const Evidence& evidence, std::vector<Advice>& advice) {
  std::set<std::string_view> judged;
  for (auto latest = evidence.queries.rbegin(); latest != evidence.queries.rend(); ++latest) {
    const QueryInfo& query = **latest;
    // A statement that only fills a cache has no signature, and is not run again and again.
    if (query.signature.empty() || !judged.insert(query.signature).second) continue;
    for (const auto& found : {NearBroadcast(query, evidence), Spill(query, evidence), Skew(query)}) {
      if (found) advice.push_back(*found);
    }
  }
}

}  // namespace hearth::advisor
