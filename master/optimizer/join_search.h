#pragma once

#include <array>
#include <deque>

#include "master/optimizer/join_graph.h"

namespace hearth::optimizer {

// One way to join a set of relations.
struct JoinTree {
  Bits set = 0;
  const JoinTree* build = nullptr;  // Both null for a single relation.
  const JoinTree* probe = nullptr;
  Bits classes = 0;  // That its relations have keys in.
  double rows = 0;
  double payload = 0;
  double width = 0;  // The payload and the keys of later joins.
  bool hashed = true;
  double cost = 0;  // In nanoseconds, with no filter from above.
};

// Finds the cheapest way to join a graph: by dynamic programming over the connected sets, after greedy steps have left
// few enough parts. The cost of a tree allows for the filters that each build side puts on the scans of its probe side.
class JoinSearch {
 public:
  explicit JoinSearch(const JoinGraph& graph);

  const JoinTree& best() const { return *parts_[0]; }
  // The best tree for each set that was considered.
  const std::deque<JoinTree>& trees() const { return trees_; }
  PlanPtr Build(const JoinTree& tree) const;

 private:
  // For each key class, the share of its values that the filters from above let through.
  using Filters = std::array<double, kMostBits>;

  void AddRelation(size_t index);
  bool JoinGreedily(bool cross_products);
  bool JoinExhaustively();
  bool CanJoin(const JoinTree& a, const JoinTree& b, bool cross_products) const;
  void Consider(const JoinTree& a, const JoinTree& b, JoinTree& best) const;
  double Width(Bits set, Bits classes, double payload) const;
  double Cost(const JoinTree& tree, Filters& filters) const;
  double RelationCost(const JoinTree& tree, const Filters& filters) const;

  const JoinGraph& graph_;
  std::deque<JoinTree> trees_;
  std::vector<const JoinTree*> parts_;  // Together they hold each relation once.
  std::vector<Bits> users_;             // For each class, the relations that join on it.
  Bits dense_classes_ = 0;
};

}  // namespace hearth::optimizer
