#include "master/optimizer/early_aggregation.h"

#include <algorithm>
#include <utility>

// Rows that agree in the group keys and in all that later joins look at meet the same fate, so one row of partial
// results can stand for them.
namespace hearth::optimizer {
namespace {

constexpr double kRequiredSaving = 0.25;
constexpr double kSmallestWorthwhileCost = 2e5;

// A call that takes only some rows, by FILTER or as in sum(CASE WHEN month = 1 THEN price END), apart from that choice.
struct ConditionalCall {
  ExprPtr plain;
  ExprPtr condition;
  ExprPtr otherwise;  // The CASE's ELSE. Null for a FILTER.

  static std::optional<ConditionalCall> Of(const Expr& call) {
    if (call.name != "sum" && call.name != "count" && call.name != "min" && call.name != "max") return std::nullopt;
    const auto plain = std::make_shared<Expr>(call);
    if (call.filter) return ConditionalCall{plain, std::exchange(plain->filter, nullptr)};
    if (call.args.size() != 1 || !call.args[0]->IsCall("case") || call.args[0]->args.size() != 3) return std::nullopt;
    const Exprs& branches = call.args[0]->args;
    const Value& otherwise = branches[2]->value;
    // It will count once for each partial result rather than for each row, which must make no difference.
    if (!branches[2]->is_literal() || !(otherwise.is_null() || (call.name == "sum" && NumberOf(otherwise) == 0)))
      return std::nullopt;
    plain->args = {branches[1]};
    return ConditionalCall{plain, branches[0], branches[2]};
  }

  // Makes the call that merges results of `plain` take only the chosen ones.
  ExprPtr Restrict(const Expr& merge) const {
    const auto restricted = std::make_shared<Expr>(merge);
    const ExprPtr& part = merge.args[0];
    const ExprPtr rest = MakeLiteral(part->type, otherwise ? otherwise->value : Value());
    restricted->args = {MakeCall("case", part->type, {condition, part, rest}, /*nullable=*/true)};
    return restricted;
  }
};

class EarlyAggregator {
 public:
  EarlyAggregator(const Aggregate& aggregate, const JoinGraph& graph, const JoinSearch& search,
                  const FunctionRegistry& functions)
      : aggregate_(aggregate), graph_(graph), search_(search), functions_(functions) {
    const JoinTree& all = search.best();
    std::vector<ColumnEstimate> keys;
    for (const NamedExpr& key : aggregate.keys) {
      keys.push_back(EstimateExpr(*key.expr, graph.columns(), all.rows));
      AddColumnsRead(*key.expr, key_columns_);
    }
    ExprSet partial_calls;
    for (NamedExpr& call : aggregate_.aggregates) {
      // A condition on other tables than the values come from can wait until after the joins.
      std::optional<ConditionalCall> conditional = ConditionalCall::Of(*call.expr);
      if (conditional &&
          (graph.RelationsRead(*conditional->condition) & graph.RelationsRead(*conditional->plain)) == 0) {
        AddColumnsRead(*conditional->condition, key_columns_);
        call.expr = conditional->plain;
        conditional_calls_.emplace_back(&call - aggregate_.aggregates.data(), *std::move(conditional));
      }
      argument_relations_ |= graph.RelationsRead(*call.expr);
      partial_calls.Add(call.expr);
    }
    partial_calls_ = partial_calls.exprs().size();
    plain_cost_ = all.cost + all.rows * GroupingCost(keys, aggregate.aggregates.size() + conditional_calls_.size());
  }

  std::optional<EarlyAggregation> Run() const {
    if (plain_cost_ < kSmallestWorthwhileCost || !ArgumentsCannotFail()) return std::nullopt;
    const JoinTree* chosen = nullptr;
    double lowest = plain_cost_ * (1 - kRequiredSaving);
    for (const JoinTree& tree : search_.trees()) {
      if (tree.cost >= lowest || !IsCandidate(tree)) continue;
      if (const double cost = CostWithStepAbove(tree); cost < lowest) {
        lowest = cost;
        chosen = &tree;
      }
    }
    std::optional<SplitAggregate> steps = chosen ? SplitInTwo(aggregate_) : std::nullopt;
    if (!steps) return std::nullopt;
    const PlanPtr input = search_.Build(*chosen);
    steps->partial.keys = PassAll(KeysOf(*chosen));
    steps->merge.keys = aggregate_.keys;
    for (const auto& [position, conditional] : conditional_calls_) {
      ExprPtr& merge = steps->merge.aggregates[position].expr;
      merge = conditional.Restrict(*merge);
    }
    return EarlyAggregation{graph_.ConnectAllWith(chosen->set, MakePlan(steps->partial, {input})), *steps};
  }

 private:
  // They would be computed for rows that a later join drops.
  bool ArgumentsCannotFail() const {
    const auto safe = [](const ExprPtr& expr) { return !expr || CannotFail(*expr); };
    return std::ranges::all_of(aggregate_.aggregates, [&](const NamedExpr& call) {
      return std::ranges::all_of(call.expr->args, safe) && safe(call.expr->filter);
    });
  }

  bool IsCandidate(const JoinTree& tree) const {
    if (tree.set == graph_.all() || !Covers(tree.set, argument_relations_)) return false;
    const JoinGraph::Relation* attached = graph_.Attached(tree.set);
    if (!attached) return true;
    // The rows that a left join pads with NULLs must add nothing to any aggregate.
    const ColumnSet padded = ColumnsOf(*attached->plan);
    return attached->attachment->kind == JoinKind::kLeft &&
           std::ranges::all_of(aggregate_.aggregates, [&](const NamedExpr& call) {
             return !call.expr->args.empty() && YieldsNull(*call.expr->args[0], padded, functions_);
           });
  }

  Attributes KeysOf(const JoinTree& tree) const {
    ColumnSet wanted = graph_.LinkingColumns(tree.set);
    wanted.insert(key_columns_.begin(), key_columns_.end());
    Attributes keys;
    ForEachBit(tree.set, [&](size_t index) {
      const JoinGraph::Relation& relation = graph_.relations()[index];
      const bool marks = relation.attachment && relation.attachment->kind == JoinKind::kMark;
      if (marks && wanted.erase(relation.attachment->mark.id)) keys.push_back(relation.attachment->mark);
      for (const Attribute& column : relation.plan->output) {
        if (wanted.erase(column.id))
          keys.push_back({column.id, column.name, column.type, column.nullable || relation.attachment});
      }
    });
    return keys;
  }

  double CostWithStepAbove(const JoinTree& tree) const {
    std::vector<ColumnEstimate> keys;
    for (const Attribute& key : KeysOf(tree)) {
      if (key.type.IsNested()) return plain_cost_;
      const auto found = graph_.columns().find(key.id);
      keys.push_back(found == graph_.columns().end() ? UnknownColumn(key.type, tree.rows) : found->second);
    }
    // Without keys it would yield a row even for no input.
    if (keys.empty()) return plain_cost_;
    const double kept = EstimateGroups(keys, tree.rows) / tree.rows;
    return tree.cost + tree.rows * GroupingCost(keys, partial_calls_) + kept * (plain_cost_ - tree.cost);
  }

  Aggregate aggregate_;  // Without the conditions of `conditional_calls_`.
  std::vector<std::pair<size_t, ConditionalCall>> conditional_calls_;
  size_t partial_calls_ = 0;
  const JoinGraph& graph_;
  const JoinSearch& search_;
  const FunctionRegistry& functions_;
  ColumnSet key_columns_;
  Bits argument_relations_ = 0;
  double plain_cost_ = 0;
};

}  // namespace

std::optional<EarlyAggregation> AggregateEarly(const Aggregate& aggregate, const JoinGraph& graph,
                                               const JoinSearch& search, const FunctionRegistry& functions) {
  return EarlyAggregator(aggregate, graph, search, functions).Run();
}

}  // namespace hearth::optimizer
