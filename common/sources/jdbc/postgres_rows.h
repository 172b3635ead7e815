#pragma once

#include "common/sources/jdbc/connection.h"

namespace hearth::jdbc {

// PostgreSQL's values: binary when read, and text when sent.

// A type by its object id, and the modifier that holds its length or precision.
struct PostgresType {
  uint32_t oid = 0;
  int modifier = -1;
};

// With the type that Spark gives it. Nothing for a type that must be fetched as text.
std::optional<RemoteColumn> DescribePostgresColumn(const std::string& name, PostgresType type);

// Decodes the values of one column.
class PostgresDecoder {
 public:
  // For what a RemoteColumn's `select` yields. Only `expected` tells an array's dimensions.
  static StatusOr<PostgresDecoder> Make(const Field& expected, PostgresType type);
  const Type& type() const { return type_; }
  Status Append(std::string_view bytes, ColumnBuilder& out) const {
    return dimensions_ > 0 ? AppendArray(bytes, out) : AppendScalar(bytes, out);
  }

 private:
  Status AppendScalar(std::string_view bytes, ColumnBuilder& out) const;
  Status AppendNumeric(std::string_view bytes, ColumnBuilder& out) const;
  Status AppendArray(std::string_view bytes, ColumnBuilder& out) const;
  Status AppendElements(std::string_view shape, std::string_view& elements, ColumnBuilder& out) const;
  Status Malformed() const;

  std::string name_;
  Type type_;
  Type scalar_;  // The type, or that of its elements.
  size_t dimensions_ = 0;
  uint32_t oid_ = 0;  // Of `scalar_`.
  int size_ = 0;      // Of each value, or 0 if it varies.
  Int128 limit_ = 0;  // The largest unscaled decimal.
};

// The object id for a parameter.
uint32_t PostgresOid(const Type& type);
// Appends a value that is not NULL as the type's input function reads it.
void AppendPostgresText(const Type& type, const Value& value, std::string& out);

}  // namespace hearth::jdbc
