#include <algorithm>
#include <ranges>

#include "master/optimizer/passes.h"
#include "master/optimizer/rewriting.h"

namespace hearth::optimizer {
namespace {

// Whether `expr` should read columns rather than become `inlined`. Expressions must not grow without bound.
bool IsTooCostly(const ExprPtr& expr, const ExprPtr& inlined) {
  constexpr size_t kLargestMerged = 64;
  if (expr->is_column() || inlined == expr) return false;
  // Inside a lambda it would be computed for every element.
  return TreeSize(*inlined, kLargestMerged) >= kLargestMerged ||
         AnyNode(*expr, [](const Expr& node) { return node.kind == ExprKind::kLambda; });
}

// Does what AbsorbProject does to a stack of projections, without making the plans in between.
class ProjectionStack {
 public:
  explicit ProjectionStack(PlanPtr input) : plan_(std::move(input)) {}

  void Push(const Project& project) {
    const Substitutions own = DefinitionsOf(project.columns);
    Substitutions inlined = own;
    bool merges = deterministic_;
    for (auto& [id, expr] : inlined) {
      const ExprPtr written = std::exchange(expr, Substitute(expr, definitions_));
      merges = merges && !IsTooCostly(written, expr);
    }
    if (!merges) Finish();
    for (const auto& [id, expr] : merges ? inlined : own) definitions_[id] = expr;
    deterministic_ = std::ranges::all_of(own, [](const auto& entry) { return IsDeterministic(*entry.second); });
    top_ = &project;
  }

  const PlanPtr& Finish() {
    Project merged = *top_;
    for (NamedExpr& column : merged.columns) {
      if (const auto found = definitions_.find(column.attribute.id); found != definitions_.end()) {
        column.expr = found->second;
      }
    }
    definitions_.clear();
    return plan_ = MakePlan(std::move(merged), {plan_});
  }

 private:
  PlanPtr plan_;
  const Project* top_ = nullptr;
  Substitutions definitions_;  // Of what the projections up to `top_` compute, over the columns of `plan_`.
  bool deterministic_ = true;
};

}  // namespace

PlanPtr AbsorbProject(const PlanPtr& plan) {
  if ((!plan->As<Project>() && !plan->As<Aggregate>()) || !plan->input()->As<Project>()) return plan;
  const Substitutions definitions = DefinitionsOf(plan->input()->As<Project>()->columns);
  bool renames_only = true;
  for (const auto& [id, expr] : definitions) {
    if (!IsDeterministic(*expr)) return plan;
    renames_only = renames_only && expr->is_column();
  }
  bool too_large = false;
  const PlanPtr merged = MapExprs(plan, [&](const ExprPtr& expr) {
    ExprPtr inlined = Substitute(expr, definitions);
    too_large = too_large || (!renames_only && IsTooCostly(expr, inlined));
    return inlined;
  });
  return too_large ? plan : WithInputs(merged, plan->input()->inputs);
}

PlanPtr MergeTallProjections(const PlanPtr& plan) {
  constexpr size_t kTall = 32;
  if (plan->As<Shared>()) return plan;
  std::vector<const Project*> projects;
  PlanPtr below = plan;
  for (; below->As<Project>(); below = below->input()) projects.push_back(below->As<Project>());
  if (projects.size() < kTall) return MapInputs(plan, MergeTallProjections);
  ProjectionStack stack(MergeTallProjections(below));
  for (const Project* project : projects | std::views::reverse) stack.Push(*project);
  return stack.Finish();
}

}  // namespace hearth::optimizer
