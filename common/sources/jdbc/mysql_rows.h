#pragma once

#include <mariadb/mysql.h>

#include "common/sources/jdbc/connection.h"

namespace hearth::jdbc {

// MySQL's values in the binary protocol.

// With the type that Spark gives it.
StatusOr<RemoteColumn> DescribeMySqlColumn(const MYSQL_FIELD& field, const JdbcOptions& options);

// Holds the buffers into which the client library puts a row, and moves rows from there to columns.
class MySqlRowReader {
 public:
  // `statement` has been executed. It and `options` must outlive the reader.
  MySqlRowReader(MYSQL_STMT* statement, const JdbcOptions& options);
  ~MySqlRowReader();
  // Returns the columns' types.
  StatusOr<std::vector<Type>> Bind(const Schema& expected);
  // After mysql_stmt_fetch. Adds the row's size to `bytes`.
  Status Append(std::span<ColumnBuilder> row, int64_t& bytes);

 private:
  struct Slot;

  Status Grow(size_t index);
  Status AppendValue(const Slot& slot, ColumnBuilder& out) const;
  Status AppendTime(const Slot& slot, const MYSQL_TIME& time, ColumnBuilder& out) const;
  Status AppendZeroDate(const Slot& slot, ColumnBuilder& out) const;

  MYSQL_STMT* statement_;
  const JdbcOptions& options_;
  std::vector<Slot> slots_;
  std::vector<MYSQL_BIND> binds_;
};

// The parameters of one statement.
class MySqlParameters {
 public:
  // Returns about how many bytes it takes. A TIMESTAMP goes as a wall clock in UTC.
  StatusOr<size_t> Add(const Type& type, const Value& value);
  // Valid until the next Add.
  std::vector<MYSQL_BIND> Binds();

 private:
  struct Held {
    enum_field_types type;
    int64_t number;  // Or a double's bits.
    std::string text;
  };
  std::vector<Held> values_;
};

}  // namespace hearth::jdbc
