#pragma once

#include "common/sources/payload.h"

namespace hearth {

// What the statistics of a row group say about one column.
struct ValueBounds {
  Value min;  // NULL when unknown. NaN is not counted.
  Value max;
  bool may_have_nulls = true;
  bool may_have_values = true;
};

// A filter on one column, simple enough to test against statistics. It may admit more than the filter does.
struct Condition {
  int field = 0;
  bool admits_null = false;
  std::vector<std::pair<Value, Value>> ranges;  // Both ends included, and NULL where there is no end.

  bool MayHold(const ValueBounds& bounds) const;
};

// Nothing if the filter has no such form. `field` is a position in `columns`.
std::optional<Condition> ToCondition(const Expr& filter, const Attributes& columns);

void AddConditions(const std::vector<Condition>& conditions, PayloadWriter& payload);
std::vector<Condition> ReadConditions(PayloadReader& payload);

}  // namespace hearth
