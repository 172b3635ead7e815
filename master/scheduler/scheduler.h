#pragma once

#include <cstdint>
#include <variant>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "absl/status/status.h"

namespace hearth::scheduling {

using WorkerId = int64_t;

struct TaskId {
  int32_t stage = 0;
  WorkerId worker = 0;
  int64_t attempt = 0;

  auto operator<=>(const TaskId&) const = default;
  template <typename Hash>
  friend Hash AbslHashValue(Hash hash, const TaskId& task) {
    return Hash::combine(std::move(hash), task.stage, task.worker, task.attempt);
  }
};

struct StageSubmitted {
  int32_t stage = 0;
  std::vector<WorkerId> workers;      // It has a task on each.
  std::vector<int32_t> dependencies;  // Stages submitted earlier.
};
struct TaskFinished {
  TaskId task;
};
struct TaskFailed {
  TaskId task;
  absl::Status error;
};
struct WorkerLost {
  WorkerId worker = 0;
  absl::Status error;
};
struct QueryAborted {
  absl::Status error;
};
using Event = std::variant<StageSubmitted, TaskFinished, TaskFailed, WorkerLost, QueryAborted>;

struct LaunchTask {
  TaskId task;
  bool operator==(const LaunchTask&) const = default;
};
struct CancelTask {
  TaskId task;
  bool operator==(const CancelTask&) const = default;
};
struct FinishStage {
  int32_t stage = 0;
  bool operator==(const FinishStage&) const = default;
};
struct FailAttempt {
  absl::Status error;
  bool operator==(const FailAttempt&) const = default;
};
using Action = std::variant<LaunchTask, CancelTask, FinishStage, FailAttempt>;

// Orders the tasks of one attempt at a query, whose stages arrive as they are planned. A rerun task may put rows in
// other buckets than before, so an attempt fails as a whole and the next has a scheduler of its own.
// Decides and never acts: no socket, lock or clock. Used by one thread.
class Scheduler {
 public:
  // Reports about tasks of any other attempt are ignored.
  explicit Scheduler(int64_t attempt = 0) : attempt_(attempt) {}

  // The same events in the same order always give the same actions. After FailAttempt there are no more.
  [[nodiscard]] std::vector<Action> Handle(const Event& event);

 private:
  void On(const StageSubmitted& event);
  void On(const TaskFinished& event);
  void On(const TaskFailed& event);
  void On(const WorkerLost& event);
  void On(const QueryAborted& event);
  void LaunchReadyStages();
  void Fail(const absl::Status& error);

  int64_t attempt_;
  std::vector<StageSubmitted> waiting_;
  absl::flat_hash_set<TaskId> running_;
  absl::flat_hash_map<int32_t, size_t> unfinished_tasks_;  // Of each stage that has been launched.
  absl::flat_hash_set<WorkerId> used_;
  absl::flat_hash_map<WorkerId, absl::Status> lost_;
  bool failed_ = false;
  std::vector<Action> actions_;
};

}  // namespace hearth::scheduling
