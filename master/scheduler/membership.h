#pragma once

#include <cstdint>
#include <map>
#include <vector>

#include "absl/time/time.h"

namespace hearth::scheduling {

// Decides which workers are alive. A worker is known by its instance, and one that is lost never comes back under the
// same. Has no socket, lock or clock. Used by one thread at a time.
class Membership {
 public:
  enum class Verdict : uint8_t { kJoined, kAlive, kForgotten };

  explicit Membership(absl::Duration timeout) : timeout_(timeout) {}

  // `registered` says that the instance has had an answer before, perhaps from an earlier master.
  Verdict Heartbeat(uint64_t instance, bool registered, absl::Time now);
  void Lose(uint64_t instance);
  // Returns the workers that have just become lost by their silence. Call it several times within each timeout.
  std::vector<uint64_t> Tick(absl::Time now);

 private:
  const absl::Duration timeout_;
  std::map<uint64_t, absl::Time> last_heard_;
  absl::Time last_tick_ = absl::InfiniteFuture();
};

}  // namespace hearth::scheduling
