#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "common/base/error.h"

namespace hearth {

// A regular expression in Java's syntax, and its latest match. Used by one thread at a time.
class Regex {
 public:
  static StatusOr<Regex> Compile(std::string_view pattern);

  // The one text that a pattern matches, if it is as simple as that; otherwise nothing.
  static std::string LiteralOf(std::string_view pattern);

  // Starts a search of `text`, which must outlive it.
  void Reset(std::string_view text, size_t start = 0);
  // Moves to the next match. Fails if the pattern backtracks beyond all reason.
  StatusOr<bool> Next();

  int group_count() const;
  // Negative if there is no such group.
  int GroupNamed(const std::string& name) const;
  // Empty for a group that took no part.
  std::string_view Group(int index) const;
  size_t match_begin() const;
  size_t match_end() const;

  // The parts between matches, as Java's String.split gives them: at most `limit` if that is positive.
  StatusOr<std::vector<std::string_view>> Split(std::string_view text, int64_t limit);

 private:
  struct Compiled;
  std::shared_ptr<Compiled> compiled_;
  std::string_view text_;
  size_t position_ = 0;
};

}  // namespace hearth
