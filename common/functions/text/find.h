#pragma once

#include <string_view>

namespace hearth {

// The first occurrence of `needle`, which is not empty, or else `end`. The text must lie in a Buffer, as this reads
// into the padding.
const char* FindInBuffer(const char* begin, const char* end, std::string_view needle);

// The same as a position, or npos. `needle` may be empty.
inline size_t PositionInBuffer(std::string_view text, std::string_view needle, size_t from = 0) {
  if (needle.empty() || from >= text.size()) return text.find(needle, from);
  const char* found = FindInBuffer(text.begin() + from, text.end(), needle);
  return found == text.end() ? text.npos : found - text.begin();
}

}  // namespace hearth
