#include "master/scheduler/scheduler.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "master/scheduler/membership.h"
#include "master/stages/placement.h"

namespace hearth::scheduling {
namespace {

using ::testing::Each;
using ::testing::ElementsAre;
using ::testing::IsEmpty;
using Actions = std::vector<Action>;

constexpr WorkerId kA = 1;
constexpr WorkerId kB = 2;

absl::Status Trouble() { return absl::InternalError("trouble"); }

Scheduler RunningStageZeroOnBoth() {
  Scheduler scheduler;
  EXPECT_EQ(scheduler.Handle(StageSubmitted{0, {kA, kB}}), (Actions{LaunchTask{{0, kA}}, LaunchTask{{0, kB}}}));
  return scheduler;
}

TEST(SchedulerTest, RunsIndependentStagesAtOnce) {
  EXPECT_EQ(RunningStageZeroOnBoth().Handle(StageSubmitted{1, {kB}}), (Actions{LaunchTask{{1, kB}}}));
}

TEST(SchedulerTest, StartsAStageWhenAllTasksOfAllItsInputsHaveFinished) {
  Scheduler scheduler = RunningStageZeroOnBoth();
  EXPECT_EQ(scheduler.Handle(StageSubmitted{1, {kA}}), (Actions{LaunchTask{{1, kA}}}));
  EXPECT_THAT(scheduler.Handle(StageSubmitted{2, {kB}, {0, 1}}), IsEmpty());
  EXPECT_THAT(scheduler.Handle(TaskFinished{{0, kB}}), IsEmpty());
  EXPECT_THAT(scheduler.Handle(TaskFinished{{0, kB}}), IsEmpty());
  EXPECT_EQ(scheduler.Handle(TaskFinished{{0, kA}}), (Actions{FinishStage{0}}));
  EXPECT_EQ(scheduler.Handle(TaskFinished{{1, kA}}), (Actions{FinishStage{1}, LaunchTask{{2, kB}}}));
}

TEST(SchedulerTest, AFailureCancelsTheOtherTasksAndIgnoresTheirLateReports) {
  Scheduler scheduler = RunningStageZeroOnBoth();
  EXPECT_EQ(scheduler.Handle(TaskFailed{{0, kA}, Trouble()}), (Actions{CancelTask{{0, kB}}, FailAttempt{Trouble()}}));
  EXPECT_THAT(scheduler.Handle(TaskFinished{{0, kB}}), IsEmpty());
  EXPECT_THAT(scheduler.Handle(StageSubmitted{1, {kA}}), IsEmpty());
}

TEST(SchedulerTest, LosingAWorkerThatHoldsOutputFailsTheAttempt) {
  Scheduler scheduler = RunningStageZeroOnBoth();
  EXPECT_THAT(scheduler.Handle(TaskFinished{{0, kA}}), IsEmpty());
  EXPECT_EQ(scheduler.Handle(WorkerLost{kA, Trouble()}), (Actions{CancelTask{{0, kB}}, FailAttempt{Trouble()}}));
}

TEST(SchedulerTest, LosingAnUnusedWorkerMattersOnlyOnceAStageNeedsIt) {
  Scheduler scheduler;
  EXPECT_THAT(scheduler.Handle(WorkerLost{kB, Trouble()}), IsEmpty());
  EXPECT_EQ(scheduler.Handle(StageSubmitted{0, {kA}}), (Actions{LaunchTask{{0, kA}}}));
  EXPECT_EQ(scheduler.Handle(StageSubmitted{1, {kB}}), (Actions{CancelTask{{0, kA}}, FailAttempt{Trouble()}}));
}

absl::Time At(int seconds) { return absl::FromUnixSeconds(seconds); }

TEST(MembershipTest, ASilentWorkerIsLostAndCannotReturnWithWhatItHolds) {
  Membership members(absl::Seconds(10));
  EXPECT_EQ(members.Heartbeat(7, /*registered=*/false, At(0)), Membership::Verdict::kJoined);
  EXPECT_EQ(members.Heartbeat(7, /*registered=*/true, At(1)), Membership::Verdict::kAlive);
  for (int second = 1; second <= 11; ++second) EXPECT_THAT(members.Tick(At(second)), IsEmpty());
  EXPECT_THAT(members.Tick(At(12)), ElementsAre(7));
  EXPECT_EQ(members.Heartbeat(7, /*registered=*/true, At(13)), Membership::Verdict::kForgotten);
}

TEST(MembershipTest, ASuspendedMasterLosesNobody) {
  Membership members(absl::Seconds(10));
  members.Heartbeat(7, /*registered=*/false, At(0));
  EXPECT_THAT(members.Tick(At(1)), IsEmpty());
  EXPECT_THAT(members.Tick(At(3600)), IsEmpty());
}

TEST(PlacementTest, LittleDataGoesToOneTask) {
  const BucketPlan plan = BalanceBuckets(std::vector<int64_t>(200, 10), {}, {kB, kA});
  EXPECT_THAT(plan.owners, Each(kB));
  EXPECT_THAT(plan.RangesOf(kB, /*split_skewed=*/true), ElementsAre(BucketRange{0, 200, 0}));
}

TEST(PlacementTest, AHotBucketIsSplitOnOneSideAndCopiedOnTheOther) {
  std::vector<int64_t> bytes(20, 1 << 20);
  bytes[3] = 100 << 20;
  const BucketPlan plan = BalanceBuckets(bytes, bytes, {kA, kB});
  EXPECT_THAT(plan.RangesOf(kB, /*split_skewed=*/true),
              ElementsAre(BucketRange{3, 4, 1, 1, 2}, BucketRange{10, 20, 1}));
  EXPECT_THAT(plan.RangesOf(kB, /*split_skewed=*/false), ElementsAre(BucketRange{3, 4, 1}, BucketRange{10, 20, 1}));
  EXPECT_THAT(BalanceBuckets(bytes, {}, {kA, kB}).skewed, IsEmpty());
}

TEST(PlacementTest, RangesThatBarelyOverlapAreCutWhereTheNextBegins) {
  using Ranges = std::map<WorkerId, ValueRange>;
  EXPECT_EQ(SplitByValue({{kA, {0, 95, 200}}, {kB, {0, 0, 100}}}), (Ranges{{kA, {.min = 95}}, {kB, {.max = 94}}}));
  EXPECT_THAT(SplitByValue({{kA, {0, 50, 200}}, {kB, {0, 0, 100}}}), IsEmpty());
}

}  // namespace
}  // namespace hearth::scheduling
