#include "common/functions/random_generators.h"

#include <cmath>
#include <utility>

#include "common/functions/murmur3.h"

namespace hearth {
namespace {

// The twister's own way to fill its state from a key of several words, which std::seed_seq does not follow.
struct TwisterKey {
  using result_type = uint32_t;
  static constexpr uint32_t kWords = std::mt19937::state_size;

  uint32_t key[2];

  template <typename Iterator>
  void generate(Iterator state, Iterator) const {
    const auto spread = [&](uint32_t i) { return static_cast<uint32_t>(state[i] ^ state[i] >> 30); };
    state[0] = 19650218;
    for (uint32_t i = 1; i < kWords; ++i) state[i] = 1812433253 * spread(i - 1) + i;
    for (uint32_t step = 0, i = 1; step < 2 * kWords - 1; ++step) {
      state[i] = step < kWords ? (state[i] ^ spread(i - 1) * 1664525) + key[step % 2] + step % 2
                               : (state[i] ^ spread(i - 1) * 1566083941) - i;
      if (++i == kWords) state[0] = state[std::exchange(i, 1) - 1];
    }
    state[0] = 0x80000000;
  }
};

}  // namespace

XorShift::XorShift(uint64_t seed) {
  const uint64_t bytes = std::byteswap(seed);
  const uint32_t low = MurmurOfLong(bytes, 0x3c074a61);
  state_ = uint64_t{MurmurOfLong(bytes, low)} << 32 | low;
}

// Marsaglia's polar method, which yields two at a time.
double XorShift::Normal() {
  if (spare_) return *std::exchange(spare_, std::nullopt);
  while (true) {
    const double x = 2 * DrawFraction(*this) - 1, y = 2 * DrawFraction(*this) - 1, square = x * x + y * y;
    if (square >= 1 || square == 0) continue;
    const double factor = std::sqrt(-2 * std::log(square) / square);
    spare_ = y * factor;
    return x * factor;
  }
}

MersenneTwister::MersenneTwister(uint64_t seed) {
  TwisterKey key{{static_cast<uint32_t>(seed >> 32), static_cast<uint32_t>(seed)}};
  engine_.seed(key);
}

Well::Well(uint64_t seed) : state_{static_cast<uint32_t>(seed >> 32), static_cast<uint32_t>(seed)} {
  for (size_t i = 2; i < kWords; ++i) {
    const auto earlier = static_cast<int32_t>(state_[i - 2]);
    state_[i] = 1812433253U * (earlier ^ earlier >> 30) + i;
  }
}

uint32_t Well::Bits(int count) {
  constexpr uint32_t kTop = 0x80000000;
  const auto at = [&](size_t ahead) -> uint32_t& { return state_[(index_ + ahead) % kWords]; };
  const uint32_t oldest = (at(kWords - 1) & kTop) | (at(kWords - 2) & ~kTop);
  const uint32_t near = at(0) ^ at(0) << 25 ^ at(70) ^ at(70) >> 27, far = at(179) >> 9 ^ at(449) ^ at(449) >> 1;
  at(0) = near ^ far;
  uint32_t word = at(kWords - 1) = oldest ^ near << 9 ^ far << 21 ^ at(0) >> 21;
  index_ = (index_ + kWords - 1) % kWords;
  word ^= word << 7 & 0xe46e1700;
  word ^= word << 15 & 0x9b868000;
  return word >> (32 - count);
}

}  // namespace hearth
