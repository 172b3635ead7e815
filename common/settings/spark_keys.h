#pragma once

#include <span>
#include <string_view>

#include "common/base/error.h"

namespace hearth {

// One of Spark's settings that is not in settings.def and yet has a value here.
struct SparkKey {
  std::string_view key;
  std::string_view value;
  bool fixed = false;  // Another value would change answers in a way that Hearth does not follow, and so is refused.
};

std::span<const SparkKey> SparkKeys();
Status CheckSparkKey(std::string_view key, std::string_view value);

}  // namespace hearth
