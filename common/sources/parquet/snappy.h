#pragma once

#include <string_view>

#include "common/memory/buffer.h"

namespace hearth {

// Replaces the contents of `out`, or returns false if `compressed` is damaged. Columns of numbers compress into
// millions of very short elements, on which this is two to three times as fast as the Snappy library.
bool DecompressSnappy(std::string_view compressed, Array<char>& out);

}  // namespace hearth
