#pragma once

#include <cstdint>
#include <optional>

namespace hearth {

// The seed of a random function or sample for which the user gave none.
int64_t DrawSeed();

// While it lives, DrawSeed on this thread gives a sequence that depends on `start` alone. Without one it does nothing.
class RepeatableSeeds {
 public:
  explicit RepeatableSeeds(std::optional<uint64_t> start);
  ~RepeatableSeeds();
  RepeatableSeeds(const RepeatableSeeds&) = delete;
  RepeatableSeeds& operator=(const RepeatableSeeds&) = delete;

 private:
  std::optional<uint64_t> state_;
  uint64_t* const outer_;
};

}  // namespace hearth
