#include "master/session/names.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_join.h"
#include "common/base/nearest.h"
#include "common/base/shared_errors.h"

namespace hearth {
namespace {

constexpr ErrorClass kTooManyParts{"REQUIRES_SINGLE_PART_NAMESPACE", "42K05", ErrorKind::kAnalysis};
constexpr ErrorClass kQualifiedTempView{"TEMP_VIEW_NAME_TOO_MANY_NAME_PARTS", "428EK", ErrorKind::kParse};
constexpr ErrorClass kInvalidName{"INVALID_SCHEMA_OR_RELATION_NAME", "42602", ErrorKind::kAnalysis};
constexpr ErrorClass kExpectedTable{"EXPECT_TABLE_NOT_VIEW.NO_ALTERNATIVE", "42809", ErrorKind::kAnalysis};
constexpr ErrorClass kTempViewExists{"TEMP_TABLE_OR_VIEW_ALREADY_EXISTS", "42P07", ErrorKind::kAnalysis};
constexpr ErrorClass kColumnNotFound{"COLUMN_NOT_FOUND", "42703", ErrorKind::kAnalysis};
constexpr size_t kSuggestions = 3;

StatusOr<std::string> DatabaseName(std::span<const std::string> parts, std::string_view current) {
  if (!parts.empty() && absl::EqualsIgnoreCase(parts[0], kCatalogName)) parts = parts.subspan(1);
  if (parts.size() <= 1) return absl::AsciiStrToLower(parts.empty() ? current : parts[0]);
  return SqlError(kTooManyParts, "The only catalog is {}, and a database's name has one part, unlike {}.", kCatalogName,
                  ast::QuoteName({parts.begin(), parts.end()}));
}

std::string Suggest(std::string_view name, const std::vector<std::string>& candidates) {
  if (candidates.empty()) return "";
  return absl::StrCat(" The nearest names are `", absl::StrJoin(NearestNames(name, candidates, kSuggestions), "`, `"),
                      "`.");
}

}  // namespace

StatusOr<std::string> DatabaseNameOf(const Session& session, const ast::Name& name) {
  return DatabaseName(name, session.current_database());
}

StatusOr<Database> GetDatabase(const Session& session, const ast::Name& name) {
  HEARTH_ASSIGN_OR_RETURN(const std::string database, DatabaseNameOf(session, name));
  return session.metastore().GetDatabase(database);
}

StatusOr<TableKey> KeyInDatabase(const ast::Name& name, std::string_view database) {
  if (name.empty()) return SqlError(kInvalidName, "A table needs a name.");
  HEARTH_ASSIGN_OR_RETURN(std::string named, DatabaseName(std::span(name).first(name.size() - 1), database));
  return TableKey{std::move(named), absl::AsciiStrToLower(name.back())};
}

StatusOr<TableKey> KeyOf(const Session& session, const ast::Name& name, ast::ViewScope scope) {
  if (scope == ast::ViewScope::kLasting) return KeyInDatabase(name, session.current_database());
  if (name.size() != 1) {
    return SqlError(kQualifiedTempView, "A temporary view's name has one part, unlike {}.", ast::QuoteName(name));
  }
  return TableKey{scope == ast::ViewScope::kGlobal ? std::string(kGlobalViewDatabase) : session.view_space(),
                  absl::AsciiStrToLower(name[0])};
}

Status CheckLastingName(std::string_view name) {
  const auto fits = [](char c) { return absl::ascii_isalnum(c) || c == '_' || !absl::ascii_isascii(c); };
  if (!name.empty() && std::ranges::all_of(name, fits)) return OkStatus();
  return SqlError(kInvalidName, "`{}` cannot name a table or schema. Use only letters, digits and _.", name);
}

StatusOr<TablePtr> FindTable(const Session& session, const ast::Name& name) {
  HEARTH_ASSIGN_OR_RETURN(const TableKey key, KeyOf(session, name, ast::ViewScope::kLasting));
  TablePtr view = name.size() == 1 ? session.metastore().Find({session.view_space(), key.name}) : nullptr;
  return view ? view : session.metastore().Find(key);
}

StatusOr<TablePtr> GetTable(const Session& session, const ast::Name& name) {
  HEARTH_ASSIGN_OR_RETURN(TablePtr table, FindTable(session, name));
  if (!table) return TableNotFound(session, name);
  return table;
}

StatusOr<TablePtr> GetTableWithData(const Session& session, const ast::Name& name, std::string_view statement) {
  HEARTH_ASSIGN_OR_RETURN(TablePtr table, GetTable(session, name));
  if (!table->is_view()) return table;
  return SqlError(kExpectedTable, "{} expects a table but {} is a view.", statement, table->QuotedName());
}

StatusOr<std::vector<TablePtr>> VisibleTables(const Session& session, const ast::Name& database) {
  HEARTH_ASSIGN_OR_RETURN(const std::string name, DatabaseNameOf(session, database));
  if (name != kGlobalViewDatabase) HEARTH_RETURN_IF_ERROR(session.metastore().GetDatabase(name).status());
  std::vector<TablePtr> tables = session.metastore().TablesIn(name);
  tables.append_range(session.metastore().TablesIn(session.view_space()));
  return tables;
}

Status TableNotFound(const Session& session, const ast::Name& name) {
  std::vector<std::string> candidates;
  for (const TablePtr& table :
       VisibleTables(session, {name.begin(), name.end() - 1}).value_or(std::vector<TablePtr>())) {
    candidates.push_back(table->key.name);
  }
  return SqlError(kTableNotFound, "The table or view {} cannot be found.{}", ast::QuoteName(name),
                  Suggest(name.back(), candidates));
}

Status TableAlreadyExists(const Table& table) {
  return SqlError(table.is_temporary() ? kTempViewExists : kTableExists,
                  "{} already exists. Choose another name, or drop or replace it.", table.QuotedName());
}

StatusOr<const ast::ColumnDefinition*> GetColumn(const Table& table, std::string_view name) {
  if (const ast::ColumnDefinition* column = table.FindColumn(name)) return column;
  std::vector<std::string> candidates;
  for (const ast::ColumnDefinition& column : table.columns) candidates.push_back(column.field.name);
  return SqlError(kColumnNotFound, "{} has no column `{}`.{}", table.QuotedName(), name, Suggest(name, candidates));
}

Status CheckNoDuplicateColumns(const Schema& schema, const Settings& settings) {
  std::set<std::string> names;
  for (const Field& field : schema) {
    if (!names.insert(settings.case_sensitive ? field.name : absl::AsciiStrToLower(field.name)).second) {
      return SqlError(kColumnExists, "The column `{}` already exists. Give one of them another name.", field.name);
    }
  }
  return OkStatus();
}

}  // namespace hearth
