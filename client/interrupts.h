#pragma once

#include <atomic>
#include <functional>
#include <thread>

namespace hearth::client {

// While it exists, SIGINT and SIGTERM call `cancel` from another thread, so that the process can tidy up.
// A second signal that comes before TakeSignal ends the process at once. There may be only one at a time.
class Interrupts {
 public:
  explicit Interrupts(std::function<void()> cancel);
  ~Interrupts();

  // The signal that has come since the last call, or 0.
  static int TakeSignal();
  static bool Pending();
  // Waits until there is something to read. False if a signal is pending instead.
  static bool AwaitInput(int descriptor);

 private:
  std::atomic<bool> stopping_ = false;
  std::thread watcher_;
};

}  // namespace hearth::client
