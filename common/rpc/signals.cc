#include "common/rpc/signals.h"

#include <csignal>

#include "absl/debugging/failure_signal_handler.h"

namespace hearth {
namespace {

sigset_t StopSignals() {
  sigset_t signals;
  sigemptyset(&signals);
  sigaddset(&signals, SIGTERM);
  sigaddset(&signals, SIGINT);
  return signals;
}

}  // namespace

void BlockStopSignals() {
  const sigset_t signals = StopSignals();
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);
}

void LogStackOnCrash() {
  // Abseil counts SIGTERM as a crash, but it is blocked, and so never reaches the handler.
  absl::InstallFailureSignalHandler({.call_previous_handler = true});
}

StopSignal WaitForStopSignal() {
  const sigset_t signals = StopSignals();
  int received = 0;
  sigwait(&signals, &received);
  return received == SIGTERM ? StopSignal::kTerminate : StopSignal::kInterrupt;
}

bool WaitForStopSignal(absl::Duration timeout) {
  const sigset_t signals = StopSignals();
  const timespec time = absl::ToTimespec(timeout);
  return sigtimedwait(&signals, nullptr, &time) > 0;
}

}  // namespace hearth
