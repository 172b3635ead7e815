#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "common/base/shared_errors.h"
#include "common/column/builder.h"
#include "common/functions/coercion.h"
#include "common/plan/fingerprint.h"
#include "master/catalog/folders.h"
#include "master/catalog/table_scan.h"
#include "master/session/names.h"
#include "master/session/resolver.h"
#include "master/session/statements.h"
#include "master/sql/parser.h"

namespace hearth::statements {
namespace {

using ast::ColumnDefinition;

constexpr ErrorClass kInvalidDefinition{"INVALID_TABLE_DEFINITION", "42601", ErrorKind::kAnalysis};
constexpr ErrorClass kInvalidDefault{"INVALID_DEFAULT_VALUE", "42623", ErrorKind::kAnalysis};
constexpr ErrorClass kViewArity{"CREATE_VIEW_COLUMN_ARITY_MISMATCH", "21S01", ErrorKind::kAnalysis};
constexpr ErrorClass kTemporaryReference{"INVALID_TEMP_OBJ_REFERENCE", "42K0F", ErrorKind::kAnalysis};
constexpr ErrorClass kExpectedView{"EXPECT_VIEW_NOT_TABLE.NO_ALTERNATIVE", "42809", ErrorKind::kAnalysis};

Status CheckDefault(const Request& request, const Table& table, const Field& field, const std::string& sql) {
  HEARTH_ASSIGN_OR_RETURN(const ast::ExpressionPtr expression, ParseExpression(sql));
  StatusOr<ExprPtr> value = AnalyzeConstant(*expression, Resolver(request).context());
  if (value.ok()) value = BindStoreAssignment(*value, field, table.QuotedName());
  if (value.ok()) return OkStatus();
  return SqlError(kInvalidDefault, "{} cannot be the default of `{}`. {}", sql, field.name, value.status().message());
}

Status MovePartitionColumnsLast(Table& table) {
  for (std::string& name : table.source.partition_columns) {
    const ColumnDefinition* column = table.FindColumn(name);
    if (column == nullptr) {
      return SqlError(kColumnNotInTable, "The partition column `{}` is not in {}.", name, table.QuotedName());
    }
    name = column->field.name;
    const auto position = table.columns.begin() + (column - table.columns.data());
    std::rotate(position, position + 1, table.columns.end());
  }
  if (table.source.partition_columns.size() < table.columns.size() || table.columns.empty()) return OkStatus();
  return SqlError(kOnlyPartitionColumns, "A table cannot be partitioned by all its columns.");
}

Status SettleLocation(SourceSpec& source) {
  if (const auto path = source.options.extract("path")) source.paths.push_back(path.mapped());
  if (source.paths.size() > 1) return SqlError(kInvalidDefinition, "Give either LOCATION or the option `path`.");
  if (source.paths.empty()) return OkStatus();
  if (source.paths[0].empty()) return SqlError(kInvalidDefinition, "A LOCATION cannot be empty.");
  source.paths[0] = AbsoluteLocation(source.paths[0]);
  return OkStatus();
}

Status CopyDefinition(const Request& request, const ast::Name& like, Table& table) {
  HEARTH_ASSIGN_OR_RETURN(const TablePtr model, GetTable(request.session(), like));
  table.columns = model->columns;
  table.source.partition_columns = model->source.partition_columns;
  if (table.source.format.empty() && !model->is_in_database_server()) {
    table.source.format = model->source.format;
    table.source.options.insert_range(model->source.options);
  }
  return OkStatus();
}

// All but the folder of a managed table, and columns that are left to the source.
StatusOr<Table> DefineTable(const Request& request, const ast::CreateTable& create, const TableKey& key,
                            const PlanPtr& query) {
  Table table{.key = key,
              .scope = create.scope,
              .columns = create.columns,
              .comment = create.comment,
              .properties = create.properties,
              .created_micros = request.eval().now_micros,
              .source = create.source};
  if (!create.like.empty()) HEARTH_RETURN_IF_ERROR(CopyDefinition(request, create.like, table));
  if (table.source.format.empty()) table.source.format = request.settings().default_format;
  HEARTH_RETURN_IF_ERROR(SettleLocation(table.source));
  if (!table.columns.empty() && (query || table.is_in_database_server())) {
    return SqlError(kInvalidDefinition, "A table takes its columns from {}, so it cannot list them.",
                    query ? "the query after AS" : "the database server");
  }
  if (query) {
    for (const Attribute& attribute : query->output)
      table.columns.push_back({.field = {attribute.name, attribute.type}});
  }
  if (table.source.paths.empty() && !table.is_in_database_server()) table.kind = Table::Kind::kManaged;
  if (table.kind == Table::Kind::kManaged && (table.is_temporary() || table.columns.empty())) {
    return SqlError(kInvalidDefinition, "{} needs {}.", table.QuotedName(),
                    table.is_temporary() ? "USING and the option `path`" : "columns, a query or a LOCATION");
  }
  HEARTH_RETURN_IF_ERROR(MovePartitionColumnsLast(table));
  HEARTH_RETURN_IF_ERROR(CheckColumns(request, table));
  return table;
}

// Opening also checks the format and the options.
Status OpenNewTable(const Request& request, Table& table) {
  HEARTH_ASSIGN_OR_RETURN(SourcePtr source, OpenTable(table, request.source_context()));
  // The source may have found partition columns, which come last.
  std::vector<ColumnDefinition> columns = ColumnDefinitionsOf(source->schema());
  for (ColumnDefinition& column : columns) {
    const ColumnDefinition* declared = table.FindColumn(column.field.name);
    if (declared != nullptr && !table.is_in_database_server()) column = *declared;
  }
  table.columns = std::move(columns);
  table.source.partition_columns = source->partition_columns();
  // From now on it is opened with those columns, as it will be after a restart.
  if (!table.is_in_database_server() && !table.is_temporary()) table.opened = {};
  return OkStatus();
}

Status FillAndRecord(const Request& request, Table table, const PlanPtr& query, SaveMode mode) {
  if (query) HEARTH_RETURN_IF_ERROR(WriteNewTable(request, table, query, mode));
  HEARTH_RETURN_IF_ERROR(OpenNewTable(request, table));
  return request.session().metastore().Put(std::move(table));
}

// Gives a lasting table its folder. Returns whether that had to be made.
StatusOr<bool> ProvideFolder(const Request& request, Table& table, const Table* overwritten) {
  if (table.is_temporary()) return false;
  HEARTH_RETURN_IF_ERROR(CheckLastingName(table.key.name));
  HEARTH_ASSIGN_OR_RETURN(const Database database, request.session().metastore().GetDatabase(table.key.database));
  if (table.kind == Table::Kind::kExternal) {
    const std::string path = table.location();
    if (table.columns.empty() || path.empty() || !IsLocal(path) || IsPattern(path) || !IsMissing(path)) return false;
    HEARTH_RETURN_IF_ERROR(MakeFolder(path));
    return true;
  }
  if (overwritten != nullptr && overwritten->kind == Table::Kind::kManaged) {
    table.source.paths = overwritten->source.paths;
    return false;
  }
  if (!IsLocal(database.location)) {
    return SqlError(kUnsupportedFeature, "Managed tables need a local folder. Give {} a LOCATION.", table.QuotedName());
  }
  HEARTH_ASSIGN_OR_RETURN(table.source.paths.emplace_back(), MakeUnusedFolder(database.location, table.key.name));
  return true;
}

// `old` is what it replaces, or null. That stays whole unless all goes well.
Status Establish(const Request& request, Table table, const PlanPtr& query, SaveMode mode, const Table* old) {
  HEARTH_ASSIGN_OR_RETURN(const bool new_folder, ProvideFolder(request, table, query ? old : nullptr));
  const std::string location = table.location();
  const TableKey key = table.key;
  if (IsEmptyFolder(location)) mode = SaveMode::kAppend;
  if (const Status status = FillAndRecord(request, std::move(table), query, mode); !status.ok()) {
    Metastore& metastore = request.session().metastore();
    // Its files may have taken effect, and it with them.
    const TablePtr recorded = metastore.Find(key);
    const bool took_effect = recorded && recorded->created_micros == request.eval().now_micros;
    if (took_effect && old != nullptr) ReleaseCaches(request, *old);
    if (took_effect && (old != nullptr || !metastore.Remove(*recorded).ok())) return status;
    if (new_folder) RemoveFolder(location).IgnoreError();
    return status;
  }
  if (old == nullptr) return OkStatus();
  const bool left_its_folder =
      old->kind == Table::Kind::kManaged && !(location + "/").starts_with(old->location() + "/");
  if (left_its_folder) return DiscardTable(request, *old);
  ReleaseCaches(request, *old);
  return OkStatus();
}

Status Append(const Request& request, const ast::CreateTable& create, const Table& table) {
  const SourceSpec& given = create.source;
  const bool same_partitions =
      std::ranges::equal(given.partition_columns, table.source.partition_columns,
                         [](const auto& a, const auto& b) { return absl::EqualsIgnoreCase(a, b); });
  if ((!given.format.empty() && given.format != table.source.format) ||
      (!given.partition_columns.empty() && !same_partitions)) {
    return SqlError(kInvalidDefinition,
                    "The format and partition columns must be those of {}, which DESCRIBE EXTENDED shows.",
                    table.QuotedName());
  }
  return InsertInto(request, table, {.query = create.query, .by_name = true});
}

Status SetViewColumns(const ast::CreateView& create, const Attributes& output, Table& view) {
  if (!create.columns.empty() && create.columns.size() != output.size()) {
    return SqlError(kViewArity, "The view {} lists {} columns, and its query gives {}.", view.QuotedName(),
                    create.columns.size(), output.size());
  }
  view.columns = ColumnDefinitionsOf(SchemaOf(output));
  for (size_t i = 0; i < create.columns.size(); ++i) {
    view.columns[i].field.name = create.columns[i].field.name;
    view.columns[i].comment = create.columns[i].comment;
  }
  for (const Attribute& attribute : output) view.view.columns.push_back(attribute.name);
  return OkStatus();
}

StatusOr<Table> DefineView(const Request& request, const ast::CreateView& create, const TableKey& key,
                           ast::ViewScope scope) {
  Table view{.key = key,
             .kind = Table::Kind::kView,
             .scope = scope,
             .comment = create.comment,
             .properties = create.properties,
             .created_micros = request.eval().now_micros,
             .view = {.sql = create.sql, .database = request.session().current_database()}};
  // A DataFrame's plan is fixed now, so it may read the view that it replaces.
  const Resolver resolver(request, create.sql.empty() ? nullptr : &view);
  AnalysisContext context = resolver.context();
  context.seeds_of = [&](int64_t plan_id) { return request.session().SeedsOf(plan_id); };
  HEARTH_ASSIGN_OR_RETURN(const PlanPtr plan, Analyze(*create.query, context));
  HEARTH_RETURN_IF_ERROR(SetViewColumns(create, plan->output, view));
  view.view.latest.Set(std::make_shared<const ViewPlan>(NameLikeView(plan, view), resolver.read()));
  if (create.sql.empty()) return view;
  HEARTH_RETURN_IF_ERROR(CheckNoDuplicateColumns(view.schema(), request.settings()));
  view.view.parsed = create.query;
  view.view.temporary_views = resolver.temporary_views();
  if (view.is_temporary()) return view;
  HEARTH_RETURN_IF_ERROR(CheckLastingName(key.name));
  if (view.view.temporary_views.empty()) return view;
  return SqlError(kTemporaryReference, "The lasting view {} cannot read the temporary view `{}`.", view.QuotedName(),
                  view.view.temporary_views.begin()->name);
}

bool GiveSameRows(const Table& a, const Table& b) {
  const std::shared_ptr<const ViewPlan> first = a.view.latest.Get();
  const std::shared_ptr<const ViewPlan> second = b.view.latest.Get();
  Fingerprinter fingerprinter;
  return first && second && fingerprinter.Of(first->plan) == fingerprinter.Of(second->plan);
}

Status PutView(const Request& request, const ast::CreateView& create, const TableKey& key, ast::ViewScope scope) {
  Metastore& metastore = request.session().metastore();
  const Metastore::Claim claim(metastore, {key});
  const TablePtr old = metastore.Find(key);
  if (old && create.mode == SaveMode::kIgnore) return OkStatus();
  if (old && create.mode != SaveMode::kOverwrite) return TableAlreadyExists(*old);
  if (old && !old->is_view() && !old->is_temporary()) {
    return SqlError(kExpectedView, "{} is a table, so a view cannot replace it.", old->QuotedName());
  }
  HEARTH_ASSIGN_OR_RETURN(Table view, DefineView(request, create, key, scope));
  if (old && create.must_exist) {
    view.comment = old->comment;
    view.properties = old->properties;
  }
  const bool unchanged = old && GiveSameRows(*old, view);
  if (unchanged) view.view.cached = old->view.cached;
  HEARTH_RETURN_IF_ERROR(metastore.Put(std::move(view)));
  if (old && !unchanged) ReleaseCaches(request, *old);
  return OkStatus();
}

}  // namespace

Status CheckColumns(const Request& request, const Table& table) {
  HEARTH_RETURN_IF_ERROR(CheckNoDuplicateColumns(table.schema(), request.settings()));
  for (const ColumnDefinition& column : table.columns) {
    if (column.default_sql) HEARTH_RETURN_IF_ERROR(CheckDefault(request, table, column.field, *column.default_sql));
  }
  return OkStatus();
}

Status Run(const Request& request, const ast::CreateTable& create) {
  const SourceSpec& source = create.source;
  if (create.scope != ast::ViewScope::kLasting && !create.columns.empty() && !create.query && source.paths.empty() &&
      source.options.empty()) {  // With no path there are no files, and so no rows.
    Schema schema;
    for (const ColumnDefinition& column : create.columns)
      schema.push_back({column.field.name, WithoutCharLengths(column.field.type)});
    const ast::RelationPtr rows = ast::MakeRelation(ast::LocalRelation{schema, BatchFromRows(schema, {})});
    return Run(request,
               ast::CreateView{.name = create.name, .mode = create.mode, .scope = create.scope, .query = rows});
  }
  Metastore& metastore = request.session().metastore();
  HEARTH_ASSIGN_OR_RETURN(const TableKey key, KeyOf(request.session(), create.name, create.scope));
  std::optional<Metastore::Claim> claim(std::in_place, metastore, std::set{key});
  const TablePtr old = metastore.Find(key);
  if (old && create.mode == SaveMode::kIgnore) return OkStatus();
  if (old && (create.mode == SaveMode::kErrorIfExists || (old->is_view() && !old->is_temporary()))) {
    return TableAlreadyExists(*old);
  }
  if (old && create.mode == SaveMode::kAppend) {
    claim.reset();
    return Append(request, create, *old);
  }
  PlanPtr query;
  if (create.query) {
    HEARTH_ASSIGN_OR_RETURN(query, request.Analyze(create.query));
  }
  HEARTH_ASSIGN_OR_RETURN(Table table, DefineTable(request, create, key, query));
  return Establish(request, std::move(table), query, create.mode, old.get());
}

Status Run(const Request& request, const ast::CreateView& create) {
  if (create.must_exist) {
    HEARTH_ASSIGN_OR_RETURN(const TablePtr old, GetTable(request.session(), create.name));
    return PutView(request, create, old->key, old->scope);
  }
  HEARTH_ASSIGN_OR_RETURN(const TableKey key, KeyOf(request.session(), create.name, create.scope));
  return PutView(request, create, key, create.scope);
}

}  // namespace hearth::statements
