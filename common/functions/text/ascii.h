#pragma once

#include <bit>
#include <cstdint>
#include <cstring>
#include <string_view>

namespace hearth {

// Looking at eight bytes of text at a time.

inline constexpr uint64_t kEachByte = 0x0101010101010101, kHighBits = kEachByte << 7;

inline uint64_t LoadWord(const char* bytes) {
  uint64_t word;
  std::memcpy(&word, bytes, sizeof(word));
  return word;
}

// How many bytes come before the first that is not ASCII.
inline size_t AsciiPrefix(std::string_view text) {
  if (text.size() < 8) {
    size_t count = 0;
    while (count < text.size() && (text[count] & 0x80) == 0) ++count;
    return count;
  }
  const size_t last = text.size() - 8;
  size_t at = 0;
  while (at < last && (LoadWord(text.data() + at) & kHighBits) == 0) at += 8;
  at = at < last ? at : last;
  return at + std::countr_zero(LoadWord(text.data() + at) & kHighBits) / 8;
}

}  // namespace hearth
