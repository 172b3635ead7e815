#include "master/sql/lexer.h"

#include <algorithm>
#include <array>
#include <charconv>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "common/expr/switches.h"
#include "utf8proc.h"

namespace hearth::sql {
namespace {

// Longest first.
constexpr std::array<std::string_view, 13> kLongSymbols = {"<=>", "<>", "<=", ">=", "==", "!=", "!<",
                                                           "!>",  "<<", "||", "->", "=>", "::"};
constexpr std::string_view kShortSymbols = "()[],.;:?+-*/%&|^~!=<>";
constexpr std::array<std::string_view, 4> kUnicodeSpaces = {"\u00a0", "\u3000", "\ufeff", "\u202f"};

bool IsWordCharacter(char c) { return absl::ascii_isalnum(c) || c == '_' || static_cast<uint8_t>(c) >= 0x80; }

// The number in exactly `digits` characters at the start of `text`.
std::optional<int32_t> ReadCode(std::string_view text, size_t digits, int base) {
  uint32_t code = 0;
  if (text.size() < digits) return std::nullopt;
  if (std::from_chars(text.data(), text.data() + digits, code, base).ptr != text.data() + digits) return std::nullopt;
  return static_cast<int32_t>(code);
}

void AppendCodePoint(int32_t code, std::string& out) {
  std::array<utf8proc_uint8_t, 4> bytes{};
  const auto size = utf8proc_encode_char(utf8proc_codepoint_valid(code) ? code : '?', bytes.data());
  out.append(bytes.begin(), bytes.begin() + size);
}

// `text` follows a backslash. Returns how much of it was a numeric escape.
size_t AppendNumericEscape(std::string_view text, std::string& out) {
  std::optional<int32_t> code;
  size_t length = 0;
  if (text[0] == 'u' || text[0] == 'U') {
    length = text[0] == 'u' ? 5 : 9;
    code = ReadCode(text.substr(1), length - 1, 16);
  } else if (text[0] == '0' || text[0] == '1') {
    length = 3;
    code = ReadCode(text, length, 8);
  }
  if (!code) return 0;
  if (*code >= 0xD800 && *code < 0xDC00 && text.substr(length).starts_with("\\u")) {
    const int32_t low_surrogate = ReadCode(text.substr(length + 2), 4, 16).value_or(0);
    if (low_surrogate >= 0xDC00 && low_surrogate < 0xE000) {
      code = 0x10000 + ((*code - 0xD800) << 10) + (low_surrogate - 0xDC00);
      length += 6;
    }
  }
  AppendCodePoint(*code, out);
  return length;
}

size_t AppendEscape(std::string_view text, std::string& out) {
  if (const size_t length = AppendNumericEscape(text, out)) return length;
  constexpr std::string_view kLetters = "0bnrtZ";
  constexpr std::array<char, 6> kMeanings = {'\0', '\b', '\n', '\r', '\t', '\x1a'};
  // These two keep their backslash, for LIKE.
  if (text[0] == '%' || text[0] == '_') out += '\\';
  const size_t letter = kLetters.find(text[0]);
  out += letter == std::string_view::npos ? text[0] : kMeanings[letter];
  return 1;
}

class Lexer {
 public:
  Lexer(std::string_view sql, const EvalContext& dialect) : sql_(sql), dialect_(dialect) {}

  Token Next() {
    SkipBlanks();
    const size_t start = at_;
    Token token{.position = PositionOf(start)};
    if (at_ < sql_.size()) token.kind = Scan(token.value);
    token.text = sql_.substr(start, at_ - start);
    if (token.kind == TokenKind::kWord || token.kind == TokenKind::kNumber || token.kind == TokenKind::kSymbol) {
      token.value = absl::AsciiStrToUpper(token.text);
    }
    hint_may_follow_ = token.text == "*/" || (token.kind == TokenKind::kWord && token.value == "SELECT");
    return token;
  }
  void SkipToEnd() { at_ = sql_.size(); }

 private:
  std::string_view Rest() const { return sql_.substr(at_); }
  char At(size_t index) const { return index < sql_.size() ? sql_[index] : '\0'; }
  bool Skip(std::string_view text) {
    if (!Rest().starts_with(text)) return false;
    at_ += text.size();
    return true;
  }

  ast::Position PositionOf(size_t offset) {
    for (; counted_ < offset; ++counted_) {
      if (sql_[counted_] == '\n') {
        position_ = {position_.line + 1, 0};
      } else if ((sql_[counted_] & 0xC0) != 0x80) {
        ++position_.column;
      }
    }
    return position_;
  }

  size_t SpaceLength() const {
    if (static_cast<uint8_t>(At(at_)) < 0x80) return absl::ascii_isspace(At(at_));
    for (const std::string_view space : kUnicodeSpaces) {
      if (Rest().starts_with(space)) return space.size();
    }
    return 0;
  }

  bool AtHint() const { return hint_may_follow_ && Rest().starts_with("/*+"); }

  void SkipBlanks() {
    while (true) {
      if (const size_t length = SpaceLength()) {
        at_ += length;
      } else if (Skip("--")) {
        while (at_ < sql_.size() && sql_[at_] != '\n') at_ += Rest().starts_with("\\\n") ? 2 : 1;
      } else if (!Rest().starts_with("/*") || AtHint() || !SkipBracketedComment()) {
        return;
      }
    }
  }

  // They nest. Skips nothing if it is never closed.
  bool SkipBracketedComment() {
    const size_t start = at_;
    at_ += 2;
    for (int depth = 1; at_ < sql_.size();) {
      if (Skip("*/")) {
        if (--depth == 0) return true;
      } else if (At(at_ + 2) != '+' && Skip("/*")) {
        ++depth;
      } else {
        ++at_;
      }
    }
    at_ = start;
    return false;
  }

  TokenKind Scan(std::string& value) {
    const char first = sql_[at_];
    if (first == '`' || (first == '"' && dialect_.Has(Switch::kDoubleQuotedIdentifiers))) {
      return ScanQuoted(TokenKind::kQuotedIdentifier, value);
    }
    if (first == '\'' || first == '"') return ScanQuoted(TokenKind::kString, value);
    if ((first == 'r' || first == 'R') && (At(at_ + 1) == '\'' || At(at_ + 1) == '"')) return ScanRawString(value);
    if (ScanNumber()) return TokenKind::kNumber;
    if (!IsWordCharacter(first)) return ScanSymbol();
    while (IsWordCharacter(At(at_)) && SpaceLength() == 0) ++at_;
    return TokenKind::kWord;
  }

  TokenKind Unclosed() {
    at_ = sql_.size();
    return TokenKind::kInvalid;
  }

  TokenKind ScanQuoted(TokenKind kind, std::string& value) {
    const char quote = sql_[at_++];
    while (at_ < sql_.size()) {
      const char c = sql_[at_++];
      if (c == '\\' && kind == TokenKind::kString && at_ < sql_.size()) {
        if (dialect_.Has(Switch::kRawStringLiterals)) {
          value += {c, sql_[at_++]};
        } else {
          at_ += AppendEscape(Rest(), value);
        }
        continue;
      }
      if (c == quote) {
        if (At(at_) != quote) return kind;
        if (kind == TokenKind::kString && dialect_.Has(Switch::kRawStringLiterals)) value += c;
        ++at_;
      }
      value += c;
    }
    return Unclosed();
  }

  TokenKind ScanRawString(std::string& value) {
    const size_t end = sql_.find(sql_[at_ + 1], at_ + 2);
    if (end == std::string_view::npos) return Unclosed();
    value = sql_.substr(at_ + 2, end - at_ - 2);
    at_ = end + 1;
    return TokenKind::kString;
  }

  size_t AfterDigits(size_t index) const {
    while (absl::ascii_isdigit(At(index))) ++index;
    return index;
  }

  // False for an identifier that starts with digits, such as 30day.
  bool ScanNumber() {
    size_t end = AfterDigits(at_);
    if (end == at_ && !(At(end) == '.' && absl::ascii_isdigit(At(end + 1)))) return false;
    if (At(end) == '.') end = AfterDigits(end + 1);
    if (At(end) == 'e' || At(end) == 'E') {
      const size_t digits = end + 1 + (At(end + 1) == '+' || At(end + 1) == '-');
      if (absl::ascii_isdigit(At(digits))) end = AfterDigits(digits);
    }
    if (absl::StartsWithIgnoreCase(sql_.substr(end), "BD")) {
      end += 2;
    } else if (absl::StrContains("LSYDF", absl::ascii_toupper(At(end)))) {
      ++end;
    }
    if (IsWordCharacter(At(end))) return false;
    at_ = end;
    return true;
  }

  TokenKind ScanSymbol() {
    if (AtHint() || (in_hint_ && Rest().starts_with("*/"))) {
      in_hint_ = sql_[at_] == '/';
      at_ += in_hint_ ? 3 : 2;
      return TokenKind::kSymbol;
    }
    if (Rest().starts_with("/*")) return Unclosed();
    if (std::ranges::any_of(kLongSymbols, [&](std::string_view symbol) { return Skip(symbol); })) {
      return TokenKind::kSymbol;
    }
    return kShortSymbols.contains(sql_[at_++]) ? TokenKind::kSymbol : TokenKind::kInvalid;
  }

  const std::string_view sql_;
  const EvalContext& dialect_;
  size_t at_ = 0;
  bool hint_may_follow_ = false;
  bool in_hint_ = false;
  size_t counted_ = 0;  // The offset that `position_` stands for.
  ast::Position position_{1, 0};
};

}  // namespace

std::vector<Token> Tokenize(std::string_view sql, const EvalContext& dialect) {
  Lexer lexer(sql, dialect);
  std::vector<Token> tokens;
  do {
    if (tokens.size() > kMaxTokens) lexer.SkipToEnd();
    tokens.push_back(lexer.Next());
  } while (tokens.back().kind != TokenKind::kEnd);
  return tokens;
}

void ForEachToken(std::string_view script, absl::FunctionRef<void(const Token&)> visit) {
  const EvalContext dialect;
  Lexer lexer(script, dialect);
  for (Token token = lexer.Next(); token.kind != TokenKind::kEnd; token = lexer.Next()) visit(token);
}

}  // namespace hearth::sql
