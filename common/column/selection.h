#pragma once

#include "common/column/column.h"

namespace hearth {

// Some of a batch's rows, in order: a mask while many are left, their positions once few are. For one thread.
class Selection {
 public:
  // All of `total` rows.
  explicit Selection(size_t total) : total_(total), count_(total) {}
  // A byte for each row, 1 for those selected.
  static Selection FromMask(Buffer mask, size_t total);
  // The rows at which a boolean column is true.
  static Selection Where(const Column& condition);

  size_t total() const { return total_; }
  size_t count() const { return count_; }
  bool all() const { return count_ == total_; }
  // Whether a pass over every row costs less than visiting the selected ones.
  bool dense() const { return count_ * kSparse >= total_; }
  Rows rows() const;
  const Buffer& mask() const;

  // Keeps the rows that `other`, over the same total, has too.
  void Intersect(const Selection& other);
  // Keeps the i-th selected row if `kept`, whose total is this count, has row i.
  void Refine(const Selection& kept);
  Selection Complement() const;

  // The selected rows, as Take gives them.
  ColumnPtr Apply(const ColumnPtr& column) const;
  Batch Apply(const Batch& batch) const;

 private:
  static constexpr size_t kSparse = 8;

  Buffer ApplyToBuffer(const Buffer& values, int width) const;

  size_t total_;
  size_t count_;
  mutable Buffer mask_;
  mutable Buffer rows_;
};

}  // namespace hearth
