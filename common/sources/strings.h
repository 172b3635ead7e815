#pragma once

#include <string>
#include <string_view>

namespace hearth {

// SHA-256, in hexadecimal.
std::string Digest(std::string_view bytes);
// Turns each %XX into its byte, and leaves any other % as it is.
std::string PercentDecode(std::string_view text);

}  // namespace hearth
