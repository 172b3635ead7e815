#pragma once

#include <string>
#include <string_view>

namespace hearth {

bool SuggestsSecret(std::string_view text);
// Only the plain words that come before any quote, operator or word that suggests a secret.
std::string LeadingWords(std::string_view text);
// Cuts short each line that suggests a secret.
std::string RedactLines(std::string text);
// At most about `bytes`, cut between characters.
std::string Shorten(std::string_view text, size_t bytes);

}  // namespace hearth
