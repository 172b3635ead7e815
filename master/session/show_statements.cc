#include "master/catalog/table_text.h"
#include "master/session/names.h"
#include "master/session/partitions.h"
#include "master/session/results.h"
#include "master/session/statements.h"

namespace hearth::statements {
namespace {

using What = ast::Show::What;

constexpr ErrorClass kShowTemporary{"UNSUPPORTED_SHOW_CREATE_TABLE.ON_TEMPORARY_VIEW", "0A000", ErrorKind::kAnalysis};

ResultTable ShowNames(std::string_view column, const std::vector<std::string>& names,
                      const std::optional<std::string>& pattern = std::nullopt) {
  ResultRows rows;
  for (const std::string& name : names) {
    if (MatchesPattern(name, pattern)) rows.push_back(TextRow({name}));
  }
  return MakeResult(absl::StrCat(column, " STRING NOT NULL"), rows);
}

ResultTable ShowDatabases(const Request& request, const ast::Show& show) {
  std::vector<std::string> names;
  for (const Database& database : request.session().metastore().Databases()) names.push_back(database.name);
  return ShowNames("namespace", names, show.pattern);
}

ResultTable ShowFunctions(const Request& request, const ast::Show& show) {
  std::vector<std::string> names;
  for (const auto& [name, function] : request.eval().functions->all()) {
    if (function.bind && show.what == What::kFunctions) names.push_back(name);
  }
  return ShowNames("function", names, show.pattern);
}

StatusOr<ResultTable> ShowTables(const Request& request, const ast::Show& show) {
  HEARTH_ASSIGN_OR_RETURN(const std::vector<TablePtr> tables, VisibleTables(request.session(), show.name));
  const bool views = show.what == What::kViews;
  ResultRows rows;
  for (const TablePtr& table : tables) {
    if ((views && !table->is_view() && !table->is_temporary()) || !MatchesPattern(table->key.name, show.pattern))
      continue;
    rows.push_back({TextValue(table->scope == ast::ViewScope::kSession ? "" : table->key.database),
                    TextValue(table->key.name), BooleanValue(table->is_temporary())});
  }
  return MakeResult(absl::StrCat("namespace STRING NOT NULL, ", views ? "viewName" : "tableName",
                                 " STRING NOT NULL, isTemporary BOOLEAN NOT NULL"),
                    rows);
}

ResultTable ShowProperties(const Table& table, const std::optional<std::string>& wanted) {
  ast::Properties properties = ShownProperties(table.properties);
  for (const auto& [key, value] : ShownOptions(table)) properties["option." + key] = value;
  if (wanted)
    properties.try_emplace(*wanted, absl::StrCat("Table ", table.QuotedName(), " does not have property: ", *wanted));
  ResultRows rows;
  for (const auto& [key, value] : properties) {
    if (!wanted || key == *wanted) rows.push_back(TextRow({key, value}));
  }
  return MakeResult("key STRING NOT NULL, value STRING NOT NULL", rows);
}

StatusOr<ResultTable> ShowAboutTable(const Request& request, const ast::Show& show) {
  HEARTH_ASSIGN_OR_RETURN(const TablePtr table, GetTable(request.session(), show.name));
  if (show.what == What::kProperties) return ShowProperties(*table, show.pattern);
  if (show.what == What::kPartitions) {
    HEARTH_ASSIGN_OR_RETURN(const std::vector<std::string> names, ListPartitions(request, *table, show.partition));
    return ShowNames("partition", names);
  }
  if (show.what == What::kColumns) {
    std::vector<std::string> names;
    for (const ast::ColumnDefinition& column : table->columns) names.push_back(column.field.name);
    return ShowNames("col_name", names);
  }
  if (table->is_temporary()) return SqlError(kShowTemporary, "{} is a temporary view.", table->QuotedName());
  return ShowNames("createtab_stmt", {CreateStatementOf(*table)});
}

}  // namespace

StatusOr<ResultTable> Run(const Request& request, const ast::Show& show) {
  switch (show.what) {
    case What::kCatalogs:
      return ShowNames("catalog", {std::string(kCatalogName)}, show.pattern);
    case What::kDatabases:
      return ShowDatabases(request, show);
    case What::kCurrentDatabase:
      return MakeResult("catalog STRING NOT NULL, namespace STRING NOT NULL",
                        {TextRow({kCatalogName, request.session().current_database()})});
    case What::kTables:
    case What::kViews:
      return ShowTables(request, show);
    case What::kFunctions:
    case What::kUserFunctions:
      return ShowFunctions(request, show);
    default:
      return ShowAboutTable(request, show);
  }
}

}  // namespace hearth::statements
