#include "common/functions/text/utf8.h"

#include <utf8proc.h>

#include <algorithm>
#include <cstdint>
#include <cstring>

#include "common/functions/text/ascii.h"

namespace hearth {
namespace {

bool IsContinuation(char byte) { return (byte & 0xC0) == 0x80; }

// As its first byte announces, and as Spark counts.
size_t CharacterBytes(char first) {
  const auto byte = static_cast<unsigned char>(first);
  return byte < 0xC2 || byte > 0xF4 ? 1 : byte < 0xE0 ? 2 : byte < 0xF0 ? 3 : 4;
}

// Negative if the text does not start with a valid character.
ptrdiff_t Decode(std::string_view text, int32_t& code_point) {
  return utf8proc_iterate(reinterpret_cast<const uint8_t*>(text.data()), static_cast<ptrdiff_t>(text.size()),
                          &code_point);
}

}  // namespace

bool IsAscii(std::string_view text) {
  uint64_t bits = 0;
  size_t i = 0;
  for (uint64_t words[4]; i + sizeof(words) <= text.size(); i += sizeof(words)) {
    std::memcpy(words, text.data() + i, sizeof(words));
    bits |= words[0] | words[1] | words[2] | words[3];
  }
  for (; i < text.size(); ++i) bits |= static_cast<unsigned char>(text[i]);
  return (bits & 0x8080808080808080) == 0;
}

size_t CountCharacters(std::string_view text) {
  size_t count = 0;
  for (size_t at = 0;; ++count) {
    const size_t plain = AsciiPrefix(text.substr(at));
    count += plain;
    if ((at += plain) == text.size()) return count;
    at = std::min(at + CharacterBytes(text[at]), text.size());
  }
}

size_t BytesOfCharacters(std::string_view text, size_t count) {
  if (count >= text.size()) return text.size();
  for (size_t at = 0;; --count) {
    const size_t plain = AsciiPrefix(text.substr(at, count));
    count -= plain;
    if ((at += plain) == text.size() || count == 0) return at;
    at = std::min(at + CharacterBytes(text[at]), text.size());
  }
}

std::string_view TakeCharacter(std::string_view& text) {
  const std::string_view character = text.substr(0, CharacterBytes(text[0]));
  text.remove_prefix(character.size());
  return character;
}

char32_t TakeCodePoint(std::string_view& text) {
  if ((text[0] & 0x80) == 0) return TakeCharacter(text)[0];
  int32_t code_point = 0;
  if (const ptrdiff_t bytes = Decode(text, code_point); bytes > 0) {
    text.remove_prefix(bytes);
    return code_point;
  }
  const size_t announced = std::min(CharacterBytes(text[0]), text.size());
  size_t bytes = 1;
  while (bytes < announced && IsContinuation(text[bytes])) ++bytes;
  text.remove_prefix(bytes);
  return kReplacementCharacter;
}

void AppendCodePoint(char32_t code_point, std::string& out) {
  if (code_point < 0x80) return out.push_back(static_cast<char>(code_point));
  uint8_t bytes[4];
  out.append(reinterpret_cast<const char*>(bytes), utf8proc_encode_char(static_cast<int32_t>(code_point), bytes));
}

bool IsValidUtf8(std::string_view text) {
  for (int32_t code_point = 0; text.remove_prefix(AsciiPrefix(text)), !text.empty();) {
    const ptrdiff_t bytes = Decode(text, code_point);
    if (bytes <= 0) return false;
    text.remove_prefix(bytes);
  }
  return true;
}

std::string MakeValidUtf8(std::string_view text) {
  if (IsValidUtf8(text)) return std::string(text);
  std::string valid;
  while (!text.empty()) AppendCodePoint(TakeCodePoint(text), valid);
  return valid;
}

}  // namespace hearth
