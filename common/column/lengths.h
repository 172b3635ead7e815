#pragma once

#include "common/column/column.h"

namespace hearth {

// The length of each row of a flat text or list column, as narrow integers.
ColumnPtr LengthsOf(const Column& column);
// The offsets, from 0, of rows that have these lengths.
Buffer OffsetsFromLengths(const ColumnPtr& lengths);

}  // namespace hearth
