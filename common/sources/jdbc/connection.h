#pragma once

#include "common/column/builder.h"
#include "common/sources/jdbc/options.h"

namespace hearth::jdbc {

inline constexpr ErrorClass kCannotConnect{"FAILED_JDBC.CONNECTION", "HV000", ErrorKind::kAnalysis};
inline constexpr ErrorClass kNoRemoteTable{"FAILED_JDBC.LOAD_TABLE", "HV000", ErrorKind::kAnalysis};
inline constexpr ErrorClass kStatementFailed{"FAILED_JDBC.UNCLASSIFIED", "HV000", ErrorKind::kExecution};
inline constexpr ErrorClass kBadValue{"FAILED_JDBC.VALUE", "22000", ErrorKind::kExecution};

struct Parameter {
  Type type;
  Value value;
};

// SQL with a kPlaceholder for each parameter. Values never become part of the text.
struct Sql {
  static constexpr char kPlaceholder = '\0';  // No name or option can hold it.

  Sql(std::string text = "") : text(std::move(text)) {}
  Sql(const char* text) : text(text) {}
  Sql& Add(const Sql& more);
  Sql& Bind(Type type, Value value);

  std::string text;
  std::vector<Parameter> parameters;
};

// Which tests of a column the database answers as we would.
enum class Filtering : uint8_t {
  kNone,
  kNullTests,
  kValues,
  kValuesInServerZone,  // Of instants that it compares as wall clocks, in a zone that we do not know.
};

struct RemoteColumn {
  std::string name;
  Type type;           // TIMESTAMP_NTZ if it stores no zone.
  std::string select;  // The expression that fetches it.
  Filtering filtering = Filtering::kNullTests;
  bool hidden_nulls = false;  // Some values that are not NULL in the database arrive as NULL.
};
using RemoteColumns = std::vector<RemoteColumn>;

// A table's name without quotes, as the database resolves it.
struct TableName {
  std::string schema;  // May be empty.
  std::string table;
};

struct TableFacts {
  std::string path;  // "database/table" or "database/schema/table". Empty if it is no stored table.
  Statistics statistics;
};

// The rows of a running query. It must not outlive its connection.
class Cursor {
 public:
  virtual ~Cursor() = default;
  const std::vector<Type>& types() const { return types_; }
  // About how many bytes have arrived.
  int64_t bytes() const { return bytes_; }
  // Appends a value to the builder of each column. False at the end.
  virtual StatusOr<bool> Next(std::span<ColumnBuilder> row) = 0;

 protected:
  std::vector<Type> types_;
  int64_t bytes_ = 0;
};

// A session on a database server. One thread at a time may use it, but for Interrupt.
class Connection {
 public:
  virtual ~Connection() = default;
  virtual Status Execute(const std::string& statement) = 0;
  // Reads no rows.
  virtual StatusOr<RemoteColumns> Describe(const std::string& query) = 0;
  // `expected` is what Describe said of the columns, or empty. The cursor's types differ if the table has changed.
  virtual StatusOr<std::unique_ptr<Cursor>> Query(const Sql& query, const Schema& expected) = 0;
  virtual StatusOr<TableFacts> Inspect(const TableName& name) = 0;
  // Ends the running statement on the server, and makes this and all later calls fail.
  virtual void Interrupt() = 0;

  // Starts a transaction whose view of the data others can share while it lasts. Empty if the database cannot.
  virtual StatusOr<std::string> ExportSnapshot() { return ""; }
  virtual Status ImportSnapshot(const std::string& /*snapshot*/) { return OkStatus(); }

  // Comes before the first Insert.
  virtual Status PrepareToInsert() { return OkStatus(); }
  // `target` is "table (column, ...)".
  virtual Status Insert(const std::string& target, const Schema& schema, const Batch& batch) = 0;
  // Renames `staging` to `table` in one step. With `replace`, that drops the table of that name.
  virtual Status Publish(const TableName& staging, const TableName& table, bool replace) = 0;
  // Returns whether everything is known to be undone.
  virtual bool Rollback() = 0;
};

// How one kind of database spells things.
class Dialect {
 public:
  virtual ~Dialect() = default;
  virtual std::string_view name() const = 0;
  virtual char quote() const = 0;
  virtual StatusOr<std::unique_ptr<Connection>> Connect(const JdbcOptions& options) const = 0;
  // Text that compares byte by byte, whatever its collation, and the type of parameter to compare it with.
  virtual std::pair<std::string, Type> Bytewise(const std::string& expression) const = 0;
  virtual std::string AsText(const std::string& expression) const = 0;
  // For CREATE TABLE. Empty if it has no such type.
  virtual std::string TypeName(const Type& type) const = 0;
  // Removes all rows, inside a transaction.
  virtual std::string EmptyTable(const std::string& table, bool cascade) const = 0;

  std::string Quote(std::string_view identifier) const;
  std::string Quote(const TableName& name) const;
};

const Dialect& MySqlDialect();
const Dialect& PostgresDialect();
const Dialect& DialectOf(const JdbcOptions& options);

// Where the digits do not all fit, Spark gives up those after the point first.
Type BoundedDecimal(int precision, int scale);
Status InexactDecimal(std::string_view column, const Type& type);

// Nothing if the options name a query.
std::optional<TableName> TableNameOf(const JdbcOptions& options);
// For Source::Locations: the table at `path`, or with none all that a query can reach.
std::string LocationOf(const JdbcOptions& options, std::string_view path);
// Every row of a small result.
StatusOr<std::vector<std::vector<Value>>> FetchAll(Connection& connection, const Sql& query,
                                                   const Schema& expected = {});
// Runs a query for a table's path, rows and bytes, which yields no row if it is no stored table.
StatusOr<TableFacts> FetchFacts(Connection& connection, const Sql& query);
// The position of the one column called `name`: exactly, or else in another case.
StatusOr<size_t> FindColumn(const RemoteColumns& columns, std::string_view name, std::string_view asked_by);

}  // namespace hearth::jdbc
