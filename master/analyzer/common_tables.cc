// WITH, recursive or not.

#include <algorithm>

#include "common/base/shared_errors.h"
#include "common/functions/coercion.h"
#include "common/plan/recursion.h"
#include "common/plan/walk.h"
#include "common/settings/settings.h"
#include "master/analyzer/errors.h"
#include "master/analyzer/relations.h"
#include "master/catalog/table_scan.h"

namespace hearth::analysis {
namespace {

constexpr ErrorClass kInvalidRecursion = AnalysisError("INVALID_RECURSIVE_CTE", "42836");
constexpr ErrorClass kMisplacedReference = AnalysisError("INVALID_RECURSIVE_REFERENCE.PLACE", "42836");
constexpr ErrorClass kDistinctRecursion = AnalysisError("UNION_NOT_SUPPORTED_IN_RECURSIVE_CTE", "42836");
constexpr ErrorClass kWiderStep = AnalysisError("CANNOT_MERGE_INCOMPATIBLE_DATA_TYPE", "42825");

using ResolveWithin = std::function<StatusOr<ScopePtr>(const Environment&)>;

StatusOr<ScopePtr> Defining(const ast::With& node, const Environment& env, const ResolveWithin& resolve);

ScopePtr Use(const CommonTables::Table& table, Analysis& analysis) {
  const PlanPtr& definition = table.scope->plan;
  analysis.shares_plans |= table.shared_id != 0;
  const PlanPtr plan =
      table.shared_id == 0
          ? CopyWithFreshIds(definition)
          : MakePlan(Shared{table.shared_id, AttributesOf(SchemaOf(definition->output))}, {definition});
  absl::flat_hash_map<ColumnId, ColumnId> origins;
  NamedList columns;
  for (const Named& defined : table.scope->columns) {
    Named& column = columns.emplace_back(ColumnOf(plan->output[columns.size()], defined.qualifier));
    column.origin = origins.try_emplace(defined.origin, column.origin).first->second;
  }
  return ScopeOf(plan, std::move(columns));
}

bool Reads(const PlanPtr& plan, const Source* source) {
  bool reads = false;
  VisitPlan(plan, [&](const PlanPtr& node) { reads |= ScannedAs<Source>(*node) == source; });
  return reads;
}

// INTERSECT and EXCEPT, which Spark lets a recursion use on both sides.
bool IsSetOperation(const Join& join) {
  return (join.kind == JoinKind::kSemi || join.kind == JoinKind::kAnti) && join.condition &&
         std::ranges::all_of(Conjuncts(join.condition), [](const ExprPtr& term) { return term->IsCall("<=>"); });
}

// The inputs of `plan` whose rows it must see all at once, and not step by step.
std::span<const PlanPtr> InputsSeenWhole(const Plan& plan) {
  const std::span inputs(plan.inputs);
  if (const Join* join = plan.As<Join>(); join && join->kind != JoinKind::kInner && !IsSetOperation(*join)) {
    return join->kind == JoinKind::kFull ? inputs : inputs.subspan(join->kind == JoinKind::kRight ? 0 : 1, 1);
  }
  const Aggregate* aggregate = plan.As<Aggregate>();
  const bool is_distinct = aggregate && aggregate->aggregates.empty() &&
                           (plan.input()->As<Project>() || plan.input()->As<Union>() || plan.input()->As<Join>()) &&
                           IdsOf(plan.output) == IdsOf(plan.input()->output);
  return (aggregate && !is_distinct) || plan.As<Window>() || plan.As<Sort>() ? inputs : inputs.first(0);
}

Status CheckReferences(const Recursion::Definition& recursion) {
  bool misplaced = false;
  const auto check = [&](const PlanPtr& node) {
    for (const PlanPtr& input : InputsSeenWhole(*node)) misplaced |= Reads(input, recursion.previous.get());
    const StandInSource* source = ScannedAs<StandInSource>(*node);
    misplaced |= source && source != recursion.previous.get() && !ScannedAs<Recursion>(*node);
  };
  for (const PlanPtr& part : {recursion.anchor, recursion.step}) {
    VisitPlan(part, check);
    if (OuterReferences(part).empty()) continue;
    return SqlError(kUnsupportedFeature, "The recursive table `{}` cannot refer to an outer query.", recursion.name);
  }
  if (!misplaced) return OkStatus();
  return SqlError(kMisplacedReference,
                  "`{}` has a recursive reference below an aggregate, a window or a sort, within another recursion, or "
                  "on the side of a join whose unmatched rows are not kept.",
                  recursion.name);
}

// One table of a WITH RECURSIVE. `entry` is what its name means within it.
class RecursiveTable {
 public:
  RecursiveTable(const ast::CommonTable& table, CommonTables::Table& entry) : table_(table), entry_(entry) {}

  StatusOr<ScopePtr> ResolveQuery(const ast::Relation& query, const Environment& env) {
    const Nesting nesting(env.analysis);
    HEARTH_RETURN_IF_ERROR(nesting.Check());
    if (const ast::With* with = query.As<ast::With>()) {
      return Defining(*with, env, [&](const Environment& inner) { return ResolveQuery(*query.input(), inner); });
    }
    const ast::SetOperation* operation = query.As<ast::SetOperation>();
    if (!operation || operation->kind != ast::SetOperation::Kind::kUnion) return Resolve(query, env);

    const ast::Relations first(query.inputs.begin(), query.inputs.end() - 1);
    HEARTH_ASSIGN_OR_RETURN(const ScopePtr anchor,
                            first.size() == 1 ? Resolve(*first[0], env) : ResolveAround(*operation, first, env));
    Schema schema;
    for (const Named& column : anchor->columns) schema.push_back({column.name, WithNullableFields(column.type())});
    const auto previous = std::make_shared<const StandInSource>(std::move(schema));
    HEARTH_ASSIGN_OR_RETURN(entry_.scope, NameAs(ScopeOf(ScanSource(previous)), table_));
    HEARTH_ASSIGN_OR_RETURN(const ScopePtr step, Resolve(*query.inputs.back(), env));
    HEARTH_ASSIGN_OR_RETURN(ScopePtr both, CombineSides(*operation, {anchor, step}, env));
    if (!Reads(step->plan, previous.get())) return both;
    if (!operation->all) return SqlError(kDistinctRecursion, "The recursive table `{}` needs UNION ALL.", table_.name);
    return Recur(*both->plan, previous, env);
  }

 private:
  // `both` is the Union of the anchor and the step.
  StatusOr<ScopePtr> Recur(const Plan& both, const SourcePtr& previous, const Environment& env) const {
    for (size_t i = 0; i < both.output.size(); ++i) {
      const Field& field = previous->schema()[i];
      if (both.output[i].type == field.type) continue;
      return SqlError(kWiderStep, "Column {} of `{}` starts as {}, but then needs {}. Cast its first value.", i + 1,
                      table_.name, field.type.ToSql(), both.output[i].type.ToSql());
    }
    const Settings& settings = env.context().settings;
    Recursion::Definition recursion{.name = table_.name,
                                    .anchor = both.inputs[0],
                                    .step = both.inputs[1],
                                    .previous = previous,
                                    .time_zone = settings.time_zone,
                                    .max_levels = table_.max_levels.value_or(settings.recursion_levels),
                                    .max_rows = settings.recursion_rows};
    HEARTH_RETURN_IF_ERROR(CheckReferences(recursion));
    return ScopeOf(ScanSource(std::make_shared<const Recursion>(std::move(recursion))));
  }

  const ast::CommonTable& table_;
  CommonTables::Table& entry_;
};

// Calls `resolve` where the tables of `node` can be named.
StatusOr<ScopePtr> Defining(const ast::With& node, const Environment& env, const ResolveWithin& resolve) {
  CommonTables defined{.enclosing = env.common_tables};
  Environment inner = env;
  inner.common_tables = &defined;
  inner.hints = nullptr;
  for (const ast::CommonTable& table : node.tables) {
    if (std::ranges::any_of(defined.tables, [&](const auto& other) { return env.SameName(other.name, table.name); })) {
      return SqlError(kDuplicateCommonTable, "WITH defines `{}` twice.", table.name);
    }
    if (node.recursive) defined.tables.push_back({table.name});
    HEARTH_ASSIGN_OR_RETURN(
        ScopePtr scope, node.recursive ? RecursiveTable(table, defined.tables.back()).ResolveQuery(*table.query, inner)
                                       : Resolve(*table.query, inner));
    if (node.recursive) defined.tables.pop_back();
    // The uses of a recursion share its rows anyway, and each may need a different number of them.
    const bool is_copied = ScannedAs<Recursion>(*scope->plan) || (env.outer && !OuterReferences(scope->plan).empty());
    HEARTH_ASSIGN_OR_RETURN(scope, NameAs(std::move(scope), table));
    defined.tables.push_back({table.name, std::move(scope), is_copied ? 0 : NewColumnId()});
  }
  return resolve(inner);
}

}  // namespace

StatusOr<ScopePtr> ResolveAround(const ast::With& node, const ast::Relations& inputs, const Environment& env) {
  return Defining(node, env, [&](const Environment& inner) { return Resolve(*inputs[0], inner); });
}

StatusOr<ScopePtr> UseCommonTable(const std::string& name, const Environment& env) {
  for (const CommonTables* level = env.common_tables; level; level = level->enclosing) {
    for (const CommonTables::Table& table : level->tables) {
      if (!env.SameName(table.name, name)) continue;
      if (table.scope) return Use(table, env.analysis);
      return SqlError(kInvalidRecursion, "`{}` may refer to itself only after the last UNION ALL of its query.", name);
    }
  }
  return nullptr;
}

PlanPtr WithoutRecursionRowLimits(const PlanPtr& plan) {
  return ReplaceSubplans(plan, [](const PlanPtr& node) -> PlanPtr {
    const Recursion* recursion = ScannedAs<Recursion>(*node);
    if (!recursion) return node->As<Shared>() || node->As<Aggregate>() || node->As<Sort>() ? node : nullptr;
    Recursion::Definition unlimited = recursion->definition();
    unlimited.max_rows = -1;
    return WithSource(*node, std::make_shared<const Recursion>(std::move(unlimited)));
  });
}

}  // namespace hearth::analysis
