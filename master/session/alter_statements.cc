#include <algorithm>

#include "master/cache/cache_manager.h"
#include "master/catalog/folders.h"
#include "master/session/names.h"
#include "master/session/partitions.h"
#include "master/session/statements.h"

namespace hearth::statements {
namespace {

using Action = ast::AlterTable::Action;

constexpr ErrorClass kWrongObjectType{"WRONG_COMMAND_FOR_OBJECT_TYPE", "42809", ErrorKind::kAnalysis};
constexpr ErrorClass kPartitionNotFound{"PARTITIONS_NOT_FOUND", "428FT", ErrorKind::kAnalysis};

Status CheckObjectType(const Table& table, std::string_view verb, bool view_named) {
  if (table.is_temporary() || table.is_view() == view_named) return OkStatus();
  const std::string_view kind = table.is_view() ? "VIEW" : "TABLE";
  return SqlError(kWrongObjectType, "{} is a {}. Use {} {} instead.", table.QuotedName(), kind, verb, kind);
}

// Its files stay where they are, so that one change of the catalog does it all.
Status Rename(const Request& request, const Table& table, const ast::Name& new_name) {
  Metastore& metastore = request.session().metastore();
  HEARTH_ASSIGN_OR_RETURN(const TableKey key, table.is_temporary() ? KeyOf(request.session(), new_name, table.scope)
                                                                   : KeyInDatabase(new_name, table.key.database));
  if (!table.is_temporary()) HEARTH_RETURN_IF_ERROR(CheckLastingName(key.name));
  if (key.database != table.key.database) {
    return SqlError(kUnsupportedFeature, "{} cannot move to another database.", table.QuotedName());
  }
  const Metastore::Claim claim(metastore, {table.key, key});
  if (const TablePtr other = metastore.Find(key)) return TableAlreadyExists(*other);
  return metastore.Update(table.key, [&](Table& changed) { changed.key = key; });
}

Status AddColumns(const std::vector<ast::ColumnDefinition>& columns, Table& table) {
  if (table.is_in_database_server() || table.source.format == "text") {
    return SqlError(kUnsupportedFeature, "Columns cannot be added to a {} table.", table.source.format);
  }
  // Spark would show the default in rows that are already there.
  if (std::ranges::any_of(columns, [](const auto& column) { return column.default_sql || !column.field.nullable; })) {
    return SqlError(kUnsupportedFeature, "An added column cannot have DEFAULT or NOT NULL. Add it, then SET DEFAULT.");
  }
  table.columns.insert_range(table.columns.end() - std::ssize(table.source.partition_columns), columns);
  table.opened = {};
  return OkStatus();
}

Status ChangeColumn(const ast::AlterTable& alter, Table& table) {
  const ast::ColumnDefinition& change = alter.columns[0];
  HEARTH_ASSIGN_OR_RETURN(const ast::ColumnDefinition* found, GetColumn(table, change.field.name));
  ast::ColumnDefinition& column = table.columns[found - table.columns.data()];
  if (alter.action == Action::kCommentOnColumn) column.comment = change.comment;
  if (alter.action == Action::kSetColumnDefault) column.default_sql = change.default_sql;
  return OkStatus();
}

Status SetLocation(const std::string& location, Table& table) {
  if (table.is_in_database_server() || location.empty()) {
    return SqlError(kUnsupportedFeature, "SET LOCATION needs a table of files and a path.");
  }
  table.source.paths = {AbsoluteLocation(location)};
  // The folder is the user's, so DROP TABLE must leave it alone.
  table.kind = Table::Kind::kExternal;
  table.analysis.reset();
  table.opened = {};
  return OkStatus();
}

void ChangeProperties(const ast::AlterTable& alter, Table& table) {
  for (const auto& [key, value] : alter.properties) {
    const bool set = alter.action == Action::kSetProperties;
    if (key == "comment") {
      table.comment = set ? std::optional(value) : std::nullopt;
    } else if (set) {
      table.properties[key] = value;
    } else {
      table.properties.erase(key);
    }
  }
}

Status ChangeDefinition(const Request& request, const ast::AlterTable& alter, const TableKey& key) {
  Metastore& metastore = request.session().metastore();
  const Metastore::Claim claim(metastore, {key});
  const TablePtr old = metastore.Find(key);
  if (!old) return TableNotFound(request.session(), alter.name);
  Table table = *old;
  if (alter.action == Action::kAddColumns) {
    HEARTH_RETURN_IF_ERROR(AddColumns(alter.columns, table));
  } else if (alter.action == Action::kSetLocation) {
    HEARTH_RETURN_IF_ERROR(SetLocation(alter.location, table));
  } else if (!alter.columns.empty()) {
    HEARTH_RETURN_IF_ERROR(ChangeColumn(alter, table));
  }
  ChangeProperties(alter, table);
  HEARTH_RETURN_IF_ERROR(CheckColumns(request, table));
  HEARTH_RETURN_IF_ERROR(metastore.Put(std::move(table)));
  if (alter.action == Action::kAddColumns || alter.action == Action::kSetLocation) ReleaseCaches(request, *old);
  return OkStatus();
}

// Partitions are whatever folders the table has, so there is nothing to add, only caches to bring up to date.
Status ChangePartitions(const Request& request, const ast::AlterTable& alter, const Table& table) {
  if (table.is_in_database_server()) return SqlError(kUnsupportedFeature, "A jdbc table has no partition folders.");
  request.engine().caches().RefreshLocation(table.location());
  if (alter.action != Action::kDropPartitions) {
    for (const ast::PartitionSpec& spec : alter.partitions) {
      HEARTH_RETURN_IF_ERROR(PartitionValues(request, table, spec).status());
    }
    return OkStatus();
  }
  if (table.kind != Table::Kind::kManaged) {
    return SqlError(kUnsupportedFeature, "{} is external. Move the partition's folder away to drop it.",
                    table.QuotedName());
  }
  for (const ast::PartitionSpec& spec : alter.partitions) {
    HEARTH_ASSIGN_OR_RETURN(const std::vector<std::string> present, ListPartitions(request, table, spec));
    if (present.empty() && !alter.lenient) {
      return SqlError(kPartitionNotFound, "{} has no such partition. SHOW PARTITIONS lists them.", table.QuotedName());
    }
  }
  for (const ast::PartitionSpec& spec : alter.partitions)
    HEARTH_RETURN_IF_ERROR(DeletePartitions(request, table, spec));
  return OkStatus();
}

}  // namespace

Status Run(const Request& request, const ast::AlterTable& alter) {
  HEARTH_ASSIGN_OR_RETURN(const TablePtr table, GetTable(request.session(), alter.name));
  HEARTH_RETURN_IF_ERROR(CheckObjectType(*table, "ALTER", alter.view));
  if (alter.action == Action::kRename) return Rename(request, *table, alter.new_name);
  if (alter.properties.empty()) {
    HEARTH_RETURN_IF_ERROR(GetTableWithData(request.session(), alter.name, "This ALTER").status());
  }
  if (alter.action == Action::kRecoverPartitions || !alter.partitions.empty()) {
    return ChangePartitions(request, alter, *table);
  }
  return ChangeDefinition(request, alter, table->key);
}

Status DiscardTable(const Request& request, const Table& table) {
  ReleaseCaches(request, table);
  // As in Spark, dropping the view of a DataFrame unpersists the frame, though replacing it does not.
  if (table.is_view() && table.view.sql.empty()) {
    request.engine().caches().Uncache(table.view.latest.Get()->plan, request.eval(), /*cascade=*/false);
  }
  return table.kind == Table::Kind::kManaged ? RemoveFolder(table.location()) : OkStatus();
}

Status Run(const Request& request, const ast::DropTable& drop) {
  Metastore& metastore = request.session().metastore();
  HEARTH_ASSIGN_OR_RETURN(TablePtr table, FindTable(request.session(), drop.name));
  std::optional<Metastore::Claim> claim;
  if (table) {
    claim.emplace(metastore, std::set{table->key});
    table = metastore.Find(table->key);
  }
  if (!table) return drop.if_exists ? OkStatus() : TableNotFound(request.session(), drop.name);
  HEARTH_RETURN_IF_ERROR(CheckObjectType(*table, "DROP", drop.view));
  HEARTH_RETURN_IF_ERROR(metastore.Remove(*table));
  return DiscardTable(request, *table);
}

}  // namespace hearth::statements
