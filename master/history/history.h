#pragma once

#include <array>
#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <mutex>

#include "absl/functional/function_ref.h"
#include "common/settings/setting_table.h"
#include "master/history/query_info.h"

namespace hearth {

class History;
using QueryInfoPtr = std::shared_ptr<const QueryInfo>;

struct StageProgress {
  int64_t tasks = 0;
  int64_t running_tasks = 0;
  int64_t finished_tasks = 0;
  int64_t source_bytes = 0;
  // Finer than tasks: each morsel that is known so far, and one more for each task's end.
  int64_t steps = 0;
  int64_t finished_steps = 0;
};

// A query while it runs. Thread-safe.
class QueryRecord {
 public:
  QueryRecord(History& history, int64_t id, int64_t session);

  int64_t id() const { return id_; }
  // Stages are planned as the query goes, so the list grows.
  std::vector<StageProgress> Progress() const;
  QueryInfoPtr Snapshot() const;

  // Only the first text counts. What may be a secret is not kept.
  void SetText(std::string_view sql);
  // Says what the query called a source, for the scans of it that follow.
  void NameSource(uint64_t source, TableName name);
  TableName NameOfSource(uint64_t source) const;
  // Does nothing once the query has ended.
  void Edit(absl::FunctionRef<void(QueryInfo&)> edit);
  // Moves it among the ended queries, unless it succeeded with no text and no stage. Only the first call counts.
  void End(const Status& outcome);
  // Ends it and leaves no trace, as for a statement that was only checked.
  void Discard();

  void OnCancel(std::function<void()> cancel);
  void Cancel();

 private:
  History& history_;
  const int64_t id_;
  mutable std::mutex mutex_;
  const std::shared_ptr<QueryInfo> info_;
  std::map<uint64_t, TableName> names_;
  std::function<void()> cancel_;
};
using QueryRecordPtr = std::shared_ptr<QueryRecord>;

struct SessionInfo {
  int64_t id = 0;
  absl::Time started;
  SettingValues settings;  // Without secrets.
};

// The open sessions, the running queries and the latest that have ended. Thread-safe.
class History {
 public:
  static constexpr size_t kEndedQueries = 500;

  // Over all queries that have ended since the master started.
  struct Totals {
    std::array<int64_t, 4> by_state{};
    std::array<int64_t, 5> by_cache_use{};
    absl::Duration time;
    int64_t rows = 0;
    int64_t source_bytes = 0;
    int64_t shuffled_bytes = 0;
    int64_t spilled_bytes = 0;
  };

  // Returns its id. `settings` is called, from any thread, until CloseSession returns.
  int64_t OpenSession(std::function<SettingValues()> settings);
  void CloseSession(int64_t id);
  std::vector<SessionInfo> Sessions() const;

  // It counts as running until it is ended or discarded.
  QueryRecordPtr Begin(int64_t session);
  // Oldest first.
  std::vector<QueryInfoPtr> Queries() const;
  // False unless it is running.
  bool Cancel(int64_t id);
  Totals totals() const;

 private:
  friend class QueryRecord;
  struct OpenedSession {
    absl::Time started;
    std::function<SettingValues()> settings;
  };

  // `info` is null if it is not to be kept.
  void Retire(int64_t id, QueryInfoPtr info);

  mutable std::mutex mutex_;
  std::map<int64_t, OpenedSession> sessions_;
  std::map<int64_t, QueryRecordPtr> running_;
  std::deque<QueryInfoPtr> ended_;
  Totals totals_;
  int64_t next_session_ = 1;
  int64_t next_query_ = 1;
};

}  // namespace hearth
