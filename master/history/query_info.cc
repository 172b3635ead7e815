#include "master/history/query_info.h"

#include <algorithm>

#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "absl/time/clock.h"
#include "master/sql/ast.h"

namespace hearth {

int64_t StageInfo::Total(int64_t TaskInfo::* field) const {
  int64_t total = 0;
  for (const TaskInfo& task : tasks) total += task.*field;
  return total;
}

double StageInfo::Skew() const {
  const int64_t total = Total(&TaskInfo::shuffled_rows);
  if (total == 0) return 1;
  const int64_t most = std::ranges::max(tasks, {}, &TaskInfo::shuffled_rows).shuffled_rows;
  return static_cast<double>(most * tasks.size()) / static_cast<double>(total);
}

TableName TableName::Of(const std::vector<std::string>& parts) {
  if (parts.empty()) return {};
  const auto quote = [](std::string* out, const std::string& part) { *out += ast::QuoteIfNeeded(part); };
  return {absl::StrJoin(parts, ".", quote), parts.back()};
}

TableName TableName::OfCache(std::string_view dotted_name) {
  // In format.`path` the dots after the first belong to the path.
  const int splits = dotted_name.contains('/') ? 1 : 2;
  return Of(absl::StrSplit(dotted_name, absl::MaxSplits('.', splits), absl::SkipEmpty()));
}

std::string_view NameOf(QueryState state) {
  constexpr std::string_view kNames[] = {"running", "finished", "failed", "cancelled"};
  return kNames[static_cast<size_t>(state)];
}

std::string_view NameOf(CacheUse use) {
  constexpr std::string_view kNames[] = {"none", "missed", "filled", "partly hit", "hit"};
  return kNames[static_cast<size_t>(use)];
}

absl::Duration QueryInfo::elapsed() const { return ended.value_or(absl::Now()) - started; }

int64_t QueryInfo::Total(int64_t TaskInfo::* field) const {
  int64_t total = 0;
  for (const RunInfo& run : runs) {
    for (const StageInfo& stage : run.stages) total += stage.Total(field);
  }
  return total;
}

CacheUse QueryInfo::cache_use() const {
  bool missed = false;
  bool hit = false;
  for (const RunInfo& run : runs) {
    if (run.fills_cache) return CacheUse::kFilled;
    missed |= !run.scans.empty();
    hit |= !run.caches_read.empty();
  }
  if (hit) return missed ? CacheUse::kPartlyHit : CacheUse::kHit;
  return missed ? CacheUse::kMissed : CacheUse::kNone;
}

}  // namespace hearth
