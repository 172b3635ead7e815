#include "worker/daemon/spill_disk.h"

#include <algorithm>

#include "absl/time/clock.h"
#include "common/memory/scratch_file.h"
#include "common/rpc/log.h"
#include "worker/exec/held_batch.h"

namespace hearth {
namespace {

// A disk counts as full if it has less for queries than this, and than a quarter of its size.
constexpr uintmax_t kLeastRoom = 256 << 20;

}  // namespace

void SpillDisk::NoteFailedReclaim(const Status& failure) {
  const std::lock_guard lock(mutex_);
  if (absl::Now() - reclaim_failed_at_ > absl::Seconds(1)) LogWarning(FormatError(failure));
  reclaim_failure_ = failure;
  reclaim_failed_at_ = absl::Now();
}

Status SpillDisk::WithRealCause(const Status& outcome, absl::Time start) {
  if (outcome.ok()) return outcome;
  const std::lock_guard lock(mutex_);
  const Status& cause = HasClass(outcome, kOutOfMemory) && reclaim_failed_at_ >= start ? reclaim_failure_ : outcome;
  if (HasClass(cause, kSpillFailed)) suspect_ = true;
  return cause;
}

bool SpillDisk::Failed() {
  if (suspect_ && TakesSpills()) suspect_ = false;
  return suspect_;
}

bool SpillDisk::TakesSpills() const {
  std::error_code error;
  const std::filesystem::space_info space = std::filesystem::space(folder_, error);
  if (error) return false;
  const uintmax_t needed = std::min(kLeastRoom, space.capacity / 4);
  const uintmax_t held = HeldBytesOnDisk();
  if (held > needed) return true;
  const std::string_view probe[] = {"probe"};
  return space.available + held >= needed && ScratchFile(folder_).Append(probe).ok();
}

}  // namespace hearth
