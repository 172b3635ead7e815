#pragma once

#include <optional>
#include <vector>

#include "common/types/value.h"

namespace hearth {

// Estimates for the optimizer. No result may depend on them.
struct ColumnStatistics {
  Value min;  // NULL when unknown.
  Value max;
  std::optional<double> distinct;
  std::optional<double> nulls;
  std::optional<double> average_bytes;  // Of one decoded value.
};

struct Statistics {
  std::optional<double> rows;
  std::optional<double> bytes;            // Decoded, over all columns.
  bool exact_rows = false;                // Counted, not guessed.
  std::vector<ColumnStatistics> columns;  // One for each field, or none.
};

}  // namespace hearth
