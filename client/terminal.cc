#include "client/terminal.h"

#include <sys/ioctl.h>
#include <utf8proc.h>

#include <algorithm>
#include <cstdio>
#include <vector>

#include "absl/strings/str_format.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "common/settings/setting_table.h"
#include "master/connect/show.h"

namespace hearth::client {
namespace {

struct Character {
  int32_t code_point = -1;  // Negative for an invalid byte.
  size_t bytes = 1;
};

Character FirstCharacter(std::string_view text) {
  Character character;
  const auto length =
      utf8proc_iterate(reinterpret_cast<const uint8_t*>(text.data()), text.size(), &character.code_point);
  if (length > 0) character.bytes = length;
  return character;
}

bool IsControl(int32_t code) {
  return code < 0x20 || (code >= 0x7F && code <= 0x9F) || (code >= 0x2028 && code <= 0x202E) ||
         (code >= 0x2066 && code <= 0x2069);
}

std::string Escape(int32_t code, unsigned char first_byte) {
  if (code == '\n') return "\\n";
  if (code == '\t') return "\\t";
  if (code == '\r') return "\\r";
  return code < 0x80 ? absl::StrFormat("\\x%02x", first_byte) : absl::StrFormat("\\u%04x", code);
}

// Nothing unless the message says "line N pos M" or "line N, pos M".
std::string PointAtPosition(std::string_view message, std::string_view sql) {
  const size_t start = message.rfind("line ");
  if (start == std::string_view::npos) return "";
  const std::vector<std::string_view> words =
      absl::StrSplit(message.substr(start), absl::ByAnyChar(" ,.;:)\n"), absl::SkipEmpty());
  size_t line = 0;
  size_t column = 0;
  if (words.size() < 4 || words[2] != "pos" || !absl::SimpleAtoi(words[1], &line) ||
      !absl::SimpleAtoi(words[3], &column)) {
    return "";
  }
  const std::vector<std::string_view> lines = absl::StrSplit(sql, '\n');
  if (line < 1 || line > lines.size()) return "";
  const std::string text = absl::StrReplaceAll(lines[line - 1], {{"\t", " "}, {"\r", " "}});
  size_t end = 0;
  while (column-- > 0 && end < text.size()) end += FirstCharacter(std::string_view(text).substr(end)).bytes;
  return absl::StrCat("\n", text, "\n", std::string(connect::DisplayWidth(Printable(text.substr(0, end))), ' '), "^");
}

}  // namespace

bool IsUtf8(std::string_view text) {
  for (Character character; !text.empty(); text.remove_prefix(character.bytes)) {
    character = FirstCharacter(text);
    if (character.code_point < 0) return false;
  }
  return true;
}

std::string Printable(std::string_view text, bool keep_line_breaks) {
  if (std::ranges::all_of(text, [](char c) { return c >= ' ' && c <= '~'; })) return std::string(text);
  std::string out;
  for (Character character; !text.empty(); text.remove_prefix(character.bytes)) {
    character = FirstCharacter(text);
    if (IsControl(character.code_point) && !(keep_line_breaks && character.code_point == '\n')) {
      out += Escape(character.code_point, text[0]);
    } else {
      out += text.substr(0, character.bytes);
    }
  }
  return out;
}

std::string_view FirstLine(std::string_view text, size_t width) {
  for (size_t end = 0, used = 0; end < text.size();) {
    const size_t bytes = FirstCharacter(text.substr(end)).bytes;
    used += connect::DisplayWidth(text.substr(end, bytes));
    if (used > width) {
      const size_t space = text.substr(0, end).rfind(' ');
      return text.substr(0, space == std::string_view::npos ? end : space + 1);
    }
    end += bytes;
  }
  return text;
}

std::optional<size_t> TerminalWidth(int descriptor) {
  constexpr size_t kAssumedWidth = 80;
  winsize size{};
  if (ioctl(descriptor, TIOCGWINSZ, &size) != 0) return std::nullopt;
  return size.ws_col > 0 ? size.ws_col : kAssumedWidth;
}

void PrintNote(std::string_view text) { fprintf(stderr, "%s\n", Printable(text, /*keep_line_breaks=*/true).c_str()); }

void PrintSqlError(const Status& error, std::string_view sql) {
  // A statement that may hold a password is not repeated.
  const std::string place = MayHoldSecret(sql) ? "" : PointAtPosition(error.message(), sql);
  PrintNote(FormatError(error) + place);
}

bool MayHoldSecret(std::string_view sql) { return RedactSetting(sql, sql) != sql; }

}  // namespace hearth::client
