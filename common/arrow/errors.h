#pragma once

#include "common/base/error.h"

namespace hearth {

// Bytes from outside are not what they should be, or cannot be reached.
inline constexpr ErrorClass kDataError{"INVALID_DATA", "22000", ErrorKind::kExecution};

// Runs `work`, and returns what it throws as an error.
template <typename Work>
auto Guarded(Work&& work) -> decltype(work()) {
  try {
    return work();
  } catch (...) {
    return CurrentExceptionToStatus();
  }
}

}  // namespace hearth
