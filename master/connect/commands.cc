// Catalog calls, views and writes.
#include "master/connect/client_session.h"
#include "master/connect/errors.h"
#include "master/connect/translator.h"
#include "master/session/catalog_calls.h"
#include "master/sql/parser.h"

namespace hearth::connect {
namespace {

using catalog_calls::OptionalText;

template <typename Message>
OptionalText PatternOf(const Message& message) {
  return message.has_pattern() ? OptionalText(message.pattern()) : std::nullopt;
}

template <typename Message>
OptionalText DatabaseOf(const Message& message) {
  return message.has_db_name() ? OptionalText(message.db_name()) : std::nullopt;
}

StatusOr<ResultTable> Answer(const StatusOr<bool>& yes) {
  if (!yes.ok()) return yes.status();
  return SingleValue("value", TypeId::kBoolean, Value::Integer(*yes));
}

StatusOr<ResultTable> NoAnswer(const Status& status) {
  HEARTH_RETURN_IF_ERROR(status);
  return ResultTable{};
}

template <typename Node>
StatusOr<ResultTable> ExecuteOn(const Request& request, std::string_view name, Node node) {
  HEARTH_ASSIGN_OR_RETURN(node.name, ParseMultipartName(name));
  return request.Execute({std::move(node)});
}

SaveMode SaveModeOf(pb::WriteOperation::SaveMode mode) {
  switch (mode) {
    case pb::WriteOperation::SAVE_MODE_APPEND:
      return SaveMode::kAppend;
    case pb::WriteOperation::SAVE_MODE_OVERWRITE:
      return SaveMode::kOverwrite;
    case pb::WriteOperation::SAVE_MODE_IGNORE:
      return SaveMode::kIgnore;
    default:
      return SaveMode::kErrorIfExists;
  }
}

Status NoLayoutControl() { return SqlError(kUnsupportedFeature, "Hearth does not write with sortBy or clusterBy."); }

StatusOr<ast::CreateTable> TableDefinition(const pb::WriteOperationV2& write) {
  if (!write.clustering_columns().empty()) return NoLayoutControl();
  ast::CreateTable table;
  HEARTH_ASSIGN_OR_RETURN(table.source, MakeSourceSpec(write.provider(), write.options(), {}));
  for (const pb::Option& property : write.table_properties()) table.properties[property.key()] = property.value();
  for (const pb::Expression& column : write.partitioning_columns()) {
    if (!column.has_unresolved_attribute()) return SqlError(kUnsupportedFeature, "Hearth partitions by columns only.");
    table.source.partition_columns.push_back(column.unresolved_attribute().unparsed_identifier());
  }
  return table;
}

}  // namespace

StatusOr<ResultTable> Translator::CallCatalog(const pb::Catalog& call) {
  namespace calls = catalog_calls;
  switch (call.cat_type_case()) {
    case pb::Catalog::kCurrentCatalog:
      return SingleValue("value", TypeId::kString, Value::Text("spark_catalog"));
    case pb::Catalog::kSetCurrentCatalog:
      return NoAnswer(calls::SetCurrentCatalog(call.set_current_catalog().catalog_name()));
    case pb::Catalog::kListCatalogs:
      return calls::ListCatalogs(PatternOf(call.list_catalogs()));
    case pb::Catalog::kCurrentDatabase:
      return SingleValue("value", TypeId::kString, Value::Text(request_.session().current_database()));
    case pb::Catalog::kSetCurrentDatabase:
      return ExecuteOn(request_, call.set_current_database().db_name(), ast::UseDatabase{});
    case pb::Catalog::kListDatabases:
      return calls::ListDatabases(request_, PatternOf(call.list_databases()));
    case pb::Catalog::kGetDatabase:
      return calls::GetDatabase(request_, call.get_database().db_name());
    case pb::Catalog::kDatabaseExists:
      return Answer(calls::DatabaseExists(request_, call.database_exists().db_name()));
    case pb::Catalog::kListTables:
      return calls::ListTables(request_, DatabaseOf(call.list_tables()), PatternOf(call.list_tables()));
    case pb::Catalog::kGetTable:
      return calls::GetTable(request_, call.get_table().table_name(), DatabaseOf(call.get_table()));
    case pb::Catalog::kTableExists:
      return Answer(calls::TableExists(request_, call.table_exists().table_name(), DatabaseOf(call.table_exists())));
    case pb::Catalog::kListColumns:
      return calls::ListColumns(request_, call.list_columns().table_name(), DatabaseOf(call.list_columns()));
    case pb::Catalog::kListFunctions:
      return calls::ListFunctions(PatternOf(call.list_functions()));
    case pb::Catalog::kGetFunction:
      return calls::GetFunction(call.get_function().function_name());
    case pb::Catalog::kFunctionExists:
      return Answer(calls::FunctionExists(call.function_exists().function_name()));
    case pb::Catalog::kDropTempView:
      return Answer(calls::DropTempView(request_, call.drop_temp_view().view_name(), /*global=*/false));
    case pb::Catalog::kDropGlobalTempView:
      return Answer(calls::DropTempView(request_, call.drop_global_temp_view().view_name(), /*global=*/true));
    case pb::Catalog::kRecoverPartitions:
      return ExecuteOn(request_, call.recover_partitions().table_name(),
                       ast::AlterTable{.action = ast::AlterTable::Action::kRecoverPartitions});
    case pb::Catalog::kIsCached:
      return Answer(calls::IsCached(request_, call.is_cached().table_name()));
    case pb::Catalog::kCacheTable: {
      const pb::CacheTable& cache = call.cache_table();
      const StorageLevel level =
          cache.has_storage_level() ? StorageLevelFromProto(cache.storage_level()) : StorageLevel{};
      return NoAnswer(calls::CacheTable(request_, cache.table_name(), level));
    }
    case pb::Catalog::kUncacheTable:
      return ExecuteOn(request_, call.uncache_table().table_name(), ast::UncacheTable{});
    case pb::Catalog::kClearCache:
      return request_.Execute({ast::ClearCache{}});
    case pb::Catalog::kRefreshTable:
      return ExecuteOn(request_, call.refresh_table().table_name(), ast::RefreshTable{});
    case pb::Catalog::kRefreshByPath:
      return request_.Execute({ast::RefreshPath{call.refresh_by_path().path()}});
    default:
      return SqlError(kInvalidPlan, "A catalog call is missing.");
  }
}

// The frame that createTable() returns is the call itself, so only its first use creates the table.
StatusOr<ast::RelationPtr> Translator::CreateTable(const pb::Relation& relation) {
  const pb::CreateTable& call = relation.catalog().create_table();
  const std::string id = absl::StrCat("table ", relation.common().plan_id(), " ", call.table_name());
  if (ast::RelationPtr created = session_.FindRelation(id)) return created;

  ast::CreateTable table;
  HEARTH_ASSIGN_OR_RETURN(table.name, ParseMultipartName(call.table_name()));
  HEARTH_ASSIGN_OR_RETURN(table.source, MakeSourceSpec(call.source(), call.options(), {}));
  if (call.has_path()) table.source.paths = {call.path()};
  if (call.has_description()) table.comment = call.description();
  if (call.has_schema()) {
    HEARTH_ASSIGN_OR_RETURN(const Schema schema, SchemaFromProto(call.schema()));
    for (const Field& field : schema) table.columns.push_back({field});
  }
  HEARTH_RETURN_IF_ERROR(request_.Execute({table}).status());
  ast::RelationPtr created = ast::MakeRelation(ast::Table{std::move(table.name)});
  if (relation.common().has_plan_id()) session_.PutRelation(id, created);
  return created;
}

StatusOr<ast::StatementNode> Translator::Command(const pb::Command& command) {
  if (command.has_create_dataframe_view()) return Command(command.create_dataframe_view());
  if (command.has_write_operation()) return Command(command.write_operation());
  if (command.has_write_operation_v2()) return Command(command.write_operation_v2());
  return SqlError(kInvalidPlan, "A command is missing.");
}

StatusOr<ast::StatementNode> Translator::Command(const pb::CreateDataFrameViewCommand& view) {
  ast::CreateView node{.mode = view.replace() ? SaveMode::kOverwrite : SaveMode::kErrorIfExists,
                       .scope = view.is_global() ? ast::ViewScope::kGlobal : ast::ViewScope::kSession};
  HEARTH_ASSIGN_OR_RETURN(node.name, ParseMultipartName(view.name()));
  HEARTH_ASSIGN_OR_RETURN(node.query, Relation(view.input()));
  return node;
}

StatusOr<ast::StatementNode> Translator::Command(const pb::WriteOperation& write) {
  if (!write.sort_column_names().empty() || !write.clustering_columns().empty()) return NoLayoutControl();
  HEARTH_ASSIGN_OR_RETURN(ast::RelationPtr query, Relation(write.input()));
  std::vector<std::string> paths;
  if (write.has_path()) paths.push_back(write.path());
  HEARTH_ASSIGN_OR_RETURN(SourceSpec target, MakeSourceSpec(write.source(), write.options(), std::move(paths)));
  target.partition_columns = Strings(write.partitioning_columns());
  const SaveMode mode = SaveModeOf(write.mode());
  if (!write.has_table()) return ast::Save{std::move(query), std::move(target), mode};

  HEARTH_ASSIGN_OR_RETURN(ast::Name name, ParseMultipartName(write.table().table_name()));
  if (write.table().save_method() == pb::WriteOperation::SaveTable::TABLE_SAVE_METHOD_SAVE_AS_TABLE) {
    return ast::CreateTable{.name = std::move(name), .mode = mode, .source = std::move(target), .query = query};
  }
  if (!target.partition_columns.empty() || !target.options.empty()) {
    return SqlError(kUnsupportedFeature, "insertInto() uses the table's own partitioning and options, and no others.");
  }
  return ast::Insert{.name = std::move(name), .query = query, .overwrite = mode == SaveMode::kOverwrite};
}

StatusOr<ast::StatementNode> Translator::Command(const pb::WriteOperationV2& write) {
  using Write = pb::WriteOperationV2;
  HEARTH_ASSIGN_OR_RETURN(ast::CreateTable table, TableDefinition(write));
  HEARTH_ASSIGN_OR_RETURN(table.name, ParseMultipartName(write.table_name()));
  HEARTH_ASSIGN_OR_RETURN(table.query, Relation(write.input()));
  switch (write.mode()) {
    case Write::MODE_CREATE:
      return table;
    case Write::MODE_REPLACE:
      HEARTH_RETURN_IF_ERROR(catalog_calls::GetTable(request_, write.table_name(), std::nullopt).status());
      [[fallthrough]];
    case Write::MODE_CREATE_OR_REPLACE:
      table.mode = SaveMode::kOverwrite;
      return table;
    case Write::MODE_APPEND:
      if (!write.options().empty()) return SqlError(kUnsupportedFeature, "append() uses the table's own options.");
      return ast::Insert{.name = std::move(table.name), .query = std::move(table.query), .by_name = true};
    default:
      return SqlError(kUnsupportedFeature, "Hearth's writeTo() can create, replace and append, but not overwrite.");
  }
}

}  // namespace hearth::connect
