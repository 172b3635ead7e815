#include "common/sources/files/schemas.h"

#include <set>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "common/arrow/errors.h"
#include "common/base/shared_errors.h"
#include "common/column/builder.h"
#include "common/column/reshape.h"
#include "common/functions/calendar.h"

namespace hearth {
namespace {

constexpr ErrorClass kCannotMerge{"CANNOT_MERGE_SCHEMAS", "42KD9", ErrorKind::kExecution};

StatusOr<Type> MergeTypes(const Field& a, const Type& b, bool case_sensitive) {
  if (a.type == b || b.Is(TypeId::kVoid)) return a.type;
  if (a.type.Is(TypeId::kVoid)) return b;
  if (a.type.Is(TypeId::kDecimal) && b.Is(TypeId::kDecimal) && a.type.scale() == b.scale()) {
    return a.type.precision() > b.precision() ? a.type : b;
  }
  if (a.type.id() != b.id() || !b.IsNested()) {
    return SqlError(kCannotMerge, "The column `{}` is {} in one file and {} in another.", a.name, a.type.ToSql(),
                    b.ToSql());
  }
  HEARTH_ASSIGN_OR_RETURN(Schema fields, MergeSchemas(a.type.fields(), b.fields(), case_sensitive));
  return WithFields(b, std::move(fields));
}

bool IsTimestamp(const Type& type) { return type.Is(TypeId::kTimestamp) || type.Is(TypeId::kTimestampNtz); }

// Whether the same stored values stand for both types, provided that they are in range.
bool SharesValues(const Type& stored, const Type& wanted) {
  if (stored.storage() != wanted.storage()) return false;
  if (stored.storage() == Storage::kText) return true;
  if (stored.IsReal()) return stored.id() <= wanted.id();
  if (stored.IsExactNumeric() && wanted.IsExactNumeric()) return stored.scale() == wanted.scale();
  if (stored.Is(TypeId::kInt) && (wanted.Is(TypeId::kDate) || wanted.Is(TypeId::kYearMonthInterval))) return true;
  if (stored.Is(TypeId::kLong) && (IsTimestamp(wanted) || wanted.Is(TypeId::kDayTimeInterval))) return true;
  return stored.id() == wanted.id() || (IsTimestamp(stored) && IsTimestamp(wanted));
}

// What stored integers are multiplied by to become the wanted type.
std::optional<Int128> WideningFactor(const Type& stored, const Type& wanted) {
  if (SharesValues(stored, wanted)) return 1;
  if (stored.IsIntegral() && !stored.Is(TypeId::kLong) && wanted.Is(TypeId::kDouble)) return 1;
  if (stored.Is(TypeId::kDate) && wanted.Is(TypeId::kTimestampNtz)) return kMicrosPerDay;
  if (stored.IsExactNumeric() && wanted.Is(TypeId::kDecimal) && wanted.scale() > stored.scale()) {
    return PowerOfTen(wanted.scale() - stored.scale());
  }
  return std::nullopt;
}

StatusOr<ColumnPtr> Rescale(const Column& column, Int128 factor, const Field& wanted) {
  ColumnBuilder builder(wanted.type);
  const Range limits = wanted.type.IsReal() ? column.range : wanted.type.range();
  for (size_t row = 0; row < column.size; ++row) {
    Int128 value = 0;
    if (column.IsNull(row)) {
      builder.AppendNull();
    } else if (__builtin_mul_overflow(column.IntegerAt(row), factor, &value) || !limits.Contains({value, value})) {
      return SqlError(kDataError, "A value of the column `{}` does not fit in {}.", wanted.name, wanted.type.ToSql());
    } else if (wanted.type.IsReal()) {
      builder.AppendReal(static_cast<double>(value));
    } else {
      builder.AppendInteger(value);
    }
  }
  return builder.Finish();
}

StatusOr<ColumnPtr> AdaptNested(const ColumnPtr& input, const Type& stored, const Field& wanted, bool case_sensitive) {
  const ColumnPtr column = Flatten(input);
  if (column->storage == Storage::kList) {
    HEARTH_ASSIGN_OR_RETURN(ColumnPtr elements, AdaptColumn(column->children[0], stored.element(),
                                                            {wanted.name, wanted.type.element()}, case_sensitive));
    return MakeList(column->size, column->offsets, std::move(elements), column->nulls);
  }
  Columns fields;
  for (const Field& field : wanted.type.fields()) {
    const std::optional<size_t> found = FindField(stored.fields(), field.name, case_sensitive);
    HEARTH_ASSIGN_OR_RETURN(
        fields.emplace_back(),
        found ? AdaptColumn(column->children[*found], stored.fields()[*found].type, field, case_sensitive)
              : MakeConstant(field.type, Value(), column->size));
  }
  return MakeStruct(column->size, std::move(fields), column->nulls);
}

}  // namespace

std::optional<size_t> FindField(const Schema& schema, std::string_view name, bool case_sensitive) {
  std::optional<size_t> found;
  for (size_t i = 0; i < schema.size(); ++i) {
    if (schema[i].name == name) return i;
    if (!case_sensitive && !found && absl::EqualsIgnoreCase(schema[i].name, name)) found = i;
  }
  return found;
}

Status CheckDistinctNames(const Schema& schema, bool case_sensitive) {
  std::set<std::string> seen;
  for (const Field& field : schema) {
    if (seen.insert(case_sensitive ? field.name : absl::AsciiStrToLower(field.name)).second) continue;
    return SqlError(kColumnExists, "The column `{}` already exists. Choose another name for one of them.", field.name);
  }
  return OkStatus();
}

Type WithFields(const Type& nested, Schema fields) {
  if (nested.Is(TypeId::kArray)) return Type::Array(fields[0].type);
  return nested.Is(TypeId::kMap) ? Type::Map(fields[0].type, fields[1].type) : Type::Struct(std::move(fields));
}

Type MapLeaves(const Type& type, const LeafMapping& replace) {
  return type.IsNested() ? WithFields(type, MapLeaves(type.fields(), replace)) : replace(type);
}

Schema MapLeaves(Schema schema, const LeafMapping& replace) {
  for (Field& field : schema) field = {std::move(field.name), MapLeaves(field.type, replace)};
  return schema;
}

Schema AsNullable(Schema schema) {
  return MapLeaves(std::move(schema), [](const Type& type) { return type; });
}

StatusOr<Schema> MergeSchemas(Schema a, const Schema& b, bool case_sensitive) {
  for (const Field& field : b) {
    if (const std::optional<size_t> found = FindField(a, field.name, case_sensitive)) {
      HEARTH_ASSIGN_OR_RETURN(a[*found].type, MergeTypes(a[*found], field.type, case_sensitive));
    } else {
      a.push_back(field);
    }
  }
  return a;
}

StatusOr<ColumnPtr> AdaptColumn(const ColumnPtr& column, const Type& stored, const Field& wanted, bool case_sensitive) {
  const Type& type = wanted.type;
  if (stored.Is(TypeId::kVoid)) return MakeConstant(type, Value(), column->size);
  if (stored.IsNested() && stored.id() == type.id()) return AdaptNested(column, stored, wanted, case_sensitive);
  const std::optional<Int128> factor = stored.IsNested() ? std::nullopt : WideningFactor(stored, type);
  if (!factor) {
    return SqlError(kDataError, "It holds the column `{}` as {}, which cannot be read as {}.", wanted.name,
                    stored.ToSql(), type.ToSql());
  }
  if (stored.storage() != Storage::kInteger) return column;
  if (*factor == 1 && !type.IsReal() && type.range().Contains(column->range)) return column;
  return Rescale(*column, *factor, wanted);
}

double TypicalBytes(const Type& type) {
  constexpr double kTextBytes = 20;
  constexpr double kNestedBytes = 64;
  if (type.storage() == Storage::kInteger) return type.range().Width();
  return type.IsReal() ? sizeof(double) : type.IsNested() ? kNestedBytes : kTextBytes;
}

}  // namespace hearth
