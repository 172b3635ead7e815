#pragma once

#include "common/sources/jdbc/connection.h"

namespace hearth::jdbc {

// Cuts a table into ranges of `partitionColumn`, as Spark does. The first and last are open, so no row is left out.
class RangePartitioning {
 public:
  // Nothing if the options name no column.
  static StatusOr<std::optional<RangePartitioning>> Make(const JdbcOptions& options, const RemoteColumns& columns,
                                                         const SourceContext& context);
  // A condition for each partition, or none if there is only one. Asks the database for bounds that were not given.
  StatusOr<std::vector<Sql>> Conditions(const JdbcOptions& options) const;

 private:
  StatusOr<Range> Bounds(const JdbcOptions& options) const;

  RemoteColumn column_;
  Type bound_type_;  // BIGINT for all numbers.
  std::optional<int64_t> lower_;
  std::optional<int64_t> upper_;
  int64_t partitions_ = 1;
};

}  // namespace hearth::jdbc
