#include "master/optimizer/dependent_join.h"

#include <algorithm>

#include "common/expr/accumulator.h"

// Predicates that mention the outer row are first hoisted, which is enough for most subqueries. Otherwise the subquery
// is computed once for all outer rows, by the method of Neumann and Kemper's "Unnesting Arbitrary Queries": each of its
// rows carries the outer values that it belongs to, and those come from an equality or from a join with their domain.
namespace hearth::optimizer {
namespace {

// A plan whose rows must still pass `predicates`.
struct Hoisted {
  PlanPtr plan;
  Exprs predicates;
};

// A plan that yields, for each combination of outer values, the original's rows with those values in `bindings`.
struct Bound {
  PlanPtr plan;
  Attributes bindings;
};

Attributes Concatenate(Attributes first, const Attributes& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

Attributes Renumbered(const Attributes& columns) {
  Attributes renumbered = AttributesOf(SchemaOf(columns));
  for (Attribute& column : renumbered) column.nullable = true;
  return renumbered;
}

Exprs References(const Attributes& columns) {
  Exprs references;
  for (const Attribute& column : columns) references.push_back(MakeColumnRef(column));
  return references;
}

Attributes ColumnsReferredTo(const PlanPtr& left, const PlanPtr& right) {
  Attributes columns;
  for (const Attribute& reference : OuterReferences(right)) {
    const auto found = std::ranges::find(left->output, reference.id, &Attribute::id);
    if (found != left->output.end()) columns.push_back(*found);
  }
  return columns;
}

StatusOr<Value> ValueOverNoRows(const Expr& call, const EvalContext& context) {
  if (call.name == "count") return Value::Integer(0);
  const Function* function = context.functions->Find(call.name);
  if (call.name == "sum" || !function || !function->make_accumulator) return Value();
  HEARTH_ASSIGN_OR_RETURN(const std::unique_ptr<Accumulator> accumulator, function->make_accumulator(call, context));
  accumulator->Resize(1);
  HEARTH_ASSIGN_OR_RETURN(const ColumnPtr result, accumulator->Finish(0, 1));
  return result->ValueAt(0);
}

// Computes on the left what the right only compares with, so that `x = outer + 1` binds as `x = outer` does.
void MoveOuterOperands(PlanPtr& left, PlanPtr& right) {
  const ColumnSet outer = ColumnsOf(*left);
  std::vector<NamedExpr> operands;
  right = BottomUp(right, [&](const PlanPtr& node) {
    if (!node->As<Filter>()) return node;
    Exprs terms = Conjuncts(node->As<Filter>()->condition);
    for (ExprPtr& term : terms) {
      const std::optional<JoinKey> key = AsJoinKey(term, outer);
      if (!key || key->nulls_equal || key->right->is_column()) continue;
      operands.push_back(NameExpr("outer", key->right));
      term = MakePredicate("=", {key->left, MakeColumnRef(operands.back().attribute)});
    }
    return AddFilter(node->input(), std::move(terms));
  });
  left = AddColumns(left, operands);
}

class Unnester {
 public:
  Unnester(PlanPtr left, Attributes outer, const EvalContext& context)
      : left_(std::move(left)), outer_(std::move(outer)), context_(context) {
    for (const Attribute& column : outer_) outer_ids_.insert(column.id);
  }

  bool IsCorrelated(const PlanPtr& plan) {
    if (const auto found = correlated_.find(plan); found != correlated_.end()) return found->second;
    const bool correlated =
        std::ranges::any_of(ExprsOf(*plan), [&](const ExprPtr& expr) { return ReadsAny(*expr, outer_ids_); }) ||
        std::ranges::any_of(plan->inputs, [&](const PlanPtr& input) { return IsCorrelated(input); });
    return correlated_[plan] = correlated;
  }

  Hoisted Hoist(const PlanPtr& plan) {
    if (!IsCorrelated(plan)) return {plan};
    if (plan->As<Join>()) return HoistFromJoin(plan);
    const bool keeps_rows =
        (plan->As<Sort>() && !plan->As<Sort>()->limit) || plan->As<Hint>() || plan->As<Repartition>();
    if (!keeps_rows && !plan->As<Filter>() && !plan->As<Project>() && !plan->As<Generate>()) return {plan};
    auto [input, predicates] = Hoist(plan->input());
    if (const Filter* filter = plan->As<Filter>()) {
      Exprs terms = Conjuncts(filter->condition);
      Append(predicates, ExtractCorrelated(terms));
      return {AddFilter(input, std::move(terms)), predicates};
    }
    if (plan->As<Project>()) return {ProjectKeeping(*plan, input, predicates), predicates};
    return {WithInputs(plan, {input}), predicates};
  }

  StatusOr<Unnested> Unnest(const PlanPtr& right) {
    HEARTH_ASSIGN_OR_RETURN(const Bound bound, Bind(right));
    return Unnested{left_, bound.plan, MatchOuter(bound.bindings)};
  }

  // The left side itself stands in for the domain that an aggregate without keys needs.
  StatusOr<PlanPtr> JoinAggregate(const PlanPtr& aggregate) {
    HEARTH_ASSIGN_OR_RETURN(const Bound input, Bind(aggregate->input()));
    return JoinGroups(left_, *aggregate, input, MatchOuter(input.bindings));
  }

 private:
  Exprs ExtractCorrelated(Exprs& terms) const {
    return Extract(terms, [&](const Expr& term) { return ReadsAny(term, outer_ids_) && IsDeterministic(term); });
  }

  Hoisted HoistFromJoin(const PlanPtr& plan) {
    Join join = *plan->As<Join>();
    if (join.kind == JoinKind::kFull) return {plan};
    auto [left, predicates] = Hoist(plan->inputs[0]);
    if (join.kind != JoinKind::kInner) return {WithInputs(plan, {left, plan->inputs[1]}), predicates};
    const Hoisted right = Hoist(plan->inputs[1]);
    Append(predicates, right.predicates);
    Exprs terms = Conjuncts(join.condition);
    Append(predicates, ExtractCorrelated(terms));
    join.condition = ConditionOf(std::move(terms));
    return {MakePlan(std::move(join), {left, right.plan}), predicates};
  }

  // The Project over a new input, also passing on what `predicates` read.
  static PlanPtr ProjectKeeping(const Plan& plan, const PlanPtr& input, const Exprs& predicates) {
    ColumnSet missing;
    for (const ExprPtr& predicate : predicates) AddColumnsRead(*predicate, missing);
    for (const Attribute& column : plan.output) missing.erase(column.id);
    Project project = *plan.As<Project>();
    for (const Attribute& column : input->output) {
      if (missing.erase(column.id)) project.columns.push_back(PassThrough(column));
    }
    return MakePlan(std::move(project), {input});
  }

  // Bindings that come from equalities are never NULL.
  Exprs Match(const Attributes& left, const Attributes& right) const {
    Exprs conditions;
    for (size_t i = 0; i < outer_.size(); ++i) {
      const bool nulls = domain_input_ && outer_[i].nullable;
      conditions.push_back(MakePredicate(nulls ? "<=>" : "=", {MakeColumnRef(left[i]), MakeColumnRef(right[i])}));
    }
    return conditions;
  }
  Exprs MatchOuter(const Attributes& bindings) const { return Match(outer_, bindings); }

  // The distinct outer values. The left side becomes Shared, since it need not yield the same rows twice.
  Bound Domain() {
    if (!domain_input_) {
      domain_input_ = CopyWithFreshIds(left_);
      left_ = MakePlan(Shared{NewColumnId(), left_->output}, {domain_input_});
    }
    const PlanPtr use = MakePlan(Shared{left_->As<Shared>()->id, Renumbered(left_->output)}, {domain_input_});
    Substitutions renamed = ByPosition(left_->output, use->output);
    Aggregate distinct;
    for (const Attribute& column : outer_) distinct.keys.push_back(NameExpr(column.name, renamed[column.id]));
    const PlanPtr domain = MakePlan(std::move(distinct), {use});
    return {domain, domain->output};
  }

  PlanPtr UseBindings(const PlanPtr& plan, const Attributes& bindings) const {
    const Substitutions substitutions = ByPosition(outer_, bindings);
    return MapExprs(plan, [&](const ExprPtr& expr) { return Substitute(expr, substitutions); });
  }

  StatusOr<Bound> Bind(const PlanPtr& plan) {
    if (!IsCorrelated(plan)) {
      const Bound domain = Domain();
      return Bound{MakeJoin(JoinKind::kInner, plan, domain.plan), domain.bindings};
    }
    if (plan->As<Filter>() || plan->As<Join>()) {
      if (Hoisted hoisted = Hoist(plan); !hoisted.predicates.empty()) return BindHoisted(std::move(hoisted));
    }
    if (plan->As<Join>()) return BindJoin(*plan);
    if (plan->As<Union>()) return BindUnion(*plan);
    if (plan->As<Limit>()) return BindLimit(*plan->As<Limit>(), plan->input());
    if (plan->As<Shared>()) return BindShared(*plan);
    if (const Sort* sort = plan->As<Sort>(); sort && sort->limit) {
      return BindLimit({.count = sort->limit}, MakePlan(Sort{sort->keys}, plan->inputs));
    }
    HEARTH_ASSIGN_OR_RETURN(const Bound input, Bind(plan->input()));
    if (plan->As<Sort>() || plan->As<Repartition>()) return input;
    if (const Aggregate* aggregate = plan->As<Aggregate>(); aggregate && aggregate->keys.empty()) {
      const Bound domain = Domain();
      HEARTH_ASSIGN_OR_RETURN(PlanPtr all,
                              JoinGroups(domain.plan, *plan, input, Match(domain.bindings, input.bindings)));
      return Bound{all, domain.bindings};
    }
    return BindNode(plan->node, input);
  }

  StatusOr<Bound> BindHoisted(Hoisted hoisted) {
    std::optional<Bound> input = IsCorrelated(hoisted.plan) ? std::nullopt : BindByEqualities(hoisted);
    if (!input) {
      HEARTH_ASSIGN_OR_RETURN(input, Bind(hoisted.plan));
    }
    return Bound{UseBindings(AddFilter(input->plan, std::move(hoisted.predicates)), input->bindings), input->bindings};
  }

  // If every outer column is equated with a value of the plan, takes those values as the bindings. Rows for values
  // that no outer row has do no harm, as nothing joins with them.
  std::optional<Bound> BindByEqualities(Hoisted& hoisted) const {
    Exprs predicates = hoisted.predicates;
    std::vector<NamedExpr> values;
    Attributes bindings;
    for (const Attribute& column : outer_) {
      for (ExprPtr& predicate : predicates) {
        const std::optional<JoinKey> key = AsJoinKey(predicate, {column.id});
        if (!key || key->nulls_equal || !key->right->is_column() || ReadsAny(*key->left, outer_ids_)) continue;
        bindings.push_back(values.emplace_back(NameExpr(column.name, key->left)).attribute);
        predicate = key->left->nullable ? MakePredicate("isnotnull", {key->right}) : MakeBoolean(true);
        break;
      }
    }
    if (bindings.size() < outer_.size()) return std::nullopt;
    hoisted.predicates = std::move(predicates);
    return Bound{AddColumns(hoisted.plan, values), bindings};
  }

  // An operator with one input that treats each binding's rows apart from the others.
  Bound BindNode(PlanNode node, const Bound& input) const {
    Attributes bindings = input.bindings;
    const std::vector<NamedExpr> passed = PassAll(bindings);
    if (auto* project = std::get_if<Project>(&node)) {
      project->columns.insert(project->columns.end(), passed.begin(), passed.end());
    } else if (auto* aggregate = std::get_if<Aggregate>(&node)) {
      aggregate->keys.insert(aggregate->keys.end(), passed.begin(), passed.end());
    } else if (auto* window = std::get_if<Window>(&node)) {
      Append(window->partition_by, References(bindings));
    } else if (auto* expand = std::get_if<Expand>(&node)) {
      for (Exprs& projection : expand->projections) Append(projection, References(bindings));
      bindings = Renumbered(bindings);
      expand->output = Concatenate(expand->output, bindings);
    }
    return {UseBindings(MakePlan(std::move(node), {input.plan}), input.bindings), bindings};
  }

  // An aggregate without keys yields a row even for a binding that has no input: COUNT gives 0 there, not NULL.
  StatusOr<PlanPtr> JoinGroups(const PlanPtr& all, const Plan& plan, const Bound& input, Exprs conditions) const {
    Aggregate aggregate = *plan.As<Aggregate>();
    std::vector<NamedExpr> defaults;
    for (auto& [attribute, call] : aggregate.aggregates) {
      HEARTH_ASSIGN_OR_RETURN(Value empty, ValueOverNoRows(*call, context_));
      if (empty.is_null()) continue;
      const Attribute result = std::exchange(attribute, Renumbered({attribute})[0]);
      const Exprs choices = {MakeColumnRef(attribute), MakeLiteral(result.type, std::move(empty))};
      defaults.push_back({result, MakeCall("coalesce", result.type, choices, /*nullable=*/false)});
    }
    const PlanPtr groups = BindNode(std::move(aggregate), input).plan;
    return AddColumns(MakeJoin(JoinKind::kLeft, all, groups, std::move(conditions)), defaults);
  }

  StatusOr<Bound> BindJoin(const Plan& plan) {
    Join join = *plan.As<Join>();
    Plans inputs = plan.inputs;
    const bool binds_right = join.kind == JoinKind::kFull || IsCorrelated(inputs[1]);
    const bool binds_left = join.kind != JoinKind::kInner || !binds_right || IsCorrelated(inputs[0]);
    std::vector<Attributes> bindings;
    for (const int side : {0, 1}) {
      if (!(side == 0 ? binds_left : binds_right)) continue;
      HEARTH_ASSIGN_OR_RETURN(const Bound bound, Bind(inputs[side]));
      inputs[side] = bound.plan;
      bindings.push_back(bound.bindings);
    }
    if (bindings.size() == 2) {
      Exprs terms = Conjuncts(join.condition);
      for (size_t i = 0; i < outer_.size(); ++i) {
        terms.push_back(MakePredicate("<=>", References({bindings[0][i], bindings[1][i]})));
      }
      join.condition = ConditionOf(std::move(terms));
    }
    const PlanPtr joined = UseBindings(MakePlan(join, std::move(inputs)), bindings[0]);
    return join.kind == JoinKind::kFull ? CoalesceBindings(joined, bindings[0], bindings[1])
                                        : Bound{joined, bindings[0]};
  }

  static Bound CoalesceBindings(const PlanPtr& plan, const Attributes& left, const Attributes& right) {
    const Attributes bindings = Renumbered(left);
    std::vector<NamedExpr> columns;
    for (size_t i = 0; i < left.size(); ++i) {
      Attributes sides = {left[i], right[i]};
      for (Attribute& side : sides) side.nullable = true;
      columns.push_back({bindings[i], MakeCall("coalesce", left[i].type, References(sides), /*nullable=*/true)});
    }
    return {AddColumns(plan, columns), bindings};
  }

  StatusOr<Bound> BindUnion(const Plan& plan) {
    Plans inputs;
    for (const PlanPtr& input : plan.inputs) {
      HEARTH_ASSIGN_OR_RETURN(const Bound bound, Bind(input));
      inputs.push_back(Conform(bound.plan, Concatenate(input->output, bound.bindings)));
    }
    const Attributes bindings = Renumbered(outer_);
    return Bound{MakePlan(Union{Concatenate(plan.output, bindings)}, std::move(inputs)), bindings};
  }

  StatusOr<Bound> BindShared(const Plan& plan) {
    const int64_t original = plan.As<Shared>()->id;
    if (!bound_shared_.contains(original)) {
      HEARTH_ASSIGN_OR_RETURN(const Bound bound, Bind(plan.input()));
      bound_shared_[original] = {NewColumnId(), Conform(bound.plan, Concatenate(plan.input()->output, bound.bindings))};
    }
    const auto& [id, input] = bound_shared_[original];
    const Attributes bindings = Renumbered(outer_);
    return Bound{MakePlan(Shared{id, Concatenate(plan.output, bindings)}, {input}), bindings};
  }

  // Numbers the rows of each binding.
  StatusOr<Bound> BindLimit(const Limit& limit, const PlanPtr& input) {
    if (limit.from_end) return SqlError(kUnsupportedFeature, "A correlated subquery cannot take the tail of its rows.");
    if (input->As<Project>()) return Bind(WithInputs(input, {MakePlan(limit, input->inputs)}));
    HEARTH_ASSIGN_OR_RETURN(const ExprPtr row_number, context_.functions->Bind("row_number", {}, context_));
    const Attribute number = NameExpr("row_number", row_number).attribute;
    Window window{.calls = {{number, row_number, /*range_frame=*/false, {}, {FrameBound::Kind::kCurrentRow}}}};
    if (const Sort* sort = input->As<Sort>()) window.order_by = sort->keys;
    HEARTH_ASSIGN_OR_RETURN(const Bound rows, Bind(input));
    const Bound numbered = BindNode(std::move(window), rows);
    const auto compare = [&](const char* name, Int128 bound) {
      const Value clamped = Value::Integer(std::min(bound, number.type.range().max));
      return MakePredicate(name, {MakeColumnRef(number), MakeLiteral(number.type, clamped)});
    };
    Exprs bounds = {compare(">", limit.offset)};
    if (limit.count) bounds.push_back(compare("<=", Int128{limit.offset} + *limit.count));
    return Bound{AddFilter(numbered.plan, std::move(bounds)), numbered.bindings};
  }

  PlanPtr left_;
  const Attributes outer_;
  const EvalContext& context_;
  ColumnSet outer_ids_;
  PlanPtr domain_input_;  // Null until a domain is needed.
  absl::flat_hash_map<PlanPtr, bool> correlated_;
  absl::flat_hash_map<int64_t, std::pair<int64_t, PlanPtr>> bound_shared_;  // The new id and input for each id.
};

}  // namespace

StatusOr<Unnested> Unnest(const PlanPtr& left, const PlanPtr& right, const EvalContext& context) {
  Unnester hoister(left, left->output, context);
  if (Hoisted hoisted = hoister.Hoist(right); !hoister.IsCorrelated(hoisted.plan)) {
    return Unnested{left, hoisted.plan, std::move(hoisted.predicates)};
  }
  PlanPtr outer = left;
  PlanPtr inner = right;
  MoveOuterOperands(outer, inner);
  return Unnester(outer, ColumnsReferredTo(outer, inner), context).Unnest(inner);
}

bool HasExactlyOneRow(const Plan& plan) {
  if (const Values* values = plan.As<Values>()) return values->rows.rows == 1;
  if (const Aggregate* aggregate = plan.As<Aggregate>()) return aggregate->keys.empty();
  return plan.As<Project>() && HasExactlyOneRow(*plan.input());
}

StatusOr<PlanPtr> JoinOneRow(const PlanPtr& left, const PlanPtr& right, const EvalContext& context) {
  if (right->As<Values>() && right->output.empty()) return left;
  if (ColumnsReferredTo(left, right).empty()) return MakeJoin(JoinKind::kInner, left, right);
  if (const Project* project = right->As<Project>()) {
    HEARTH_ASSIGN_OR_RETURN(const PlanPtr joined, JoinOneRow(left, right->input(), context));
    std::vector<NamedExpr> columns = project->columns;
    std::erase_if(columns, IsPassThrough);
    return AddColumns(joined, columns);
  }
  PlanPtr outer = left;
  PlanPtr inner = right;
  MoveOuterOperands(outer, inner);
  return Unnester(outer, ColumnsReferredTo(outer, inner), context).JoinAggregate(inner);
}

}  // namespace hearth::optimizer
