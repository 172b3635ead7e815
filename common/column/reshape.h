#pragma once

#include "common/column/column.h"

namespace hearth {

// Moving rows about. Inputs may have any layout, and so may results unless they are called flat.

// The same rows in the flat layout. Children keep theirs.
ColumnPtr Flatten(const ColumnPtr& column);
// Flat integers of exactly `width` bytes, which must hold the column's range.
ColumnPtr WithWidth(const ColumnPtr& column, int width);
// Also NULL wherever `nulls`, a byte for each row or absent, has a 1.
ColumnPtr AddNulls(const ColumnPtr& column, const Buffer& nulls);
// A byte for each row, 1 where any of `columns` is NULL; absent if none can be.
Buffer CombinedNulls(std::span<const ColumnPtr> columns);

// Flat integers with the same NULLs, and 0 in their slots.
ColumnPtr ZeroUnderNulls(const Column& column);
// One flat row of zeros and empty values, nested as `column` is.
ColumnPtr BlankRowLike(const Column& column);

// The given rows, in that order. Text and nested values are not copied, but become a dictionary over the input.
ColumnPtr Take(const ColumnPtr& column, Rows rows);
Batch Take(const Batch& batch, Rows rows);
ColumnPtr Slice(const ColumnPtr& column, size_t begin, size_t count);
Batch Slice(const Batch& batch, size_t begin, size_t count);
// Needs at least one input. Parts that share a dictionary keep it.
ColumnPtr Concatenate(std::span<const ColumnPtr> parts);
Batch Concatenate(std::span<const Batch> parts);
// The same rows, holding on to no dictionary or child much larger than themselves. For rows that are kept or sent.
ColumnPtr Compact(const ColumnPtr& column);
Batch Compact(const Batch& batch);

// The rows at which a boolean column is true, ascending.
Array<RowIndex> TrueRows(const Column& condition);
// About how many bytes the rows take when flat.
size_t FlatBytes(const Column& column);
size_t FlatBytes(const Batch& batch);

}  // namespace hearth
