#pragma once

#include "master/catalog/sqlite.h"
#include "master/catalog/table.h"

namespace hearth {

// Lasting databases and tables as rows of SQLite tables. Each change is one transaction. Not thread-safe.
class CatalogFile {
 public:
  static constexpr int kFormatVersion = 1;

  // Creates the file if there is none, and refuses one of a newer format.
  static StatusOr<std::unique_ptr<CatalogFile>> Open(const std::string& path);
  explicit CatalogFile(Sqlite sqlite) : sqlite_(std::move(sqlite)) {}

  StatusOr<std::vector<Database>> LoadDatabases();
  StatusOr<std::vector<Table>> LoadTables();

  Status SaveDatabase(const Database& database);
  // With its tables.
  Status RemoveDatabase(std::string_view name);
  // Removes what is under `key`, and then adds `table` unless that is null.
  Status ReplaceTable(const TableKey& key, const Table* table);

 private:
  Status CreateOrCheckFormat();
  Status InsertTable(const Table& table);
  Status LoadDetails(const Value& id, Table& table);

  Sqlite sqlite_;
};

}  // namespace hearth
