#pragma once

#include "common/base/error.h"
#include "common/column/column.h"

namespace orc {
class Type;
struct ColumnVectorBatch;
}  // namespace orc

namespace hearth {

// Between the ORC library's types and vectors and ours.

StatusOr<Type> FromOrcType(const orc::Type& type, int depth = 0);
std::unique_ptr<orc::Type> ToOrcType(const Type& type);

// A copy of the first `rows` rows.
ColumnPtr FromOrcVector(orc::ColumnVectorBatch& vector, size_t rows, const Type& type);
// Text in `vector` points into columns that are added to `owners`.
void FillOrcVector(const ColumnPtr& column, const Type& type, orc::ColumnVectorBatch& vector, Columns& owners);

}  // namespace hearth
