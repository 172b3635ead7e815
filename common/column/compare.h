#pragma once

#include <string>

#include "common/column/column.h"

namespace hearth {

// Orders one row of each column as Value::Compare does.
int CompareRows(const Column& a, size_t a_row, const Column& b, size_t b_row);

// Appends bytes that are the same for equal values and that, compared as bytes, order as CompareRows does.
void AppendOrderedKey(const Column& column, size_t row, std::string& key);

// A hash of each of `rows` rows that depends on values alone, so that all workers agree on it.
Array<uint64_t> HashRows(std::span<const ColumnPtr> columns, size_t rows);

}  // namespace hearth
