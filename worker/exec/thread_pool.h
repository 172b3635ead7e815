#pragma once

#include <functional>
#include <memory>

#include "common/base/error.h"

namespace hearth {

// A worker's compute threads. Jobs share the cores equally, by the time that their items take. Thread-safe.
class ThreadPool {
 public:
  static constexpr int kMaxLanes = 256;
  using Work = std::function<Status(size_t item, int lane)>;

  explicit ThreadPool(int threads);
  ~ThreadPool();
  int threads() const;

  // Runs `work` for each item below `count` and waits, so no compute thread may call it. A job's items that are under
  // way have different lanes, and run in the caller's QueryScope. The first error or exception stops the job.
  Status ForEach(size_t count, const Work& work);
  // The same for work that mostly waits, on threads of its own.
  Status ForEachBlocking(size_t count, const Work& work);

  // For any loop that may run long. Throws if the job or its query has to stop, and pauses while it is another job's
  // turn. It costs a few nanoseconds, and may be called on any thread.
  static void Checkpoint();

 private:
  class Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace hearth
