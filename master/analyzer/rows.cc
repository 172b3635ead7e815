// Relations that keep their input's columns, and choose or order its rows.

#include <algorithm>

#include "absl/strings/match.h"
#include "common/base/shared_errors.h"
#include "common/functions/seeds.h"
#include "common/settings/settings.h"
#include "master/analyzer/binder.h"
#include "master/analyzer/errors.h"
#include "master/analyzer/relations.h"

namespace hearth::analysis {
namespace {

constexpr ErrorClass kPositionOutOfRange = AnalysisError("ORDER_BY_POS_OUT_OF_RANGE", "42805");
constexpr ErrorClass kLimitNotConstant = AnalysisError("INVALID_LIMIT_LIKE_EXPRESSION.IS_UNFOLDABLE", "42K0E");
constexpr ErrorClass kLimitType = AnalysisError("INVALID_LIMIT_LIKE_EXPRESSION.DATA_TYPE", "42K0E");
constexpr ErrorClass kLimitNull = AnalysisError("INVALID_LIMIT_LIKE_EXPRESSION.IS_NULL", "42K0E");
constexpr ErrorClass kLimitNegative = AnalysisError("INVALID_LIMIT_LIKE_EXPRESSION.IS_NEGATIVE", "42K0E");
constexpr ErrorClass kLimitTooFar = AnalysisError("SUM_OF_LIMIT_AND_OFFSET_EXCEEDS_MAX_INT", "22003");

// `plan` with `replacement` for `target`, which it reaches through nodes that pass all columns on.
PlanPtr ReplaceBelow(const PlanPtr& plan, const PlanPtr& target, const PlanPtr& replacement) {
  return plan == target ? replacement : WithInputs(plan, {ReplaceBelow(plan->input(), target, replacement)});
}

// Binds the expressions of a filter or a sort, which may need columns that `input` does not yield.
class RowBinder {
 public:
  RowBinder(const ScopePtr& input, bool sorts, const Environment& env)
      : input_(input),
        env_(env),
        own_(input),
        block_(input->aggregate ? *input->aggregate : own_),
        binder_(env, block_,
                input->aggregate ? (sorts ? Clause::kSortOfAggregate : Clause::kFilterOfAggregate)
                                 : (sorts ? Clause::kSort : Clause::kWhere)) {}

  StatusOr<ExprPtr> Bind(const ast::Expression& expression, bool is_condition) {
    const size_t input_reads = binder_.input_reads();
    HEARTH_ASSIGN_OR_RETURN(
        ExprPtr value, is_condition ? binder_.BindCondition(expression, kFilterNotBoolean) : binder_.Bind(expression));
    std::vector<size_t> reads = binder_.TakeItemsRead();
    if (!input_->aggregate || binder_.input_reads() == input_reads) return value;
    for (size_t i = 0; i < input_->columns.size(); ++i) {
      if (SameExpr(*block_.items[i].value.expr, *value)) return input_->columns[i].expr;
    }
    added_items_ = true;
    return block_.Add({std::move(value)}, std::move(reads)).expr;
  }

  // The input's plan, with all that the expressions read.
  StatusOr<PlanPtr> Input() const {
    if (added_items_) {
      const StatusOr<PlanPtr> wider = block_.Build(env_);
      if (!wider.ok()) return AsUnresolvedIfUngrouped(wider.status());
      return ReplaceBelow(input_->plan, block_.built, *wider);
    }
    PlanPtr plan = own_.InputPlan();
    for (const Window& window : own_.windows.nodes()) plan = MakePlan(window, {std::move(plan)});
    return plan;
  }

 private:
  const ScopePtr& input_;
  const Environment& env_;
  Block own_;
  Block& block_;
  Binder binder_;
  bool added_items_ = false;
};

bool MeansAllColumns(const ast::Sort& sort, const Scope& input, const Environment& env) {
  if (!sort.ordinals || sort.keys.size() != 1) return false;
  const ast::Expression& key = *sort.keys[0].expr;
  if (key.kind != ast::ExpressionKind::kColumn || key.name.size() > 1 || !absl::EqualsIgnoreCase(key.name[0], "all"))
    return false;
  const auto has_such_column = [&](const Scope* scope) {
    return scope && !scope->columns.WithName(key.name[0], env.case_sensitive()).empty();
  };
  return !has_such_column(&input) &&
         !has_such_column(input.aggregate ? input.aggregate->input.get() : input.below.get());
}

StatusOr<ExprPtr> BindSortKey(const ast::Expression& key, bool ordinals, const Scope& input, RowBinder& binder) {
  if (!ordinals || key.kind != ast::ExpressionKind::kLiteral || !key.type.Is(TypeId::kInt)) {
    return binder.Bind(key, /*is_condition=*/false);
  }
  const int64_t position = key.value.int64();
  if (position >= 1 && position <= input.columns.size()) return input.columns[position - 1].expr;
  return AtPosition(
      SqlError(kPositionOutOfRange, "ORDER BY {} is not among the {} columns.", position, input.columns.size()),
      key.position);
}

StatusOr<int64_t> BindRowCount(const ast::Expression& expression, std::string_view clause, const Environment& env) {
  HEARTH_ASSIGN_OR_RETURN(ExprPtr count, BindAlone(expression, env));
  if (!IsConstant(*count)) return SqlError(kLimitNotConstant, "{} must be a constant.", clause);
  if (!count->type.Is(TypeId::kInt))
    return SqlError(kLimitType, "{} must be an INT, not {}.", clause, count->type.ToSql());
  HEARTH_ASSIGN_OR_RETURN(count, env.Fold(count));
  if (count->value.is_null()) return SqlError(kLimitNull, "{} cannot be NULL.", clause);
  if (count->value.int64() < 0) return SqlError(kLimitNegative, "{} cannot be negative.", clause);
  return count->value.int64();
}

ExprPtr Double(double value) { return MakeLiteral(TypeId::kDouble, Value::Real(value)); }

ExprPtr PoissonCount(double mean, int64_t seed) {
  Expr count = *MakeCall("poisson_count", TypeId::kInt, {Double(mean), MakeLong(seed)}, false);
  count.deterministic = false;
  return std::make_shared<const Expr>(std::move(count));
}

}  // namespace

StatusOr<ScopePtr> Apply(const ast::Filter& node, const ScopePtr& input, const Environment& env) {
  RowBinder binder(input, /*sorts=*/false, env);
  HEARTH_ASSIGN_OR_RETURN(ExprPtr condition, binder.Bind(*node.condition, /*is_condition=*/true));
  HEARTH_ASSIGN_OR_RETURN(PlanPtr plan, binder.Input());
  return WithPlan(input, MakePlan(Filter{std::move(condition)}, {std::move(plan)}));
}

StatusOr<ScopePtr> Apply(const ast::Sort& node, const ScopePtr& input, const Environment& env) {
  RowBinder binder(input, /*sorts=*/true, env);
  Sort sort{.global = node.global};
  for (const ast::SortOrder& order : node.keys) {
    if (MeansAllColumns(node, *input, env)) {
      for (const Named& column : input->columns)
        sort.keys.push_back({column.expr, order.descending, order.nulls_first});
    } else {
      HEARTH_ASSIGN_OR_RETURN(
          ExprPtr key,
          BindSortKey(*order.expr, node.ordinals && env.context().settings.order_by_ordinal, *input, binder));
      sort.keys.push_back({std::move(key), order.descending, order.nulls_first});
    }
  }
  for (const SortKey& key : sort.keys) HEARTH_RETURN_IF_ERROR(CheckOrderable(*key.expr));
  HEARTH_ASSIGN_OR_RETURN(PlanPtr plan, binder.Input());
  return WithPlan(input, MakePlan(std::move(sort), {std::move(plan)}));
}

StatusOr<ScopePtr> Apply(const ast::Repartition& node, const ScopePtr& input, const Environment& env) {
  constexpr int32_t kMaxPartitions = 1'000'000;
  if (node.partitions && (*node.partitions < 1 || *node.partitions > kMaxPartitions)) {
    return SqlError(kIllegalParameter, "The number of partitions must be from 1 to {}, not {}.", kMaxPartitions,
                    *node.partitions);
  }
  RowBinder binder(input, /*sorts=*/false, env);
  Repartition repartition{.kind = static_cast<Repartition::Kind>(node.kind), .partitions = node.partitions};
  for (const ast::SortOrder& order : node.keys) {
    HEARTH_ASSIGN_OR_RETURN(ExprPtr key, binder.Bind(*order.expr, /*is_condition=*/false));
    if (repartition.kind == Repartition::Kind::kRange) HEARTH_RETURN_IF_ERROR(CheckOrderable(*key));
    repartition.keys.push_back({std::move(key), order.descending, order.nulls_first});
  }
  HEARTH_ASSIGN_OR_RETURN(PlanPtr plan, binder.Input());
  return WithPlan(input, MakePlan(std::move(repartition), {std::move(plan)}));
}

StatusOr<ScopePtr> Apply(const ast::Limit& node, const ScopePtr& input, const Environment& env) {
  Limit limit{.from_end = node.from_end};
  if (node.count) {
    HEARTH_ASSIGN_OR_RETURN(limit.count, BindRowCount(*node.count, "LIMIT", env));
  }
  if (node.offset) {
    HEARTH_ASSIGN_OR_RETURN(limit.offset, BindRowCount(*node.offset, "OFFSET", env));
  }
  if (!node.count && !node.offset) return ScopeOf(WithoutRecursionRowLimits(input->plan), input->columns.list());
  if (limit.count.value_or(0) + limit.offset > INT32_MAX) {
    return SqlError(kLimitTooFar, "LIMIT and OFFSET together cannot pass {}.", INT32_MAX);
  }
  return WithPlan(input, MakePlan(limit, {input->plan}));
}

StatusOr<ScopePtr> Apply(const ast::Sample& node, const ScopePtr& input, const Environment& env) {
  constexpr double kRounding = 1e-6;
  const double fraction = node.upper - node.lower;
  const double most = node.with_replacement ? 1000 : 1;
  if (!(fraction >= -kRounding && fraction <= most + kRounding)) {
    return SqlError(kIllegalParameter, "The fraction to sample must be from 0 to {}, not {}.", most, fraction);
  }
  const int64_t seed = node.seed ? *node.seed : DrawSeed();
  HEARTH_ASSIGN_OR_RETURN(ExprPtr random, node.with_replacement ? PoissonCount(std::max(fraction, 0.0), seed)
                                                                : env.Call("rand", {MakeLong(seed)}));
  PlanPtr plan = Extend(input->plan, {NameExpr("draw", std::move(random))});
  const ExprPtr draw = MakeColumnRef(plan->output.back());
  if (node.with_replacement) {
    HEARTH_ASSIGN_OR_RETURN(plan, RepeatRows(plan, draw, env));
  } else {
    const ExprPtr within =
        MakeAnd({MakePredicate(">=", {draw, Double(node.lower)}), MakePredicate("<", {draw, Double(node.upper)})});
    plan = MakePlan(Filter{within}, {plan});
  }
  return WithPlan(input, std::move(plan));
}

StatusOr<ScopePtr> Apply(const ast::Deduplicate& node, const ScopePtr& input, const Environment& env) {
  if (node.columns.empty()) {
    HEARTH_ASSIGN_OR_RETURN(PlanPtr plan, Distinct(input->plan));
    return ScopeOf(std::move(plan), input->columns.list());
  }
  Aggregation aggregation;
  IdSet keys;
  for (const std::string& name : node.columns) {
    const ColumnSet::Matches matches = input->columns.WithName(name, env.case_sensitive());
    if (matches.empty()) return SqlError(kUnmatchedName, "No column is named `{}`.", name);
    for (const Named* key : matches) {
      HEARTH_RETURN_IF_ERROR(CheckDistinctKey(key->attribute()));
      aggregation.AddKey(key->expr);
      keys.insert(key->id());
    }
  }
  Projection projection;
  NamedList columns;
  for (Named column : input->columns) {
    if (!keys.contains(column.id())) {
      column.expr = aggregation.Add(MakeAggregateCall("first", column.type(), {column.expr}, column.expr->nullable));
    }
    columns.push_back(projection.Add(column));
  }
  return ScopeOf(MakePlan(Project{projection.columns()}, {aggregation.Build(input->plan)}), std::move(columns));
}

}  // namespace hearth::analysis
