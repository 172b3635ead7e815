#include "master/session/catalog_calls.h"

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "common/functions/builtins.h"
#include "master/catalog/folders.h"
#include "master/session/names.h"
#include "master/session/results.h"
#include "master/session/statements.h"
#include "master/sql/parser.h"

namespace hearth::catalog_calls {
namespace {

constexpr ErrorClass kCatalogNotFound{"CATALOG_NOT_FOUND", "42P08", ErrorKind::kAnalysis};

constexpr std::string_view kDatabaseColumns = "name STRING, catalog STRING, description STRING, locationUri STRING";
constexpr std::string_view kTableColumns =
    "name STRING, catalog STRING, namespace ARRAY<STRING>, description STRING, tableType STRING, isTemporary BOOLEAN";
constexpr std::string_view kFunctionColumns =
    "name STRING, catalog STRING, namespace ARRAY<STRING>, description STRING, className STRING, isTemporary BOOLEAN";

StatusOr<ast::Name> TableName(std::string_view name, const OptionalText& database) {
  if (database) return ast::Name{*database, std::string(name)};
  return ParseMultipartName(name);
}

StatusOr<TablePtr> GetNamedTable(const Request& request, std::string_view name, const OptionalText& database) {
  HEARTH_ASSIGN_OR_RETURN(const ast::Name parts, TableName(name, database));
  return hearth::GetTable(request.session(), parts);
}

StatusOr<ast::RelationPtr> RelationNamed(std::string_view name) {
  HEARTH_ASSIGN_OR_RETURN(ast::Name parts, ParseMultipartName(name));
  return ast::MakeRelation(ast::Table{.name = std::move(parts)});
}

ResultRow DatabaseRow(const Database& database) {
  return TextRow({database.name, kCatalogName, database.comment, LocationAsUrl(database.location)});
}

ResultRow TableRow(const Table& table) {
  const bool temporary = table.is_temporary();
  return {TextValue(table.key.name),
          temporary ? Value() : TextValue(kCatalogName),
          Value::List(table.scope == ast::ViewScope::kSession ? ResultRow{} : TextRow({table.key.database})),
          TextOrNull(table.comment),
          TextValue(temporary ? "TEMPORARY" : table.KindName()),
          BooleanValue(temporary)};
}

ResultRow FunctionRow(std::string_view name, const Function& function) {
  return {TextValue(name), Value(), Value(), TextValue(function.doc.doc), Value(), BooleanValue(true)};
}

}  // namespace

StatusOr<ResultTable> ListCatalogs(const OptionalText& pattern) {
  ResultRows rows;
  if (MatchesPattern(kCatalogName, pattern)) rows.push_back({TextValue(kCatalogName), Value()});
  return MakeResult("name STRING, description STRING", rows);
}

Status SetCurrentCatalog(std::string_view name) {
  if (absl::EqualsIgnoreCase(name, kCatalogName)) return OkStatus();
  return SqlError(kCatalogNotFound, "There is no catalog `{}`, only {}.", name, kCatalogName);
}

StatusOr<ResultTable> ListDatabases(const Request& request, const OptionalText& pattern) {
  ResultRows rows;
  for (const Database& database : request.session().metastore().Databases()) {
    if (MatchesPattern(database.name, pattern)) rows.push_back(DatabaseRow(database));
  }
  return MakeResult(kDatabaseColumns, rows);
}

StatusOr<ResultTable> GetDatabase(const Request& request, std::string_view name) {
  HEARTH_ASSIGN_OR_RETURN(const ast::Name parts, ParseMultipartName(name));
  HEARTH_ASSIGN_OR_RETURN(const Database database, hearth::GetDatabase(request.session(), parts));
  return MakeResult(kDatabaseColumns, {DatabaseRow(database)});
}

StatusOr<bool> DatabaseExists(const Request& request, std::string_view name) { return GetDatabase(request, name).ok(); }

StatusOr<ResultTable> ListTables(const Request& request, const OptionalText& database, const OptionalText& pattern) {
  HEARTH_ASSIGN_OR_RETURN(const ast::Name parts, database ? ParseMultipartName(*database) : ast::Name{});
  HEARTH_ASSIGN_OR_RETURN(const std::vector<TablePtr> tables, VisibleTables(request.session(), parts));
  ResultRows rows;
  for (const TablePtr& table : tables) {
    if (MatchesPattern(table->key.name, pattern)) rows.push_back(TableRow(*table));
  }
  return MakeResult(kTableColumns, rows);
}

StatusOr<ResultTable> GetTable(const Request& request, std::string_view name, const OptionalText& database) {
  HEARTH_ASSIGN_OR_RETURN(const TablePtr table, GetNamedTable(request, name, database));
  return MakeResult(kTableColumns, {TableRow(*table)});
}

StatusOr<bool> TableExists(const Request& request, std::string_view name, const OptionalText& database) {
  HEARTH_ASSIGN_OR_RETURN(const ast::Name parts, TableName(name, database));
  return FindTable(request.session(), parts).value_or(nullptr) != nullptr;
}

StatusOr<ResultTable> ListColumns(const Request& request, std::string_view table, const OptionalText& database) {
  HEARTH_ASSIGN_OR_RETURN(const TablePtr found, GetNamedTable(request, table, database));
  ResultRows rows;
  for (const auto& [field, comment, default_sql] : found->columns) {
    rows.push_back({TextValue(field.name), TextOrNull(comment), TextValue(field.type.ToString()),
                    BooleanValue(field.nullable), BooleanValue(found->IsPartitionColumn(field.name)),
                    BooleanValue(false), BooleanValue(false)});
  }
  return MakeResult(
      "name STRING, description STRING, dataType STRING, nullable BOOLEAN, isPartition BOOLEAN, isBucket BOOLEAN,"
      " isCluster BOOLEAN",
      rows);
}

StatusOr<ResultTable> ListFunctions(const OptionalText& pattern) {
  ResultRows rows;
  for (const auto& [name, function] : Builtins().all()) {
    if (function.bind && MatchesPattern(name, pattern)) rows.push_back(FunctionRow(name, function));
  }
  return MakeResult(kFunctionColumns, rows);
}

StatusOr<ResultTable> GetFunction(std::string_view name) {
  const std::string lower = absl::AsciiStrToLower(name);
  // Binding it gives the error, with the nearest names.
  if (!FunctionExists(lower)) return Builtins().Bind(lower, {}, {.functions = &Builtins()}).status();
  return MakeResult(kFunctionColumns, {FunctionRow(lower, *Builtins().Find(lower))});
}

bool FunctionExists(std::string_view name) {
  const Function* function = Builtins().Find(absl::AsciiStrToLower(name));
  return function != nullptr && function->bind;
}

StatusOr<bool> DropTempView(const Request& request, std::string_view name, bool global) {
  const ast::ViewScope scope = global ? ast::ViewScope::kGlobal : ast::ViewScope::kSession;
  HEARTH_ASSIGN_OR_RETURN(const TableKey key, KeyOf(request.session(), {std::string(name)}, scope));
  Metastore& metastore = request.session().metastore();
  const TablePtr view = metastore.Find(key);
  if (!view) return false;
  HEARTH_RETURN_IF_ERROR(metastore.Remove(*view));
  HEARTH_RETURN_IF_ERROR(statements::DiscardTable(request, *view));
  return true;
}

Status CacheTable(const Request& request, std::string_view name, StorageLevel level) {
  HEARTH_ASSIGN_OR_RETURN(const ast::RelationPtr table, RelationNamed(name));
  return request.Persist(table, level, std::string(name));
}

StatusOr<bool> IsCached(const Request& request, std::string_view name) {
  HEARTH_ASSIGN_OR_RETURN(const ast::RelationPtr table, RelationNamed(name));
  HEARTH_ASSIGN_OR_RETURN(const std::optional<StorageLevel> level, request.StorageLevelOf(table));
  return level.has_value();
}

}  // namespace hearth::catalog_calls
