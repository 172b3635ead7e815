#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "absl/strings/match.h"

namespace hearth {

constexpr bool IsDigit(char c) { return c >= '0' && c <= '9'; }

// Reads text from the front. What does not match is not consumed.
class TextScanner {
 public:
  explicit TextScanner(std::string_view text) : rest_(text) {}

  std::string_view rest() const { return rest_; }
  bool done() const { return rest_.empty(); }
  void Skip(size_t count) { rest_.remove_prefix(count); }

  bool Accept(char c) {
    if (done() || rest_[0] != c) return false;
    Skip(1);
    return true;
  }
  // In any case.
  bool AcceptWord(std::string_view word) {
    if (!absl::StartsWithIgnoreCase(rest_, word)) return false;
    Skip(word.size());
    return true;
  }
  // -1 after a minus; 1 after a plus or no sign.
  int Sign() { return Accept('-') ? -1 : (Accept('+'), 1); }
  void SkipBlanks() {
    while (!done() && static_cast<unsigned char>(rest_[0]) <= ' ') Skip(1);
  }

  size_t DigitsAhead() const {
    size_t count = 0;
    while (count < rest_.size() && IsDigit(rest_[count])) ++count;
    return count;
  }
  std::string_view Digits() { return Take(DigitsAhead()); }
  std::string_view Take(size_t count) {
    const std::string_view taken = rest_.substr(0, count);
    Skip(taken.size());
    return taken;
  }
  // As many digits as there are, up to `most`, which is at most 18.
  std::optional<int64_t> Number(size_t least, size_t most) {
    int64_t value = 0;
    size_t count = 0;
    for (; count < most && count < rest_.size() && IsDigit(rest_[count]); ++count) {
      value = value * 10 + (rest_[count] - '0');
    }
    if (count < least) return std::nullopt;
    Skip(count);
    return value;
  }

 private:
  std::string_view rest_;
};

// The digits after a point, as millionths. Further ones are dropped.
constexpr int64_t FractionToMicros(std::string_view digits) {
  int64_t micros = 0;
  for (size_t i = 0; i < 6; ++i) micros = micros * 10 + (i < digits.size() ? digits[i] - '0' : 0);
  return micros;
}

}  // namespace hearth
