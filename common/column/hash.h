#pragma once

#include <bit>
#include <cstdint>
#include <limits>
#include <string_view>

#include "common/base/int128.h"

namespace hearth {

// These are the same in every process, as shuffles need.

inline uint64_t HashWord(uint64_t word) {
  const auto fold = [](UInt128 product) { return static_cast<uint64_t>(product ^ product >> 64); };
  return fold(UInt128{fold(UInt128{word ^ 0x243f6a8885a308d3} * 0x9e3779b97f4a7c15)} * 0xd6e8feb86659fd93);
}

inline uint64_t CombineHashes(uint64_t earlier, uint64_t next) { return HashWord(std::rotl(earlier, 29) + next); }

uint64_t HashText(std::string_view text);

// The bits of a double as an integer with Spark's order and equality: one NaN, the largest, and one zero.
inline int64_t OrderedBits(double value) {
  if (value != value) value = std::numeric_limits<double>::quiet_NaN();
  const int64_t bits = std::bit_cast<int64_t>(value + 0.0);
  return bits < 0 ? bits ^ std::numeric_limits<int64_t>::max() : bits;
}

}  // namespace hearth
