#pragma once

#include "common/column/column.h"

namespace hearth {

// A set of 64-bit integers as one bit for each value of a range. Immutable, so threads may share it.
class IntegerBitmap {
 public:
  static constexpr UInt128 kMaxSpan = (UInt128{1} << 31) - 2;

  // The values of a flat column that are not NULL. Its range must fit 64 bits, and span no more than kMaxSpan.
  explicit IntegerBitmap(const Column& values);

  // A byte for each row of a flat column, 1 where its value, NULL or not, is in the set.
  Buffer Contains(const ColumnPtr& column) const;
  bool MayHaveAnyIn(Range range) const;

 private:
  Range range_;
  // Bit i stands for range_.min + i. At least one clear bit follows that of range_.max.
  Array<uint64_t> words_;
  size_t count_ = 0;
  Range occupied_;  // From the first member to the last.
};

// A byte for each row of a flat column, 1 where its value, NULL or not, is in `range`; the opposite if `negate`.
Buffer MaskInRange(const Column& column, Range range, bool negate = false);

}  // namespace hearth
