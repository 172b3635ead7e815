#pragma once

#include <optional>
#include <span>
#include <string_view>

#include "common/base/error.h"
#include "common/expr/expr.h"

namespace hearth {

// Spark's rules for converting between types. `ansi` is spark.sql.ansi.enabled.

// The type that holds values of both, as UNION, CASE and ARRAY() need; nothing if there is none. CHAR and VARCHAR
// become STRING, and a nested value is nullable if it is in either.
std::optional<Type> CommonType(const Type& a, const Type& b, bool ansi);
// VOID for no types.
std::optional<Type> CommonType(std::span<const Type> types, bool ansi);
// A conversion that the rules above chose, so it is not checked. Plain literals are converted at once.
ExprPtr ImplicitCast(ExprPtr input, const Type& type, bool ansi);

// CAST, or TRY_CAST with EvalMode::kTry. Fails with DATATYPE_MISMATCH where Spark has no such cast.
StatusOr<ExprPtr> BindCast(ExprPtr input, const Type& type, EvalMode mode);

// Whether the ANSI store assignment policy converts the one type to the other.
bool CanStore(const Type& from, const Type& to);
// Converts `input` for storing in `column`, by the ANSI store assignment policy: it fails now if the types do not go
// together, and later on overflow, on text too long for a CHAR or VARCHAR, or on NULL in a column that allows none.
// A CHAR is padded. The result's type is the column's with CHAR and VARCHAR as STRING.
StatusOr<ExprPtr> BindStoreAssignment(ExprPtr input, const Field& column, std::string_view table);

// The same type with STRING for each CHAR and VARCHAR in it.
Type WithoutCharLengths(const Type& type);
// The same type with every nested value nullable.
Type WithNullableFields(const Type& type);
// The same type, with the names that its structs' fields have in `model`.
Type WithNamesOf(const Type& model, const Type& type);
// Whether values can be compared and sorted: all but maps, calendar intervals and what contains them.
bool IsOrderable(const Type& type);

}  // namespace hearth
