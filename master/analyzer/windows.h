#pragma once

#include "master/analyzer/environment.h"

namespace hearth::analysis {

// An OVER clause whose expressions are bound.
struct BoundWindow {
  struct Edge {
    ast::FrameBound::Kind kind = ast::FrameBound::Kind::kCurrentRow;
    ExprPtr offset;
  };
  struct Frame {
    bool range = false;
    Edge start;
    Edge end;
  };
  Exprs partition_by;
  std::vector<SortKey> order_by;
  std::optional<Frame> frame;
};

// Collects the window calls of one query block into as few Window nodes as it can.
class Windows {
 public:
  // Returns the column that will hold `call`, a kAggregate. `ranking` is for rank, lag and their kin.
  StatusOr<ExprPtr> Add(const ExprPtr& call, const BoundWindow& window, bool ranking, const Environment& env);
  bool IsReadBy(const Expr& expr) const;
  // Each may read the results of those before it.
  const std::vector<Window>& nodes() const { return nodes_; }

 private:
  Window& NodeFor(const BoundWindow& window, const Expr& call);

  std::vector<Window> nodes_;
  // The positions of calls within a node, by its position and their hash.
  absl::flat_hash_map<std::pair<size_t, size_t>, std::vector<size_t>> alike_;
  IdSet results_;
};

Status CheckOrderable(const Expr& key);

}  // namespace hearth::analysis
