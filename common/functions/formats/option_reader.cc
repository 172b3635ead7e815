#include "common/functions/formats/option_reader.h"

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_join.h"

namespace hearth {

std::optional<std::string> OptionReader::Find(std::string_view name) const {
  const auto found = options_.find(absl::AsciiStrToLower(name));
  return found == options_.end() ? std::nullopt : std::optional(found->second);
}

std::string OptionReader::Text(std::string_view name, std::string_view otherwise) const {
  return Find(name).value_or(std::string(otherwise));
}

bool OptionReader::Flag(std::string_view name, bool otherwise) {
  static constexpr std::string_view kFlags[] = {"false", "true"};
  return Find(name) ? Choice(name, kFlags) : otherwise;
}

int64_t OptionReader::Count(std::string_view name, int64_t otherwise) {
  const std::optional<std::string> text = Find(name);
  int64_t count = 0;
  if (text && absl::SimpleAtoi(*text, &count) && count >= 0) return count;
  if (text) Refuse(name, "a whole number that is not negative");
  return otherwise;
}

char OptionReader::Character(std::string_view name, char otherwise) {
  const std::optional<std::string> text = Find(name);
  if (text && text->size() <= 1) return (*text)[0];
  if (text) Refuse(name, "one ASCII character");
  return otherwise;
}

size_t OptionReader::Choice(std::string_view name, std::span<const std::string_view> choices) {
  const std::string text = Text(name, choices[0]);
  for (size_t i = 0; i < choices.size(); ++i) {
    if (absl::EqualsIgnoreCase(text, choices[i])) return i;
  }
  Refuse(name, absl::StrCat("one of ", absl::StrJoin(choices, ", ")));
  return 0;
}

void OptionReader::Refuse(std::string_view name, std::string_view requirement) {
  status_.Update(SqlError(kInvalidFileOption, "The option `{}` must be {}, not '{}'.", name, requirement, Text(name)));
}

}  // namespace hearth
