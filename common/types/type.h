#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "common/base/int128.h"

namespace hearth {

enum class TypeId : uint8_t {
  kVoid,
  kBoolean,
  kByte,
  kShort,
  kInt,
  kLong,
  kFloat,
  kDouble,
  kDecimal,
  kString,
  kBinary,
  kDate,               // Days since 1970-01-01.
  kTimestamp,          // Microseconds since the epoch.
  kTimestampNtz,       // Microseconds since 1970-01-01 00:00 on a wall clock.
  kYearMonthInterval,  // Months.
  kDayTimeInterval,    // Microseconds.
  kCalendarInterval,   // A packed CalendarInterval.
  kArray,
  kMap,
  kStruct,
};

// How values are held, whatever they mean.
enum class Storage : uint8_t {
  kInteger,  // Also VOID, booleans (0 and 1), unscaled decimals, dates, timestamps and intervals.
  kReal,     // Doubles. A FLOAT is a double that a float can represent.
  kText,     // Strings and binary.
  kList,     // Arrays, and maps as lists of key-value structs.
  kStruct,
};

enum class IntervalUnit : uint8_t { kYear, kMonth, kDay, kHour, kMinute, kSecond };

struct Field;
using Schema = std::vector<Field>;

// A SQL type. Immutable and cheap to copy.
class Type {
 public:
  static constexpr int kMaxPrecision = 38;

  // For types without parameters. Intervals get their widest form.
  Type(TypeId id = TypeId::kVoid);
  static Type Decimal(int precision, int scale);
  static Type Char(int length);
  static Type Varchar(int length);
  static Type Interval(IntervalUnit start, IntervalUnit end);
  static Type Array(Type element, bool contains_null = true);
  static Type Map(Type key, Type value, bool value_contains_null = true);
  static Type Struct(Schema fields);

  TypeId id() const { return id_; }
  bool Is(TypeId id) const { return id_ == id; }
  Storage storage() const;
  bool IsIntegral() const { return id_ >= TypeId::kByte && id_ <= TypeId::kLong; }
  bool IsReal() const { return id_ == TypeId::kFloat || id_ == TypeId::kDouble; }
  bool IsExactNumeric() const { return IsIntegral() || id_ == TypeId::kDecimal; }
  bool IsNumeric() const { return id_ >= TypeId::kByte && id_ <= TypeId::kDecimal; }
  bool IsNested() const { return id_ >= TypeId::kArray; }

  int precision() const { return precision_; }
  // Zero for all but decimals.
  int scale() const { return scale_; }
  // The declared length of a CHAR or VARCHAR, which are kString; otherwise -1.
  int length() const { return length_; }
  bool is_char() const { return is_char_; }
  IntervalUnit start_unit() const { return start_unit_; }
  IntervalUnit end_unit() const { return end_unit_; }
  // A struct's fields; an array's "element"; a map's "key" and "value".
  const Schema& fields() const;
  // What a kList holds: an array's element, or STRUCT<key, value> for a map.
  Type element() const;
  // All values of a kInteger type lie within this.
  Range range() const;

  // As DataFrame.dtypes prints it: "array<decimal(9,2)>".
  std::string ToString() const;
  // As error messages and DDL print it: "ARRAY<DECIMAL(9,2)>".
  std::string ToSql() const;
  // Ignores whether nested values may be NULL.
  bool operator==(const Type& other) const;

 private:
  TypeId id_;
  uint8_t precision_ = 0;
  uint8_t scale_ = 0;
  bool is_char_ = false;
  IntervalUnit start_unit_ = IntervalUnit::kYear;
  IntervalUnit end_unit_ = IntervalUnit::kMonth;
  int32_t length_ = -1;
  std::shared_ptr<const Schema> fields_;
};

struct Field {
  std::string name;
  Type type;
  bool nullable = true;
};

struct CalendarInterval {
  int32_t months = 0;
  int32_t days = 0;
  int64_t micros = 0;

  Int128 Pack() const {
    return Int128{months} << 96 | Int128{static_cast<uint32_t>(days)} << 64 | static_cast<uint64_t>(micros);
  }
  static CalendarInterval Unpack(Int128 packed) {
    return {static_cast<int32_t>(packed >> 96), static_cast<int32_t>(packed >> 64), static_cast<int64_t>(packed)};
  }
};

}  // namespace hearth
