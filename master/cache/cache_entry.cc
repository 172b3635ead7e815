#include "master/cache/cache_entry.h"

#include "absl/cleanup/cleanup.h"

namespace hearth {

Statistics StatisticsOfContents(const CacheContents& contents) {
  double rows = 0;
  for (const CacheContents::Part& part : contents.parts) {
    for (const CachedPartitionReport& partition : part.partitions) rows += partition.rows;
  }
  Statistics statistics{.rows = rows, .bytes = 0, .exact_rows = true};
  for (const CachedColumnReport& column : contents.columns) {
    *statistics.bytes += column.raw_bytes;
    statistics.columns.push_back({.min = column.min,
                                  .max = column.max,
                                  .distinct = std::min(column.distinct.Estimate(), rows - column.nulls),
                                  .nulls = column.nulls,
                                  .average_bytes = column.raw_bytes / std::max(rows, 1.0)});
  }
  return statistics;
}

CacheContentsPtr CacheEntry::contents() const {
  std::lock_guard lock(mutex_);
  return contents_;
}

StatusOr<CacheContentsPtr> CacheEntry::GetOrFill(
    const std::function<bool(const CacheContents&)>& usable,
    const std::function<StatusOr<CacheContentsPtr>(const CacheContentsPtr&)>& fill, const Cancellation& cancellation) {
  std::unique_lock lock(mutex_);
  while (filling_) {
    HEARTH_RETURN_IF_ERROR(cancellation.Check());
    fill_ended_.wait_for(lock, std::chrono::milliseconds(50));
  }
  if (contents_ && usable(*contents_)) return contents_;

  filling_ = true;
  const CacheContentsPtr damaged = contents_;
  const int64_t invalidations = invalidations_;
  lock.unlock();
  const absl::Cleanup end_fill = [&] {
    if (!lock.owns_lock()) lock.lock();
    filling_ = false;
    fill_ended_.notify_all();
  };
  StatusOr<CacheContentsPtr> filled = fill(damaged);
  lock.lock();
  if (filled.ok() && invalidations == invalidations_) contents_ = *filled;
  return filled;
}

void CacheEntry::Invalidate() {
  CacheContentsPtr dropped;
  std::lock_guard lock(mutex_);
  dropped.swap(contents_);
  ++invalidations_;
}

}  // namespace hearth
