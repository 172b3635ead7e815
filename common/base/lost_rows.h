#pragma once

#include "common/base/error.h"

namespace hearth {

// Rows were damaged or went missing inside the cluster, so running the query again can cure these.
inline constexpr ErrorClass kCorruptBatch{"CORRUPT_BATCH", "XX001", ErrorKind::kExecution};
inline constexpr ErrorClass kCachedRowsLost{"CACHED_ROWS_LOST", "58030", ErrorKind::kExecution};

}  // namespace hearth
