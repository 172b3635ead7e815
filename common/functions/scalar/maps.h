#pragma once

#include "common/functions/call.h"

namespace hearth {

// Wraps an expression that builds maps, so that it fails on a key that is NULL or repeated.
ExprPtr CheckingKeys(ExprPtr map);

// Gives argument `arg`, an array or a map, another type of elements or keys.
void ConvertElements(Call& call, size_t arg, const Type& type);
// Converts the elements or keys of the first argument, and argument `value`, to a common type.
Status UnifyWithElements(Call& call, size_t value);

}  // namespace hearth
