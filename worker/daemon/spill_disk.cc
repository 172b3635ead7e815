#include "worker/daemon/spill_disk.h"

#include <algorithm>

#include "absl/time/clock.h"
#include "common/memory/scratch_file.h"
#include "common/rpc/log.h"

namespace hearth {
namespace {

// A disk counts as full if it has less for the worker than this, and than a quarter of its size.
constexpr uintmax_t kLeastRoom = 256 << 20;
constexpr uintmax_t kRoomToProbe = 1 << 20;

}  // namespace

void SpillDisk::NoteFailedReclaim(const Status& failure) {
  const std::lock_guard lock(mutex_);
  if (absl::Now() - reclaim_failed_at_ > absl::Seconds(1)) LogWarning(FormatError(failure));
  reclaim_failure_ = failure;
  reclaim_failed_at_ = absl::Now();
}

Status SpillDisk::WithRealCause(const Status& outcome, absl::Time start) {
  if (outcome.ok()) return outcome;
  std::unique_lock lock(mutex_);
  const Status cause = HasClass(outcome, kOutOfMemory) && reclaim_failed_at_ >= start ? reclaim_failure_ : outcome;
  lock.unlock();
  if (HasClass(cause, kSpillFailed)) failed_ = !TakesSpills();
  return cause;
}

void SpillDisk::Retest() {
  if (failed_) failed_ = !TakesSpills();
}

bool SpillDisk::TakesSpills() const {
  std::error_code error;
  const std::filesystem::space_info space = std::filesystem::space(folder_, error);
  if (error || space.available + ScratchFile::BytesOfAll() < std::min(kLeastRoom, space.capacity / 4)) return false;
  const std::string_view probe[] = {"probe"};
  return space.available < kRoomToProbe || ScratchFile(folder_).Append(probe).ok();
}

}  // namespace hearth
