#pragma once

#include <functional>
#include <memory>

#include "common/base/error.h"

namespace hearth {

// A worker's compute threads. Jobs take turns, one item at a time. Thread-safe.
class ThreadPool {
 public:
  static constexpr int kMaxLanes = 256;
  using Work = std::function<Status(size_t item, int lane)>;

  explicit ThreadPool(int threads);
  ~ThreadPool();
  int threads() const;

  // Runs `work` for each item below `count` and waits, so no compute thread may call it. Items that run at the same
  // time have different lanes. The first error or exception stops the job.
  Status ForEach(size_t count, const Work& work);
  // The same for work that mostly waits, on threads of its own.
  Status ForEachBlocking(size_t count, const Work& work);

 private:
  class Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace hearth
