#pragma once

#include "absl/container/flat_hash_set.h"
#include "common/functions/seeds.h"
#include "common/settings/session_settings.h"
#include "master/cache/storage_level.h"
#include "master/catalog/catalog.h"
#include "master/engine/engine.h"
#include "master/sql/commands.h"

namespace hearth {

class Metastore;

// What a command or a catalog call gives. It may have no columns.
struct ResultTable {
  Schema schema;
  Batch rows;
};

// What one client keeps between requests. Thread-safe.
class Session {
 public:
  Session(Engine& engine, Metastore& metastore, SettingValues initial_settings);
  // Forgets its temporary views. Their caches stay, since other sessions may use them.
  ~Session();

  // In the engine's history.
  int64_t id() const { return id_; }
  Engine& engine() const { return engine_; }
  Metastore& metastore() const { return metastore_; }
  SessionSettings& settings() { return settings_; }
  // What its temporary views have for a database in the metastore.
  const std::string& view_space() const { return view_space_; }
  std::string current_database() const;
  void set_current_database(std::string name);
  // A DataFrame is analyzed anew for each action. To find its cache it must draw the same random seeds each time, so
  // caching it fixes them, at those that its views have too.
  uint64_t SeedsOf(int64_t plan_id) const;
  void FixSeeds(int64_t plan_id);
  bool HasFixedSeeds(int64_t plan_id) const;

 private:
  Engine& engine_;
  Metastore& metastore_;
  SessionSettings settings_;
  const std::string view_space_;
  const int64_t id_;
  const int64_t seed_ = DrawSeed();
  mutable std::mutex mutex_;
  std::string current_database_;
  absl::flat_hash_set<int64_t> frames_with_fixed_seeds_;
};

// Makes sessions that share an engine and a catalog. It must outlive them. Thread-safe.
class SessionManager {
 public:
  // With an empty `state_dir` the catalog lives in memory, and its tables in a folder that goes when this does.
  static StatusOr<std::unique_ptr<SessionManager>> Open(Engine& engine, const std::string& state_dir,
                                                        SettingValues initial_settings);
  SessionManager(Engine& engine, std::unique_ptr<Metastore> metastore, SettingValues initial_settings);
  ~SessionManager();

  std::shared_ptr<Session> NewSession();

 private:
  Engine& engine_;
  const std::unique_ptr<Metastore> metastore_;
  const SettingValues initial_settings_;
};

// One request of a session, under the settings and the time at which it began. Used by one thread at a time; calls
// block. It and `cancellation` must outlive the streams that Run returns.
class Request {
 public:
  // `record`, if there is one, must outlive them too.
  Request(std::shared_ptr<Session> session, const Cancellation& cancellation, QueryRecord* record = nullptr);

  Session& session() const { return *session_; }
  Engine& engine() const { return session_->engine(); }
  const Settings& settings() const { return *settings_; }
  const EvalContext& eval() const { return eval_; }
  QueryRecord* record() const { return record_; }
  QueryContext query_context() const { return {*settings_, eval_, cancellation_, record_}; }
  SourceContext source_context() const { return {*settings_, eval_, engine().cores()}; }

  // Substitutes ${key} first.
  StatusOr<ast::Statement> Parse(std::string_view sql, const ast::WithParameters& parameters = {}) const;
  StatusOr<PlanPtr> Analyze(const ast::RelationPtr& relation) const;
  StatusOr<std::unique_ptr<ResultStream>> Run(const PlanPtr& plan) const;
  // All rows in one batch, for results known to be small.
  StatusOr<ResultTable> Collect(const PlanPtr& plan) const;
  StatusOr<std::string> Explain(const ast::RelationPtr& relation, ast::ExplainMode mode) const;
  // Runs any statement. Clients' calls are statements too: createTempView is a CreateView, write.save a Save,
  // saveAsTable a CreateTable with a query, insertInto an Insert, refreshByPath a RefreshPath, and so on.
  StatusOr<ResultTable> Execute(const ast::Statement& statement) const;

  // Does nothing but warn if the relation is already cached. `name` is for EXPLAIN and the system tables.
  Status Persist(const ast::RelationPtr& relation, StorageLevel level, std::string name = "") const;
  Status Unpersist(const ast::RelationPtr& relation) const;
  // Absent if it is not cached.
  StatusOr<std::optional<StorageLevel>> StorageLevelOf(const ast::RelationPtr& relation) const;

 private:
  std::shared_ptr<Session> session_;
  const Cancellation& cancellation_;
  QueryRecord* record_;
  std::shared_ptr<const Settings> settings_;
  EvalContext eval_;
};

}  // namespace hearth
