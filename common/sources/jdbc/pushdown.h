#pragma once

#include "common/sources/jdbc/connection.h"

namespace hearth::jdbc {

// A condition that the database finds true for every row that passes a filter.
struct Condition {
  Sql sql;
  bool exact = true;  // And for no other.
};

struct PushdownScope {
  const Dialect& dialect;
  std::map<ColumnId, const RemoteColumn*> columns;  // Only those that arrive as they are stored, but for a zone.
  absl::TimeZone zone;                              // Of the columns that store none.
};

// Nothing if no part of the filter can be left to the database.
std::optional<Condition> TranslateFilter(const Expr& filter, const PushdownScope& scope);

// Whether all databases take the date or timestamp as a parameter. True for other types.
bool IsPortableTime(const Type& type, const Value& value);

}  // namespace hearth::jdbc
