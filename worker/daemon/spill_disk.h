#pragma once

#include <atomic>
#include <filesystem>
#include <mutex>

#include "absl/time/time.h"
#include "common/base/error.h"

namespace hearth {

// What a worker knows of the health of its spill folder's disk. Thread-safe.
class SpillDisk {
 public:
  explicit SpillDisk(std::filesystem::path folder) : folder_(std::move(folder)) {}

  // For a spill that was to make room for an allocation.
  void NoteFailedReclaim(const Status& failure);
  // The outcome of a call that began at `start`. Memory that ran out because the disk failed is the disk's fault, and
  // then the disk is tested.
  Status WithRealCause(const Status& outcome, absl::Time start);
  // Does nothing unless the disk has failed, which may make it block.
  void Retest();
  // By the last test. A disk that the worker's own rows have filled has not failed.
  bool failed() const { return failed_; }

 private:
  bool TakesSpills() const;

  const std::filesystem::path folder_;
  std::atomic<bool> failed_ = false;
  std::mutex mutex_;
  Status reclaim_failure_;
  absl::Time reclaim_failed_at_ = absl::InfinitePast();
};

}  // namespace hearth
