#pragma once

#include "common/base/error.h"
#include "common/column/column.h"

namespace hearth {

// The state of one aggregate call for many groups, numbered from 0. Used by one thread at a time.
// DISTINCT and FILTER have been applied to what it is given.
class Accumulator {
 public:
  virtual ~Accumulator() = default;
  // Makes room for `groups` in all. It only grows, and a new group has seen no rows.
  virtual void Resize(size_t groups) = 0;
  // Adds row i of `args`, which may have any layout, to group groups[i].
  virtual Status Update(std::span<const ColumnPtr> args, Rows groups) = 0;
  // Adds group from[i] of `other`, made for the same call, to group to[i]. Those groups of `other` are spent.
  virtual Status Merge(Accumulator& other, Rows from, Rows to) = 0;
  // The results of `count` groups from `begin`. Changes nothing, so updates may follow, or threads may share it.
  virtual StatusOr<ColumnPtr> Finish(size_t begin, size_t count) const = 0;
};

}  // namespace hearth
