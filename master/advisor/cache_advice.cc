#include <algorithm>

#include "absl/strings/str_format.h"
#include "master/advisor/evidence.h"
#include "master/stages/explain.h"

namespace hearth::advisor {
namespace {

constexpr int64_t kNoticeableBytes = 1 << 20;
constexpr int64_t kIdleQueries = 20;
constexpr int64_t kRepeatedHits = 3;

std::string SubjectOf(const CacheReport& cache) {
  return cache.name.empty() ? absl::StrCat("cache ", cache.id) : TableName::OfCache(cache.name).sql;
}

std::optional<Advice> Unused(const CacheReport& cache, const Evidence& evidence) {
  // The query that fills a cache lazily counts as one hit.
  if (cache.hits > 1 || cache.stored_bytes < kNoticeableBytes) return std::nullopt;
  int64_t later = 0;
  for (const QueryInfoPtr& query : evidence.queries) {
    const auto reads = [&](const RunInfo& run) { return std::ranges::contains(run.caches_read, cache.id); };
    if (std::ranges::contains(query->runs, std::optional(cache.id), &RunInfo::fills_cache)) {
      later = 0;
    } else if (std::ranges::any_of(query->runs, reads)) {
      return std::nullopt;
    } else if (query->started > cache.filled_at && !query->tables.empty()) {
      ++later;
    }
  }
  if (later < kIdleQueries) return std::nullopt;
  return Advice{"unused_cache", SubjectOf(cache),
                absl::StrFormat("It holds %s, and none of the %d queries since it was filled has read it.%s",
                                FormatBytes(cache.stored_bytes), later,
                                cache.name.empty() ? " Call unpersist() on its DataFrame." : ""),
                cache.name.empty() ? "" : "UNCACHE TABLE " + SubjectOf(cache)};
}

std::optional<Advice> Evicted(const CacheReport& cache) {
  int64_t memory_bytes = 0;
  int64_t disk_bytes = 0;
  for (const CacheShare& share : cache.shares) {
    memory_bytes += share.memory_bytes;
    disk_bytes += share.disk_bytes;
  }
  if (!cache.level.use_memory || cache.hits < kRepeatedHits || disk_bytes <= memory_bytes) return std::nullopt;
  const std::string name = SubjectOf(cache);
  return Advice{
      "evicted_cache", name,
      absl::StrFormat("%d queries have read it, but %s of its %s is evicted to disk. Cache fewer columns or give the "
                      "workers more --memory; or keep it on disk, which leaves the memory to others.",
                      cache.hits, FormatBytes(disk_bytes), FormatBytes(disk_bytes + memory_bytes)),
      cache.name.empty()
          ? ""
          : absl::StrCat("UNCACHE TABLE ", name, "; CACHE TABLE ", name, " OPTIONS ('storageLevel' = 'DISK_ONLY')")};
}

}  // namespace

void AdviseOnCaches(const Evidence& evidence, std::vector<Advice>& advice) {
  for (const CacheReport& cache : evidence.caches) {
    if (auto found = Unused(cache, evidence)) advice.push_back(*std::move(found));
    if (auto found = Evicted(cache)) advice.push_back(*std::move(found));
  }
}

}  // namespace hearth::advisor
