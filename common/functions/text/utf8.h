#pragma once

#include <cstddef>
#include <string>
#include <string_view>

namespace hearth {

// Counting and cutting text by characters. Invalid bytes are kept, and never read past.

inline constexpr char32_t kReplacementCharacter = 0xFFFD;

bool IsAscii(std::string_view text);
size_t CountCharacters(std::string_view text);
// The bytes of the first `count` characters, or of all if there are fewer.
size_t BytesOfCharacters(std::string_view text, size_t count);

// Removes the first character of `text`, which is not empty.
std::string_view TakeCharacter(std::string_view& text);
// The same, decoded. What is invalid becomes kReplacementCharacter.
char32_t TakeCodePoint(std::string_view& text);
void AppendCodePoint(char32_t code_point, std::string& out);

// The halves in which UTF-16 writes a large code point.
constexpr bool IsHighSurrogate(char32_t unit) { return unit >> 10 == 0xD800 >> 10; }
constexpr bool IsLowSurrogate(char32_t unit) { return unit >> 10 == 0xDC00 >> 10; }
constexpr char32_t JoinSurrogates(char32_t high, char32_t low) {
  return 0x10000 + ((high & 0x3FF) << 10 | (low & 0x3FF));
}

bool IsValidUtf8(std::string_view text);
std::string MakeValidUtf8(std::string_view text);

}  // namespace hearth
