#include "master/optimizer/implied.h"

#include <algorithm>

#include "master/optimizer/simplify.h"

namespace hearth::optimizer {
namespace {

// These keep the work for one join bounded, however large the plan.
constexpr int kMostNodesSearched = 64;
constexpr size_t kMostImplied = 256;

void CollectFacts(const Plan& plan, int& nodes_left, Exprs& facts) {
  if (--nodes_left < 0) return;
  if (const Filter* filter = plan.As<Filter>()) {
    Append(facts, Conjuncts(filter->condition));
  } else if (const Join* join = plan.As<Join>()) {
    if (join->kind == JoinKind::kFull) return;
    if (join->kind == JoinKind::kInner) {
      Append(facts, Conjuncts(join->condition));
      CollectFacts(*plan.inputs[1], nodes_left, facts);
    }
  } else if (const Project* project = plan.As<Project>()) {
    if (!std::ranges::any_of(project->columns, IsPassThrough)) return;
  } else if (!plan.As<Hint>()) {
    return;
  }
  CollectFacts(*plan.inputs[0], nodes_left, facts);
}

// The one column that a predicate worth copying reads, or 0.
ColumnId SoleColumn(const Expr& predicate) {
  ColumnId sole = 0;
  bool several = false;
  ForEachColumn(predicate, [&](ColumnId id) {
    several |= sole != 0 && sole != id;
    sole = id;
  });
  return several || predicate.IsCall("isnotnull") || !CannotFail(predicate) ? 0 : sole;
}

// Null if nothing follows.
ExprPtr Weaken(const ExprPtr& predicate, const ColumnSet& columns) {
  if (ReadsOnly(*predicate, columns) && CannotFail(*predicate)) return predicate;
  if (!predicate->IsCall("and") && !predicate->IsCall("or")) return nullptr;
  Exprs parts;
  for (const ExprPtr& operand : predicate->args) {
    if (ExprPtr part = Weaken(operand, columns)) {
      parts.push_back(std::move(part));
    } else if (predicate->name == "or") {
      return nullptr;
    }
  }
  return predicate->name == "or" ? MakeOr(std::move(parts)) : ConditionOf(std::move(parts));
}

}  // namespace

void CollectFacts(const Plan& plan, Exprs& facts) {
  int nodes_left = kMostNodesSearched;
  CollectFacts(plan, nodes_left, facts);
}

Exprs ImpliedByEqualities(const Exprs& facts, const ColumnSet& columns) {
  EqualClasses equal;
  absl::flat_hash_map<ColumnId, Exprs> by_column;
  for (const ExprPtr& fact : facts) {
    if (fact->IsCall("=") && std::ranges::all_of(fact->args, &Expr::is_column)) {
      equal.Equate(fact->args[0], fact->args[1]);
    } else if (const ColumnId column = SoleColumn(*fact)) {
      by_column[column].push_back(fact);
    }
  }
  ExprSet implied;
  for (const Exprs& members : equal.Classes()) {
    for (const ExprPtr& member : members) by_column.try_emplace(member->column);
    for (const ExprPtr& from : members) {
      for (const ExprPtr& fact : by_column[from->column]) {
        for (const ExprPtr& to : members) {
          if (to == from || !columns.contains(to->column) || implied.exprs().size() >= kMostImplied) continue;
          const ExprPtr copy = Substitute(fact, {{from->column, to}});
          const auto same = [&](const ExprPtr& known) { return SameExpr(*known, *copy); };
          if (std::ranges::none_of(by_column[to->column], same)) implied.Add(copy);
        }
      }
    }
  }
  return implied.exprs();
}

Exprs ImpliedByBranches(const Exprs& predicates, const ColumnSet& columns, const EvalContext& context) {
  Exprs implied;
  for (const ExprPtr& predicate : predicates) {
    if (!predicate->IsCall("or")) continue;
    if (const ExprPtr weaker = Weaken(predicate, columns)) Append(implied, Conjuncts(Simplify(weaker, context)));
  }
  return implied;
}

}  // namespace hearth::optimizer
