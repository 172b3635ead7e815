#pragma once

#include <mutex>
#include <optional>

#include "common/column/integer_set.h"
#include "common/column/selection.h"

namespace hearth {

// The values that one integer key has on a join's build side: exactly if they are dense, else as a Bloom filter.
// Thread-safe, and built only if a scan uses it.
class KeyFilter {
 public:
  // Null if the column's values are not suitable.
  static std::shared_ptr<const KeyFilter> Make(const ColumnPtr& keys);
  explicit KeyFilter(ColumnPtr flat_keys) : keys_(std::move(flat_keys)) {}

  size_t build_rows() const { return keys_->size; }
  bool exact() const;
  bool MayMatch(Range values) const;
  // The rows that may have a match, which no NULL has.
  Selection Test(const ColumnPtr& column) const;

 private:
  void Build() const;

  ColumnPtr keys_;
  mutable std::once_flag built_;
  mutable std::optional<IntegerBitmap> bitmap_;
  mutable Array<uint64_t> bloom_;
};

// Whether a bit for each value of `range` is a good way to hold `count` of them.
bool SuitsBitmap(Range range, size_t count);

}  // namespace hearth
