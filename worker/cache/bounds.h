#pragma once

#include <functional>

#include "common/column/column.h"
#include "common/expr/expr.h"

namespace hearth {

// What a scan knows of one column of a batch without reading it.
struct ColumnBounds {
  // Of the values that are not NULL: integers as they are, doubles by OrderedBits, text by its first eight bytes.
  Range range{kMinInt128, kMaxInt128};
  bool has_nulls = true;
  bool has_values = true;
};

ColumnBounds BoundsOf(const ColumnPtr& column);

// Given the bounds of each field of a batch, false only if no row can pass.
using BoundsTest = std::function<bool(std::span<const ColumnBounds>)>;

// Unset if bounds say nothing about `condition`. `field_of` gives the field that a column comes from.
BoundsTest MakeBoundsTest(const Expr& condition, const std::function<int(ColumnId)>& field_of);

}  // namespace hearth
