#include "master/optimizer/join_search.h"

#include <algorithm>
#include <cmath>

#include "master/optimizer/costs.h"

namespace hearth::optimizer {
namespace {

constexpr size_t kMostPartsForExhaustiveSearch = 8;

template <typename Filters>
double ShareLetThrough(const Filters& filters, Bits classes) {
  double share = 1;
  ForEachBit(classes, [&](size_t index) { share *= filters[index]; });
  return share;
}

}  // namespace

JoinSearch::JoinSearch(const JoinGraph& graph) : graph_(graph), users_(graph.classes().size()) {
  for (size_t i = 0; i < graph.classes().size(); ++i) {
    if (IsDense(graph.classes()[i].members[0].estimate)) dense_classes_ |= Bit(i);
  }
  for (size_t i = 0; i < graph.relations().size(); ++i) {
    ForEachBit(graph.relations()[i].classes, [&](size_t index) { users_[index] |= Bit(i); });
  }
  for (size_t i = 0; i < graph.relations().size(); ++i) AddRelation(i);
  while (parts_.size() > 1) {
    if (parts_.size() <= kMostPartsForExhaustiveSearch && JoinExhaustively()) break;
    if (!JoinGreedily(/*cross_products=*/false)) JoinGreedily(/*cross_products=*/true);
  }
}

void JoinSearch::AddRelation(size_t index) {
  const JoinGraph::Relation& relation = graph_.relations()[index];
  JoinTree& tree =
      trees_.emplace_back(JoinTree{.set = Bit(index), .classes = relation.classes, .payload = relation.payload});
  tree.rows = graph_.Rows(tree.set);
  tree.width = Width(tree.set, tree.classes, tree.payload);
  tree.cost = relation.estimate->fixed_work + relation.estimate->reducible_work;
  parts_.push_back(&tree);
}

double JoinSearch::Width(Bits set, Bits classes, double payload) const {
  ForEachBit(classes, [&](size_t index) { payload += Covers(set, users_[index]) ? 0 : cost::kColumn; });
  return payload;
}

// Joins the two parts that give the fewest rows.
bool JoinSearch::JoinGreedily(bool cross_products) {
  double fewest = INFINITY;
  std::pair<size_t, size_t> chosen;
  for (size_t j = 1; j < parts_.size(); ++j) {
    for (size_t i = 0; i < j; ++i) {
      if (!CanJoin(*parts_[i], *parts_[j], cross_products)) continue;
      if (const double rows = graph_.Rows(parts_[i]->set | parts_[j]->set); !(rows >= fewest)) {
        fewest = rows;
        chosen = {i, j};
      }
    }
  }
  if (chosen.second == 0) return false;
  Consider(*parts_[chosen.first], *parts_[chosen.second], trees_.emplace_back());
  parts_[chosen.first] = &trees_.back();
  parts_.erase(parts_.begin() + std::ptrdiff_t(chosen.second));
  return true;
}

// Fails if the parts cannot all be joined without a cross product.
bool JoinSearch::JoinExhaustively() {
  std::vector<const JoinTree*> best(Bit(parts_.size()));
  for (size_t i = 0; i < parts_.size(); ++i) best[Bit(i)] = parts_[i];
  for (Bits set = 3; set < best.size(); ++set) {
    const Bits others = set & (set - 1);
    JoinTree tree;
    for (Bits side = others; side != 0; side = (side - 1) & others) {
      const JoinTree* a = best[set ^ side];
      const JoinTree* b = best[side];
      if (a && b && CanJoin(*a, *b, /*cross_products=*/false)) Consider(*a, *b, tree);
    }
    if (tree.build) best[set] = &trees_.emplace_back(tree);
  }
  if (best.back()) parts_ = {best.back()};
  return best.back() != nullptr;
}

bool JoinSearch::CanJoin(const JoinTree& a, const JoinTree& b, bool cross_products) const {
  if (const JoinGraph::Relation* attached = graph_.Attached(a.set))
    return !graph_.Attached(b.set) && Covers(b.set, attached->needs);
  if (const JoinGraph::Relation* attached = graph_.Attached(b.set)) return Covers(a.set, attached->needs);
  return cross_products || (a.classes & b.classes) != 0 || graph_.LinkBetween(a.set, b.set) != JoinGraph::Link::kNone;
}

// Tries both as the build side, and keeps the cheapest tree so far in `best`.
void JoinSearch::Consider(const JoinTree& a, const JoinTree& b, JoinTree& best) const {
  JoinTree tree = best;
  if (!best.build) {
    tree = {.set = a.set | b.set, .classes = a.classes | b.classes, .payload = a.payload + b.payload};
    tree.rows = graph_.Rows(tree.set);
    tree.width = Width(tree.set, tree.classes, tree.payload);
  }
  const bool attaches = graph_.Attached(a.set) || graph_.Attached(b.set);
  tree.hashed =
      attaches || (a.classes & b.classes) != 0 || graph_.LinkBetween(a.set, b.set) == JoinGraph::Link::kEquality;
  for (const auto& [build, probe] : {std::pair(&b, &a), std::pair(&a, &b)}) {
    const JoinGraph::Relation* attached = graph_.Attached(probe->set);
    if (attached && attached->attachment->null_aware) continue;
    if (best.build && build->cost + build->rows * cost::kBuild >= best.cost) continue;
    tree.build = build;
    tree.probe = probe;
    Filters filters;
    std::fill_n(filters.begin(), users_.size(), 1.0);
    tree.cost = Cost(tree, filters);
    if (!best.build || tree.cost < best.cost) best = tree;
  }
}

double JoinSearch::RelationCost(const JoinTree& tree, const Filters& filters) const {
  const JoinGraph::Relation& relation = graph_.relations()[std::countr_zero(tree.set)];
  return relation.estimate->fixed_work +
         relation.estimate->reducible_work * ShareLetThrough(filters, relation.scan_classes);
}

// Leaves `filters` as it found them.
double JoinSearch::Cost(const JoinTree& tree, Filters& filters) const {
  if (!tree.build) return RelationCost(tree, filters);
  const JoinTree& build = *tree.build;
  const JoinTree& probe = *tree.probe;
  const double build_rows = std::max(1.0, build.rows * ShareLetThrough(filters, build.classes));
  const double output_rows = tree.rows * ShareLetThrough(filters, tree.classes);
  double total = Cost(build, filters) + build_rows * (cost::kBuild + build.width) + output_rows * tree.width;
  total += build.rows * cost::kBuildRisk;

  const Bits keys = build.classes & probe.classes;
  const JoinGraph::Relation* attached = graph_.Attached(build.set);
  const Bits filtered = attached && attached->attachment->kind != JoinKind::kSemi ? 0 : keys;
  Filters before;
  ForEachBit(filtered, [&](size_t index) {
    before[index] = filters[index];
    const double values = std::min(graph_.DistinctKeys(index, build.set) * filters[index], build_rows);
    filters[index] = values / graph_.classes()[index].spread;
  });
  const double probe_rows = std::max(1.0, probe.rows * ShareLetThrough(filters, probe.classes));
  total += Cost(probe, filters);
  ForEachBit(filtered, [&](size_t index) { filters[index] = before[index]; });

  if (!tree.hashed) return total + probe_rows * build_rows * cost::kLoopPair;
  const bool dense = std::has_single_bit(keys) && Covers(dense_classes_, keys);
  return total + probe_rows * (dense ? cost::kDenseProbe : cost::kSparseProbe);
}

PlanPtr JoinSearch::Build(const JoinTree& tree) const {
  if (!tree.build) return graph_.relations()[std::countr_zero(tree.set)].plan;
  const bool build_left = graph_.Attached(tree.probe->set) != nullptr;
  const JoinTree& left = build_left ? *tree.build : *tree.probe;
  const JoinTree& right = build_left ? *tree.probe : *tree.build;
  return graph_.Connect(left.set, Build(left), right.set, Build(right), build_left);
}

}  // namespace hearth::optimizer
