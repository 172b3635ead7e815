#include <algorithm>

#include "master/optimizer/implied.h"
#include "master/optimizer/passes.h"
#include "master/optimizer/simplify.h"

namespace hearth::optimizer {
namespace {

// What the operators above a plan will do with its rows.
struct Demands {
  // To be applied, in this order: an earlier one may keep a later one from failing.
  Exprs predicates;
  // Join conditions further up discard the rows in which one of these is NULL.
  std::vector<ColumnId> not_null;
  // An inner join above has already added what follows from equalities.
  bool closed = false;
};

PlanPtr ApplyHere(PlanPtr plan, const Exprs& predicates) {
  if (predicates.empty()) return plan;
  const auto never = [](const ExprPtr& term) { return term->is_literal() && term->value.integer() != 1; };
  if (std::ranges::any_of(predicates, never)) return MakeEmpty(plan->output);
  return AddFilter(std::move(plan), predicates.size() == 1 ? predicates : ExprSet(predicates).exprs());
}

Exprs ExtractOver(Exprs& predicates, const ColumnSet& columns) {
  return Extract(predicates, [&](const Expr& term) { return ReadsOnly(term, columns) && IsDeterministic(term); });
}

class FilterPusher {
 public:
  FilterPusher(const EvalContext& context, bool optional) : context_(context), optional_(optional) {}

  PlanPtr Push(const PlanPtr& plan, Demands demands = {}) {
    if (plan->As<Filter>()) return PushThroughFilter(*plan, std::move(demands));
    if (plan->As<Join>()) return PushIntoJoin(plan, std::move(demands));
    if (plan->As<Union>()) return PushIntoUnion(plan, demands.predicates);
    if (plan->inputs.empty()) return ApplyHere(plan, demands.predicates);
    if (plan->As<Shared>()) {
      return ApplyHere(shared_.RewriteOnce(plan, [this](const PlanPtr& input) { return Push(input); }),
                       demands.predicates);
    }
    Demands below;
    if ((!demands.predicates.empty() || !demands.not_null.empty()) && IsDeterministicNode(*plan)) {
      below.predicates = TakeMovable(*plan, demands.predicates);
      if (plan->As<Project>() || plan->As<Hint>()) below.not_null = std::move(demands.not_null);
    }
    return ApplyHere(WithInputs(plan, {Push(plan->input(), std::move(below))}), demands.predicates);
  }

 private:
  // Removes the predicates that can go below a node with one input, and returns them in terms of that input.
  Exprs TakeMovable(const Plan& plan, Exprs& predicates) const {
    if (const Project* project = plan.As<Project>()) return TakeDefinedBy(project->columns, predicates);
    if (const Aggregate* aggregate = plan.As<Aggregate>()) {
      return aggregate->keys.empty() ? Exprs() : TakeDefinedBy(aggregate->keys, predicates);
    }
    if (const Expand* expand = plan.As<Expand>()) return TakeDefinedBy(CommonColumns(*expand), predicates);
    if (const Window* window = plan.As<Window>()) {
      ColumnSet partition;
      for (const ExprPtr& key : window->partition_by) {
        if (key->is_column()) partition.insert(key->column);
      }
      return TakeOver(partition, predicates);
    }
    if (plan.As<Limit>() || (plan.As<Sort>() && plan.As<Sort>()->limit)) return {};
    return TakeOver(ColumnsOf(*plan.input()), predicates);
  }

  Exprs TakeOver(const ColumnSet& columns, Exprs& predicates) const {
    Exprs taken = ExtractOver(predicates, columns);
    if (optional_) Append(taken, ImpliedByBranches(predicates, columns, context_));
    return taken;
  }

  Exprs TakeDefinedBy(const std::vector<NamedExpr>& columns, Exprs& predicates) const {
    // Substituting through a chain of projections could double a predicate at each.
    constexpr size_t kLargestGrown = 1024;
    ColumnSet defined;
    for (const NamedExpr& column : columns) defined.insert(column.attribute.id);
    const Substitutions definitions = DefinitionsOf(columns);
    Exprs moved;
    for (const ExprPtr& predicate : TakeOver(defined, predicates)) {
      const ExprPtr below = Substitute(predicate, definitions);
      const size_t limit = std::max(kLargestGrown, TreeSize(*predicate, SIZE_MAX) + 1);
      if (TreeSize(*below, limit) >= limit) {
        predicates.push_back(predicate);
      } else {
        Append(moved, Conjuncts(optional_ && below != predicate ? Simplify(below, context_) : below));
      }
    }
    return moved;
  }

  PlanPtr PushThroughFilter(const Plan& plan, Demands demands) {
    Exprs own = Conjuncts(plan.As<Filter>()->condition);
    const Exprs random = Extract(own, [](const Expr& term) { return !IsDeterministic(term); });
    if (!random.empty()) {
      // Which rows a seeded sample keeps depends on which rows it sees.
      return ApplyHere(AddFilter(Push(plan.input(), {.predicates = std::move(own)}), random), demands.predicates);
    }
    Append(own, demands.predicates);
    demands.predicates = std::move(own);
    return Push(plan.input(), std::move(demands));
  }

  PlanPtr PushIntoUnion(const PlanPtr& plan, const Exprs& predicates) {
    // Each input gets a copy. From the first predicate that makes those too large, they stay here, in their order.
    constexpr size_t kMostCopiedNodes = 1'000'000;
    size_t nodes = 0;
    const auto staying = std::ranges::find_if(predicates, [&](const ExprPtr& predicate) {
      return (nodes += TreeSize(*predicate, SIZE_MAX)) * plan->inputs.size() > kMostCopiedNodes;
    });
    const PlanPtr pushed = MapInputs(plan, [&](const PlanPtr& input) {
      Exprs renamed(predicates.begin(), staying);
      if (!renamed.empty()) {
        const Substitutions columns = ByPosition(plan->output, input->output);
        for (ExprPtr& predicate : renamed) predicate = Substitute(predicate, columns);
      }
      return Push(input, {.predicates = std::move(renamed)});
    });
    return ApplyHere(pushed, {staying, predicates.end()});
  }

  // Whether the rows that an outer join pads with NULLs for `side` are all discarded later.
  bool DiscardsPadding(const Demands& demands, const ColumnSet& side) const {
    const auto rejects = [&](const ExprPtr& term) { return RejectsNulls(*term, side, *context_.functions); };
    return optional_ && (std::ranges::any_of(demands.not_null, [&](ColumnId id) { return side.contains(id); }) ||
                         std::ranges::any_of(demands.predicates, rejects));
  }

  std::vector<ColumnId> NotNullIn(const ColumnSet& side, const Demands& above, const Exprs& conditions) const {
    std::vector<ColumnId> columns = above.not_null;
    std::erase_if(columns, [&](ColumnId id) { return !side.contains(id); });
    for (const ExprPtr& condition : conditions) {
      ForEachColumn(*condition, [&](ColumnId id) {
        if (side.contains(id) && !std::ranges::contains(columns, id) &&
            RejectsNulls(*condition, {id}, *context_.functions)) {
          columns.push_back(id);
        }
      });
    }
    return columns;
  }

  PlanPtr PushIntoJoin(const PlanPtr& plan, Demands demands) {
    using enum JoinKind;
    Join join = *plan->As<Join>();
    const ColumnSet left = ColumnsOf(*plan->inputs[0]);
    const ColumnSet right = ColumnsOf(*plan->inputs[1]);
    if (join.kind == kFull && DiscardsPadding(demands, left)) join.kind = kLeft;
    if ((join.kind == kFull || join.kind == kLeft) && DiscardsPadding(demands, right)) {
      join.kind = join.kind == kFull ? kRight : kInner;
    }
    if (join.kind == kRight) return Push(SwapSides(*MakePlan(std::move(join), plan->inputs)), std::move(demands));

    Exprs conditions = Conjuncts(join.condition);
    Demands to_left;
    Demands to_right;
    if (join.kind == kInner) {
      Append(conditions, std::exchange(demands.predicates, {}));
      if (optional_ && !demands.closed) Append(conditions, ImpliedInInnerJoin(*plan, conditions));
      to_left.closed = to_right.closed = true;
    } else if (join.kind != kFull) {
      to_left.predicates = TakeOver(left, demands.predicates);
    }
    const bool drops_left = join.kind == kInner || join.kind == kSemi;
    const bool drops_right = join.kind != kFull;
    if (optional_ && drops_right && join.kind != kInner) {
      Exprs facts = conditions;
      Append(facts, to_left.predicates);
      CollectFacts(*plan->inputs[0], facts);
      Append(conditions, ImpliedByEqualities(facts, right));
    }
    if (drops_left) Append(to_left.predicates, TakeOver(left, conditions));
    if (drops_right) to_right.predicates = TakeOver(right, conditions);
    if (join.kind != kFull) to_left.not_null = NotNullIn(left, demands, drops_left ? conditions : Exprs());
    if (drops_right && join.kind != kSingle) to_right.not_null = NotNullIn(right, demands, conditions);

    join.condition = ConditionOf(ExprSet(conditions).exprs());
    Plans inputs = {Push(plan->inputs[0], std::move(to_left)), Push(plan->inputs[1], std::move(to_right))};
    return ApplyHere(MakePlan(std::move(join), std::move(inputs)), demands.predicates);
  }

  static Exprs ImpliedInInnerJoin(const Plan& join, Exprs facts) {
    for (const PlanPtr& input : join.inputs) CollectFacts(*input, facts);
    return ImpliedByEqualities(facts, ColumnsOf(join));
  }

  const EvalContext& context_;
  const bool optional_;
  SharedInputs shared_;
};

}  // namespace

PlanPtr PushFilters(const PlanPtr& plan, const EvalContext& context, const OptimizerOptions& options) {
  return FilterPusher(context, options.optional_rewrites).Push(plan);
}

}  // namespace hearth::optimizer
