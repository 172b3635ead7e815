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

// In Spark an IN over a subquery is hardly ever NULL. Where NULLs leave it in doubt it is false, but below a NOT it is
// true, and then is named so here. Either way a filter keeps the rows that the standard says.
constexpr std::string_view kMayBeIn = "may_be_in";

bool IsBoolean(const Expr& expr, bool value) {
  return expr.is_literal() && expr.type.Is(TypeId::kBoolean) && expr.value == Value::Integer(value);
}

ExprPtr Renamed(Expr subquery, std::string_view name) {
  subquery.name = name;
  return std::make_shared<const Expr>(std::move(subquery));
}

// The exceptions, in which Spark follows the standard: a NULL that is written out, and a constant in a join's
// condition.
bool MayYieldNull(const Expr& test, const Plan& holder) {
  const Expr& value = *test.args[0];
  if (test.args.size() > 1 || (value.is_literal() && value.value.is_null())) return test.args.size() == 1;
  const auto defines_as_literal = [&](const PlanPtr& side) {
    const Project* project = side->As<Project>();
    return project && std::ranges::any_of(project->columns, [&](const NamedExpr& column) {
             return column.attribute.id == value.column && column.expr->is_literal();
           });
  };
  return holder.As<Join>() && (value.is_literal() || std::ranges::any_of(holder.inputs, defines_as_literal));
}

ExprPtr MarkNegatedTests(const ExprPtr& expr, bool negated, const Plan& holder) {
  if (expr->args.empty()) return expr;
  if (expr->kind == ExprKind::kSubquery && MayYieldNull(*expr, holder)) {
    return MakeOr({expr, MakeAnd({Renamed(*expr, kMayBeIn), MakeLiteral(TypeId::kBoolean, {})})});
  }
  const auto equals = [&](bool value) {
    return expr->IsCall("=") && (IsBoolean(*expr->args[0], value) || IsBoolean(*expr->args[1], value));
  };
  const bool within = expr->IsCall("not") || equals(false)
                          ? !negated
                          : negated && (expr->IsCall("and") || expr->IsCall("or") || equals(true));
  Expr marked = *expr;
  for (ExprPtr& arg : marked.args) arg = MarkNegatedTests(arg, within, holder);
  if (negated && expr->kind == ExprKind::kSubquery) marked.name = kMayBeIn;
  return marked.args == expr->args && marked.name == expr->name ? expr
                                                                : std::make_shared<const Expr>(std::move(marked));
}

// A filter on the result of an IN tests the IN itself, so that a NOT in the filter counts.
PlanPtr FilterBelowTests(const PlanPtr& plan) {
  const Filter* filter = plan->As<Filter>();
  const Project* project = filter ? plan->input()->As<Project>() : nullptr;
  if (!project || !IsDeterministicNode(*plan->input()) || HasSubquery(*filter->condition) ||
      !std::ranges::contains(SubqueriesOf(*plan->input()), "in", &Expr::name)) {
    return plan;
  }
  const ExprPtr condition =
      Transform(Substitute(filter->condition, DefinitionsOf(project->columns)), [](const ExprPtr& node) -> ExprPtr {
        if (!node->subquery) return node;
        auto copy = std::make_shared<Expr>(*node);
        copy->subquery = CopyWithFreshIds(node->subquery);
        return copy;
      });
  return WithInputs(plan->input(), {MakePlan(Filter{condition}, plan->input()->inputs)});
}

ExprPtr IsNotFalse(ExprPtr test) {
  return MakePredicate("not", {MakePredicate("<=>", {std::move(test), MakeBoolean(false)})});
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

  // Joins an EXISTS or an IN. Returns its value, unless the join has already dropped the rows that `kind` does not
  // want.
  StatusOr<ExprPtr> JoinTest(const Expr& subquery, JoinKind kind) {
    Exprs values;
    for (const ExprPtr& arg : subquery.args) values.push_back(Replace(arg));
    size_t doubts = 0;
    for (size_t i = 0; subquery.name == kMayBeIn && i < values.size(); ++i) {
      doubts += values[i]->nullable || subquery.subquery->output[i].nullable;
    }
    if (doubts == 0) return JoinEqual(subquery, values, kind);
    if (doubts == 1) return JoinInDoubt(subquery, values);
    HEARTH_ASSIGN_OR_RETURN(ExprPtr equal, JoinEqual(subquery, values, kind));
    HEARTH_ASSIGN_OR_RETURN(ExprPtr in_doubt, JoinInDoubt(subquery, values));
    return equal ? MakeOr({std::move(equal), std::move(in_doubt)}) : in_doubt;
  }

  StatusOr<ExprPtr> JoinEqual(const Expr& subquery, const Exprs& values, JoinKind kind) {
    const PlanPtr right = values.empty() ? ForExistence(PlanOf(subquery)) : PlanOf(subquery);
    HEARTH_ASSIGN_OR_RETURN(Unnested sides, Unnest(plan_, right, context_));
    if (values.empty() && sides.conditions.empty()) sides.right = MakePlan(Limit{.count = 1}, {sides.right});
    for (size_t i = 0; i < values.size(); ++i) {
      sides.conditions.push_back(MakePredicate("=", {values[i], MakeColumnRef(right->output[i])}));
    }
    Join join{.kind = kind, .condition = ConditionOf(std::move(sides.conditions))};
    if (kind == JoinKind::kMark) join.mark = {NewColumnId(), "exists", TypeId::kBoolean, false};
    plan_ = MakePlan(join, {sides.left, sides.right});
    return kind == JoinKind::kMark ? MakeColumnRef(join.mark) : nullptr;
  }

  // Whether some row may equal `values`. A join has only one key that allows for NULLs, so if several comparisons can
  // be NULL this looks only at pairs in which one is, and JoinEqual must find the rest.
  StatusOr<ExprPtr> JoinInDoubt(const Expr& subquery, const Exprs& values) {
    const PlanPtr right = PlanOf(subquery);
    HEARTH_ASSIGN_OR_RETURN(Unnested sides, Unnest(plan_, right, context_));
    Join join{.kind = JoinKind::kMark, .mark = {NewColumnId(), "exists", TypeId::kBoolean}, .null_aware = true};
    Exprs left_nulls;
    Exprs right_nulls;
    for (size_t i = 0; i < values.size(); ++i) {
      const ExprPtr column = MakeColumnRef(right->output[i]);
      const ExprPtr equal = MakePredicate("=", {values[i], column});
      if (equal->nullable && join.keys.empty()) {
        join.keys = {{values[i], column}};
      } else {
        sides.conditions.push_back(equal->nullable ? IsNotFalse(equal) : equal);
      }
      if (!equal->nullable) continue;
      left_nulls.push_back(MakePredicate("isnull", {values[i]}));
      right_nulls.push_back(MakePredicate("isnull", {column}));
    }
    if (left_nulls.size() > 1) {
      // Every row meets the left rows that have a NULL, and one that has a NULL itself also meets the others.
      const Type flags = Type::Array(TypeId::kBoolean, false);
      const Attribute meets_nulls{NewColumnId(), "meets_nulls", TypeId::kBoolean, false};
      const Exprs branches = {MakeOr(right_nulls),
                              MakeLiteral(flags, Value::List({Value::Integer(1), Value::Integer(0)})),
                              MakeLiteral(flags, Value::List({Value::Integer(1)}))};
      sides.right = MakePlan(Generate{MakeCall("case", flags, branches, false), meets_nulls}, {sides.right});
      join.keys.push_back({MakeOr(left_nulls), MakeColumnRef(meets_nulls)});
    }
    join.condition = ConditionOf(std::move(sides.conditions));
    plan_ = MakePlan(join, {sides.left, sides.right});
    return IsNotFalse(MakeColumnRef(join.mark));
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
  const PlanPtr result = TransformPlan(TransformPlan(plan, FilterBelowTests), [&](const PlanPtr& node) {
    if (!status.ok()) return node;
    const auto mark = [&](const ExprPtr& expr) {
      return HasSubquery(*expr) ? MarkNegatedTests(expr, false, *node) : expr;
    };
    const StatusOr<PlanPtr> rewritten = RewriteNode(MapExprs(node, mark), context);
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
