#pragma once

#include "common/column/column.h"

namespace hearth {

// The lists of a column of any layout, with exactly the elements of its rows that are not NULL, in order.
struct DenseLists {
  size_t rows = 0;
  Buffer offsets;  // From 0.
  Buffer nulls;
  ColumnPtr elements;

  size_t begin(size_t row) const { return offsets.data<Offset>()[row]; }
  size_t end(size_t row) const { return begin(row + 1); }
  bool IsNull(size_t row) const { return nulls && nulls.data()[row]; }
  // Lists of the same lengths.
  ColumnPtr With(ColumnPtr others) const { return MakeList(rows, offsets, std::move(others), nulls); }
  // For each element, the row that it belongs to.
  Array<RowIndex> Owners() const;
};

DenseLists Densify(const ColumnPtr& lists);

inline constexpr int64_t kNoRow = -1;
// The given rows, and NULL for each kNoRow.
ColumnPtr TakeOrNull(const ColumnPtr& column, std::span<const int64_t> rows);

// A byte for each row, 1 where it is NULL; absent if none can be.
Buffer NullsOf(const ColumnPtr& column);
// One field of structs of any layout, NULL where the struct is.
ColumnPtr FieldOf(const ColumnPtr& structs, size_t ordinal);

}  // namespace hearth
