#pragma once

#include <array>

#include "master/stages/planner.h"

namespace hearth {

// Brings the two sides of one Join together: where they are, by a broadcast, or by a shuffle.
class JoinPlanner {
 public:
  JoinPlanner(StagePlanner& planner, const PlanPtr& plan, bool observed);
  StatusOr<Fragment> Run();

 private:
  using Side = size_t;
  static constexpr Side kLeft = 0;
  static constexpr Side kRight = 1;

  // Whether each worker may get all rows of a side, which is when none of them is yielded for lack of a match.
  bool Replicable(Side side) const;
  bool MustReplicate() const;
  JoinHint HintOn(Side side) const;
  Side streamed() const { return join_.build_left ? kRight : kLeft; }
  Side ChooseSmallSide() const;
  // Decides, and leaves the reason in `reason_`.
  bool ShouldBroadcast(double bytes, bool measured);
  double EstimatedBytes(Side side) const;

  Status PlanSide(Side side);
  Status PlanBothSides();
  // Before the side is sent anywhere.
  Status FilterSide(Side side);
  // Holds the small side, so that its real size decides.
  StatusOr<Fragment> PlanBySize();

  // The keys on which a side is already spread, if it is.
  std::optional<std::vector<size_t>> PlacedKeys(Side side) const;
  bool Aligned() const;

  StatusOr<Fragment> JoinInPlace();
  StatusOr<Fragment> JoinOnOneWorker();
  Fragment JoinByBroadcast(const StageRows& small);
  StatusOr<Fragment> JoinByShuffle();
  Fragment Combine(Join join, bool broadcast);

  StagePlanner& planner_;
  StageGraph& graph_;
  const PlanPtr plan_;
  const Join& join_;
  const bool observed_;
  std::array<Exprs, 2> keys_;
  Side small_ = kRight;
  Side large_ = kLeft;
  std::array<Fragment, 2> sides_;  // Each has no plan until it is planned.
  std::string reason_;
};

}  // namespace hearth
