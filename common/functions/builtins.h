#pragma once

#include "common/expr/function.h"

namespace hearth {

// Every function that Hearth has, operators included.
const FunctionRegistry& Builtins();

}  // namespace hearth
