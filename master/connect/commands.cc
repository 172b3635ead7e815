// Catalog calls and views.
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

}  // namespace hearth::connect
