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
  if (running_.erase(event.task) == 0) return;
  if (std::ranges::contains(running_, event.task.stage, &TaskId::stage)) return;
  finished_.insert(event.task.stage);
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
  std::erase_if(waiting_, [this](const StageSubmitted& stage) {
    if (!std::ranges::all_of(stage.dependencies, [this](int32_t needed) { return finished_.contains(needed); })) {
      return false;
    }
    for (const WorkerId worker : stage.workers) {
      running_.insert({stage.stage, worker});
      actions_.emplace_back(LaunchTask{{stage.stage, worker}});
    }
    return true;
  });
}

void Scheduler::Fail(const absl::Status& error) {
  failed_ = true;
  for (const TaskId& task : running_) actions_.emplace_back(CancelTask{task});
  actions_.emplace_back(FailAttempt{error});
}

}  // namespace hearth::scheduling
