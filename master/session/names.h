#pragma once

#include "master/catalog/metastore.h"
#include "master/session/session.h"

namespace hearth {

// What the names that users write stand for in a session.

// An empty name means the current database. It need not exist.
StatusOr<std::string> DatabaseNameOf(const Session& session, const ast::Name& name);
StatusOr<Database> GetDatabase(const Session& session, const ast::Name& name);

// Where a table or view of that name and scope would be.
StatusOr<TableKey> KeyOf(const Session& session, const ast::Name& name, ast::ViewScope scope);
// The same for a lasting one or a global view, with `database` for a name that has none.
StatusOr<TableKey> KeyInDatabase(const ast::Name& name, std::string_view database);
// Fails unless it is fit to be the name of a folder.
Status CheckLastingName(std::string_view name);

// A temporary view hides a table of the same name. Null if there is neither.
StatusOr<TablePtr> FindTable(const Session& session, const ast::Name& name);
StatusOr<TablePtr> GetTable(const Session& session, const ast::Name& name);
// For `statement`, which cannot work on a view.
StatusOr<TablePtr> GetTableWithData(const Session& session, const ast::Name& name, std::string_view statement);
// What a listing of the database holds: its tables, and then the session's temporary views.
StatusOr<std::vector<TablePtr>> VisibleTables(const Session& session, const ast::Name& database);

// With the nearest names.
Status TableNotFound(const Session& session, const ast::Name& name);
Status TableAlreadyExists(const Table& table);
StatusOr<const ast::ColumnDefinition*> GetColumn(const Table& table, std::string_view name);
Status CheckNoDuplicateColumns(const Schema& schema, const Settings& settings);

}  // namespace hearth
