#include "common/functions/text/json_document.h"

#include <hwy/highway.h>
#include <utf8proc.h>

#include <bit>
#include <charconv>

#include "absl/strings/ascii.h"

namespace hearth {
namespace {

constexpr int kMaxDepth = 200;
constexpr std::string_view kEscapeLetters = "bfnrt";
constexpr std::string_view kEscapedControls = "\b\f\n\r\t";

// The four digits after \u. Negative if there are none.
int32_t CodeUnit(std::string_view text) {
  uint16_t unit = 0;
  if (text.size() < 4 || std::from_chars(text.data(), text.data() + 4, unit, 16).ptr != text.data() + 4) return -1;
  return unit;
}

// The first `quote`, backslash or control character, or else `end`. It reads nothing outside [begin, end).
[[gnu::always_inline]] inline const char* SkipPlainText(const char* begin, const char* next, const char* end,
                                                        char quote) {
  namespace hn = hwy::HWY_NAMESPACE;
  constexpr ptrdiff_t kVector = 16;
  const hn::Full128<uint8_t> tag;
  const auto special_bits = [&](const char* at) {
    const auto bytes = hn::LoadU(tag, reinterpret_cast<const uint8_t*>(at));
    const auto is = [&](char c) { return hn::Eq(bytes, hn::Set(tag, c)); };
    return hn::BitsFromMask(tag, hn::Or(hn::Or(is(quote), is('\\')), hn::Lt(bytes, hn::Set(tag, ' '))));
  };
  for (; end - next >= kVector; next += kVector) {
    if (const uint64_t bits = special_bits(next)) return next + std::countr_zero(bits);
  }
  if (end - begin >= kVector)
    return next + std::countr_zero((special_bits(end - kVector) | 1 << kVector) >> (kVector - (end - next)));
  while (next < end && *next != quote && *next != '\\' && static_cast<unsigned char>(*next) >= ' ') ++next;
  return next;
}

// These two give null unless such a value starts at `next`.
[[gnu::always_inline]] inline const char* PlainStringEnd(const char* begin, const char* next, const char* end) {
  if (next == end || *next != '"') return nullptr;
  next = SkipPlainText(begin, next + 1, end, '"');
  return next < end && *next == '"' ? next + 1 : nullptr;
}

// With no sign, exponent or leading zero.
[[gnu::always_inline]] inline const char* PlainNumberEnd(const char* next, const char* end, JsonKind& kind) {
  const auto skip_digits = [&] {
    const char* const first = next;
    while (next < end && absl::ascii_isdigit(*next)) ++next;
    return next - first;
  };
  const ptrdiff_t digits = skip_digits();
  if (digits == 0 || next == end || (digits > 1 && next[-digits] == '0')) return nullptr;
  kind = *next == '.' ? JsonKind::kReal : JsonKind::kInteger;
  if (kind == JsonKind::kReal && (++next, skip_digits() == 0 || next == end)) return nullptr;
  return (*next | 0x20) == 'e' ? nullptr : next;
}

// Field by field: a token that is put together elsewhere and then copied stalls the processor.
[[gnu::always_inline]] inline void Fill(JsonToken& token, const char* begin, const char* end, JsonKind kind,
                                        bool escaped = false, uint32_t extent = 1) {
  token.data = begin;
  token.size = end - begin;
  token.extent = extent;
  token.kind = kind;
  token.escaped = escaped;
}

[[gnu::always_inline]] inline JsonToken& AddToken(Array<JsonToken>& tokens) {
  tokens.Resize(tokens.size() + 1);
  return tokens.end()[-1];
}

}  // namespace

std::string_view JsonValue::Unescape(std::string_view contents, std::string& scratch) {
  constexpr int32_t kHighSurrogate = 0xd800, kLowSurrogate = 0xdc00, kSurrogates = 0x400;
  scratch.clear();
  for (size_t i = 0; i < contents.size(); ++i) {
    if (contents[i] != '\\') {
      scratch += contents[i];
    } else if (contents[++i] != 'u') {
      const size_t letter = kEscapeLetters.find(contents[i]);
      scratch += letter == std::string_view::npos ? contents[i] : kEscapedControls[letter];
    } else {
      int32_t code = CodeUnit(contents.substr(i + 1));
      i += 4;
      const int32_t low = contents.substr(i + 1).starts_with("\\u") ? CodeUnit(contents.substr(i + 3)) : -1;
      if (code / kSurrogates == kHighSurrogate / kSurrogates && low / kSurrogates == kLowSurrogate / kSurrogates) {
        code = 0x10000 + (code - kHighSurrogate) * kSurrogates + (low - kLowSurrogate);
        i += 6;
      }
      utf8proc_uint8_t bytes[4];
      scratch.append(bytes, bytes + utf8proc_encode_char(utf8proc_codepoint_valid(code) ? code : '?', bytes));
    }
  }
  return scratch;
}

bool JsonDocument::Parse(std::string_view text) {
  tokens_.Clear();
  next_ = text.data();
  end_ = next_ + text.size();
  while (Peek(), next_ < end_) {
    if (!ParseValue(0)) return false;
  }
  return true;
}

// Moves to the next character that matters, and returns it, or '\0' at the end.
[[gnu::always_inline]] inline char JsonDocument::Peek() {
  for (; next_ < end_; ++next_) {
    if (*next_ > '/' || *next_ == '"' || *next_ == ',') [[likely]]
      return *next_;
    if (absl::ascii_isspace(*next_)) continue;
    const std::string_view rest(next_, end_);
    if (!dialect_.comments || !(rest.starts_with("//") || rest.starts_with("/*"))) return *next_;
    const size_t close = rest[1] == '/' ? std::min(rest.find('\n'), rest.size() - 1) : rest.find("*/", 2) + 1;
    if (close == 0) return *next_;
    next_ += close;
  }
  return '\0';
}

bool JsonDocument::ParseValue(int depth) {
  const char first = Peek();
  const char* const begin = next_;
  const size_t index = tokens_.size();
  AddToken(tokens_);
  JsonKind kind = JsonKind::kString;
  bool valid = true, escaped = false;
  if (first == '"' || (first == '\'' && dialect_.single_quotes)) {
    valid = ParseString(escaped);
  } else if (first == '{' || first == '[') {
    kind = first == '{' ? JsonKind::kObject : JsonKind::kArray;
    valid = depth < kMaxDepth && ParseMembers(first == '{', depth + 1);
  } else if (first < 'a') {
    valid = ParseNumber(kind);
  } else {
    kind = first == 'n' ? JsonKind::kNull : JsonKind::kBoolean;
    valid = SkipWord("null") || SkipWord("true") || SkipWord("false");
  }
  Fill(tokens_[index], begin, next_, kind, escaped, tokens_.size() - index);
  return valid;
}

bool JsonDocument::ParseMembers(bool named, int depth) {
  const char close = named ? '}' : ']';
  ++next_;
  const char* const opening = next_ - 1;
  for (bool first = true; Peek() != close; first = false) {
    if (!first && !SkipWord(",")) return false;
    // Most names and values are plain, and are read here with the position in a register.
    const char *next = next_, *const end = end_;
    const auto skip_space = [&] { next += next < end && *next == ' '; };
    const auto take = [&](const char* after, JsonKind kind) {
      Fill(AddToken(tokens_), next, after, kind);
      next = after;
    };
    skip_space();
    if (named) {
      if (const char* after = PlainStringEnd(opening, next, end); after && after < end && *after == ':') {
        take(after, JsonKind::kString);
        ++next;
      } else if (ParseName()) {
        next = next_;
      } else {
        return false;
      }
      skip_space();
    }
    JsonKind kind = JsonKind::kString;
    const char* after =
        next < end && *next == '"' ? PlainStringEnd(opening, next, end) : PlainNumberEnd(next, end, kind);
    if (after) take(after, kind);
    next_ = next;
    if (!after && !ParseValue(depth)) return false;
  }
  ++next_;
  return true;
}

bool JsonDocument::ParseName() {
  const char first = Peek();
  JsonToken token{.data = next_, .extent = 1, .kind = JsonKind::kString};
  if (first == '"' || (first == '\'' && dialect_.single_quotes)) {
    if (!ParseString(token.escaped)) return false;
  } else {
    const auto in_name = [](char c) { return absl::ascii_isalnum(c) || c == '_' || c == '$' || (c & 0x80); };
    while (dialect_.unquoted_names && next_ < end_ && in_name(*next_)) ++next_;
    if (next_ == token.data) return false;
    // Any kind but a string stands for its text as it is written.
    token.kind = JsonKind::kNull;
  }
  token.size = next_ - token.data;
  tokens_.Push(token);
  Peek();
  return SkipWord(":");
}

bool JsonDocument::ParseString(bool& escaped) {
  const char* const opening = next_;
  const char quote = *next_++;
  while (next_ < end_) {
    next_ = SkipPlainText(opening, next_, end_, quote);
    if (next_ == end_) break;
    const char c = *next_++;
    if (c == quote) return true;
    if (static_cast<unsigned char>(c) < ' ' && !dialect_.control_characters) return false;
    if (c != '\\') continue;
    escaped = true;
    if (next_ == end_) return false;
    const char letter = *next_++;
    const bool known = letter == quote || kEscapeLetters.contains(letter) || std::string_view("\"\\/").contains(letter);
    if (letter == 'u' ? CodeUnit({next_, end_}) < 0 : !known && !dialect_.any_escape) return false;
  }
  return false;
}

bool JsonDocument::ParseNumber(JsonKind& kind) {
  kind = JsonKind::kReal;
  const bool plus = SkipWord("+");
  const bool has_sign = plus || SkipWord("-");
  const char* const first = next_;
  const size_t digits = SkipDigits();
  if (digits == 0) return dialect_.non_numeric_numbers && (SkipWord("Infinity") || SkipWord(has_sign ? "INF" : "NaN"));
  if (plus || (digits > 1 && *first == '0' && !dialect_.leading_zeros)) return false;
  const bool fraction = SkipWord(".");
  if (fraction && SkipDigits() == 0) return false;
  if (SkipWord("e") || SkipWord("E")) {
    if (!SkipWord("+")) SkipWord("-");
    return SkipDigits() > 0;
  }
  if (!fraction) kind = JsonKind::kInteger;
  return true;
}

[[gnu::always_inline]] inline bool JsonDocument::SkipWord(std::string_view word) {
  if (!std::string_view(next_, end_).starts_with(word)) return false;
  next_ += word.size();
  return true;
}

size_t JsonDocument::SkipDigits() {
  const char* const first = next_;
  const char* next = first;
  while (next < end_ && absl::ascii_isdigit(*next)) ++next;
  next_ = next;
  return next - first;
}

}  // namespace hearth
