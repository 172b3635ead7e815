#pragma once

#include <functional>

#include "common/base/error.h"

namespace hearth {

// The Parquet and ORC libraries recurse as deep as a file's types nest, before we can look at them.

// Runs `work` on a thread with a vast stack, of which only the part in use takes memory. It must check the nesting, and
// destroy what nests too deeply.
Status RunOnDeepStack(const std::function<Status()>& work);

// Fails if a type at this depth nests too deeply.
Status CheckNesting(int depth);

}  // namespace hearth
