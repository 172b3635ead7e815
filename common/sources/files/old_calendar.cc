#include "common/sources/files/old_calendar.h"

#include "common/column/builder.h"
#include "common/column/reshape.h"
#include "common/functions/calendar.h"

namespace hearth {
namespace {

constexpr ErrorClass kAncientValue{"INCONSISTENT_BEHAVIOR_CROSS_VERSION.READ_ANCIENT_DATETIME", "42K0B",
                                   ErrorKind::kExecution};
constexpr int64_t kFirstGregorianDay = DaysFromCivil({1582, 10, 15});
constexpr int64_t kFirstAgreedMicros = DaysFromCivil({1900, 1, 1}) * kMicrosPerDay;

// Years are counted from March, so a leap day that only the Julian calendar has becomes March 1, as in Spark.
int64_t RebaseDays(int64_t days) {
  if (days >= kFirstGregorianDay) return days;
  constexpr int64_t kDaysInFourYears = 1461, kJulianDaysFromYearZero = kDaysFromYearZero + 2;
  const int64_t rest = FloorModulo(days + kJulianDaysFromYearZero, kDaysInFourYears);
  const int64_t years = std::min<int64_t>(rest / 365, 3);
  const int64_t year = 4 * FloorDivide(days + kJulianDaysFromYearZero, kDaysInFourYears) + years;
  return DaysFromCivil({static_cast<int32_t>(year), 3, 1}) + rest - 365 * years;
}

StatusOr<Int128> Rebase(int64_t value, const Type& type, std::string_view name, const FileCalendar& calendar) {
  const bool is_date = type.Is(TypeId::kDate);
  if ((is_date ? calendar.dates : calendar.timestamps) == Calendar::kUnknown) {
    return SqlError(kAncientValue,
                    "The column `{}` has a date before 1582-10-15 or a timestamp before 1900, and the file does not "
                    "name its calendar. Set the options `datetimeRebaseMode` and `int96RebaseMode` to LEGACY if Spark "
                    "2 or Hive wrote it, or to CORRECTED to read the values as they are.",
                    name);
  }
  if (is_date) return RebaseDays(value);
  if (!calendar.written_in_utc) {
    return SqlError(kAncientValue,
                    "The column `{}` has a timestamp before 1900 in the calendar of Spark 2 and Hive. Converting "
                    "these is supported only for the time zone UTC.",
                    name);
  }
  return Int128{RebaseDays(FloorDivide(value, kMicrosPerDay))} * kMicrosPerDay + FloorModulo(value, kMicrosPerDay);
}

bool NeedsRebasing(const Type& type, const FileCalendar& calendar) {
  if (type.Is(TypeId::kDate)) return calendar.dates != Calendar::kProleptic;
  if (type.Is(TypeId::kTimestamp)) return calendar.timestamps != Calendar::kProleptic;
  return type.IsNested() &&
         std::ranges::any_of(type.fields(), [&](const Field& field) { return NeedsRebasing(field.type, calendar); });
}

StatusOr<ColumnPtr> RebaseChildren(const ColumnPtr& column, const Type& type, std::string_view name,
                                   const FileCalendar& calendar) {
  auto result = std::make_shared<Column>(*Flatten(column));
  for (size_t i = 0; i < result->children.size(); ++i) {
    const Type child = type.Is(TypeId::kMap) ? Type::Struct(type.fields()) : type.fields()[i].type;
    HEARTH_ASSIGN_OR_RETURN(result->children[i], ToProleptic(result->children[i], child, name, calendar));
  }
  return result;
}

}  // namespace

bool DependsOnCalendar(Int128 value, const Type& type) {
  return type.Is(TypeId::kDate) ? value < kFirstGregorianDay
                                : type.Is(TypeId::kTimestamp) && value < kFirstAgreedMicros;
}

StatusOr<ColumnPtr> ToProleptic(const ColumnPtr& column, const Type& type, std::string_view name,
                                const FileCalendar& calendar) {
  if (!NeedsRebasing(type, calendar)) return column;
  if (type.IsNested()) return RebaseChildren(column, type, name, calendar);
  if (!DependsOnCalendar(column->range.min, type)) return column;
  ColumnBuilder rebased(type);
  for (size_t row = 0; row < column->size; ++row) {
    if (column->IsNull(row) || !DependsOnCalendar(column->IntegerAt(row), type)) {
      rebased.AppendFrom(*column, row);
      continue;
    }
    HEARTH_ASSIGN_OR_RETURN(const Int128 value, Rebase(column->Int64At(row), type, name, calendar));
    rebased.AppendInteger(value);
  }
  return rebased.Finish();
}

}  // namespace hearth
