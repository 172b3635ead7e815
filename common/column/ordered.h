#pragma once

#include <bit>

#include "common/column/column.h"

namespace hearth {

// Stand-ins that are equal and in order exactly as the values are. They are flat, and have the same NULLs.

// Doubles as their OrderedBits, and integers, which must fit, in 64 bits.
ColumnPtr OrderedIntegers(const ColumnPtr& numbers);
// Just their values, with `for_null` in the slots of NULLs.
Buffer OrderedIntegersOr(const ColumnPtr& numbers, int64_t for_null);
// The inverse of OrderedBits.
inline double RealFromOrderedBits(int64_t bits) { return std::bit_cast<double>(bits < 0 ? bits ^ INT64_MAX : bits); }

// Text as it is, and other values as their AppendOrderedKey.
ColumnPtr OrderedText(const ColumnPtr& column);

// Whether OrderedIntegers takes it.
inline bool HasOrderedIntegers(const Column& column) {
  return column.storage == Storage::kReal || (column.storage == Storage::kInteger && column.range.FitsIn<int64_t>());
}

}  // namespace hearth
