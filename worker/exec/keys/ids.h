#pragma once

#include "common/column/selection.h"

namespace hearth {

// Arrays that hold, for each row, the number of its key or kNotFound.

Selection FoundRows(const Array<RowIndex>& ids);
// Keeps only the selected entries.
void KeepRows(const Selection& selection, Array<RowIndex>& rows);
// Sets the ids of rows that `mask`, if present, does not mark to kNotFound.
void DropUnmarked(const Buffer& mask, Array<RowIndex>& ids);

}  // namespace hearth
