#pragma once

#include "common/base/error.h"
#include "common/column/column.h"

namespace hearth {

// Spark 2, Hive and ORC's Java library count in a hybrid calendar, which is Julian before 1582-10-15.
enum class Calendar : uint8_t { kProleptic, kHybrid, kUnknown };

struct FileCalendar {
  Calendar dates = Calendar::kProleptic;
  Calendar timestamps = Calendar::kProleptic;
  bool written_in_utc = true;  // Elsewhere, those writers also used other offsets before 1900.
};

// Whether a stored value may mean something else in the hybrid calendar. Such a bound says nothing.
bool DependsOnCalendar(Int128 value, const Type& type);

// Keeps the year, month, day and time that the writer meant, at any depth. Fails if they cannot be known.
StatusOr<ColumnPtr> ToProleptic(const ColumnPtr& column, const Type& type, std::string_view name,
                                const FileCalendar& calendar);

}  // namespace hearth
