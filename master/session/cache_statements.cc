#include "absl/strings/str_join.h"
#include "master/cache/cache_manager.h"
#include "master/catalog/folders.h"
#include "master/catalog/table_scan.h"
#include "master/session/names.h"
#include "master/session/results.h"
#include "master/session/statements.h"

namespace hearth::statements {
namespace {

constexpr ErrorClass kUnknownOption{"INVALID_OPTIONS.UNKNOWN_KEY", "42K06", ErrorKind::kAnalysis};

StatusOr<StorageLevel> LevelIn(const Options& options) {
  for (const auto& [key, value] : options) {
    if (key != "storagelevel") return SqlError(kUnknownOption, "CACHE TABLE takes `storageLevel`, not `{}`.", key);
  }
  return options.empty() ? StorageLevel{} : StorageLevel::Parse(options.begin()->second);
}

ast::RelationPtr Named(const ast::Name& name) { return ast::MakeRelation(ast::Table{.name = name}); }

StatusOr<ResultTable> CacheNamed(const Request& request, const ast::CacheTable& cache, StorageLevel level) {
  const std::string name = absl::StrJoin(cache.name, ".");
  HEARTH_ASSIGN_OR_RETURN(const std::optional<StorageLevel> earlier, request.StorageLevelOf(Named(cache.name)));
  if (!earlier) HEARTH_RETURN_IF_ERROR(request.Persist(Named(cache.name), level, name));
  if (!cache.lazy) {
    HEARTH_ASSIGN_OR_RETURN(const PlanPtr plan, request.Analyze(Named(cache.name)));
    HEARTH_RETURN_IF_ERROR(request.engine().FillCaches(plan, request.query_context()));
  }
  if (!earlier) return ResultTable{};
  // A statement has no other way to reach its reader.
  return MakeResult("warning STRING NOT NULL", {TextRow({name + " is already cached, so nothing changes."})});
}

}  // namespace

StatusOr<ResultTable> Run(const Request& request, const ast::CacheTable& cache) {
  HEARTH_ASSIGN_OR_RETURN(const StorageLevel level, LevelIn(cache.options));
  if (!cache.query) return CacheNamed(request, cache, level);
  HEARTH_RETURN_IF_ERROR(Run(request, ast::CreateView{.name = cache.name, .query = cache.query, .sql = cache.sql}));
  StatusOr<ResultTable> result = CacheNamed(request, cache, level);
  // So that the statement can be put right and run again.
  if (!result.ok()) Run(request, ast::DropTable{.name = cache.name, .view = true}).IgnoreError();
  return result;
}

Status Run(const Request& request, const ast::UncacheTable& uncache) {
  HEARTH_ASSIGN_OR_RETURN(const TablePtr table, FindTable(request.session(), uncache.name));
  const StatusOr<PlanPtr> plan = request.Analyze(Named(uncache.name));
  if (!plan.ok()) return uncache.if_exists && !table ? OkStatus() : plan.status();
  request.engine().caches().Uncache(*plan, request.eval(), /*cascade=*/table && !table->is_temporary());
  return OkStatus();
}

Status Run(const Request& request, const ast::ClearCache& /*clear*/) {
  request.engine().caches().Clear();
  return OkStatus();
}

Status Run(const Request& request, const ast::RefreshTable& refresh) {
  HEARTH_ASSIGN_OR_RETURN(const PlanPtr plan, request.Analyze(Named(refresh.name)));
  request.engine().caches().Refresh(plan, request.eval());
  HEARTH_ASSIGN_OR_RETURN(const TablePtr table, FindTable(request.session(), refresh.name));
  if (!table || !table->is_in_database_server()) return OkStatus();
  // Its columns may have changed on the server, and a cache of the old ones could not be filled.
  HEARTH_ASSIGN_OR_RETURN(const SourcePtr source, OpenSource(table->source, request.source_context()));
  if (Type::Struct(source->schema()) == Type::Struct(SchemaOf(plan->output))) return OkStatus();
  ReleaseCaches(request, *table);
  return request.session().metastore().Update(table->key, [&](Table& changed) {
    changed.columns = ColumnDefinitionsOf(source->schema());
    changed.analysis.reset();
    changed.opened = {};
  });
}

Status Run(const Request& request, const ast::RefreshPath& refresh) {
  request.engine().caches().RefreshLocation(AbsoluteLocation(refresh.path));
  return OkStatus();
}

void ReleaseCaches(const Request& request, const Table& table) {
  CacheManager& caches = request.engine().caches();
  if (table.kind == Table::Kind::kManaged) {
    caches.UncacheLocation(table.location());
  } else if (const SourcePtr source = table.opened.Get()) {
    caches.Uncache(ScanSource(source), request.eval(), /*cascade=*/!table.is_temporary());
  }
  for (const PlanPtr& plan : table.view.cached.Get()) caches.Uncache(plan, request.eval(), /*cascade=*/false);
}

}  // namespace hearth::statements
