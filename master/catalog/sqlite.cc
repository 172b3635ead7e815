#include "master/catalog/sqlite.h"

#include <fcntl.h>
#include <sqlite3.h>
#include <unistd.h>

#include <cstring>

#include "common/sources/files/access.h"

namespace hearth {
namespace {

int Bind(sqlite3_stmt* statement, int position, const Value& value) {
  if (value.is_null()) return sqlite3_bind_null(statement, position);
  if (value.kind() == Value::Kind::kInteger) return sqlite3_bind_int64(statement, position, value.int64());
  return sqlite3_bind_text64(statement, position, value.text().data(), value.text().size(), nullptr, SQLITE_UTF8);
}

Value ColumnValue(sqlite3_stmt* statement, int column) {
  const int type = sqlite3_column_type(statement, column);
  if (type == SQLITE_NULL) return {};
  if (type == SQLITE_INTEGER) return Value::Integer(sqlite3_column_int64(statement, column));
  const auto* text = static_cast<const char*>(sqlite3_column_blob(statement, column));
  return Value::Text({text, static_cast<size_t>(sqlite3_column_bytes(statement, column))});
}

}  // namespace

Sqlite::Sqlite(std::string path, sqlite3* connection)
    : path_(std::move(path)), connection_(connection, sqlite3_close) {}

StatusOr<Sqlite> Sqlite::Open(const std::string& path) {
  // SQLite would make the file readable by all. It gives its journal the file's permissions.
  const int file = open(path.c_str(), O_CREAT | O_EXCL | O_WRONLY | O_CLOEXEC, 0600);
  if (file >= 0) {
    close(file);
  } else if (errno != EEXIST) {
    return SqlError(kCatalogFileError, "Cannot create the catalog {}: {}.", path, std::strerror(errno));
  }
  for (const char* ending : {"", "-journal", "-wal"}) KeepPrivate(path + ending);
  sqlite3* connection = nullptr;
  const int result = sqlite3_open_v2(path.c_str(), &connection, SQLITE_OPEN_READWRITE, nullptr);
  Sqlite sqlite(path, connection);
  if (result != SQLITE_OK) return sqlite.LastError();
  for (const char* pragma :
       {"locking_mode = EXCLUSIVE", "foreign_keys = ON", "secure_delete = ON", "journal_mode = TRUNCATE"}) {
    HEARTH_RETURN_IF_ERROR(sqlite.Execute(absl::StrCat("PRAGMA ", pragma)));
  }
  return sqlite;
}

Status Sqlite::LastError() const {
  const bool busy = sqlite3_errcode(connection_.get()) == SQLITE_BUSY;
  return SqlError(kCatalogFileError, "Cannot use the catalog {}: {}.", path_,
                  busy ? "another master has it open" : sqlite3_errmsg(connection_.get()));
}

StatusOr<std::vector<Sqlite::Row>> Sqlite::Query(std::string_view sql, const Row& parameters) {
  sqlite3_stmt* statement = nullptr;
  if (sqlite3_prepare_v2(connection_.get(), sql.data(), static_cast<int>(sql.size()), &statement, nullptr) !=
      SQLITE_OK) {
    return LastError();
  }
  const std::unique_ptr<sqlite3_stmt, int (*)(sqlite3_stmt*)> owner(statement, sqlite3_finalize);
  for (int i = 0; i < parameters.size(); ++i) {
    if (Bind(statement, i + 1, parameters[i]) != SQLITE_OK) return LastError();
  }
  std::vector<Row> rows;
  for (int result = sqlite3_step(statement); result != SQLITE_DONE; result = sqlite3_step(statement)) {
    if (result != SQLITE_ROW) return LastError();
    Row& row = rows.emplace_back();
    for (int i = 0; i < sqlite3_column_count(statement); ++i) row.push_back(ColumnValue(statement, i));
  }
  return rows;
}

Status Sqlite::InTransaction(const std::function<Status()>& work) {
  HEARTH_RETURN_IF_ERROR(Execute("BEGIN EXCLUSIVE"));
  Status status = work();
  if (status.ok()) status = Execute("COMMIT");
  if (!status.ok()) Execute("ROLLBACK").IgnoreError();
  return status;
}

}  // namespace hearth
