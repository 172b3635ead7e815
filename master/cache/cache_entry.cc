#include "master/cache/cache_entry.h"

#include <algorithm>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/strip.h"

namespace hearth {
namespace {

bool IsWithin(std::string_view inner, std::string_view outer) {
  return absl::ConsumePrefix(&inner, absl::StripSuffix(outer, "/")) && (inner.empty() || inner[0] == '/');
}

}  // namespace

std::set<int64_t> CacheContents::Holders() const {
  std::set<int64_t> workers;
  for (const Part& part : parts) {
    for (const Copy& copy : part.copies) workers.insert(copy.worker);
  }
  return workers;
}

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

bool CacheEntry::ReadsWithin(std::string_view location) const {
  return std::ranges::any_of(locations, [&](std::string_view read) { return IsWithin(read, location); });
}

bool CacheEntry::ReadsFrom(std::string_view location) const {
  return ReadsWithin(location) ||
         std::ranges::any_of(locations, [&](std::string_view read) { return IsWithin(location, read); });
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
    UnlockAndTell(lock);
  };
  StatusOr<CacheContentsPtr> filled = fill(damaged);
  lock.lock();
  if (filled.ok() && invalidations == invalidations_) contents_ = *filled;
  return filled;
}

void CacheEntry::Invalidate() {
  std::unique_lock lock(mutex_);
  const CacheContentsPtr released_last = std::exchange(contents_, nullptr);
  ++invalidations_;
  UnlockAndTell(lock);
}

bool CacheEntry::Replace(const CacheContentsPtr& expected, CacheContents replacement) {
  std::unique_lock lock(mutex_);
  if (filling_ || contents_ != expected) return false;
  contents_ = std::make_shared<const CacheContents>(std::move(replacement));
  UnlockAndTell(lock);
  return true;
}

void CacheEntry::Drop() {
  std::unique_lock lock(mutex_);
  dropped_ = true;
  UnlockAndTell(lock);
}

void CacheEntry::OnChange(std::function<void()> observer) {
  std::lock_guard lock(mutex_);
  observer_ = std::move(observer);
}

void CacheEntry::UnlockAndTell(std::unique_lock<std::mutex>& lock) const {
  const std::function<void()> observer = observer_;
  lock.unlock();
  if (observer) observer();
}

}  // namespace hearth
