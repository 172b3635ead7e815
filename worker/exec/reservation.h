#pragma once

#include <atomic>
#include <cstddef>

namespace hearth {

// One operator's claim on memory for state that cannot move to disk, such as a hash table. An operator that is refused
// works in pieces instead. One may have a sixth of the worker's memory, and all together half. Thread-safe.
class Reservation {
 public:
  // What one operator may have while there is room.
  static size_t Largest();

  Reservation() = default;
  Reservation(const Reservation&) = delete;
  ~Reservation();

  // Whether the operator may keep so many bytes in all. The claim never shrinks.
  bool Covers(size_t bytes) { return bytes <= bytes_.load(std::memory_order_relaxed) || Grow(bytes); }

 private:
  bool Grow(size_t bytes);

  std::atomic<size_t> bytes_ = 0;
};

}  // namespace hearth
