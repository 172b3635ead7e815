#include "master/optimizer/early_aggregation.h"
#include "master/optimizer/passes.h"

namespace hearth::optimizer {
namespace {

ColumnSet ColumnsRead(const Plan& plan) {
  ColumnSet columns;
  AddColumnsRead(plan, columns);
  return columns;
}

class JoinOrderer {
 public:
  explicit JoinOrderer(const EvalContext& context) : context_(context) {}

  PlanPtr Order(const PlanPtr& plan) {
    if (JoinGraph::StartsWithJoins(*plan)) return Reorder(plan, ColumnsOf(*plan), order_);
    if (plan->As<Shared>()) return shared_.RewriteOnce(plan, order_);
    if (plan->As<Join>()) return ChooseBuildSide(MapInputs(plan, order_));
    if ((plan->As<Project>() || plan->As<Aggregate>()) && JoinGraph::StartsWithJoins(*plan->input())) {
      if (plan->As<Aggregate>() && IsDeterministicNode(*plan)) return OrderBelowAggregate(plan);
      return WithInputs(plan, {Reorder(plan->input(), ColumnsRead(*plan), order_)});
    }
    return MapInputs(plan, order_);
  }

 private:
  // The result has those columns of `plan` that are `needed`, in their order.
  PlanPtr Reorder(const PlanPtr& plan, const ColumnSet& needed, Rewrite prepare) {
    const JoinGraph graph(plan, needed, prepare, estimator_);
    const JoinSearch search(graph);
    Project restore;
    for (const Attribute& column : plan->output) {
      if (!needed.contains(column.id)) continue;
      const auto renamed = graph.renames().find(column.id);
      restore.columns.push_back({column, renamed == graph.renames().end() ? MakeColumnRef(column) : renamed->second});
    }
    return MakePlan(std::move(restore), {search.Build(search.best())});
  }

  PlanPtr OrderBelowAggregate(const PlanPtr& plan) {
    const JoinGraph graph(plan->input(), ColumnsRead(*plan), order_, estimator_);
    const JoinSearch search(graph);
    const PlanPtr renamed = MapExprs(plan, [&](const ExprPtr& expr) { return Substitute(expr, graph.renames()); });
    const std::optional<EarlyAggregation> early =
        AggregateEarly(*renamed->As<Aggregate>(), graph, search, *context_.functions);
    if (!early) return WithInputs(renamed, {search.Build(search.best())});
    const auto already_ordered = [](const PlanPtr& input) { return input; };
    return early->steps.Finish(Reorder(early->joins, ColumnsRead(Plan{early->steps.merge}), already_ordered));
  }

  // For a join that stays where it is.
  PlanPtr ChooseBuildSide(const PlanPtr& plan) {
    Join join = *plan->As<Join>();
    if (join.kind == JoinKind::kSingle || join.null_aware) return plan;
    join.build_left = estimator_.Of(plan->inputs[0]).bytes() < estimator_.Of(plan->inputs[1]).bytes();
    return MakePlan(std::move(join), plan->inputs);
  }

  const EvalContext& context_;
  const PlanRewrite order_ = [this](const PlanPtr& plan) { return Order(plan); };
  Estimator estimator_;
  SharedInputs shared_;
};

}  // namespace

PlanPtr OrderJoins(const PlanPtr& plan, const EvalContext& context) { return JoinOrderer(context).Order(plan); }

}  // namespace hearth::optimizer
