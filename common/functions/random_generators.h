#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <random>

namespace hearth {

// The generators that Spark uses, so that a seed gives its numbers. Each yields up to 32 bits at a time.

class XorShift {
 public:
  explicit XorShift(uint64_t seed);
  uint32_t Bits(int count) {
    state_ ^= state_ << 21;
    state_ ^= state_ >> 35;
    state_ ^= state_ << 4;
    return state_ & ((uint64_t{1} << count) - 1);
  }
  // From the standard normal distribution.
  double Normal();

 private:
  uint64_t state_;
  std::optional<double> spare_;
};

class MersenneTwister {
 public:
  explicit MersenneTwister(uint64_t seed);
  uint32_t Bits(int count) { return engine_() >> (32 - count); }

 private:
  std::mt19937 engine_;
};

// Panneton, L'Ecuyer and Matsumoto's WELL19937c, with which Spark samples with replacement.
class Well {
 public:
  explicit Well(uint64_t seed);
  uint32_t Bits(int count);

 private:
  static constexpr size_t kWords = 624;
  std::array<uint32_t, kWords> state_{};
  size_t index_ = 0;
};

// java.util.Random.
class JavaRandom {
 public:
  explicit JavaRandom(uint64_t seed) : state_(seed ^ kMultiplier) {}
  uint32_t Bits(int count) {
    state_ = (state_ * kMultiplier + 11) & ((uint64_t{1} << 48) - 1);
    return state_ >> (48 - count);
  }

 private:
  static constexpr uint64_t kMultiplier = 0x5DEECE66D;
  uint64_t state_;
};

// From 0 up to 1.
template <typename Generator>
double DrawFraction(Generator& generator) {
  const uint64_t high = generator.Bits(26);
  return static_cast<double>((high << 27) + generator.Bits(27)) * 0x1p-53;
}

// From 0 up to `bound`, which is below 2^31.
template <typename Generator>
uint32_t DrawBelow(uint32_t bound, Generator& generator) {
  if ((bound & (bound - 1)) == 0) return uint64_t{bound} * generator.Bits(31) >> 31;
  while (true) {
    const uint32_t bits = generator.Bits(31);
    if (bits - bits % bound + (bound - 1) <= INT32_MAX) return bits % bound;
  }
}

}  // namespace hearth
