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

bool IsValidUtf8(std::string_view text);
std::string MakeValidUtf8(std::string_view text);

}  // namespace hearth
