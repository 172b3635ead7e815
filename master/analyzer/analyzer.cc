#include "master/analyzer/analyzer.h"

#include "common/functions/seeds.h"
#include "common/plan/walk.h"
#include "master/analyzer/binder.h"
#include "master/analyzer/errors.h"
#include "master/analyzer/relations.h"

namespace hearth {
namespace analysis {
namespace {

// Not inlined, so that a deep plan's recursion holds only the frames that it uses.
template <typename Node>
[[gnu::noinline]] StatusOr<ScopePtr> ResolveNode(const Node& node, const ast::Relations& inputs,
                                                 const Environment& env) {
  if constexpr (requires { ResolveLeaf(node, env); }) {
    return ResolveLeaf(node, env);
  } else if constexpr (requires { ResolveAround(node, inputs, env); }) {
    return ResolveAround(node, inputs, env);
  } else {
    HEARTH_ASSIGN_OR_RETURN(const ScopePtr input, Resolve(*inputs[0], env));
    return Apply(node, input, env);
  }
}

// Every use of a WITH table begins as a Shared node, as it is not yet known whether another will follow.
PlanPtr InlineSingleUses(const PlanPtr& plan) {
  absl::flat_hash_map<int64_t, int> uses;
  VisitPlan(plan, [&](const PlanPtr& node) {
    if (const Shared* shared = node->As<Shared>()) ++uses[shared->id];
  });
  return TransformPlan(plan, [&](const PlanPtr& node) {
    const Shared* shared = node->As<Shared>();
    return shared && uses[shared->id] == 1 ? Rename(node->input(), shared->output) : node;
  });
}

}  // namespace

StatusOr<ScopePtr> Resolve(const ast::Relation& relation, const Environment& env) {
  const Nesting nesting(env.analysis);
  HEARTH_RETURN_IF_ERROR(nesting.Check());
  const auto& seeds_of = env.context().seeds_of;
  const RepeatableSeeds seeds(relation.plan_id && seeds_of ? seeds_of(*relation.plan_id) : std::nullopt);
  StatusOr<ScopePtr> scope =
      std::visit([&](const auto& node) { return ResolveNode(node, relation.inputs, env); }, relation.node);
  if (!scope.ok()) return AtPosition(scope.status(), relation.position);
  HEARTH_RETURN_IF_ERROR(env.analysis.size_limits.Check((*scope)->plan));
  if (relation.inputs.empty() || !env.analysis.char_columns.empty()) env.analysis.char_columns.Note((*scope)->plan);
  if (relation.plan_id) env.analysis.frames[*relation.plan_id].push_back(*scope);
  return scope;
}

}  // namespace analysis

StatusOr<PlanPtr> Analyze(const ast::Relation& relation, const AnalysisContext& context) {
  analysis::Analysis state(context);
  HEARTH_ASSIGN_OR_RETURN(const analysis::ScopePtr scope, analysis::Resolve(relation, {.analysis = state}));
  return state.shares_plans ? analysis::InlineSingleUses(scope->plan) : scope->plan;
}

StatusOr<ExprPtr> AnalyzeConstant(const ast::Expression& expression, const AnalysisContext& context) {
  analysis::Analysis state(context);
  return analysis::BindConstant(expression, "This value", {.analysis = state});
}

}  // namespace hearth
