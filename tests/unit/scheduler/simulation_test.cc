// Runs queries through Membership and Scheduler in a simulated cluster, whose workers die, freeze and come back, and
// whose reports arrive late, twice, or after their attempt has ended.
#include <gtest/gtest.h>

#include <algorithm>
#include <ctime>
#include <functional>
#include <map>
#include <random>
#include <set>

#include "master/scheduler/membership.h"
#include "master/scheduler/scheduler.h"

namespace hearth::scheduling {
namespace {

using Millis = int64_t;

constexpr Millis kHeartbeat = 2000;
constexpr Millis kTimeout = 10'000;
constexpr Millis kLongestTask = 3000;
constexpr int kStages = 8;

struct Outcome {
  bool succeeded = false;
  int attempts = 0;
  int tasks = 0;
  int stale_reports = 0;
  std::vector<std::vector<Event>> events;  // What each attempt's scheduler was told.
};

class Simulation {
 public:
  Simulation(uint64_t seed, int workers, int faults) : random_(seed), machines_(workers) {
    for (size_t i = 0; i < machines_.size(); ++i) Beat(i);
    for (int i = 0; i < faults; ++i) After(Below(10 * kTimeout), [this] { Harm(); });
    Watch();
    StartAttempt();
  }

  Outcome Run() {
    constexpr Millis kHopeless = 1000 * kTimeout;
    while (!outcome_.succeeded && now_ < kHopeless) {
      auto next = agenda_.extract(agenda_.begin());
      now_ = next.key();
      next.mapped()();
    }
    return outcome_;
  }

 private:
  struct Machine {
    WorkerId instance = 0;  // 0 until it has registered.
    Millis silent_until = 0;
  };
  struct StageTruth {
    StageSubmitted plan;
    std::set<WorkerId> launched;
    std::set<WorkerId> done;  // In this attempt, whatever has been reported.
    bool finished = false;
  };

  int64_t Below(int64_t limit) { return random_() % limit; }
  void After(Millis delay, std::function<void()> step) { agenda_.emplace(now_ + delay, std::move(step)); }

  void Beat(size_t index) {
    After(kHeartbeat, [=, this] { Beat(index); });
    Machine& machine = machines_[index];
    if (now_ < machine.silent_until) return;
    const bool registered = machine.instance != 0;
    if (!registered) machine.instance = ++last_instance_;
    const auto verdict = membership_.Heartbeat(machine.instance, registered, absl::FromUnixMillis(now_));
    EXPECT_EQ(verdict == Membership::Verdict::kAlive, live_.contains(machine.instance));
    if (verdict == Membership::Verdict::kJoined) live_[machine.instance] = index;
    if (verdict == Membership::Verdict::kForgotten) machine.instance = 0;
  }

  void Watch() {
    After(kTimeout / 10, [this] { Watch(); });
    for (const uint64_t instance : membership_.Tick(absl::FromUnixMillis(now_))) Lose(instance);
  }

  // The first machine is spared. A freeze may be too short to be noticed.
  void Harm() {
    Machine& machine = machines_[1 + Below(machines_.size() - 1)];
    machine.silent_until = now_ + Below(3 * kTimeout);
    if (Below(2) == 0) machine.instance = 0;
  }

  void Lose(WorkerId worker) {
    membership_.Lose(worker);
    if (live_.erase(worker) > 0) Tell(WorkerLost{worker, absl::UnavailableError("lost")});
  }

  void StartAttempt() {
    scheduler_ = Scheduler(++outcome_.attempts);
    outcome_.events.emplace_back();
    failed_ = false;
    stages_.clear();
    members_.assign(live_.begin(), live_.end());
    SubmitSome();
  }

  // As the planner does: a few stages, and more once it knows how those went.
  void SubmitSome() {
    for (int left = 1 + Below(3); left > 0 && stages_.size() < kStages && !failed_; --left) {
      StageSubmitted stage{static_cast<int32_t>(stages_.size())};
      for (const auto& [worker, index] : members_) {
        if (stage.workers.empty() || Below(8) > 0) stage.workers.push_back(worker);
      }
      for (int32_t earlier = 0; earlier < stage.stage; ++earlier) {
        if (Below(2) == 0) stage.dependencies.push_back(earlier);
      }
      stages_.push_back({stage});
      Tell(stage);
    }
  }

  void Tell(const Event& event) {
    outcome_.events.back().push_back(event);
    for (const Action& action : scheduler_.Handle(event)) {
      EXPECT_FALSE(failed_);
      std::visit([this](const auto& held) { Perform(held); }, action);
    }
  }

  bool IsDone(int32_t stage) const { return stages_[stage].done.size() == stages_[stage].plan.workers.size(); }

  void Perform(const LaunchTask& launch) {
    const TaskId task = launch.task;
    EXPECT_EQ(task.attempt, outcome_.attempts);
    EXPECT_TRUE(stages_[task.stage].launched.insert(task.worker).second);
    for (const int32_t input : stages_[task.stage].plan.dependencies) EXPECT_TRUE(IsDone(input));
    ++outcome_.tasks;
    const size_t index = std::ranges::lower_bound(members_, std::pair(task.worker, size_t{0}))->second;
    After(Below(kLongestTask), [=, this] { EndTask(task, index); });
  }

  void EndTask(TaskId task, size_t index) {
    const Machine& machine = machines_[index];
    if (machine.instance != task.worker) {
      // A broken connection is noticed at once, and a host that has vanished only by its silence.
      if (Below(2) == 0) return;
      Report(task, TaskFailed{task, absl::UnavailableError("unreachable")});
    } else if (now_ < machine.silent_until) {
      After(machine.silent_until - now_, [=, this] { EndTask(task, index); });
    } else {
      if (task.attempt == outcome_.attempts) stages_[task.stage].done.insert(task.worker);
      Report(task, TaskFinished{task});
    }
  }

  void Report(TaskId task, const Event& event) {
    for (int copy = 0; copy == 0 || Below(4) == 0; ++copy) {
      After(Below(copy == 0 ? kLongestTask : 3 * kTimeout), [=, this] {
        outcome_.stale_reports += task.attempt != outcome_.attempts;
        Tell(event);
        if (std::holds_alternative<TaskFailed>(event)) Lose(task.worker);
      });
    }
  }

  void Perform(const CancelTask& cancel) {
    EXPECT_EQ(cancel.task.attempt, outcome_.attempts);
    EXPECT_TRUE(stages_[cancel.task.stage].launched.contains(cancel.task.worker));
  }

  void Perform(const FinishStage& finish) {
    EXPECT_TRUE(IsDone(finish.stage));
    EXPECT_FALSE(std::exchange(stages_[finish.stage].finished, true));
    if (!std::ranges::all_of(stages_, &StageTruth::finished)) return;
    outcome_.succeeded = stages_.size() == kStages;
    After(0, [this, attempt = outcome_.attempts] {
      if (attempt == outcome_.attempts) SubmitSome();
    });
  }

  void Perform(const FailAttempt&) {
    failed_ = true;
    After(1, [this] { StartAttempt(); });
  }

  std::mt19937_64 random_;
  Millis now_ = 0;
  std::multimap<Millis, std::function<void()>> agenda_;
  std::vector<Machine> machines_;
  WorkerId last_instance_ = 0;
  Membership membership_{absl::Milliseconds(kTimeout)};
  std::map<WorkerId, size_t> live_;
  std::vector<std::pair<WorkerId, size_t>> members_;
  Scheduler scheduler_;
  bool failed_ = false;
  std::vector<StageTruth> stages_;
  Outcome outcome_;
};

TEST(SimulationTest, TwoHundredWorkersAlwaysFinishAndNeverMixAttempts) {
  constexpr int kFaults = 12;
  int attempts = 0;
  int stale_reports = 0;
  for (uint64_t seed = 0; seed < 25; ++seed) {
    SCOPED_TRACE(seed);
    const Outcome outcome = Simulation(seed, 200, kFaults).Run();
    ASSERT_TRUE(outcome.succeeded);
    EXPECT_LE(outcome.attempts, 1 + kFaults);
    attempts += outcome.attempts;
    stale_reports += outcome.stale_reports;
  }
  EXPECT_GT(attempts, 50);
  EXPECT_GT(stale_reports, 1000);
}

TEST(SimulationTest, ASeedDecidesEverything) {
  const Outcome first = Simulation(7, 50, 10).Run();
  const Outcome second = Simulation(7, 50, 10).Run();
  EXPECT_EQ(std::tie(first.attempts, first.tasks, first.stale_reports),
            std::tie(second.attempts, second.tasks, second.stale_reports));
}

// A measurement, for --gtest_also_run_disabled_tests: replays what the schedulers were told, and keeps the best CPU
// time.
TEST(SimulationTest, DISABLED_CostPerTask) {
  for (const int workers : {10, 25, 50, 100, 200}) {
    std::vector<Outcome> outcomes;
    int tasks = 0;
    for (uint64_t seed = 0; tasks < 50'000; ++seed)
      tasks += outcomes.emplace_back(Simulation(seed, workers, 6).Run()).tasks;
    double best_seconds = 1e9;
    for (int round = 0; round < 15; ++round) {
      const std::clock_t start = std::clock();
      size_t actions = 0;
      for (const Outcome& outcome : outcomes) {
        for (int64_t attempt = 0; const std::vector<Event>& events : outcome.events) {
          Scheduler scheduler(++attempt);
          for (const Event& event : events) actions += scheduler.Handle(event).size();
        }
      }
      best_seconds = std::min(best_seconds, static_cast<double>(std::clock() - start) / CLOCKS_PER_SEC);
      ASSERT_GT(actions, tasks);
    }
    printf("%3d workers: %.0f ns a task\n", workers, 1e9 * best_seconds / tasks);
  }
}

}  // namespace
}  // namespace hearth::scheduling
