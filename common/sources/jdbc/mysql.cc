// MySQL and MariaDB, through MariaDB's client library.

#include <dlfcn.h>
#include <mariadb/mysql.h>
#include <mariadb/mysqld_error.h>
#include <openssl/ssl.h>
#include <openssl/x509v3.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <mutex>

#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "common/sources/jdbc/mysql_rows.h"

namespace hearth::jdbc {
namespace {

using Handle = std::unique_ptr<MYSQL, decltype(&mysql_close)>;
using Statement = std::unique_ptr<MYSQL_STMT, decltype(&mysql_stmt_close)>;

// None of these sends the password in the clear.
constexpr char kLoginMethods[] = "mysql_native_password,caching_sha2_password,sha256_password,client_ed25519";
constexpr int kLoginPlugin = 2;  // MYSQL_CLIENT_AUTHENTICATION_PLUGIN, whose header does not compile on its own.
constexpr size_t kMaxParameters = 65'535;
constexpr size_t kInsertBytes = 1 << 20;

// Loads them from beside the library, wherever that is installed. Loading on demand would race between threads.
void LoadLoginPlugins() {
  const Handle handle(mysql_init(nullptr), mysql_close);
  Dl_info library{};
  if (!handle || dladdr(dlsym(RTLD_DEFAULT, "mysql_init"), &library) == 0) return;
  const std::string_view path = library.dli_fname;
  mysql_options(handle.get(), MYSQL_PLUGIN_DIR, absl::StrCat(path.substr(0, path.rfind('/')), "/plugin").c_str());
  for (const std::string_view method : absl::StrSplit(kLoginMethods, ',')) {
    mysql_client_find_plugin(handle.get(), std::string(method).c_str(), kLoginPlugin);
  }
}

// The start of the library's MARIADB_TLS, whose header is not installed whole.
struct TlsSession {
  void* data;
  void* transport;
  SSL* ssl;
};

// The library's callback has no argument of ours, but runs on the thread that connects.
struct Handshake {
  MYSQL* handle = nullptr;
  const JdbcOptions* options = nullptr;
  std::string_view refusal;
};
thread_local Handshake handshake;

std::string_view CertificateFault(SSL* ssl, const JdbcOptions& options) {
  if (options.tls < TlsMode::kVerifyAuthority) return "";
  X509* certificate = SSL_get0_peer_certificate(ssl);
  if (certificate == nullptr) return "it sent none";
  if (SSL_get_verify_result(ssl) != X509_V_OK) return X509_verify_cert_error_string(SSL_get_verify_result(ssl));
  const char* host = options.host.c_str();
  const bool named =
      X509_check_host(certificate, host, 0, 0, nullptr) == 1 || X509_check_ip_asc(certificate, host, 0) == 1;
  return named || options.tls != TlsMode::kVerifyIdentity ? "" : "it is for another host";
}

// Runs before the login is sent. The library's own check skips loopback, and elsewhere always wants the host's name.
int CheckCertificate(TlsSession* session, unsigned /*flags*/) {
  handshake.refusal = CertificateFault(session->ssl, *handshake.options);
  handshake.handle->net.tls_verify_status =
      handshake.refusal.empty() ? MARIADB_TLS_VERIFY_OK : MARIADB_TLS_VERIFY_ERROR;
  return !handshake.refusal.empty();
}

void Configure(MYSQL* handle, const JdbcOptions& options) {
  const unsigned tcp = MYSQL_PROTOCOL_TCP;
  const unsigned local_files = 0;
  const unsigned seconds =
      absl::ToInt64Seconds(absl::Ceil(std::min(options.connect_timeout, absl::Hours(24)), absl::Seconds(1)));
  const my_bool tls = options.tls != TlsMode::kDisabled;
  const my_bool required = options.tls >= TlsMode::kRequired;
  mysql_options(handle, MYSQL_OPT_PROTOCOL, &tcp);
  mysql_options(handle, MYSQL_OPT_LOCAL_INFILE, &local_files);
  mysql_options(handle, MYSQL_OPT_CONNECT_TIMEOUT, &seconds);
  mysql_options(handle, MYSQL_SET_CHARSET_NAME, "utf8mb4");
  mysql_options(handle, MARIADB_OPT_RESTRICTED_AUTH, kLoginMethods);
  mysql_options(handle, MYSQL_OPT_SSL_ENFORCE, &tls);
  mysql_options(handle, MYSQL_OPT_SSL_VERIFY_SERVER_CERT, &required);
  mysql_optionsv(handle, MARIADB_OPT_TLS_VERIFICATION_CALLBACK, CheckCertificate);
  if (const std::string authority = options.Text("serversslcert"); required && !authority.empty()) {
    mysql_options(handle, MYSQL_OPT_SSL_CA, authority.c_str());
  }
}

StatusOr<Handle> Open(const JdbcOptions& options) {
  static std::once_flag loaded;
  std::call_once(loaded, LoadLoginPlugins);
  Handle handle(mysql_init(nullptr), mysql_close);
  if (!handle) throw std::bad_alloc();
  Configure(handle.get(), options);
  handshake = {handle.get(), &options, ""};
  if (mysql_real_connect(
          handle.get(), options.host.c_str(), options.Text("user").c_str(), options.Text("password").c_str(),
          options.database.empty() ? nullptr : options.database.c_str(), options.port, nullptr, 0) == nullptr) {
    return SqlError(kCannotConnect, "Cannot connect to MySQL at {}: {}.", options.Address(),
                    handshake.refusal.empty() ? mysql_error(handle.get())
                                              : absl::StrCat("`sslMode` refuses its certificate: ", handshake.refusal));
  }
  return handle;
}

Status Failure(const JdbcOptions& options, unsigned code, std::string_view message) {
  return SqlError(code == ER_NO_SUCH_TABLE ? kNoRemoteTable : kStatementFailed, "MySQL at {} reports: {}.",
                  options.Address(), message);
}

Status Failure(const JdbcOptions& options, const Statement& statement) {
  return Failure(options, mysql_stmt_errno(statement.get()), mysql_stmt_error(statement.get()));
}

class MySqlCursor final : public Cursor {
 public:
  MySqlCursor(Connection& connection, Statement statement, const JdbcOptions& options)
      : connection_(connection),
        options_(options),
        statement_(std::move(statement)),
        reader_(statement_.get(), options) {}

  // Closing the statement would read all remaining rows.
  ~MySqlCursor() override {
    if (!finished_) connection_.Interrupt();
  }

  Status Bind(const Schema& expected) {
    HEARTH_ASSIGN_OR_RETURN(types_, reader_.Bind(expected));
    return OkStatus();
  }

  StatusOr<bool> Next(std::span<ColumnBuilder> row) override {
    if (finished_) return false;
    const int outcome = mysql_stmt_fetch(statement_.get());
    finished_ = outcome != 0 && outcome != MYSQL_DATA_TRUNCATED;
    if (outcome == MYSQL_NO_DATA) return false;
    if (finished_) return Failure(options_, statement_);
    HEARTH_RETURN_IF_ERROR(reader_.Append(row, bytes_));
    return true;
  }

 private:
  Connection& connection_;
  const JdbcOptions& options_;
  Statement statement_;
  MySqlRowReader reader_;
  bool finished_ = false;
};

class MySqlConnection final : public Connection {
 public:
  MySqlConnection(Handle handle, JdbcOptions options)
      : options_(std::move(options)),
        handle_(std::move(handle)),
        session_id_(mysql_thread_id(handle_.get())),
        socket_(dup(mysql_get_socket(handle_.get()))) {}
  ~MySqlConnection() override { close(socket_); }

  Status Execute(const std::string& statement) override {
    if (mysql_real_query(handle_.get(), statement.data(), statement.size()) != 0) {
      return Failure(options_, mysql_errno(handle_.get()), mysql_error(handle_.get()));
    }
    mysql_free_result(mysql_store_result(handle_.get()));
    return OkStatus();
  }

  StatusOr<RemoteColumns> Describe(const std::string& query) override {
    HEARTH_ASSIGN_OR_RETURN(const Statement statement, Prepare(query));
    RemoteColumns columns(mysql_stmt_field_count(statement.get()));
    for (size_t i = 0; i < columns.size(); ++i) {
      HEARTH_ASSIGN_OR_RETURN(columns[i], DescribeMySqlColumn(mariadb_stmt_fetch_fields(statement.get())[i], options_));
    }
    return columns;
  }

  StatusOr<std::unique_ptr<Cursor>> Query(const Sql& query, const Schema& expected) override {
    std::string text = query.text;
    std::ranges::replace(text, Sql::kPlaceholder, '?');
    HEARTH_ASSIGN_OR_RETURN(Statement statement, Prepare(text));
    MySqlParameters parameters;
    for (const auto& [type, value] : query.parameters) HEARTH_RETURN_IF_ERROR(parameters.Add(type, value).status());
    HEARTH_RETURN_IF_ERROR(Run(statement, parameters));
    auto cursor = std::make_unique<MySqlCursor>(*this, std::move(statement), options_);
    HEARTH_RETURN_IF_ERROR(cursor->Bind(expected));
    return cursor;
  }

  StatusOr<TableFacts> Inspect(const TableName& name) override {
    Sql query(
        "SELECT concat(table_schema, '/', table_name), CAST(table_rows AS SIGNED), CAST(data_length AS SIGNED)"
        " FROM information_schema.tables WHERE table_type = 'BASE TABLE' AND table_schema = ");
    query.Bind(TypeId::kString, Value::Text(name.schema.empty() ? options_.database : name.schema));
    query.Add(" AND table_name = ").Bind(TypeId::kString, Value::Text(name.table));
    return FetchFacts(*this, query);
  }

  void Interrupt() override {
    // The server notices a closed socket only when it next writes.
    shutdown(socket_, SHUT_RDWR);
    if (const StatusOr<Handle> other = Open(options_); other.ok()) {
      mysql_query(other->get(), absl::StrCat("KILL ", session_id_).c_str());
    }
  }

  Status PrepareToInsert() override { return Execute("SET time_zone = '+00:00'"); }

  Status Insert(const std::string& target, const Schema& schema, const Batch& batch) override {
    const size_t max_rows = std::min<size_t>(options_.batch_rows, kMaxParameters / schema.size());
    for (size_t row = 0; row < batch.rows;) {
      MySqlParameters parameters;
      size_t rows = 0;
      for (size_t bytes = 0; row < batch.rows && rows < max_rows && bytes < kInsertBytes; ++row, ++rows) {
        for (size_t i = 0; i < schema.size(); ++i) {
          HEARTH_ASSIGN_OR_RETURN(const size_t size, parameters.Add(schema[i].type, batch.columns[i]->ValueAt(row)));
          bytes += size;
        }
      }
      HEARTH_RETURN_IF_ERROR(PrepareInsert(target, schema.size(), rows));
      HEARTH_RETURN_IF_ERROR(Run(insert_, parameters));
    }
    return OkStatus();
  }

  Status Publish(const TableName& staging, const TableName& table, bool replace) override {
    const Dialect& dialect = MySqlDialect();
    const std::string fresh = dialect.Quote(staging);
    const std::string name = dialect.Quote(table);
    if (!replace) return Execute(absl::StrCat("RENAME TABLE ", fresh, " TO ", name));
    const std::string old = dialect.Quote(TableName{staging.schema, staging.table + "_old"});
    HEARTH_RETURN_IF_ERROR(Execute(absl::StrCat("RENAME TABLE ", name, " TO ", old, ", ", fresh, " TO ", name)));
    // This fails for a view, or for a table that a foreign key refers to.
    const Status dropped = Execute("DROP TABLE " + old);
    if (dropped.ok()) return dropped;
    const Status undone = Execute(absl::StrCat("RENAME TABLE ", name, " TO ", fresh, ", ", old, " TO ", name));
    return AppendToMessage(dropped, undone.ok()
                                        ? " The table is as it was."
                                        : absl::StrCat(" The new rows are in ", name, ", the old in ", old, "."));
  }

  bool Rollback() override { return Execute("ROLLBACK").ok() && mysql_warning_count(handle_.get()) == 0; }

 private:
  StatusOr<Statement> Prepare(const std::string& text) {
    Statement statement(mysql_stmt_init(handle_.get()), mysql_stmt_close);
    if (!statement) throw std::bad_alloc();
    if (mysql_stmt_prepare(statement.get(), text.data(), text.size()) != 0) return Failure(options_, statement);
    return statement;
  }

  Status PrepareInsert(const std::string& target, size_t columns, size_t rows) {
    const std::string row = absl::StrCat("(", absl::StrJoin(std::vector<std::string_view>(columns, "?"), ","), ")");
    std::string text =
        absl::StrCat("INSERT INTO ", target, " VALUES ", absl::StrJoin(std::vector<std::string_view>(rows, row), ","));
    if (text == insert_text_) return OkStatus();
    HEARTH_ASSIGN_OR_RETURN(insert_, Prepare(text));
    insert_text_ = std::move(text);
    return OkStatus();
  }

  Status Run(const Statement& statement, MySqlParameters& parameters) {
    std::vector<MYSQL_BIND> binds = parameters.Binds();
    if (binds.size() != mysql_stmt_param_count(statement.get())) {
      return SqlError(kInvalidOption, "A query or predicate for MySQL must not hold the parameter marker `?`.");
    }
    const bool failed = (!binds.empty() && mysql_stmt_bind_param(statement.get(), binds.data())) ||
                        mysql_stmt_execute(statement.get()) != 0;
    return failed ? Failure(options_, statement) : OkStatus();
  }

  const JdbcOptions options_;
  const Handle handle_;
  const uint64_t session_id_;
  const int socket_;  // Our own descriptor, as the library closes its one on an error.
  Statement insert_{nullptr, mysql_stmt_close};
  std::string insert_text_;
};

class MySql final : public Dialect {
 public:
  std::string_view name() const override { return "mysql"; }
  char quote() const override { return '`'; }

  StatusOr<std::unique_ptr<Connection>> Connect(const JdbcOptions& options) const override {
    HEARTH_ASSIGN_OR_RETURN(Handle handle, Open(options));
    auto connection = std::make_unique<MySqlConnection>(std::move(handle), options);
    if (const std::string variables = options.Text("sessionvariables"); !variables.empty()) {
      HEARTH_RETURN_IF_ERROR(connection->Execute("SET " + variables));
    }
    // Rows stream at the reader's pace, and a value that does not fit its column must not be cut.
    HEARTH_RETURN_IF_ERROR(connection->Execute(
        "SET NAMES utf8mb4, autocommit = 1, net_write_timeout = 86400, sql_select_limit = 18446744073709551615,"
        " sql_mode = concat_ws(',', nullif(@@sql_mode, ''), 'STRICT_ALL_TABLES')"));
    return connection;
  }

  std::pair<std::string, Type> Bytewise(const std::string& expression) const override {
    return {absl::StrCat("CAST(CONVERT(", expression, " USING utf8mb4) AS BINARY)"), TypeId::kBinary};
  }

  std::string AsText(const std::string& expression) const override {
    return absl::StrCat("CAST(", expression, " AS CHAR)");
  }

  std::string TypeName(const Type& type) const override {
    switch (type.id()) {
      case TypeId::kBoolean:
        return "BIT(1)";
      case TypeId::kString:
        return type.length() < 0 ? "LONGTEXT" : type.ToSql();
      case TypeId::kBinary:
        return "LONGBLOB";
      case TypeId::kTimestamp:
        return "TIMESTAMP(6)";
      case TypeId::kTimestampNtz:
        return "DATETIME(6)";
      default:
        return type.IsNumeric() || type.Is(TypeId::kDate) ? type.ToSql() : "";
    }
  }

  // TRUNCATE would commit.
  std::string EmptyTable(const std::string& table, bool /*cascade*/) const override { return "DELETE FROM " + table; }
};

}  // namespace

const Dialect& MySqlDialect() {
  static const MySql kDialect;
  return kDialect;
}

}  // namespace hearth::jdbc
