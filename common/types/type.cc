#include "common/types/type.h"

#include <algorithm>
#include <limits>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"

namespace hearth {
namespace {

template <typename T>
constexpr Range RangeOf() {
  return {std::numeric_limits<T>::min(), std::numeric_limits<T>::max()};
}

std::string ScalarName(const Type& type) {
  static constexpr const char* kNames[] = {"void",   "boolean", "tinyint",   "smallint",     "int",
                                           "bigint", "float",   "double",    "decimal",      "string",
                                           "binary", "date",    "timestamp", "timestamp_ntz"};
  static constexpr const char* kUnits[] = {"year", "month", "day", "hour", "minute", "second"};
  if (type.Is(TypeId::kDecimal)) return absl::StrCat("decimal(", type.precision(), ",", type.scale(), ")");
  if (type.length() >= 0) return absl::StrCat(type.is_char() ? "char(" : "varchar(", type.length(), ")");
  if (type.Is(TypeId::kCalendarInterval)) return "interval";
  if (type.id() <= TypeId::kTimestampNtz) return kNames[static_cast<int>(type.id())];
  std::string name = absl::StrCat("interval ", kUnits[static_cast<int>(type.start_unit())]);
  if (type.end_unit() != type.start_unit()) absl::StrAppend(&name, " to ", kUnits[static_cast<int>(type.end_unit())]);
  return name;
}

std::string Name(const Type& type, bool sql) {
  const auto cased = [sql](std::string text) { return sql ? absl::AsciiStrToUpper(text) : text; };
  if (!type.IsNested()) return cased(ScalarName(type));
  const std::string parts = absl::StrJoin(type.fields(), sql ? ", " : ",", [&](std::string* out, const Field& field) {
    if (type.Is(TypeId::kStruct)) absl::StrAppend(out, field.name, sql ? ": " : ":");
    absl::StrAppend(out, Name(field.type, sql));
  });
  const char* kind = type.Is(TypeId::kArray) ? "array" : type.Is(TypeId::kMap) ? "map" : "struct";
  return absl::StrCat(cased(kind), "<", parts, ">");
}

}  // namespace

Type::Type(TypeId id) : id_(id) {
  if (id == TypeId::kDecimal) precision_ = 10;
  if (id == TypeId::kDayTimeInterval) {
    start_unit_ = IntervalUnit::kDay;
    end_unit_ = IntervalUnit::kSecond;
  }
}

Type Type::Decimal(int precision, int scale) {
  Type type(TypeId::kDecimal);
  type.precision_ = precision;
  type.scale_ = scale;
  return type;
}

Type Type::Char(int length) {
  Type type = Varchar(length);
  type.is_char_ = true;
  return type;
}

Type Type::Varchar(int length) {
  Type type(TypeId::kString);
  type.length_ = length;
  return type;
}

Type Type::Interval(IntervalUnit start, IntervalUnit end) {
  Type type(start <= IntervalUnit::kMonth ? TypeId::kYearMonthInterval : TypeId::kDayTimeInterval);
  type.start_unit_ = start;
  type.end_unit_ = end;
  return type;
}

Type Type::Array(Type element, bool contains_null) {
  Type type = Struct({{"element", std::move(element), contains_null}});
  type.id_ = TypeId::kArray;
  return type;
}

Type Type::Map(Type key, Type value, bool value_contains_null) {
  Type type = Struct({{"key", std::move(key), false}, {"value", std::move(value), value_contains_null}});
  type.id_ = TypeId::kMap;
  return type;
}

Type Type::Struct(Schema fields) {
  Type type(TypeId::kStruct);
  type.fields_ = std::make_shared<const Schema>(std::move(fields));
  return type;
}

Storage Type::storage() const {
  if (IsReal()) return Storage::kReal;
  if (id_ == TypeId::kString || id_ == TypeId::kBinary) return Storage::kText;
  if (id_ == TypeId::kStruct) return Storage::kStruct;
  return IsNested() ? Storage::kList : Storage::kInteger;
}

const Schema& Type::fields() const {
  static const Schema kNone;
  return fields_ ? *fields_ : kNone;
}

Type Type::element() const {
  if (id_ == TypeId::kArray) return fields()[0].type;
  Type entry = *this;
  entry.id_ = TypeId::kStruct;
  return entry;
}

Range Type::range() const {
  switch (id_) {
    case TypeId::kVoid:
      return {0, 0};
    case TypeId::kBoolean:
      return {0, 1};
    case TypeId::kByte:
      return RangeOf<int8_t>();
    case TypeId::kShort:
      return RangeOf<int16_t>();
    case TypeId::kInt:
    case TypeId::kDate:
    case TypeId::kYearMonthInterval:
      return RangeOf<int32_t>();
    case TypeId::kDecimal: {
      const Int128 largest = PowerOfTen(precision_) - 1;
      return {-largest, largest};
    }
    case TypeId::kCalendarInterval:
      return {kMinInt128, kMaxInt128};
    default:
      return RangeOf<int64_t>();
  }
}

std::string Type::ToString() const { return Name(*this, /*sql=*/false); }
std::string Type::ToSql() const { return Name(*this, /*sql=*/true); }

bool Type::operator==(const Type& other) const {
  return id_ == other.id_ && precision_ == other.precision_ && scale_ == other.scale_ && length_ == other.length_ &&
         is_char_ == other.is_char_ && start_unit_ == other.start_unit_ && end_unit_ == other.end_unit_ &&
         (fields_ == other.fields_ || std::ranges::equal(fields(), other.fields(), [](const Field& a, const Field& b) {
            return a.name == b.name && a.type == b.type;
          }));
}

}  // namespace hearth
