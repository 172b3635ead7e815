#pragma once

#include <string>
#include <string_view>

#include "common/base/error.h"

namespace hearth {

// The bytes inside the messages of proto/plan.proto: a struct is its members in order, an integer is a varint, and an
// expression or plan that has been written before is its number. Defined for the types that wire.h names.
template <typename T>
std::string Encode(const T& object);

template <typename T>
StatusOr<T> Decode(std::string_view bytes);

}  // namespace hearth
