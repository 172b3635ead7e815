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

}  // namespace hearth
