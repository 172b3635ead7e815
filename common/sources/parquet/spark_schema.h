#pragma once

#include <optional>
#include <string_view>

#include "common/types/type.h"

namespace hearth {

// Spark notes its own schema in a file, as JSON. Only that tells an interval or VOID from a plain integer.
inline constexpr char kSparkSchemaKey[] = "org.apache.spark.sql.parquet.row.metadata";

std::string ToSparkSchema(const Schema& schema);
// For each type that is not nested, in order: the interval or VOID that it is, if any.
std::vector<std::optional<Type>> TypesOnlySparkNotes(std::string_view json);
// The interval that Spark calls so, such as "interval day to second".
std::optional<Type> IntervalNamed(std::string_view name);

}  // namespace hearth
