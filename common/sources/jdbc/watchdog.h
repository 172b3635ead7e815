#pragma once

#include <atomic>
#include <thread>

#include "absl/synchronization/notification.h"
#include "common/base/cancellation.h"
#include "common/sources/jdbc/connection.h"

namespace hearth::jdbc {

// Interrupts a connection, from a thread of its own, when the query is cancelled or the server stays silent too long.
class Watchdog {
 public:
  // The arguments must outlive it.
  Watchdog(Connection& connection, const JdbcOptions& options, const Cancellation* cancellation = nullptr);
  ~Watchdog();

  // Restarts the clock.
  void NoteProgress() { state_.store(State::kProgressed, std::memory_order_relaxed); }
  // Stops the clock until the next progress, while we are not waiting for the server.
  void Pause() { state_.store(State::kPaused, std::memory_order_relaxed); }
  // Why it interrupted the connection if it did, and otherwise `status`.
  Status Explain(Status status) const { return interrupted_.HasBeenNotified() && !status.ok() ? reason_ : status; }

 private:
  enum class State : uint8_t { kProgressed, kWaiting, kPaused };

  void Watch(Connection& connection, const JdbcOptions& options, const Cancellation* cancellation);

  std::atomic<State> state_ = State::kProgressed;
  Status reason_;
  absl::Notification interrupted_;
  absl::Notification finished_;
  std::thread thread_;
};

}  // namespace hearth::jdbc
