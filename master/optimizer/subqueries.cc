#include <algorithm>

#include "master/optimizer/dependent_join.h"
#include "master/optimizer/passes.h"

namespace hearth::optimizer {
namespace {

bool HasSubquery(const Expr& expr) {
  return AnyNode(expr, [](const Expr& node) { return node.kind == ExprKind::kSubquery; });
}

bool RefersTo(const PlanPtr& plan, const Plan& outer) {
  return std::ranges::any_of(OuterReferences(plan), [&](const Attribute& reference) {
    return std::ranges::contains(outer.output, reference.id, &Attribute::id);
  });
}

// Drops what cannot change whether there are rows.
PlanPtr ForExistence(const PlanPtr& plan) {
  const Limit* limit = plan->As<Limit>();
  const Aggregate* aggregate = plan->As<Aggregate>();
  const bool irrelevant = plan->As<Project>() || (plan->As<Sort>() && !plan->As<Sort>()->limit) ||
                          (limit && limit->offset == 0 && limit->count != 0) || (aggregate && !aggregate->keys.empty());
  return irrelevant ? ForExistence(plan->input()) : plan;
}

// Joins subqueries to a plan, one after another.
class SubqueryJoiner {
 public:
  SubqueryJoiner(PlanPtr plan, const EvalContext& context) : plan_(std::move(plan)), context_(context) {}

  // The plan with all that was joined so far.
  StatusOr<PlanPtr> plan() const { return status_.ok() ? StatusOr<PlanPtr>(plan_) : status_; }

  // `expr` in terms of the columns of plan(), without those subqueries that `chosen` accepts.
  ExprPtr Replace(const ExprPtr& expr, const std::function<bool(const Expr&)>& chosen = nullptr) {
    return Transform(expr, [&](const ExprPtr& node) {
      if (node->kind != ExprKind::kSubquery || (chosen && !chosen(*node))) return node;
      for (const auto& [subquery, result] : joined_) {
        if (SameExpr(*subquery, *node)) return result;
      }
      const StatusOr<ExprPtr> result = node->name == "scalar" ? JoinScalar(*node) : JoinTest(*node, JoinKind::kMark);
      status_.Update(result.status());
      return joined_.emplace_back(node, result.value_or(node)).second;
    });
  }

  // Keeps the rows that pass `predicate`.
  void Require(const ExprPtr& predicate) {
    const bool negated = predicate->IsCall("not");
    const Expr& test = negated ? *predicate->args[0] : *predicate;
    ExprPtr rest;
    if (test.kind == ExprKind::kSubquery && test.name != "scalar") {
      const StatusOr<ExprPtr> mark = JoinTest(test, negated ? JoinKind::kAnti : JoinKind::kSemi);
      status_.Update(mark.status());
      if (mark.ok() && *mark) rest = MakePredicate("not", {*mark});
    } else {
      rest = Replace(predicate);
    }
    plan_ = AddFilter(plan_, Conjuncts(rest));
  }

 private:
  // A plan may be joined twice, as by `(subquery) IN (...)` with different values, but its ids may not.
  PlanPtr PlanOf(const Expr& subquery) {
    return used_.insert(subquery.subquery).second ? subquery.subquery : CopyWithFreshIds(subquery.subquery);
  }

  StatusOr<ExprPtr> JoinScalar(const Expr& subquery) {
    const PlanPtr right = PlanOf(subquery);
    Attribute result = right->output[0];
    result.nullable = true;
    if (HasExactlyOneRow(*right)) {
      HEARTH_ASSIGN_OR_RETURN(plan_, JoinOneRow(plan_, right, context_));
    } else if (OuterReferences(right).empty()) {
      // As a table of one row it can take any place in the join order. The limit also keeps the filters of joins from
      // hiding a second row.
      const PlanPtr value = MakeJoin(JoinKind::kSingle, MakeOneRow(), MakePlan(Limit{.count = 2}, {right}));
      plan_ = MakeJoin(JoinKind::kInner, plan_, value);
    } else {
      HEARTH_ASSIGN_OR_RETURN(Unnested sides, Unnest(plan_, right, context_));
      const JoinKind kind = HasAtMostOneRow(*right) ? JoinKind::kLeft : JoinKind::kSingle;
      plan_ = MakeJoin(kind, sides.left, sides.right, std::move(sides.conditions));
    }
    return MakeColumnRef(result);
  }

  // Joins an EXISTS or an IN. Returns the mark, if it has one, as NOT IN over NULLs has even when `kind` is kAnti.
  StatusOr<ExprPtr> JoinTest(const Expr& subquery, JoinKind kind) {
    Exprs values;
    for (const ExprPtr& arg : subquery.args) values.push_back(Replace(arg));
    const PlanPtr right = values.empty() ? ForExistence(PlanOf(subquery)) : PlanOf(subquery);
    HEARTH_ASSIGN_OR_RETURN(Unnested sides, Unnest(plan_, right, context_));
    if (values.empty() && sides.conditions.empty()) sides.right = MakePlan(Limit{.count = 1}, {sides.right});

    Exprs uncertain;  // Comparisons whose being NULL matters.
    for (size_t i = 0; i < values.size(); ++i) {
      ExprPtr equal = MakePredicate("=", {values[i], MakeColumnRef(right->output[i])});
      (equal->nullable && kind != JoinKind::kSemi ? uncertain : sides.conditions).push_back(std::move(equal));
    }
    Join join{.kind = uncertain.empty() ? kind : JoinKind::kMark, .null_aware = !uncertain.empty()};
    if (uncertain.size() == 1) {
      join.keys = {{uncertain[0]->args[0], uncertain[0]->args[1]}};
    } else if (join.null_aware) {
      for (ExprPtr& term : sides.conditions) term = MakePredicate("<=>", {term, MakeBoolean(true)});
      Append(sides.conditions, uncertain);
    }
    join.condition = ConditionOf(std::move(sides.conditions));
    if (join.kind == JoinKind::kMark) join.mark = {NewColumnId(), "exists", TypeId::kBoolean, join.null_aware};
    plan_ = MakePlan(join, {sides.left, sides.right});
    return join.kind == JoinKind::kMark ? MakeColumnRef(join.mark) : nullptr;
  }

  PlanPtr plan_;
  const EvalContext& context_;
  Status status_;
  std::vector<std::pair<ExprPtr, ExprPtr>> joined_;
  absl::flat_hash_set<PlanPtr> used_;
};

StatusOr<PlanPtr> FilterBySubqueries(const PlanPtr& input, Exprs predicates, const EvalContext& context) {
  const Exprs with_subqueries = Extract(predicates, HasSubquery);
  SubqueryJoiner joiner(AddFilter(input, std::move(predicates)), context);
  for (const ExprPtr& predicate : with_subqueries) joiner.Require(predicate);
  return joiner.plan();
}

bool SubqueryReads(const Expr& subquery, const Plan& side) {
  return ReadsAny(subquery, ColumnsOf(side)) || RefersTo(subquery.subquery, side);
}

// A subquery in the condition of an outer, semi or anti join goes to the one side that it reads. Those that read both
// filter the right side, which makes the join lateral.
Status MoveSubqueriesToSides(Join& join, Plans& inputs, const EvalContext& context) {
  for (const int side : {1, 0}) {
    SubqueryJoiner joiner(inputs[side], context);
    join.condition = joiner.Replace(join.condition, [&](const Expr& subquery) {
      return std::ranges::none_of(subquery.args, [](const ExprPtr& arg) { return HasSubquery(*arg); }) &&
             !SubqueryReads(subquery, *inputs[1 - side]);
    });
    HEARTH_ASSIGN_OR_RETURN(inputs[side], joiner.plan());
  }
  if (!HasSubquery(*join.condition)) return OkStatus();
  if (join.kind == JoinKind::kFull) {
    return SqlError(kUnsupportedFeature, "A subquery in the condition of a FULL JOIN may refer to only one side.");
  }
  HEARTH_ASSIGN_OR_RETURN(inputs[1], FilterBySubqueries(inputs[1], Conjuncts(join.condition), context));
  join.condition = nullptr;
  return OkStatus();
}

StatusOr<PlanPtr> RewriteJoin(const PlanPtr& plan, const EvalContext& context) {
  Join join = *plan->As<Join>();
  if (join.kind == JoinKind::kRight) {
    const PlanPtr swapped = SwapSides(*plan);
    return RewriteJoin(swapped->As<Join>() ? swapped : swapped->input(), context);
  }
  Plans inputs = plan->inputs;
  const bool has_subquery = join.condition && HasSubquery(*join.condition);
  Exprs later;
  if (has_subquery && join.kind == JoinKind::kInner) {
    Exprs terms = Conjuncts(join.condition);
    later = Extract(terms, HasSubquery);
    join.condition = ConditionOf(std::move(terms));
  } else if (has_subquery) {
    HEARTH_RETURN_IF_ERROR(MoveSubqueriesToSides(join, inputs, context));
  }
  if (RefersTo(inputs[1], *inputs[0])) {
    if (join.kind == JoinKind::kFull) return SqlError(kUnsupportedFeature, "A FULL JOIN cannot be lateral.");
    HEARTH_ASSIGN_OR_RETURN(Unnested sides, Unnest(inputs[0], inputs[1], context));
    Append(sides.conditions, Conjuncts(join.condition));
    join.condition = ConditionOf(std::move(sides.conditions));
    inputs = {sides.left, sides.right};
  } else if (!has_subquery) {
    return plan;
  }
  return FilterBySubqueries(MakePlan(std::move(join), std::move(inputs)), std::move(later), context);
}

// The result may have more columns, in any order.
StatusOr<PlanPtr> RewriteNode(const PlanPtr& plan, const EvalContext& context) {
  if (plan->As<Join>()) return RewriteJoin(plan, context);
  if (SubqueriesOf(*plan).empty()) return plan;
  if (const Filter* filter = plan->As<Filter>()) {
    return FilterBySubqueries(plan->input(), Conjuncts(filter->condition), context);
  }
  SubqueryJoiner joiner(plan->input(), context);
  const PlanPtr replaced = MapExprs(plan, [&](const ExprPtr& expr) { return joiner.Replace(expr); });
  HEARTH_ASSIGN_OR_RETURN(PlanPtr input, joiner.plan());
  return WithInputs(replaced, {std::move(input)});
}

}  // namespace

StatusOr<PlanPtr> RemoveSubqueries(const PlanPtr& plan, const EvalContext& context) {
  Status status;
  const PlanPtr result = TransformPlan(plan, [&](const PlanPtr& node) {
    if (!status.ok()) return node;
    const StatusOr<PlanPtr> rewritten = RewriteNode(node, context);
    status = rewritten.status();
    return status.ok() ? Conform(*rewritten, node->output) : node;
  });
  HEARTH_RETURN_IF_ERROR(status);
  if (result == plan) return plan;
  if (const Attributes outer = OuterReferences(result); !outer.empty()) {
    return SqlError(kUnsupportedFeature, "A subquery cannot refer to `{}` from where it stands.", outer[0].name);
  }
  return result;
}

}  // namespace hearth::optimizer
