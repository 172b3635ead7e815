#pragma once

#include <functional>
#include <optional>

#include "common/base/error.h"
#include "common/column/column.h"

namespace hearth {

// Reconciling the schemas of files with each other and with their table's.

std::optional<size_t> FindField(const Schema& schema, std::string_view name, bool case_sensitive);
// Fails with COLUMN_ALREADY_EXISTS.
Status CheckDistinctNames(const Schema& schema, bool case_sensitive);

// The same kind of nested type, over other fields.
Type WithFields(const Type& nested, Schema fields);
using LeafMapping = std::function<Type(const Type&)>;
// The same type, with `replace` applied in order to each type in it that is not nested, and NULL allowed throughout.
Type MapLeaves(const Type& type, const LeafMapping& replace);
Schema MapLeaves(Schema schema, const LeafMapping& replace);
Schema AsNullable(Schema schema);

// The fields of `a`, then those that only `b` has. Fails with CANNOT_MERGE_SCHEMAS.
StatusOr<Schema> MergeSchemas(Schema a, const Schema& b, bool case_sensitive);

// A column that a file holds as `stored`, as the type of `wanted`. Struct fields go by name, and numbers may widen.
StatusOr<ColumnPtr> AdaptColumn(const ColumnPtr& column, const Type& stored, const Field& wanted, bool case_sensitive);

// About how many bytes one decoded value takes, where nothing better is known.
double TypicalBytes(const Type& type);

}  // namespace hearth
