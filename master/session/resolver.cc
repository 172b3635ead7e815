#include "master/session/resolver.h"

#include <algorithm>

#include "absl/hash/hash.h"
#include "master/cache/cache_manager.h"
#include "master/catalog/table_scan.h"
#include "master/history/history.h"
#include "master/session/names.h"
#include "master/session/results.h"
#include "master/session/system_tables.h"
#include "master/sql/parser.h"

namespace hearth {
namespace {

constexpr ErrorClass kRecursiveView{"RECURSIVE_VIEW", "42K0H", ErrorKind::kAnalysis};
constexpr ErrorClass kViewsTooDeep{"VIEW_EXCEED_MAX_NESTED_DEPTH", "54K00", ErrorKind::kAnalysis};
constexpr ErrorClass kFixedOption{"UNSUPPORTED_FEATURE.TABLE_OPERATION", "0A000", ErrorKind::kAnalysis};
constexpr int kMaxViewDepth = 100;
constexpr std::string_view kFileFormats[] = {"parquet", "orc", "csv", "json", "xml", "text"};

Status Recursive(const Table& view) {
  return SqlError(kRecursiveView, "The view {} would be defined in terms of itself.", view.QuotedName());
}

// Whether the query's own text decides which column comes where, so that no change to a table can.
bool ListsItsColumns(const ast::Relation& query) {
  const auto is_star = [](const ast::ExpressionPtr& column) { return column->kind == ast::ExpressionKind::kStar; };
  if (const ast::Select* select = query.As<ast::Select>()) {
    if (std::ranges::none_of(select->columns, is_star)) return true;
  }
  return !query.inputs.empty() &&
         std::ranges::all_of(query.inputs, [](const ast::RelationPtr& input) { return ListsItsColumns(*input); });
}

// What the query calls the view's columns today. Another version may have spelt an automatic name in another way.
ast::Identifiers NamesInQuery(const ast::Relation& query, const Attributes& output, const Table& view) {
  ast::Identifiers names = view.view.columns;
  if (output.size() != names.size() || !ListsItsColumns(query)) return names;
  for (size_t i = 0; i < names.size(); ++i) {
    if (names[i].contains('(') && !std::ranges::contains(output, names[i], &Attribute::name)) names[i] = output[i].name;
  }
  return names;
}

// Whether the query still gives what it gave when the view was made.
bool HasViewColumns(const Attributes& output, const ast::Identifiers& names, const Table& view) {
  return std::ranges::equal(output, names, {}, &Attribute::name) &&
         std::ranges::equal(SchemaOf(output), view.schema(), {}, &Field::type, &Field::type);
}

ast::RelationPtr SelectViewColumns(const PlanPtr& query, const ast::Identifiers& names, const Table& view) {
  ast::Select select;
  for (size_t i = 0; i < view.columns.size(); ++i) {
    select.columns.push_back(ast::Cast(ast::ColumnRef({names[i]}), view.columns[i].field.type));
  }
  return ast::MakeRelation(std::move(select), {ast::MakeRelation(ast::Resolved{query})});
}

// Tells the history what a source is called, if `plan` is all of one. `table` is null for format.`path`.
void RecordName(QueryRecord* record, const ast::Name& name, const Table* table, const PlanPtr& plan) {
  if (record == nullptr) return;
  const auto passes_on = [](const NamedExpr& column) { return column.expr->is_column(); };
  const Plan* node = plan.get();
  while (node->As<Project>() && std::ranges::all_of(node->As<Project>()->columns, passes_on))
    node = node->input().get();
  const Scan* scan = node->As<Scan>();
  if (!scan || scan->output.size() != plan->output.size()) return;
  // Without the catalog, which is always the same.
  TableName known = TableName::Of({name.begin() + (name.size() == 3 ? 1 : 0), name.end()});
  known.temporary = table != nullptr && table->scope != ast::ViewScope::kLasting && name.size() == 1;
  known.takes_options = table != nullptr && !table->is_view();
  record->NameSource(absl::HashOf(scan->source->Identity()), std::move(known));
}

}  // namespace

PlanPtr NameLikeView(const PlanPtr& query, const Table& view) {
  if (std::ranges::equal(query->output, view.schema(), {}, &Attribute::name, &Field::name)) return query;
  Project project;
  for (size_t i = 0; i < view.columns.size(); ++i) {
    project.columns.push_back(NameExpr(view.columns[i].field.name, MakeColumnRef(query->output[i])));
  }
  return MakePlan(std::move(project), {query});
}

Resolver::Resolver(const Request& request, const Table* new_view)
    : request_(request), view_(new_view), database_(request.session().current_database()) {}

Resolver::Resolver(const Resolver& outer, const Table& view)
    : request_(outer.request_), outer_(&outer), view_(&view), database_(view.view.database) {}

AnalysisContext Resolver::context() const {
  return {.catalog = *this,
          .settings = request_.settings(),
          .eval = request_.eval(),
          .cores = request_.engine().cores(),
          .user = "hearth",
          .run = [this](const PlanPtr& plan) -> StatusOr<ValueRows> {
            HEARTH_ASSIGN_OR_RETURN(const ResultTable result, request_.Collect(plan));
            return RowsOf(result.rows);
          },
          .seeds_of =
              [&session = request_.session()](int64_t plan_id) {
                return session.HasFixedSeeds(plan_id) ? std::optional(session.SeedsOf(plan_id)) : std::nullopt;
              }};
}

TablePtr Resolver::Find(const ast::Name& name, const TableKey& key) const {
  const Session& session = request_.session();
  const TableKey temporary{session.view_space(), key.name};
  const bool may_be_temporary =
      name.size() == 1 && (outer_ == nullptr || view_->view.temporary_views.contains(temporary));
  const TablePtr view = may_be_temporary ? session.metastore().Find(temporary) : nullptr;
  return view ? view : session.metastore().Find(key);
}

StatusOr<ResolvedTable> Resolver::Resolve(const ast::Name& name, const Options& options) const {
  HEARTH_ASSIGN_OR_RETURN(const TableKey key, KeyInDatabase(name, database_));
  TablePtr table = Find(name, key);
  if (!table) return ResolveOutsideMetastore(name, key, options);
  if (table->is_temporary()) temporary_views_.insert(table->key);
  if (!options.empty() && !table->is_view()) {
    // Its password is for its own server.
    if (table->is_in_database_server() && options.contains("url")) {
      return SqlError(kFixedOption, "The option `url` of {} cannot be changed for one query.", table->QuotedName());
    }
    Table with_options = *table;
    with_options.opened = {};
    for (const auto& [option, value] : options) with_options.source.options[option] = value;
    table = std::make_shared<const Table>(std::move(with_options));
  }
  HEARTH_ASSIGN_OR_RETURN(PlanPtr plan, PlanOf(*table));
  if (options.empty()) RecordName(request_.record(), table->FullName(), table.get(), plan);
  return ResolvedTable{table->FullName(), std::move(plan)};
}

StatusOr<ResolvedTable> Resolver::ResolveOutsideMetastore(const ast::Name& name, const TableKey& key,
                                                          const Options& options) const {
  if (key.database == kSystemDatabase) {
    HEARTH_ASSIGN_OR_RETURN(const ResultTable rows, ReadSystemTable(request_.engine(), key.name));
    return ResolvedTable{name, MakePlan(Values{AttributesOf(rows.schema), rows.rows})};
  }
  if (name.size() != 2 || !std::ranges::contains(kFileFormats, key.database)) {
    return TableNotFound(request_.session(), name);
  }
  const SourceSpec spec{.format = key.database, .options = options, .paths = {name[1]}};
  HEARTH_ASSIGN_OR_RETURN(SourcePtr source, OpenSource(spec, request_.source_context()));
  PlanPtr plan = ScanSource(std::move(source));
  if (options.empty()) RecordName(request_.record(), name, nullptr, plan);
  return ResolvedTable{name, std::move(plan)};
}

StatusOr<PlanPtr> Resolver::PlanOf(const Table& table) const {
  read_[table.key] = table.created_micros;
  if (!table.is_view()) return ScanTable(table, request_.source_context());
  std::shared_ptr<const ViewPlan> latest = table.view.latest.Get();
  if (table.view.sql.empty()) return latest->plan;
  HEARTH_RETURN_IF_ERROR(CheckNotRecursive(table));
  // A new analysis draws new seeds and reads the clock again, so it could miss the view's cache.
  if (!latest || !IsStillCached(*latest)) {
    const Resolver inside(*this, table);
    HEARTH_ASSIGN_OR_RETURN(PlanPtr plan, inside.AnalyzeView(table));
    latest = std::make_shared<const ViewPlan>(std::move(plan), inside.read_);
    table.view.latest.Set(latest);
  }
  if (view_ != nullptr && latest->made_from.contains(view_->key)) return Recursive(*view_);
  read_.insert_range(latest->made_from);
  return latest->plan;
}

bool Resolver::IsStillCached(const ViewPlan& view) const {
  for (const auto& [key, created_micros] : view.made_from) {
    const TablePtr table = request_.session().metastore().Find(key);
    if (!table || table->created_micros != created_micros) return false;
  }
  return request_.engine().caches().Lookup(view.plan, request_.eval()).has_value();
}

Status Resolver::CheckNotRecursive(const Table& view) const {
  int depth = 0;
  for (const Resolver* scope = this; scope != nullptr; scope = scope->outer_) {
    if (scope->view_ != nullptr && scope->view_->key == view.key) return Recursive(view);
    ++depth;
  }
  if (depth <= kMaxViewDepth) return OkStatus();
  return SqlError(kViewsTooDeep, "Views are nested more than {} deep at {}.", kMaxViewDepth, view.QuotedName());
}

StatusOr<PlanPtr> Resolver::AnalyzeView(const Table& view) const {
  ast::RelationPtr query = view.view.parsed;
  if (!query) {
    HEARTH_ASSIGN_OR_RETURN(query, ParseQuery(view.view.sql));
  }
  StatusOr<PlanPtr> plan = Analyze(*query, context());
  if (plan.ok()) {
    const ast::Identifiers names = NamesInQuery(*query, (*plan)->output, view);
    if (!HasViewColumns((*plan)->output, names, view))
      plan = Analyze(*SelectViewColumns(*plan, names, view), context());
  }
  if (plan.ok()) return NameLikeView(*plan, view);
  if (outer_->outer_ != nullptr) return plan;
  return AppendToMessage(plan.status(), absl::StrCat(" (in the view ", view.QuotedName(), ")"));
}

}  // namespace hearth
