#pragma once

#include "common/sources/writer.h"
#include "master/sql/ast.h"

// Statements, from SQL text or from a client's calls.
namespace hearth::ast {

using Properties = std::map<std::string, std::string, std::less<>>;
// PARTITION (day = 'mon', hour). A column that is given no value has a null pointer.
using PartitionSpec = std::vector<std::pair<std::string, ExpressionPtr>>;

struct Query {
  RelationPtr relation;
};

enum class ExplainMode : uint8_t { kSimple, kExtended, kCodegen, kCost, kFormatted, kAnalyze };

struct Statement;

struct Explain {
  std::shared_ptr<const Statement> statement;
  ExplainMode mode = ExplainMode::kSimple;
};

// With no key it lists the settings, and with no value it shows one.
struct Set {
  std::optional<std::string> key;
  std::optional<std::string> value;
  bool verbose = false;
};

struct Reset {
  std::optional<std::string> key;
};

struct CacheTable {
  Name name;
  bool lazy = false;
  Options options;
  RelationPtr query;  // May be null.
  std::string sql;    // The query's text.
};

struct UncacheTable {
  Name name;
  bool if_exists = false;
};

struct ClearCache {};

struct RefreshTable {
  Name name;
};

struct RefreshPath {
  std::string path;
};

struct UseDatabase {
  Name name;
};

struct CreateDatabase {
  Name name;
  bool if_not_exists = false;
  std::string comment;
  std::optional<std::string> location;
  Properties properties;
};

struct AlterDatabase {
  Name name;
  std::optional<std::string> location;
  Properties properties;
};

struct DropDatabase {
  Name name;
  bool if_exists = false;
  bool cascade = false;
};

struct ColumnDefinition {
  Field field;
  std::optional<std::string> comment;
  std::optional<std::string> default_sql;
};

enum class ViewScope : uint8_t { kLasting, kSession, kGlobal };

// Also DataFrameWriter.saveAsTable, which alone uses kAppend, and CREATE TEMPORARY VIEW ... USING.
struct CreateTable {
  Name name;
  SaveMode mode = SaveMode::kErrorIfExists;
  ViewScope scope = ViewScope::kLasting;
  std::vector<ColumnDefinition> columns;
  SourceSpec source;  // With no schema. No format means the default one; LOCATION is its one path.
  std::optional<std::string> comment;
  Properties properties;
  RelationPtr query;  // May be null.
  Name like;          // CREATE TABLE ... LIKE.
};

struct CreateView {
  Name name;
  SaveMode mode = SaveMode::kErrorIfExists;  // kOverwrite for OR REPLACE.
  ViewScope scope = ViewScope::kSession;
  RelationPtr query;
  std::string sql;                        // Empty for the view of a DataFrame.
  std::vector<ColumnDefinition> columns;  // Without types.
  std::optional<std::string> comment;
  Properties properties;
  bool must_exist = false;  // ALTER VIEW ... AS.
};

struct DropTable {
  Name name;
  bool view = false;
  bool if_exists = false;
};

struct Insert {
  Name name;
  RelationPtr query;
  bool overwrite = false;
  bool by_name = false;
  Identifiers columns;
  PartitionSpec partition;
  bool if_partition_absent = false;
  Options options;  // For this write, over the table's own.
};

// FROM source INSERT ... INSERT ...
struct MultiInsert {
  std::vector<Insert> inserts;
};

// DataFrameWriter.save and INSERT OVERWRITE DIRECTORY.
struct Save {
  RelationPtr query;
  SourceSpec target;  // With no schema. No format means the default one.
  SaveMode mode = SaveMode::kErrorIfExists;
};

struct TruncateTable {
  Name name;
  PartitionSpec partition;
};

struct AlterTable {
  enum class Action : uint8_t {
    kRename,
    kAddColumns,
    kCommentOnColumn,
    kSetColumnDefault,
    kSetProperties,
    kUnsetProperties,
    kSetLocation,
    kAddPartitions,
    kDropPartitions,
    kRecoverPartitions,
  };
  Name name;
  Action action = Action::kRename;
  bool view = false;
  bool lenient = false;  // IF EXISTS or IF NOT EXISTS.
  Name new_name;
  std::vector<ColumnDefinition> columns;
  Properties properties;
  std::string location;
  std::vector<PartitionSpec> partitions;
};

struct AnalyzeTable {
  Name name;
  bool whole_database = false;  // ANALYZE TABLES, where `name` is the database's or empty.
  bool no_scan = false;
  bool all_columns = false;
  Identifiers columns;
};

struct Show {
  enum class What : uint8_t {
    kCatalogs,
    kDatabases,
    kCurrentDatabase,
    kTables,
    kViews,
    kColumns,
    kPartitions,
    kProperties,
    kCreateTable,
    kFunctions,
    kUserFunctions,
  };
  What what = What::kTables;
  Name name;                           // Of the database or table, if any.
  std::optional<std::string> pattern;  // For kProperties, one key.
  PartitionSpec partition;
};

struct Describe {
  enum class What : uint8_t { kTable, kDatabase, kFunction, kQuery };
  What what = What::kTable;
  Name name;
  bool extended = false;
  Name column;
  RelationPtr query;
};

using StatementNode =
    std::variant<Query, Explain, Set, Reset, CacheTable, UncacheTable, ClearCache, RefreshTable, RefreshPath,
                 UseDatabase, CreateDatabase, AlterDatabase, DropDatabase, CreateTable, CreateView, DropTable, Insert,
                 MultiInsert, Save, TruncateTable, AlterTable, AnalyzeTable, Show, Describe>;

struct Statement {
  StatementNode node;

  template <typename Node>
  const Node* As() const {
    return std::get_if<Node>(&node);
  }
};

}  // namespace hearth::ast
