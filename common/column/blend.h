#pragma once

#include "common/column/selection.h"

namespace hearth {

// The rows of `inside` that `selection` has, and the other rows of `outside`. Both hold numbers, for all rows.
ColumnPtr Blend(const Selection& selection, const ColumnPtr& inside, const ColumnPtr& outside);

}  // namespace hearth
