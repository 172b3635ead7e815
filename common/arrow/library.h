#pragma once

#include "arrow/result.h"
#include "arrow/type_fwd.h"
#include "common/arrow/errors.h"

namespace hearth {

// What every call into the Arrow libraries needs.

// Allocates within the process's memory budget.
arrow::MemoryPool* CountedPool();

Status FromArrow(const arrow::Status& status);
template <typename T>
StatusOr<T> FromArrow(arrow::Result<T> result) {
  if (!result.ok()) return FromArrow(result.status());
  return std::move(result).ValueUnsafe();
}

}  // namespace hearth
