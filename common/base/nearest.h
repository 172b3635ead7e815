#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace hearth {

// How many characters must be added, dropped or changed to turn one text into the other, ignoring ASCII case.
size_t EditDistance(std::string_view a, std::string_view b);

// Up to `count` of `candidates`, nearest to `name` first.
std::vector<std::string> NearestNames(std::string_view name, std::span<const std::string> candidates, size_t count = 5);

}  // namespace hearth
