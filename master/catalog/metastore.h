#pragma once

#include <condition_variable>

#include "master/catalog/table.h"

namespace hearth {

class CatalogFile;

inline constexpr ErrorClass kDatabaseNotFound{"SCHEMA_NOT_FOUND", "42704", ErrorKind::kAnalysis};
inline constexpr ErrorClass kDatabaseExists{"SCHEMA_ALREADY_EXISTS", "42P06", ErrorKind::kAnalysis};

// The definitions of all databases, tables and views, temporary ones too. A lasting change is on disk before anyone
// sees it. It touches no table's data. Names are in lower case. Thread-safe.
class Metastore {
 public:
  // With an empty `state_dir` nothing lasts. An empty `warehouse` means a folder in `state_dir`, or a temporary one.
  static StatusOr<std::unique_ptr<Metastore>> Open(const std::string& state_dir, const std::string& warehouse);
  Metastore();
  ~Metastore();

  const std::string& warehouse() const { return warehouse_; }

  std::vector<Database> Databases() const;
  StatusOr<Database> GetDatabase(std::string_view name) const;
  Status CreateDatabase(Database database);
  Status AlterDatabase(Database database);
  // Returns the tables that went with it.
  StatusOr<std::vector<TablePtr>> DropDatabase(const std::string& name, bool cascade);

  // A database for the temporary views of one session.
  std::string NewViewSpace();
  void DropViewSpace(const std::string& space);

  // Null if there is none.
  TablePtr Find(const TableKey& key) const;
  // By name.
  std::vector<TablePtr> TablesIn(const std::string& database) const;
  // Adds or replaces.
  Status Put(Table table);
  // Changes the table if it is still there. `change` may give it a key that is free.
  Status Update(const TableKey& key, const std::function<void(Table&)>& change);
  Status Remove(const Table& table);

  // While it lives, others who claim one of these names wait. It lets a statement check a name, work on files and
  // then record the outcome.
  class Claim {
   public:
    Claim(Metastore& metastore, std::set<TableKey> keys);
    Claim(const Claim&) = delete;
    ~Claim();

   private:
    Metastore& metastore_;
    const std::set<TableKey> keys_;
  };

 private:
  Status Load(const std::string& state_dir);
  Status CheckDatabase(std::string_view name) const;
  Status Store(const TableKey& old_key, Table table);
  std::vector<TablePtr> List(const std::string& database) const;

  std::string warehouse_;
  bool warehouse_is_temporary_ = false;
  mutable std::mutex mutex_;
  std::condition_variable claim_released_;
  std::unique_ptr<CatalogFile> file_;  // Null if nothing lasts.
  std::map<std::string, Database, std::less<>> databases_;
  std::map<TableKey, TablePtr> tables_;
  std::set<TableKey> claimed_;
  int64_t view_spaces_ = 0;
};

}  // namespace hearth
