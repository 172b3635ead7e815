// PostgreSQL, through libpq.

#include <libpq-fe.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <mutex>

#include "absl/strings/ascii.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/strip.h"
#include "common/sources/jdbc/postgres_rows.h"

namespace hearth::jdbc {
namespace {

using Handle = std::unique_ptr<PGconn, decltype(&PQfinish)>;
using Result = std::unique_ptr<PGresult, decltype(&PQclear)>;

// Few, since the library holds them outside the memory budget.
constexpr int kChunkRows = 64;
constexpr size_t kCopyBytes = 1 << 16;

std::string OneLine(const char* message) {
  std::string line = absl::StrReplaceAll(message, {{"\n", " "}});
  absl::RemoveExtraAsciiWhitespace(&line);
  return line.ends_with('.') || line.ends_with('?') ? line : line + ".";
}

Status Failure(const JdbcOptions& options, PGconn* handle, const PGresult* result) {
  const auto field = [&](int code) -> std::string_view {
    return absl::NullSafeStringView(PQresultErrorField(result, code));
  };
  std::string message(field(PG_DIAG_MESSAGE_PRIMARY));
  if (message.empty()) message = PQerrorMessage(handle);
  if (!field(PG_DIAG_MESSAGE_DETAIL).empty()) absl::StrAppend(&message, ". ", field(PG_DIAG_MESSAGE_DETAIL));
  return SqlError(field(PG_DIAG_SQLSTATE) == "42P01" ? kNoRemoteTable : kStatementFailed,
                  "PostgreSQL at {} reports: {}", options.Address(), OneLine(message.c_str()));
}

StatusOr<Handle> Open(const JdbcOptions& options) {
  constexpr const char* kTlsModes[] = {"disable", "prefer", "require", "verify-ca", "verify-full"};
  std::string startup = options.Text("options");
  if (const std::string schema = options.Text("currentschema"); !schema.empty()) {
    absl::StrAppend(&startup, " -c search_path=", absl::StrReplaceAll(schema, {{"\\", "\\\\"}, {" ", "\\ "}}));
  }
  const std::pair<const char*, std::string> settings[] = {
      {"host", options.host},
      {"port", absl::StrCat(options.port)},
      {"dbname", options.database},
      {"user", options.Text("user")},
      {"password", options.Text("password")},
      {"connect_timeout", absl::StrCat(absl::ToInt64Seconds(std::min(options.connect_timeout, absl::Hours(24))))},
      {"client_encoding", "UTF8"},
      {"options", startup},
      {"application_name", options.Text("applicationname")},
      {"fallback_application_name", "Hearth"},
      {"sslmode", kTlsModes[static_cast<int>(options.tls)]},
      {"sslrootcert", options.Text("sslrootcert")},
      {"sslcert", options.Text("sslcert")},
      {"sslkey", options.Text("sslkey")},
      {"sslpassword", options.Text("sslpassword")},
      {"gssencmode", "disable"},
  };
  std::vector<const char*> keys;
  std::vector<const char*> values;
  for (const auto& [key, value] : settings) {
    keys.push_back(key);
    values.push_back(value.c_str());
  }
  keys.push_back(nullptr);
  Handle handle(PQconnectdbParams(keys.data(), values.data(), /*expand_dbname=*/0), PQfinish);
  if (PQstatus(handle.get()) != CONNECTION_OK) {
    return SqlError(kCannotConnect, "Cannot connect to PostgreSQL at {}: {}", options.Address(),
                    OneLine(PQerrorMessage(handle.get())));
  }
  PQsetNoticeProcessor(handle.get(), [](void*, const char*) {}, nullptr);
  return handle;
}

std::string NumberPlaceholders(std::string_view text) {
  std::string numbered;
  int count = 0;
  for (const char c : text) numbered += c == Sql::kPlaceholder ? absl::StrCat("$", ++count) : std::string(1, c);
  return numbered;
}

// Appends a field of COPY's text format.
void AppendCopyField(const Type& type, const Value& value, std::string& out) {
  if (value.is_null()) {
    out += "\\N";
    return;
  }
  const size_t start = out.size();
  AppendPostgresText(type, value, out);
  if (std::none_of(out.begin() + start, out.end(), [](uint8_t c) { return c == '\\' || c <= '\r'; })) return;
  out.replace(start, out.npos,
              absl::StrReplaceAll(out.substr(start), {{"\\", "\\\\"}, {"\t", "\\t"}, {"\n", "\\n"}, {"\r", "\\r"}}));
}

class PostgresCursor final : public Cursor {
 public:
  PostgresCursor(Connection& connection, PGconn* handle, const JdbcOptions& options)
      : connection_(connection), handle_(handle), options_(options) {}

  ~PostgresCursor() override {
    if (!finished_) connection_.Interrupt();
  }

  Status Start(const Schema& expected) {
    HEARTH_RETURN_IF_ERROR(FetchChunk());
    const PGresult* chunk = chunk_.get();
    for (int i = 0; i < PQnfields(chunk); ++i) {
      const Field field = i < expected.size() ? expected[i] : Field{PQfname(chunk, i)};
      HEARTH_ASSIGN_OR_RETURN(PostgresDecoder decoder,
                              PostgresDecoder::Make(field, {PQftype(chunk, i), PQfmod(chunk, i)}));
      types_.push_back(decoder.type());
      decoders_.push_back(std::move(decoder));
    }
    return OkStatus();
  }

  StatusOr<bool> Next(std::span<ColumnBuilder> row) override {
    while (row_ == PQntuples(chunk_.get())) {
      if (finished_) return false;
      HEARTH_RETURN_IF_ERROR(FetchChunk());
    }
    const PGresult* chunk = chunk_.get();
    for (size_t i = 0; i < decoders_.size(); ++i) {
      const size_t length = PQgetlength(chunk, row_, i);
      bytes_ += length;
      if (length == 0 && PQgetisnull(chunk, row_, i)) {
        row[i].AppendNull();
      } else {
        HEARTH_RETURN_IF_ERROR(decoders_[i].Append({PQgetvalue(chunk, row_, i), length}, row[i]));
      }
    }
    ++row_;
    return true;
  }

 private:
  Status FetchChunk() {
    chunk_.reset();
    chunk_.reset(PQgetResult(handle_));
    row_ = 0;
    const ExecStatusType status = PQresultStatus(chunk_.get());
    if (status == PGRES_TUPLES_CHUNK) return OkStatus();
    finished_ = true;
    if (status != PGRES_TUPLES_OK) return Failure(options_, handle_, chunk_.get());
    PQclear(PQgetResult(handle_));  // Makes the connection ready for the next statement.
    return OkStatus();
  }

  Connection& connection_;
  PGconn* handle_;
  const JdbcOptions& options_;
  std::vector<PostgresDecoder> decoders_;
  Result chunk_{nullptr, PQclear};
  int row_ = 0;
  bool finished_ = false;
};

class PostgresConnection final : public Connection {
 public:
  PostgresConnection(Handle handle, JdbcOptions options)
      : options_(std::move(options)),
        handle_(std::move(handle)),
        canceller_(PQcancelCreate(handle_.get()), PQcancelFinish),
        socket_(dup(PQsocket(handle_.get()))) {}
  ~PostgresConnection() override { close(socket_); }

  Status Execute(const std::string& statement) override {
    return Check(PQexec(handle_.get(), statement.c_str())).status();
  }

  StatusOr<RemoteColumns> Describe(const std::string& query) override {
    HEARTH_RETURN_IF_ERROR(Check(PQprepare(handle_.get(), "", query.c_str(), 0, nullptr)).status());
    HEARTH_ASSIGN_OR_RETURN(const Result result, Check(PQdescribePrepared(handle_.get(), "")));
    // Only in UTF-8 does the server order bytes as we do, and accept every literal.
    const bool utf8 = absl::NullSafeStringView(PQparameterStatus(handle_.get(), "server_encoding")) == "UTF8";
    RemoteColumns columns(PQnfields(result.get()));
    for (size_t i = 0; i < columns.size(); ++i) {
      const PostgresType type{PQftype(result.get(), i), PQfmod(result.get(), i)};
      HEARTH_ASSIGN_OR_RETURN(columns[i], DescribeColumn(PQfname(result.get(), i), type));
      if (columns[i].type.Is(TypeId::kArray)) {
        HEARTH_RETURN_IF_ERROR(AddDimensions(PQftable(result.get(), i), PQftablecol(result.get(), i), columns[i].type));
      }
      if (!utf8 && columns[i].type.Is(TypeId::kString)) columns[i].filtering = Filtering::kNone;
    }
    return columns;
  }

  StatusOr<std::unique_ptr<Cursor>> Query(const Sql& query, const Schema& expected) override {
    std::vector<std::string> texts(query.parameters.size());
    std::vector<const char*> values;
    std::vector<Oid> types;
    for (const auto& [type, value] : query.parameters) {
      std::string& text = texts[values.size()];
      AppendPostgresText(type, value, text);
      values.push_back(text.c_str());
      types.push_back(PostgresOid(type));
    }
    if (PQsendQueryParams(handle_.get(), NumberPlaceholders(query.text).c_str(), values.size(), types.data(),
                          values.data(), nullptr, nullptr, /*resultFormat=*/1) == 0) {
      return Failure(options_, handle_.get(), nullptr);
    }
    PQsetChunkedRowsMode(handle_.get(), kChunkRows);
    auto cursor = std::make_unique<PostgresCursor>(*this, handle_.get(), options_);
    HEARTH_RETURN_IF_ERROR(cursor->Start(expected));
    return cursor;
  }

  StatusOr<TableFacts> Inspect(const TableName& name) override {
    // Partitions and inherited tables share rows under several names, so they count as queries.
    Sql query(
        "SELECT concat_ws('/', current_database(), relnamespace::regnamespace, relname), reltuples::int8,"
        " pg_relation_size(oid) FROM pg_class WHERE relkind IN ('r', 'm') AND NOT relhassubclass AND oid = "
        "to_regclass(");
    return FetchFacts(*this, query.Bind(TypeId::kString, Value::Text(PostgresDialect().Quote(name))).Add(")"));
  }

  void Interrupt() override {
    std::call_once(interrupted_, [&] {
      shutdown(socket_, SHUT_RDWR);
      PQcancelBlocking(canceller_.get());
    });
  }

  StatusOr<std::string> ExportSnapshot() override {
    HEARTH_RETURN_IF_ERROR(
        Execute("SET idle_in_transaction_session_timeout = 0; BEGIN ISOLATION LEVEL REPEATABLE READ"));
    HEARTH_ASSIGN_OR_RETURN(const auto rows, FetchAll(*this, Sql("SELECT quote_literal(pg_export_snapshot())")));
    return rows.at(0).at(0).text();
  }

  Status ImportSnapshot(const std::string& snapshot) override {
    return Execute("BEGIN ISOLATION LEVEL REPEATABLE READ; SET TRANSACTION SNAPSHOT " + snapshot);
  }

  Status Insert(const std::string& target, const Schema& schema, const Batch& batch) override {
    HEARTH_RETURN_IF_ERROR(Execute(absl::StrCat("COPY ", target, " FROM STDIN")));
    std::string text;
    for (size_t row = 0; row < batch.rows; ++row) {
      for (size_t i = 0; i < schema.size(); ++i) {
        AppendCopyField(schema[i].type, batch.columns[i]->ValueAt(row), text);
        text += i + 1 < schema.size() ? '\t' : '\n';
      }
      if (text.size() < kCopyBytes && row + 1 < batch.rows) continue;
      if (PQputCopyData(handle_.get(), text.data(), text.size()) != 1) return Failure(options_, handle_.get(), nullptr);
      text.clear();
    }
    if (PQputCopyEnd(handle_.get(), nullptr) != 1) return Failure(options_, handle_.get(), nullptr);
    const Status status = Check(PQgetResult(handle_.get())).status();
    PQclear(PQgetResult(handle_.get()));
    return status;
  }

  Status Publish(const TableName& staging, const TableName& table, bool replace) override {
    const Dialect& dialect = PostgresDialect();
    // Statements that are sent together form one transaction.
    return Execute(absl::StrCat(replace ? absl::StrCat("DROP TABLE ", dialect.Quote(table), "; ") : "", "ALTER TABLE ",
                                dialect.Quote(staging), " RENAME TO ", dialect.Quote(table.table)));
  }

  bool Rollback() override {
    Execute("ROLLBACK").IgnoreError();
    return true;
  }

 private:
  StatusOr<Result> Check(PGresult* owned) {
    Result result(owned, PQclear);
    const ExecStatusType status = PQresultStatus(owned);
    if (status == PGRES_COMMAND_OK || status == PGRES_TUPLES_OK || status == PGRES_COPY_IN) return result;
    return Failure(options_, handle_.get(), owned);
  }

  // An array's type does not say how many it has, but a table's definition may.
  Status AddDimensions(Oid table, int column, Type& array) {
    constexpr int kMaxDimensions = 6;
    HEARTH_ASSIGN_OR_RETURN(const auto rows,
                            FetchAll(*this, absl::StrCat("SELECT attndims FROM pg_attribute WHERE attrelid = ", table,
                                                         " AND attnum = ", column)));
    for (int i = 1; !rows.empty() && i < rows[0].at(0).int64() && i < kMaxDimensions; ++i) array = Type::Array(array);
    return OkStatus();
  }

  StatusOr<RemoteColumn> DescribeColumn(const std::string& name, PostgresType type) {
    if (std::optional<RemoteColumn> column = DescribePostgresColumn(name, type)) return *std::move(column);
    Sql query("SELECT 1 FROM pg_type WHERE typarray::int8 = ");
    HEARTH_ASSIGN_OR_RETURN(const auto elements, FetchAll(*this, query.Bind(TypeId::kLong, Value::Integer(type.oid))));
    const std::string quoted = PostgresDialect().Quote(name);
    if (!elements.empty()) return RemoteColumn{name, Type::Array(TypeId::kString), quoted + "::text[]"};
    // format() prints as the type does, which a cast to text may not. A row of NULLs IS NULL, but is a value.
    return RemoteColumn{name, TypeId::kString,
                        absl::StrCat("CASE WHEN num_nulls(", quoted, ") = 0 THEN format('%s', ", quoted, ") END"),
                        Filtering::kNone};
  }

  const JdbcOptions options_;
  const Handle handle_;
  const std::unique_ptr<PGcancelConn, decltype(&PQcancelFinish)> canceller_;
  const int socket_;  // Our own descriptor, as the library closes its one on an error.
  std::once_flag interrupted_;
};

class Postgres final : public Dialect {
 public:
  std::string_view name() const override { return "postgresql"; }
  char quote() const override { return '"'; }

  StatusOr<std::unique_ptr<Connection>> Connect(const JdbcOptions& options) const override {
    HEARTH_ASSIGN_OR_RETURN(Handle handle, Open(options));
    return std::make_unique<PostgresConnection>(std::move(handle), options);
  }

  std::pair<std::string, Type> Bytewise(const std::string& expression) const override {
    return {expression + " COLLATE \"C\"", TypeId::kString};
  }

  std::string AsText(const std::string& expression) const override { return expression + "::text"; }

  std::string TypeName(const Type& type) const override {
    switch (type.id()) {
      case TypeId::kByte:
        return "SMALLINT";
      case TypeId::kFloat:
        return "REAL";
      case TypeId::kDouble:
        return "DOUBLE PRECISION";
      case TypeId::kString:
        return type.length() < 0 ? "TEXT" : type.ToSql();
      case TypeId::kBinary:
        return "BYTEA";
      case TypeId::kTimestamp:
        return "TIMESTAMP WITH TIME ZONE";
      case TypeId::kTimestampNtz:
        return "TIMESTAMP";
      case TypeId::kArray: {
        const std::string element = type.element().IsNested() ? "" : TypeName(type.element());
        return element.empty() ? "" : element + "[]";
      }
      default:
        return type.IsNumeric() || type.Is(TypeId::kBoolean) || type.Is(TypeId::kDate) ? type.ToSql() : "";
    }
  }

  std::string EmptyTable(const std::string& table, bool cascade) const override {
    return absl::StrCat("TRUNCATE TABLE ONLY ", table, cascade ? " CASCADE" : "");
  }
};

}  // namespace

const Dialect& PostgresDialect() {
  static const Postgres kDialect;
  return kDialect;
}

}  // namespace hearth::jdbc
