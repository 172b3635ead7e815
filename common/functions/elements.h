#pragma once

#include "absl/container/flat_hash_set.h"
#include "common/column/selection.h"
#include "common/functions/lists.h"

namespace hearth {

// Working on the elements of many lists at once.

// For each list, the first of its `values` that equals its row of `wanted`, or kNoRow. `values` has a row for each
// element.
Array<int64_t> FindInEach(const DenseLists& lists, const ColumnPtr& values, const ColumnPtr& wanted);

// The lists, with only the elements that `kept` has.
ColumnPtr KeepElements(const DenseLists& lists, const Selection& kept);

// A word for each row, the same for equal values, NULL among them, and for no others.
Array<int64_t> IdentitiesOf(const ColumnPtr& values);

// Some such words. Clearing keeps the memory.
class IdentitySet {
 public:
  void Clear() {
    size_ = 0;
    if (!others_.empty()) others_.clear();
  }
  bool Contains(int64_t identity) const {
    bool found = false;
    for (size_t i = 0; i < size_; ++i) found |= first_[i] == identity;
    return found || (size_ == kFew && others_.contains(identity));
  }
  // Whether it is new.
  bool Add(int64_t identity) {
    if (Contains(identity)) return false;
    size_ < kFew ? void(first_[size_++] = identity) : void(others_.insert(identity));
    return true;
  }

 private:
  static constexpr size_t kFew = 16;

  int64_t first_[kFew];
  size_t size_ = 0;
  absl::flat_hash_set<int64_t> others_;
};

}  // namespace hearth
