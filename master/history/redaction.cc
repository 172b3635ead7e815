#include "master/history/redaction.h"

#include <algorithm>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "common/settings/setting_table.h"

namespace hearth {

bool SuggestsSecret(std::string_view text) {
  const bool may_have_login = text.contains("://") && text.contains('@');
  return may_have_login || RedactSetting(text, "") == kRedacted || absl::AsciiStrToLower(text).contains("aes_");
}

std::string LeadingWords(std::string_view text) {
  const auto is_plain = [](char c) { return absl::ascii_isalnum(c) || std::string_view("_.,*").contains(c); };
  std::string kept;
  for (const std::string_view word : absl::StrSplit(text, absl::ByAsciiWhitespace(), absl::SkipEmpty())) {
    if (!std::ranges::all_of(word, is_plain) || SuggestsSecret(word)) break;
    absl::StrAppend(&kept, word, " ");
  }
  return absl::StrCat(kept, kRedacted);
}

std::string RedactLines(std::string text) {
  if (!SuggestsSecret(text)) return text;
  std::vector<std::string> lines = absl::StrSplit(text, '\n');
  for (std::string& line : lines) {
    if (!SuggestsSecret(line)) continue;
    const size_t indent = line.find_first_not_of(" :+-");
    line = line.substr(0, indent) + LeadingWords(line.substr(indent));
  }
  return absl::StrJoin(lines, "\n");
}

std::string Shorten(std::string_view text, size_t bytes) {
  if (text.size() <= bytes) return std::string(text);
  while (bytes > 0 && (text[bytes] & 0xc0) == 0x80) --bytes;
  return absl::StrCat(text.substr(0, bytes), "...");
}

}  // namespace hearth
