#include "master/catalog/folders.h"
#include "master/session/names.h"
#include "master/session/statements.h"

namespace hearth::statements {
namespace {

constexpr ErrorClass kDropDefault{"UNSUPPORTED_FEATURE.DROP_DATABASE", "0A000", ErrorKind::kAnalysis};
constexpr ErrorClass kEmptyLocation{"INVALID_EMPTY_LOCATION", "42K05", ErrorKind::kIllegalArgument};

StatusOr<std::string> DatabaseLocation(const std::string& written) {
  if (written.empty()) return SqlError(kEmptyLocation, "A LOCATION cannot be empty.");
  return AbsoluteLocation(written);
}

}  // namespace

Status Run(const Request& request, const ast::UseDatabase& use) {
  HEARTH_ASSIGN_OR_RETURN(const Database database, GetDatabase(request.session(), use.name));
  request.session().set_current_database(database.name);
  return OkStatus();
}

Status Run(const Request& request, const ast::CreateDatabase& create) {
  Metastore& metastore = request.session().metastore();
  HEARTH_ASSIGN_OR_RETURN(const std::string name, DatabaseNameOf(request.session(), create.name));
  HEARTH_RETURN_IF_ERROR(CheckLastingName(name));
  HEARTH_ASSIGN_OR_RETURN(
      const std::string location,
      DatabaseLocation(create.location.value_or(absl::StrCat(metastore.warehouse(), "/", name, ".db"))));
  const Status status = metastore.CreateDatabase({name, create.comment, location, create.properties});
  return create.if_not_exists && HasClass(status, kDatabaseExists) ? OkStatus() : status;
}

Status Run(const Request& request, const ast::AlterDatabase& alter) {
  HEARTH_ASSIGN_OR_RETURN(Database database, GetDatabase(request.session(), alter.name));
  HEARTH_ASSIGN_OR_RETURN(database.location, DatabaseLocation(alter.location.value_or(database.location)));
  for (const auto& [key, value] : alter.properties) database.properties[key] = value;
  return request.session().metastore().AlterDatabase(std::move(database));
}

Status Run(const Request& request, const ast::DropDatabase& drop) {
  const StatusOr<Database> database = GetDatabase(request.session(), drop.name);
  if (!database.ok())
    return drop.if_exists && HasClass(database.status(), kDatabaseNotFound) ? OkStatus() : database.status();
  if (database->name == kDefaultDatabase) return SqlError(kDropDefault, "The default database cannot be dropped.");
  HEARTH_ASSIGN_OR_RETURN(const std::vector<TablePtr> tables,
                          request.session().metastore().DropDatabase(database->name, drop.cascade));
  Status status;
  for (const TablePtr& table : tables) status.Update(DiscardTable(request, *table));
  // The folder may also hold files that are not ours.
  RemoveFolderIfEmpty(database->location);
  return status;
}

}  // namespace hearth::statements
