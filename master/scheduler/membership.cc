#include "master/scheduler/membership.h"

namespace hearth::scheduling {

Membership::Verdict Membership::Heartbeat(uint64_t instance, bool registered, absl::Time now) {
  const bool known = last_heard_.contains(instance);
  if (!known && registered) return Verdict::kForgotten;
  last_heard_[instance] = now;
  return known ? Verdict::kAlive : Verdict::kJoined;
}

void Membership::Lose(uint64_t instance) { last_heard_.erase(instance); }

std::vector<uint64_t> Membership::Tick(absl::Time now) {
  // If the master itself was suspended, the silence is no fault of the workers.
  const bool was_suspended = now - last_tick_ > timeout_ / 2;
  last_tick_ = now;
  std::vector<uint64_t> lost;
  for (auto& [instance, heard] : last_heard_) {
    if (was_suspended) heard = now;
    if (now - heard > timeout_) lost.push_back(instance);
  }
  for (const uint64_t instance : lost) Lose(instance);
  return lost;
}

}  // namespace hearth::scheduling
