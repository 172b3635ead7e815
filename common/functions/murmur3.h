#pragma once

#include <bit>
#include <cstdint>

namespace hearth {

// The steps of the 32-bit MurmurHash3, which Spark uses for hash() and to seed its random numbers.

constexpr uint32_t MurmurMix(uint32_t hash, uint32_t word) {
  return std::rotl(hash ^ std::rotl(word * 0xcc9e2d51, 15) * 0x1b873593, 13) * 5 + 0xe6546b64;
}

constexpr uint32_t MurmurFinish(uint32_t hash, uint32_t bytes) {
  hash ^= bytes;
  hash = (hash ^ hash >> 16) * 0x85ebca6b;
  hash = (hash ^ hash >> 13) * 0xc2b2ae35;
  return hash ^ hash >> 16;
}

// Of the word's eight bytes, lowest first.
constexpr uint32_t MurmurOfLong(uint64_t word, uint32_t seed) {
  return MurmurFinish(MurmurMix(MurmurMix(seed, static_cast<uint32_t>(word)), word >> 32), 8);
}

}  // namespace hearth
