#pragma once

#include "master/history/history.h"
#include "master/stages/stage_graph.h"

namespace hearth {

// Writes one graph of stages into a query's record. With no record it does nothing. Used by one thread.
class RunRecorder {
 public:
  explicit RunRecorder(QueryRecord* record, std::optional<int64_t> fills_cache = std::nullopt);

  // 0 with no record.
  int64_t query_id() const { return record_ ? record_->id() : 0; }
  void StageSubmitted(const Stage& stage) const;
  void TaskStarted(const Stage& stage, WorkerId worker) const;
  void TaskAdvanced(const Stage& stage, WorkerId worker, int64_t morsels, int64_t finished) const;
  void TaskSucceeded(const Stage& stage, WorkerId worker, const TaskReport& report) const;
  // Ends the tasks that have not succeeded.
  void Abandon() const;
  // `reports` has an entry for each stage.
  void Succeeded(const StageGraph& graph, const std::vector<const StageReport*>& reports) const;

 private:
  void EditTask(const Stage& stage, WorkerId worker, absl::FunctionRef<void(TaskInfo&)> edit) const;

  QueryRecord* record_ = nullptr;
  size_t run_ = 0;
};

}  // namespace hearth
