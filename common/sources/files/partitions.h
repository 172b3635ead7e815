#pragma once

#include "common/sources/files/listing.h"
#include "common/sources/files/scan.h"

namespace hearth {

// Columns whose values stand in the names of folders.

// The columns that `spec` declares, or else those that the folders show. Their types are inferred unless given.
StatusOr<Schema> PartitionSchema(const SourceSpec& spec, const Listing& listing, const SourceContext& context);

// Each file whole, with its values for `columns`.
StatusOr<std::vector<ScanPiece>> WithPartitionValues(const Listing& listing, const Schema& columns,
                                                     const absl::TimeZone& zone);

// Drops the files that fail `filter`, and returns whether it could be tested. `ids` are those of `columns`.
bool PrunePartitions(const ExprPtr& filter, const Schema& columns, std::span<const ColumnId> ids,
                     const EvalContext& context, std::vector<ScanPiece>& files);

}  // namespace hearth
