#include "master/session/cache_adoption.h"

#include "master/cache/cache_entry.h"
#include "master/engine/cache_records.h"
#include "master/session/names.h"

namespace hearth {

Status AdoptCaches(SessionManager& sessions, Engine& engine, const std::string& path) {
  const auto recache = [&](const CacheOrigin& origin, const std::string& name,
                           StorageLevel level) -> StatusOr<std::shared_ptr<CacheEntry>> {
    const std::shared_ptr<Session> session = sessions.NewSession();
    // Those that only the master's flags can set are refused.
    for (const auto& [key, value] : origin.settings) session->settings().Set(key, value).IgnoreError();
    const Cancellation cancellation;
    const Request request(session, cancellation);
    const ast::RelationPtr table = ast::MakeRelation(ast::Table{.name = {origin.table.begin(), origin.table.end()}});
    HEARTH_RETURN_IF_ERROR(request.Persist(table, level, name));
    HEARTH_ASSIGN_OR_RETURN(const PlanPtr plan, request.Analyze(table));
    return engine.caches().Find(plan, request.eval());
  };
  return engine.cache_records().Open(path, recache);
}

void RecordCache(const Request& request, const ast::Relation& relation, const PlanPtr& plan) {
  const ast::Table* named = relation.As<ast::Table>();
  if (named == nullptr || named->identifier || !named->options.empty()) return;
  const TablePtr table = FindTable(request.session(), named->name).value_or(nullptr);
  const std::shared_ptr<CacheEntry> entry = request.engine().caches().Find(plan, request.eval());
  if (!table || table->is_temporary() || !entry) return;
  const ast::Name name = table->FullName();
  CacheOrigin origin{.table = {name.begin(), name.end()}};
  for (const auto& [key, value] : request.session().settings().Assigned()) {
    if (RedactSetting(key, value) == value) origin.settings[key] = value;
  }
  // The default is the machine's, which may change.
  origin.settings["spark.sql.session.timeZone"] = request.settings().time_zone;
  request.engine().cache_records().Track(entry, std::move(origin));
}

}  // namespace hearth
