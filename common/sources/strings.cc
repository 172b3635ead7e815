#include "common/sources/strings.h"

#include <openssl/sha.h>

#include "absl/strings/escaping.h"

namespace hearth {

std::string Digest(std::string_view bytes) {
  unsigned char digest[SHA256_DIGEST_LENGTH];
  SHA256(reinterpret_cast<const unsigned char*>(bytes.data()), bytes.size(), digest);
  return absl::BytesToHexString({reinterpret_cast<const char*>(digest), sizeof digest});
}

std::string PercentDecode(std::string_view text) {
  std::string result, byte;
  for (size_t i = 0; i < text.size(); ++i) {
    if (text[i] == '%' && i + 2 < text.size() && absl::HexStringToBytes(text.substr(i + 1, 2), &byte)) {
      result += byte;
      i += 2;
    } else {
      result += text[i];
    }
  }
  return result;
}

}  // namespace hearth
