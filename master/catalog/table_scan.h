#pragma once

#include "master/catalog/table.h"

namespace hearth {

// All the fields of `source`.
PlanPtr ScanSource(SourcePtr source);

// The data of a table that is no view. It is opened once.
StatusOr<SourcePtr> OpenTable(const Table& table, const SourceContext& context);
// A scan whose estimates are those of the table's analysis, where it has one.
StatusOr<PlanPtr> ScanTable(const Table& table, const SourceContext& context);

}  // namespace hearth
