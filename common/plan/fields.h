#pragma once

#include <optional>
#include <type_traits>
#include <vector>

#include "boost/pfr/core.hpp"

// For code that treats all plan nodes alike, so that a new field needs no mention in it.
namespace hearth {

template <typename T>
concept IsVector = std::is_same_v<T, std::vector<typename T::value_type>>;

template <typename T>
concept IsOptional = std::is_same_v<T, std::optional<typename T::value_type>>;

template <typename T>
concept IsScalar = std::is_integral_v<T> || std::is_enum_v<T>;

// Calls `visit` on each member of a plain struct, in order.
template <typename Struct, typename Visitor>
void ForEachField(Struct& object, const Visitor& visit) {
  boost::pfr::for_each_field(object, [&](auto& field) { visit(field); });
}

}  // namespace hearth
