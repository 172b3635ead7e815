#pragma once

#include <string>
#include <string_view>

namespace hearth {

inline constexpr std::string_view kLowerHex = "0123456789abcdef", kUpperHex = "0123456789ABCDEF";

// Two of `digits` for each byte.
inline std::string& AppendHex(std::string_view bytes, std::string_view digits, std::string& out) {
  out.resize(out.size() + 2 * bytes.size());
  char* next = out.data() + out.size() - 2 * bytes.size();
  for (const unsigned char byte : bytes) {
    *next++ = digits[byte >> 4];
    *next++ = digits[byte & 15];
  }
  return out;
}

}  // namespace hearth
