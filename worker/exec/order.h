#pragma once

#include "common/plan/nodes.h"

namespace hearth {

// Here `columns` has a column for each of `keys`, whose expressions are not looked at.

// Negative, zero or positive, as the row of `a` comes before, with or after the row of `b`.
int CompareByKeys(std::span<const SortKey> keys, std::span<const ColumnPtr> a, size_t a_row,
                  std::span<const ColumnPtr> b, size_t b_row);

// The first `limit` rows in order. Rows that tie keep their order.
Array<RowIndex> SortedRows(std::span<const SortKey> keys, std::span<const ColumnPtr> columns, size_t rows,
                           size_t limit = SIZE_MAX);

// For each row, how many of `bounds`, which are in order, do not come after it.
Array<RowIndex> BoundsUpToEachRow(std::span<const SortKey> keys, const Batch& bounds,
                                  std::span<const ColumnPtr> columns, size_t rows);

}  // namespace hearth
