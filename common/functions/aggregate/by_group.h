#pragma once

#include <mutex>
#include <numeric>

#include "common/column/hash_index.h"

namespace hearth {

// Aggregates that need all their values note them as they come, and put them in order of group at the end. That takes
// no allocation for each group.

template <typename T>
struct ByGroup {
  Array<Offset> starts;  // One more than there are groups.
  Array<T> items;

  // Item i is of groups[i]. Each group's stay in their order.
  template <typename ItemAt>
  ByGroup(Rows groups, size_t group_count, const ItemAt& item_at) : starts(group_count + 2, 0), items(groups.size()) {
    // Placing a group's items moves its entry from where they start to where the next one's do.
    Offset* next = starts.data() + 1;
    for (const RowIndex group : groups) ++next[group + 1];
    std::partial_sum(starts.begin(), starts.end(), starts.begin());
    T* out = items.data();
    for (size_t i = 0; i < groups.size(); ++i) out[next[groups[i]]++] = item_at(i);
  }

  std::span<const T> Of(size_t group, size_t count = 1) const {
    return {items.data() + starts[group], items.data() + starts[group + count]};
  }
};

// For Accumulator::Merge: what each of `group_count` groups becomes, or kNotFound.
inline Array<RowIndex> MergeTargets(size_t group_count, Rows from, Rows to) {
  Array<RowIndex> targets(group_count, kNotFound);
  for (size_t i = 0; i < from.size(); ++i) targets[from[i]] = to[i];
  return targets;
}

// What the first of the threads that finish an accumulator makes for all of them.
template <typename T>
class MadeOnce {
 public:
  template <typename Make>
  const T& Get(const Make& make) const {
    const std::lock_guard lock(mutex_);
    if (!made_) made_.reset(new T(make()));
    return *made_;
  }
  void Forget() { made_ = nullptr; }

 private:
  mutable std::mutex mutex_;
  mutable std::unique_ptr<const T> made_;
};

}  // namespace hearth
