#pragma once

#include <string_view>

namespace hearth {

// The first occurrence of `needle`, which is not empty, or else `end`. The text must lie in a Buffer, as this reads
// into the padding.
const char* FindInBuffer(const char* begin, const char* end, std::string_view needle);

}  // namespace hearth
