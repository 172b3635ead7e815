#pragma once

#include <pthread.h>

#include <condition_variable>
#include <deque>
#include <functional>
#include <mutex>
#include <optional>
#include <vector>

namespace hearth::connect {

// Threads for work that blocks or recurses through a plan. They have large stacks, start on demand, and end once they
// have been idle for a while. Thread-safe.
class RequestThreads {
 public:
  // Finishes all jobs first.
  ~RequestThreads();

  // Waits in a queue only when over a thousand jobs are running. `job` must not throw.
  void Run(std::move_only_function<void()> job);

 private:
  void StartThread();
  void Work();

  std::mutex mutex_;
  std::deque<std::move_only_function<void()>> jobs_;
  // The thread that ran last is woken first, since its stack and allocator are warm.
  std::vector<std::condition_variable*> idle_;
  std::vector<pthread_t> threads_;
  std::optional<pthread_t> retired_;  // The last to end by itself. The next one joins it.
  bool stopping_ = false;
};

}  // namespace hearth::connect
