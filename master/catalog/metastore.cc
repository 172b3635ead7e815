#include "master/catalog/metastore.h"

#include <algorithm>

#include "common/sources/files/access.h"
#include "master/catalog/catalog_file.h"
#include "master/catalog/folders.h"
#include "master/catalog/recovery.h"

namespace hearth {
namespace {

constexpr ErrorClass kDatabaseNotEmpty{"SCHEMA_NOT_EMPTY", "2BP01", ErrorKind::kAnalysis};

}  // namespace

Metastore::Metastore() = default;

Metastore::~Metastore() {
  if (warehouse_is_temporary_) RemoveFolder(warehouse_).IgnoreError();
}

StatusOr<std::unique_ptr<Metastore>> Metastore::Open(const std::string& state_dir, const std::string& warehouse) {
  auto metastore = std::make_unique<Metastore>();
  if (warehouse.empty() && state_dir.empty()) {
    HEARTH_ASSIGN_OR_RETURN(metastore->warehouse_, MakeTemporaryFolder());
    metastore->warehouse_is_temporary_ = true;
  } else {
    metastore->warehouse_ = AbsoluteLocation(warehouse.empty() ? state_dir + "/warehouse" : warehouse);
  }
  HEARTH_RETURN_IF_ERROR(WidenFileRoots(metastore->warehouse_));
  if (!state_dir.empty()) HEARTH_RETURN_IF_ERROR(metastore->Load(state_dir));
  Database standard = metastore->GetDatabase(kDefaultDatabase)
                          .value_or(Database{.name = std::string(kDefaultDatabase), .comment = "default database"});
  if (standard.location == metastore->warehouse_) return metastore;
  standard.location = metastore->warehouse_;
  metastore->databases_[standard.name] = standard;
  HEARTH_RETURN_IF_ERROR(metastore->AlterDatabase(std::move(standard)));
  return metastore;
}

Status Metastore::Load(const std::string& state_dir) {
  HEARTH_ASSIGN_OR_RETURN(file_, CatalogFile::Open(state_dir + "/catalog.db"));
  HEARTH_ASSIGN_OR_RETURN(const std::vector<Database> databases, file_->LoadDatabases());
  for (const Database& database : databases) databases_[database.name] = database;
  HEARTH_ASSIGN_OR_RETURN(const std::vector<Table> tables, file_->LoadTables());
  for (const Table& table : tables) tables_[table.key] = std::make_shared<const Table>(table);
  return RecoverWrites(*this, state_dir);
}

std::vector<Database> Metastore::Databases() const {
  const std::lock_guard lock(mutex_);
  std::vector<Database> databases;
  for (const auto& [name, database] : databases_) databases.push_back(database);
  return databases;
}

Status Metastore::CheckDatabase(std::string_view name) const {
  if (databases_.contains(name)) return OkStatus();
  return SqlError(kDatabaseNotFound, "The schema `{}` cannot be found. SHOW DATABASES lists those there are.", name);
}

StatusOr<Database> Metastore::GetDatabase(std::string_view name) const {
  const std::lock_guard lock(mutex_);
  HEARTH_RETURN_IF_ERROR(CheckDatabase(name));
  return databases_.find(name)->second;
}

Status Metastore::CreateDatabase(Database database) {
  const std::lock_guard lock(mutex_);
  if (databases_.contains(database.name) || database.name == kGlobalViewDatabase || database.name == kSystemDatabase) {
    return SqlError(kDatabaseExists, "Cannot create schema `{}` because it already exists.", database.name);
  }
  if (file_) HEARTH_RETURN_IF_ERROR(file_->SaveDatabase(database));
  databases_.emplace(std::string(database.name), std::move(database));
  return OkStatus();
}

Status Metastore::AlterDatabase(Database database) {
  const std::lock_guard lock(mutex_);
  HEARTH_RETURN_IF_ERROR(CheckDatabase(database.name));
  if (file_) HEARTH_RETURN_IF_ERROR(file_->SaveDatabase(database));
  Database& stored = databases_[database.name];
  stored = std::move(database);
  return OkStatus();
}

StatusOr<std::vector<TablePtr>> Metastore::DropDatabase(const std::string& name, bool cascade) {
  const std::lock_guard lock(mutex_);
  HEARTH_RETURN_IF_ERROR(CheckDatabase(name));
  std::vector<TablePtr> tables = List(name);
  if (!tables.empty() && !cascade) {
    return SqlError(kDatabaseNotEmpty, "The schema `{}` is not empty. Add CASCADE to drop all that it holds.", name);
  }
  if (file_) HEARTH_RETURN_IF_ERROR(file_->RemoveDatabase(name));
  for (const TablePtr& table : tables) tables_.erase(table->key);
  databases_.erase(name);
  return tables;
}

std::string Metastore::NewViewSpace() {
  const std::lock_guard lock(mutex_);
  // Users' names are looked up in lower case, so none can match this.
  return absl::StrCat("SESSION ", ++view_spaces_);
}

void Metastore::DropViewSpace(const std::string& space) {
  const std::lock_guard lock(mutex_);
  for (const TablePtr& view : List(space)) tables_.erase(view->key);
}

TablePtr Metastore::Find(const TableKey& key) const {
  const std::lock_guard lock(mutex_);
  const auto found = tables_.find(key);
  return found == tables_.end() ? nullptr : found->second;
}

std::vector<TablePtr> Metastore::List(const std::string& database) const {
  std::vector<TablePtr> tables;
  for (auto it = tables_.lower_bound({database, ""}); it != tables_.end() && it->first.database == database; ++it) {
    tables.push_back(it->second);
  }
  return tables;
}

std::vector<TablePtr> Metastore::TablesIn(const std::string& database) const {
  const std::lock_guard lock(mutex_);
  return List(database);
}

Status Metastore::Store(const TableKey& old_key, Table table) {
  if (!table.is_temporary()) {
    HEARTH_RETURN_IF_ERROR(CheckDatabase(table.key.database));
    if (file_) HEARTH_RETURN_IF_ERROR(file_->ReplaceTable(old_key, &table));
  }
  tables_.erase(old_key);
  const TablePtr stored = std::make_shared<const Table>(std::move(table));
  tables_[stored->key] = stored;
  return OkStatus();
}

Status Metastore::Put(Table table) {
  const std::lock_guard lock(mutex_);
  const TableKey key = table.key;
  return Store(key, std::move(table));
}

Status Metastore::Update(const TableKey& key, const std::function<void(Table&)>& change) {
  const std::lock_guard lock(mutex_);
  const auto found = tables_.find(key);
  if (found == tables_.end()) return OkStatus();
  Table table = *found->second;
  change(table);
  return Store(key, std::move(table));
}

Status Metastore::Remove(const Table& table) {
  const std::lock_guard lock(mutex_);
  if (file_ && !table.is_temporary()) HEARTH_RETURN_IF_ERROR(file_->ReplaceTable(table.key, nullptr));
  tables_.erase(table.key);
  return OkStatus();
}

Metastore::Claim::Claim(Metastore& metastore, std::set<TableKey> keys) : metastore_(metastore), keys_(std::move(keys)) {
  std::unique_lock lock(metastore_.mutex_);
  metastore_.claim_released_.wait(lock, [&] {
    return std::ranges::none_of(keys_, [&](const TableKey& key) { return metastore_.claimed_.contains(key); });
  });
  metastore_.claimed_.insert_range(keys_);
}

Metastore::Claim::~Claim() {
  const std::lock_guard lock(metastore_.mutex_);
  for (const TableKey& key : keys_) metastore_.claimed_.erase(key);
  metastore_.claim_released_.notify_all();
}

}  // namespace hearth
