#include "common/sources/jdbc/watchdog.h"

#include "absl/time/clock.h"

namespace hearth::jdbc {
namespace {

constexpr ErrorClass kTimedOut{"FAILED_JDBC.TIMEOUT", "HYT00", ErrorKind::kExecution};
constexpr absl::Duration kInterval = absl::Milliseconds(50);

}  // namespace

Watchdog::Watchdog(Connection& connection, const JdbcOptions& options, const Cancellation* cancellation)
    : thread_([&, cancellation] { Watch(connection, options, cancellation); }) {}

Watchdog::~Watchdog() {
  finished_.Notify();
  thread_.join();
}

void Watchdog::Watch(Connection& connection, const JdbcOptions& options, const Cancellation* cancellation) {
  absl::Time silent_since = absl::Now();
  while (reason_.ok()) {
    if (finished_.WaitForNotificationWithTimeout(kInterval)) return;
    State seen = State::kProgressed;
    state_.compare_exchange_strong(seen, State::kWaiting);
    if (seen != State::kWaiting) silent_since = absl::Now();
    if (cancellation != nullptr) reason_ = cancellation->Check();
    if (absl::Now() - silent_since >= options.answer_timeout) {
      reason_ =
          SqlError(kTimedOut, "The database at {} sent nothing for {}, the limit of `queryTimeout` or `socketTimeout`.",
                   options.Address(), absl::FormatDuration(options.answer_timeout));
    }
  }
  interrupted_.Notify();
  connection.Interrupt();
}

}  // namespace hearth::jdbc
