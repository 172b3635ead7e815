#pragma once

#include <compare>
#include <mutex>
#include <set>

#include "master/catalog/catalog.h"
#include "master/sql/commands.h"

namespace hearth {

inline constexpr std::string_view kCatalogName = "spark_catalog";
inline constexpr std::string_view kDefaultDatabase = "default";
inline constexpr std::string_view kGlobalViewDatabase = "global_temp";
inline constexpr std::string_view kSystemDatabase = "system";

struct Database {
  std::string name;
  std::string comment;
  std::string location;  // The folder of its managed tables.
  ast::Properties properties;
};

// Both parts are in lower case. A session's temporary views have a database of their own, which no user can name.
struct TableKey {
  std::string database;
  std::string name;

  auto operator<=>(const TableKey&) const = default;
};

// What ANALYZE TABLE found.
struct ColumnAnalysis {
  Value min;
  Value max;
  int64_t nulls = 0;
  int64_t distinct = 0;
  int64_t average_length = 0;
  int64_t max_length = 0;
};

struct TableAnalysis {
  int64_t bytes = 0;
  std::optional<int64_t> rows;
  std::map<std::string, ColumnAnalysis> columns;
};

// A value that is costly to make, shared by the copies of whatever holds it. Thread-safe.
template <typename T>
class Memo {
 public:
  // Null at first.
  std::shared_ptr<const T> Get() const {
    const std::lock_guard lock(slot_->mutex);
    return slot_->value;
  }
  void Set(std::shared_ptr<const T> value) const {
    const std::lock_guard lock(slot_->mutex);
    slot_->value = std::move(value);
  }

 private:
  struct Slot {
    std::mutex mutex;
    std::shared_ptr<const T> value;
  };
  std::shared_ptr<Slot> slot_ = std::make_shared<Slot>();
};

// The tables and views that a plan was made from, directly or not, each with the time at which it was created.
using TableVersions = std::map<TableKey, int64_t>;

struct ViewPlan {
  PlanPtr plan;
  TableVersions made_from;
};

// The plans that were cached by way of a view's name. Copies share one list. Thread-safe.
class CachedPlans {
 public:
  void Add(const PlanPtr& plan) const;
  // Without those that nothing holds any more.
  Plans Get() const;

 private:
  struct List {
    std::mutex mutex;
    std::vector<std::weak_ptr<const Plan>> plans;
  };
  std::shared_ptr<List> list_ = std::make_shared<List>();
};

// The query behind a view.
struct ViewQuery {
  std::string sql;                     // Empty for the view of a DataFrame, whose `latest` never changes.
  std::string database;                // The one that was current when the view was made.
  ast::Identifiers columns;            // The query's own names for the view's columns.
  std::set<TableKey> temporary_views;  // Those that it read when it was made. It sees no others.
  ast::RelationPtr parsed;             // Null in a view that was loaded from disk.
  Memo<ViewPlan> latest;
  CachedPlans cached;
};

// A table or a view. Immutable once it is in the metastore.
struct Table {
  enum class Kind : uint8_t { kManaged, kExternal, kView };

  TableKey key;
  Kind kind = Kind::kExternal;
  ast::ViewScope scope = ast::ViewScope::kLasting;
  std::vector<ast::ColumnDefinition> columns;  // Partition columns come last.
  std::optional<std::string> comment;
  ast::Properties properties;
  int64_t created_micros = 0;
  std::optional<TableAnalysis> analysis;
  SourceSpec source;  // With no schema.
  Memo<Source> opened;
  ViewQuery view;

  bool is_view() const { return kind == Kind::kView; }
  bool is_temporary() const { return scope != ast::ViewScope::kLasting; }
  bool is_in_database_server() const { return source.format == "jdbc"; }
  // The folder or file of its data; empty if it has none.
  std::string location() const { return source.paths.empty() ? "" : source.paths[0]; }
  // "MANAGED", "EXTERNAL" or "VIEW".
  std::string_view KindName() const;
  // {"spark_catalog", "db", "sales"}, {"global_temp", "v"} or {"v"}.
  ast::Name FullName() const;
  std::string QuotedName() const { return ast::QuoteName(FullName()); }
  Schema schema() const;
  // In any case. Null if there is none.
  const ast::ColumnDefinition* FindColumn(std::string_view name) const;
  bool IsPartitionColumn(std::string_view name) const;
};
using TablePtr = std::shared_ptr<const Table>;

std::optional<Table::Kind> ParseTableKind(std::string_view name);
std::vector<ast::ColumnDefinition> ColumnDefinitionsOf(const Schema& schema);
// Text that ParseDataType reads back, whatever the fields are named.
std::string TypeToDdl(const Type& type);

}  // namespace hearth
