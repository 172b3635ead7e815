#pragma once

#include "master/catalog/table.h"
#include "master/session/session.h"

namespace hearth {

// The values that a PARTITION clause fixes, in the order and the types of the table's partition columns.
StatusOr<std::vector<std::pair<std::string, Value>>> PartitionValues(const Request& request, const Table& table,
                                                                     const ast::PartitionSpec& spec);

// The partitions that hold rows and agree with `spec`, sorted: "day=mon/hour=7".
StatusOr<std::vector<std::string>> ListPartitions(const Request& request, const Table& table,
                                                  const ast::PartitionSpec& spec);

}  // namespace hearth
