#pragma once

#include <map>
#include <optional>
#include <span>

#include "common/base/error.h"

namespace hearth {

// Keys are in lower case.
using Options = std::map<std::string, std::string, std::less<>>;

inline constexpr ErrorClass kInvalidFileOption{"INVALID_OPTION_VALUE", "22023", ErrorKind::kIllegalArgument};

// Reads the options of a format by Spark's names, in any case. A bad value yields the default and sets status().
class OptionReader {
 public:
  explicit OptionReader(const Options& options) : options_(options) {}

  std::optional<std::string> Find(std::string_view name) const;
  std::string Text(std::string_view name, std::string_view otherwise = "") const;
  bool Flag(std::string_view name, bool otherwise = false);
  // Never negative.
  int64_t Count(std::string_view name, int64_t otherwise);
  // An empty value gives '\0'.
  char Character(std::string_view name, char otherwise);
  // The position of the value among `choices`, the first of which is the default.
  size_t Choice(std::string_view name, std::span<const std::string_view> choices);

  void Refuse(std::string_view name, std::string_view requirement);
  // The result's value, or else a default one, with the error kept in status().
  template <typename T>
  T Take(StatusOr<T> result) {
    status_.Update(result.status());
    return result.ok() ? *std::move(result) : T();
  }
  const Status& status() const { return status_; }

 private:
  const Options& options_;
  Status status_;
};

}  // namespace hearth
