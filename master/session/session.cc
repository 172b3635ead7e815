#include "master/session/session.h"

#include "absl/time/clock.h"
#include "common/column/builder.h"
#include "common/column/reshape.h"
#include "common/functions/builtins.h"
#include "common/functions/text/dates.h"
#include "common/memory/query_scope.h"
#include "common/rpc/log.h"
#include "common/settings/spark_keys.h"
#include "master/cache/cache_manager.h"
#include "master/catalog/metastore.h"
#include "master/history/history.h"
#include "master/session/cache_adoption.h"
#include "master/session/resolver.h"
#include "master/session/results.h"
#include "master/session/statements.h"
#include "master/sql/parser.h"

namespace hearth {
namespace {

ExplainMode EngineMode(ast::ExplainMode mode) {
  switch (mode) {
    case ast::ExplainMode::kExtended:
      return ExplainMode::kExtended;
    case ast::ExplainMode::kCost:
      return ExplainMode::kCost;
    case ast::ExplainMode::kFormatted:
      return ExplainMode::kFormatted;
    case ast::ExplainMode::kAnalyze:
      return ExplainMode::kAnalyze;
    default:
      return ExplainMode::kSimple;
  }
}

// The query that a statement runs or stores. Null if it has none.
ast::RelationPtr QueryOf(const ast::Statement& statement) {
  if (const auto* query = statement.As<ast::Query>()) return query->relation;
  return std::visit(
      [](const auto& node) -> ast::RelationPtr {
        if constexpr (requires { node.query; }) return node.query;
        return nullptr;
      },
      statement.node);
}

StatusOr<ResultTable> Run(const Request& request, const ast::Explain& explain) {
  const ast::RelationPtr query = QueryOf(*explain.statement);
  if (!query) return SqlError(kUnsupportedFeature, "EXPLAIN needs a query, or a statement that holds one.");
  if (explain.mode == ast::ExplainMode::kAnalyze && !explain.statement->As<ast::Query>()) {
    return SqlError(kUnsupportedFeature, "EXPLAIN ANALYZE runs only queries, not statements that change something.");
  }
  HEARTH_ASSIGN_OR_RETURN(const std::string text, request.Explain(query, explain.mode));
  return MakeResult("plan STRING NOT NULL", {TextRow({text})});
}

StatusOr<ResultTable> Run(const Request& request, const ast::Query& query) {
  HEARTH_ASSIGN_OR_RETURN(const PlanPtr plan, request.Analyze(query.relation));
  return request.Collect(plan);
}

StatusOr<ResultTable> AsResult(StatusOr<ResultTable> result) { return result; }
StatusOr<ResultTable> AsResult(const Status& status) {
  if (!status.ok()) return status;
  return ResultTable{};
}

StatusOr<ResultTable> RunAny(const Request& request, const ast::Statement& statement) {
  return std::visit(
      [&](const auto& node) {
        using hearth::Run;
        using statements::Run;
        return AsResult(Run(request, node));
      },
      statement.node);
}

}  // namespace

Session::Session(Engine& engine, Metastore& metastore, SettingValues initial_settings)
    : engine_(engine),
      metastore_(metastore),
      settings_(std::move(initial_settings)),
      view_space_(metastore.NewViewSpace()),
      id_(engine.history().OpenSession([this] { return settings_.Assigned(); })),
      current_database_(kDefaultDatabase) {}

Session::~Session() {
  engine_.history().CloseSession(id_);
  metastore_.DropViewSpace(view_space_);
}

std::string Session::current_database() const {
  const std::lock_guard lock(mutex_);
  return current_database_;
}

void Session::set_current_database(std::string name) {
  const std::lock_guard lock(mutex_);
  current_database_ = std::move(name);
}

uint64_t Session::SeedsOf(int64_t plan_id) const { return absl::HashOf(seed_, plan_id); }

void Session::FixSeeds(int64_t plan_id) {
  const std::lock_guard lock(mutex_);
  frames_with_fixed_seeds_.insert(plan_id);
}

bool Session::HasFixedSeeds(int64_t plan_id) const {
  const std::lock_guard lock(mutex_);
  return frames_with_fixed_seeds_.contains(plan_id);
}

StatusOr<std::unique_ptr<SessionManager>> SessionManager::Open(Engine& engine, const std::string& state_dir,
                                                               SettingValues initial_settings) {
  HEARTH_RETURN_IF_ERROR(ParseSettings(initial_settings).status());
  const auto warehouse = initial_settings.find(kWarehouseKey);
  HEARTH_ASSIGN_OR_RETURN(std::unique_ptr<Metastore> metastore,
                          Metastore::Open(state_dir, warehouse == initial_settings.end() ? "" : warehouse->second));
  initial_settings[std::string(kWarehouseKey)] = metastore->warehouse();
  return std::make_unique<SessionManager>(engine, std::move(metastore), std::move(initial_settings));
}

SessionManager::SessionManager(Engine& engine, std::unique_ptr<Metastore> metastore, SettingValues initial_settings)
    : engine_(engine), metastore_(std::move(metastore)), initial_settings_(std::move(initial_settings)) {}

SessionManager::~SessionManager() = default;

std::shared_ptr<Session> SessionManager::NewSession() {
  return std::make_shared<Session>(engine_, *metastore_, initial_settings_);
}

Request::Request(std::shared_ptr<Session> session, const Cancellation& cancellation, QueryRecord* record)
    : session_(std::move(session)),
      cancellation_(cancellation),
      record_(record),
      settings_(session_->settings().Snapshot()),
      eval_{.functions = &Builtins(),
            .time_zone = ParseTimeZone(settings_->time_zone).value_or(absl::UTCTimeZone()),
            .ansi = settings_->ansi,
            .now_micros = absl::ToUnixMicros(absl::Now()),
            .switches = SwitchesOf(*settings_)} {}

StatusOr<ast::Statement> Request::Parse(std::string_view sql, const ast::WithParameters& parameters) const {
  if (record_ != nullptr) record_->SetText(sql);
  return ParseStatement(session_->settings().Substitute(sql), parameters, eval_);
}

StatusOr<PlanPtr> Request::Analyze(const ast::RelationPtr& relation) const {
  // Listing files and inferring their schema can take long.
  PlanPtr plan;
  HEARTH_RETURN_IF_ERROR(RunCancellably(cancellation_, [&]() -> Status {
    HEARTH_ASSIGN_OR_RETURN(plan, hearth::Analyze(*relation, Resolver(*this).context()));
    return OkStatus();
  }));
  return plan;
}

StatusOr<std::unique_ptr<ResultStream>> Request::Run(const PlanPtr& plan) const {
  return engine().Run(plan, query_context());
}

StatusOr<ResultTable> Request::Collect(const PlanPtr& plan) const {
  HEARTH_ASSIGN_OR_RETURN(const std::vector<Batch> batches, engine().Collect(plan, query_context()));
  const Schema schema = SchemaOf(plan->output);
  return ResultTable{schema, batches.empty() ? BatchFromRows(schema, {}) : Concatenate(batches)};
}

StatusOr<std::string> Request::Explain(const ast::RelationPtr& relation, ast::ExplainMode mode) const {
  HEARTH_ASSIGN_OR_RETURN(const PlanPtr plan, Analyze(relation));
  return engine().Explain(plan, EngineMode(mode), query_context());
}

StatusOr<ResultTable> Request::Execute(const ast::Statement& statement) const { return RunAny(*this, statement); }

Status Request::Persist(const ast::RelationPtr& relation, StorageLevel level, std::string name) const {
  const Resolver resolver(*this);
  AnalysisContext context = resolver.context();
  context.seeds_of = [this](int64_t plan_id) {
    session_->FixSeeds(plan_id);
    return session_->SeedsOf(plan_id);
  };
  HEARTH_ASSIGN_OR_RETURN(const PlanPtr plan, hearth::Analyze(*relation, context));
  if (!engine().caches().Cache(plan, name, level, *settings_, eval_)) {
    LogWarning(name.empty() ? "The DataFrame" : name, " is already cached, so nothing changes.");
    return OkStatus();
  }
  for (const auto& [key, created_micros] : resolver.read()) {
    if (const TablePtr table = session_->metastore().Find(key); table && table->is_view()) table->view.cached.Add(plan);
  }
  RecordCache(*this, *relation, plan);
  return OkStatus();
}

Status Request::Unpersist(const ast::RelationPtr& relation) const {
  HEARTH_ASSIGN_OR_RETURN(const PlanPtr plan, Analyze(relation));
  engine().caches().Uncache(plan, eval_, /*cascade=*/false);
  return OkStatus();
}

StatusOr<std::optional<StorageLevel>> Request::StorageLevelOf(const ast::RelationPtr& relation) const {
  HEARTH_ASSIGN_OR_RETURN(const PlanPtr plan, Analyze(relation));
  return engine().caches().Lookup(plan, eval_);
}

}  // namespace hearth
