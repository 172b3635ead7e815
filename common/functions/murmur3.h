#pragma once

#include <bit>
#include <cstdint>
#include <cstring>
#include <string_view>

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

// Spark mixes in each of the last bytes as a whole, signed word.
inline uint64_t Murmur3(std::string_view bytes, uint64_t seed) {
  auto hash = static_cast<uint32_t>(seed);
  size_t i = 0;
  for (uint32_t word = 0; i + sizeof(word) <= bytes.size(); i += sizeof(word)) {
    std::memcpy(&word, bytes.data() + i, sizeof(word));
    hash = MurmurMix(hash, word);
  }
  for (; i < bytes.size(); ++i) hash = MurmurMix(hash, static_cast<int8_t>(bytes[i]));
  return MurmurFinish(hash, bytes.size());
}

}  // namespace hearth
