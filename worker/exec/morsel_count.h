#pragma once

#include <atomic>
#include <cstdint>

namespace hearth {

// How far a task has come. The total grows as each of its pipelines starts.
struct MorselCount {
  std::atomic<int64_t> total = 0;
  std::atomic<int64_t> finished = 0;
};

}  // namespace hearth
