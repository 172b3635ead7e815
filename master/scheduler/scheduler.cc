#include "master/scheduler/scheduler.h"

#include <algorithm>
#include <utility>

namespace hearth::scheduling {

std::vector<Action> Scheduler::Handle(const Event& event) {
  if (!failed_) std::visit([this](const auto& held) { On(held); }, event);
  return std::exchange(actions_, {});
}

void Scheduler::On(const StageSubmitted& event) {
  for (const WorkerId worker : event.workers) {
    if (const auto lost = lost_.find(worker); lost != lost_.end()) return Fail(lost->second);
    used_.insert(worker);
  }
  waiting_.push_back(event);
  LaunchReadyStages();
}

void Scheduler::On(const TaskFinished& event) {
  if (running_.erase(event.task) == 0 || --unfinished_tasks_[event.task.stage] > 0) return;
  actions_.emplace_back(FinishStage{event.task.stage});
  LaunchReadyStages();
}

void Scheduler::On(const TaskFailed& event) {
  if (running_.erase(event.task) > 0) Fail(event.error);
}

void Scheduler::On(const WorkerLost& event) {
  lost_.emplace(event.worker, event.error);
  if (used_.contains(event.worker)) Fail(event.error);
}

void Scheduler::On(const QueryAborted& event) { Fail(event.error); }

void Scheduler::LaunchReadyStages() {
  const auto has_finished = [this](int32_t stage) {
    return unfinished_tasks_.contains(stage) && unfinished_tasks_.at(stage) == 0;
  };
  std::erase_if(waiting_, [&](const StageSubmitted& stage) {
    if (!std::ranges::all_of(stage.dependencies, has_finished)) return false;
    unfinished_tasks_[stage.stage] = stage.workers.size();
    for (const WorkerId worker : stage.workers) {
      const TaskId task{stage.stage, worker, attempt_};
      running_.insert(task);
      actions_.emplace_back(LaunchTask{task});
    }
    return true;
  });
}

void Scheduler::Fail(const absl::Status& error) {
  failed_ = true;
  std::vector<TaskId> tasks(running_.begin(), running_.end());
  std::ranges::sort(tasks);
  for (const TaskId& task : tasks) actions_.emplace_back(CancelTask{task});
  actions_.emplace_back(FailAttempt{error});
}

}  // namespace hearth::scheduling
