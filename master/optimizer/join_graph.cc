#include "master/optimizer/join_graph.h"

#include <algorithm>
#include <array>

#include "master/optimizer/costs.h"

namespace hearth::optimizer {
namespace {

bool OnlyRenames(const Project& project) {
  return std::ranges::all_of(project.columns, [](const NamedExpr& column) { return column.expr->is_column(); });
}

}  // namespace

bool JoinGraph::StartsWithJoins(const Plan& plan) {
  if (const Join* join = plan.As<Join>()) {
    // A single join fails for some left rows, so it must not meet rows that another join would have dropped.
    return join->kind != JoinKind::kFull && join->kind != JoinKind::kSingle && join->left_hint == JoinHint::kNone &&
           join->right_hint == JoinHint::kNone && IsDeterministicNode(plan);
  }
  if (const Project* project = plan.As<Project>()) return OnlyRenames(*project) && StartsWithJoins(*plan.input());
  return plan.As<Filter>() && StartsWithJoins(*plan.input()) && IsDeterministicNode(plan);
}

JoinGraph::JoinGraph(const PlanPtr& plan, const ColumnSet& needed, Rewrite prepare, Estimator& estimator) {
  Exprs predicates;
  Collect(plan, kMostBits, prepare, predicates);
  AddPredicates(predicates);
  EstimateRelations(needed, estimator);
  for (size_t i = 0; i < classes_.size(); ++i) EstimateClass(i);
  FindBoosts();
  ForEachBit(attached_, [&](size_t index) { EstimateAttachment(index); });
  for (Predicate& predicate : predicates_) {
    predicate.share = std::max(1e-12, EstimateMatch({predicate.expr}, columns_, {}, 1).pairs);
  }
}

// Stops taking joins apart where the relations would number more than `room`.
void JoinGraph::Collect(const PlanPtr& plan, size_t room, Rewrite prepare, Exprs& predicates) {
  if (relations_.size() + 2 > room || !StartsWithJoins(*plan)) return AddRelation(prepare(plan), std::nullopt);
  const size_t first = relations_.size();
  Collect(plan->input(), plan->As<Join>() ? room - 1 : room, prepare, predicates);
  if (const Project* project = plan->As<Project>()) {
    for (const auto& [id, expr] : DefinitionsOf(project->columns)) renames_.emplace(id, Renamed(expr));
  } else if (const Filter* filter = plan->As<Filter>()) {
    Append(predicates, Conjuncts(Renamed(filter->condition)));
  } else if (Join join = *plan->As<Join>(); join.kind == JoinKind::kInner) {
    Collect(plan->inputs[1], room, prepare, predicates);
    for (const ExprPtr& condition : MatchConditions(join)) predicates.push_back(Renamed(condition));
  } else {
    join.condition = Renamed(join.condition);
    for (JoinKey& key : join.keys) key.left = Renamed(key.left);
    Bits needs = 0;
    for (const ExprPtr& condition : MatchConditions(join)) needs |= RelationsRead(*condition);
    const Bits left_side = Bit(relations_.size()) - Bit(first);
    AddRelation(prepare(plan->inputs[1]), std::move(join));
    relations_.back().needs = needs ? needs : left_side;
  }
}

void JoinGraph::AddRelation(PlanPtr plan, std::optional<Join> attachment) {
  const int index = std::ssize(relations_);
  for (const Attribute& column : plan->output) relation_of_[column.id] = index;
  if (attachment) attached_ |= Bit(index);
  if (attachment && attachment->kind == JoinKind::kMark) relation_of_[attachment->mark.id] = index;
  relations_.push_back({.plan = std::move(plan), .attachment = std::move(attachment)});
}

ExprPtr JoinGraph::Renamed(const ExprPtr& expr) const {
  return !expr || renames_.empty() ? expr : Substitute(expr, renames_);
}

Bits JoinGraph::RelationsRead(const Expr& expr) const {
  Bits set = 0;
  ForEachColumn(expr, [&](ColumnId id) {
    if (const auto found = relation_of_.find(id); found != relation_of_.end()) set |= Bit(found->second);
  });
  return set;
}

bool JoinGraph::IsKey(const Expr& expr) const {
  const Bits read = RelationsRead(expr);
  return std::has_single_bit(read) && (read & attached_) == 0;
}

void JoinGraph::AddPredicates(const Exprs& predicates) {
  EqualClasses equal;
  for (const ExprPtr& predicate : predicates) {
    const Bits read = RelationsRead(*predicate);
    if (read == 0 || IsKey(*predicate)) {
      PlanPtr& plan = relations_[read == 0 ? 0 : std::countr_zero(read)].plan;
      plan = AddFilter(plan, {predicate});
    } else if (predicate->IsCall("=") && IsKey(*predicate->args[0]) && IsKey(*predicate->args[1])) {
      equal.Equate(predicate->args[0], predicate->args[1]);
    } else {
      predicates_.push_back({predicate, read});
    }
  }
  for (const Exprs& members : equal.Classes()) AddClass(members);
}

// Keeps one member for each relation, and filters that relation for the others.
void JoinGraph::AddClass(const Exprs& members) {
  KeyClass key_class;
  for (const ExprPtr& expr : members) {
    const Bits read = RelationsRead(*expr);
    const int relation = std::countr_zero(read);
    if (const KeyClass::Member* twin = FirstMember(key_class, read)) {
      relations_[relation].plan = AddFilter(relations_[relation].plan, {MakePredicate("=", {twin->expr, expr})});
    } else if (classes_.size() == kMostBits && key_class.relations != 0) {
      const ExprPtr equality = MakePredicate("=", {key_class.members[0].expr, expr});
      predicates_.push_back({equality, RelationsRead(*equality)});
    } else {
      key_class.members.push_back({relation, expr});
      key_class.relations |= read;
    }
  }
  if (classes_.size() < kMostBits) classes_.push_back(std::move(key_class));
}

const JoinGraph::KeyClass::Member* JoinGraph::FirstMember(const KeyClass& key_class, Bits set) const {
  for (const KeyClass::Member& member : key_class.members) {
    if (set & Bit(member.relation)) return &member;
  }
  return nullptr;
}

void JoinGraph::EstimateRelations(const ColumnSet& needed, Estimator& estimator) {
  ColumnSet carried = needed;
  for (const auto& [id, expr] : renames_) {
    if (needed.contains(id)) carried.insert(expr->column);
  }
  for (const Predicate& predicate : predicates_) AddColumnsRead(*predicate.expr, carried);
  for (Relation& relation : relations_) {
    relation.estimate = &estimator.Of(relation.plan);
    AddEstimates(relation.plan->output, *relation.estimate, columns_);
    for (const Attribute& column : relation.plan->output) {
      if (carried.contains(column.id)) relation.payload += cost::kColumn * std::max(1.0, columns_[column.id].bytes / 8);
    }
  }
}

void JoinGraph::JoinClass(size_t relation, size_t key_class, const Expr& key) {
  relations_[relation].classes |= Bit(key_class);
  if (key.is_column() && columns_[key.column].from_scan) relations_[relation].scan_classes |= Bit(key_class);
}

void JoinGraph::EstimateClass(size_t index) {
  KeyClass& key_class = classes_[index];
  std::vector<ColumnEstimate> keys;
  for (KeyClass::Member& member : key_class.members) {
    member.estimate =
        keys.emplace_back(EstimateExpr(*member.expr, columns_, relations_[member.relation].estimate->rows));
    JoinClass(member.relation, index, *member.expr);
  }
  const std::vector<double> spreads = KeySpreads(keys);
  for (size_t i = 0; i < spreads.size(); ++i) key_class.members[i].spread = spreads[i];
  key_class.spread = std::ranges::max(spreads);
  key_class.smallest_spread = std::ranges::min(spreads);
}

void JoinGraph::EstimateAttachment(size_t index) {
  Relation& relation = relations_[index];
  const Exprs conditions = MatchConditions(*relation.attachment);
  const ColumnSet right = ColumnsOf(*relation.plan);
  const double rows = relation.estimate->rows;
  relation.rows_per_left_row =
      RowsPerLeftRow(relation.attachment->kind, EstimateMatch(conditions, columns_, right, rows), rows);
  if (relation.attachment->null_aware) return;
  for (const ExprPtr& condition : conditions) {
    const std::optional<JoinKey> key = AsJoinKey(condition, right);
    if (!key || !IsKey(*key->left)) continue;
    const auto has_key = [&](const KeyClass& key_class) {
      return std::ranges::any_of(key_class.members,
                                 [&](const auto& member) { return SameExpr(*member.expr, *key->left); });
    };
    const size_t found = std::ranges::find_if(classes_, has_key) - classes_.begin();
    if (found == kMostBits) continue;
    if (found == classes_.size()) {
      AddClass({key->left});
      EstimateClass(found);
      const ColumnEstimate sides[] = {classes_[found].members[0].estimate, EstimateExpr(*key->right, columns_, rows)};
      classes_[found].spread = std::ranges::max(KeySpreads(sides));
    }
    JoinClass(index, found, *key->right);
  }
}

void JoinGraph::FindBoosts() {
  for (int relation = 0; relation < std::ssize(relations_); ++relation) {
    for (int earlier = 0; earlier < relation; ++earlier) {
      const Bits common = relations_[relation].classes & relations_[earlier].classes;
      if (std::popcount(common) < 2) continue;
      std::vector<double> spreads;
      double table_rows[2] = {1, 1};
      ForEachBit(common, [&](size_t index) {
        const KeyClass::Member* sides[] = {FirstMember(classes_[index], Bit(relation)),
                                           FirstMember(classes_[index], Bit(earlier))};
        spreads.push_back(std::max(sides[0]->spread, sides[1]->spread));
        for (const int side : {0, 1}) table_rows[side] = std::max(table_rows[side], sides[side]->estimate.table_rows);
      });
      boosts_.push_back({relation, earlier, CompositeKeyBoost(spreads, std::ranges::min(table_rows))});
    }
  }
}

const JoinGraph::Relation* JoinGraph::Attached(Bits set) const {
  return (set & attached_) && std::has_single_bit(set) ? &relations_[std::countr_zero(set)] : nullptr;
}

JoinGraph::Link JoinGraph::LinkBetween(Bits a, Bits b) const {
  Link link = Link::kNone;
  for (const auto& [expr, relations, share] : predicates_) {
    if (!Covers(a | b, relations) || Covers(a, relations) || Covers(b, relations)) continue;
    link = Link::kPredicate;
    if (!expr->IsCall("=") && !expr->IsCall("<=>")) continue;
    const Bits first = RelationsRead(*expr->args[0]);
    const Bits second = RelationsRead(*expr->args[1]);
    if ((Covers(a, first) && Covers(b, second)) || (Covers(b, first) && Covers(a, second))) return Link::kEquality;
  }
  return link;
}

long double JoinGraph::ShareWithEqualKeys(Bits set) const {
  // A relation that loses rows to one join has fewer values for another, as a calendar does when joined by week.
  std::array<double, kMostBits> common_keys;
  std::array<double, kMostBits> rows_kept;
  std::fill_n(rows_kept.begin(), relations_.size(), 1.0);
  for (size_t i = 0; i < classes_.size(); ++i) {
    common_keys[i] = DistinctKeys(i, set);
    for (const KeyClass::Member& member : classes_[i].members) {
      rows_kept[member.relation] *= std::min(1.0, common_keys[i] / member.estimate.distinct);
    }
  }
  long double share = 1;
  for (size_t i = 0; i < classes_.size(); ++i) {
    double smallest = 0;
    for (const KeyClass::Member& member : classes_[i].members) {
      if ((set & Bit(member.relation)) == 0) continue;
      const double kept_by_others =
          rows_kept[member.relation] / std::min(1.0, common_keys[i] / member.estimate.distinct);
      const double spread = std::max(classes_[i].smallest_spread, member.spread * kept_by_others);
      if (smallest > 0) share /= std::max(smallest, spread);
      smallest = smallest > 0 ? std::min(smallest, spread) : spread;
    }
  }
  return share;
}

double JoinGraph::Rows(Bits set) const {
  if (std::has_single_bit(set)) return std::max(1.0, relations_[std::countr_zero(set)].estimate->rows);
  long double rows = 1;  // The product of many tables' sizes can exceed a double before it is divided.
  ForEachBit(set & ~attached_, [&](size_t index) { rows *= std::max(1.0, relations_[index].estimate->rows); });
  ForEachBit(set & attached_, [&](size_t index) { rows *= relations_[index].rows_per_left_row; });
  rows *= ShareWithEqualKeys(set);
  Bits unboosted = set;
  for (const auto& [relation, earlier, factor] : boosts_) {
    if ((unboosted & Bit(relation)) == 0 || (set & Bit(earlier)) == 0) continue;
    rows *= factor;
    unboosted &= ~Bit(relation);
  }
  for (const Predicate& predicate : predicates_) {
    if (Covers(set, predicate.relations)) rows *= predicate.share;
  }
  return static_cast<double>(std::clamp(rows, 1.0L, 1e100L));
}

double JoinGraph::DistinctKeys(size_t key_class, Bits set) const {
  double distinct = classes_[key_class].spread;
  for (const KeyClass::Member& member : classes_[key_class].members) {
    if (set & Bit(member.relation)) distinct = std::min(distinct, member.estimate.distinct);
  }
  return distinct;
}

PlanPtr JoinGraph::Connect(Bits left_set, PlanPtr left, Bits right_set, PlanPtr right, bool build_left) const {
  const Relation* attached = Attached(right_set);
  Exprs conditions;
  for (const KeyClass& key_class : classes_) {
    const KeyClass::Member* of_left = FirstMember(key_class, left_set);
    const KeyClass::Member* of_right = FirstMember(key_class, right_set);
    if (of_left && of_right) conditions.push_back(MakePredicate("=", {of_left->expr, of_right->expr}));
  }
  for (const auto& [expr, relations, share] : predicates_) {
    const bool applied = Covers(left_set, relations) || (!attached && Covers(right_set, relations));
    if (!applied && Covers(left_set | right_set, relations)) conditions.push_back(expr);
  }
  Join join = attached ? *attached->attachment : Join{.condition = ConditionOf(std::exchange(conditions, {}))};
  join.build_left = build_left;
  return AddFilter(MakePlan(std::move(join), {std::move(left), std::move(right)}), std::move(conditions));
}

ColumnSet JoinGraph::LinkingColumns(Bits set) const {
  ColumnSet columns;
  for (const KeyClass& key_class : classes_) {
    const KeyClass::Member* member = FirstMember(key_class, set);
    if (member && !Covers(set, key_class.relations)) AddColumnsRead(*member->expr, columns);
  }
  for (const Predicate& predicate : predicates_) {
    if (Attached(set) || !Covers(set, predicate.relations)) AddColumnsRead(*predicate.expr, columns);
  }
  ForEachBit(Attached(set) ? attached_ : attached_ & ~set, [&](size_t index) {
    for (const ExprPtr& condition : MatchConditions(*relations_[index].attachment)) AddColumnsRead(*condition, columns);
  });
  return columns;
}

PlanPtr JoinGraph::ConnectAllWith(Bits set, const PlanPtr& replacement) const {
  Bits joined = Attached(set) ? Bit(0) : set;
  PlanPtr plan = Attached(set) ? relations_[0].plan : replacement;
  ForEachBit(all() & ~joined, [&](size_t index) {
    plan = Connect(joined, plan, Bit(index), Bit(index) == set ? replacement : relations_[index].plan, false);
    joined |= Bit(index);
  });
  return plan;
}

}  // namespace hearth::optimizer
