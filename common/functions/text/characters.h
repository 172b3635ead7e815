#pragma once

#include "common/column/column.h"

namespace hearth {

// CountCharacters of each row of a flat column. Null if some text is not valid UTF-8.
ColumnPtr CountAllCharacters(const Column& text);

}  // namespace hearth
