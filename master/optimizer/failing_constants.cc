#include <algorithm>

#include "common/expr/evaluator.h"
#include "master/optimizer/passes.h"
#include "master/optimizer/rewriting.h"

namespace hearth::optimizer {
namespace {

Status CheckConstantsIn(const ExprPtr& expr, const EvalContext& context) {
  if (expr->kind == ExprKind::kLambda || expr->IsCall("raise_error")) return OkStatus();
  if (expr->kind == ExprKind::kCall && expr->deterministic && !expr->args.empty() &&
      std::ranges::all_of(expr->args, &Expr::is_literal)) {
    return EvaluateConstant(expr, context).status();
  }
  // Of these, only the first argument is sure to be computed.
  const bool branches = expr->IsCall("case") || expr->IsCall("coalesce") || expr->IsCall("and") || expr->IsCall("or");
  for (const ExprPtr& arg : std::span(expr->args).first(branches ? 1 : expr->args.size())) {
    HEARTH_RETURN_IF_ERROR(CheckConstantsIn(arg, context));
  }
  return OkStatus();
}

// Spark computes such a plan at once, for only the rows that it has.
bool ReadsOnlyLiterals(const Plan& plan) {
  const bool streams = plan.As<Project>() || plan.As<Filter>() || plan.As<Limit>();
  return streams ? ReadsOnlyLiterals(*plan.input()) : plan.As<Values>() != nullptr;
}

Status CheckAllConstants(const PlanPtr& plan, const EvalContext& context) {
  Status status;
  ForEachNode(plan, [&](const PlanPtr& node) {
    for (const ExprPtr& expr : ExprsOf(*node)) {
      const Status failure = CheckConstantsIn(expr, context);
      if (!failure.ok() && !ReadsOnlyLiterals(*node)) status.Update(failure);
    }
  });
  return status;
}

}  // namespace

Status CheckConstants(const PlanPtr& plan, const EvalContext& context) {
  if (CheckAllConstants(plan, context).ok()) return OkStatus();
  return CheckAllConstants(ApplyLocalRules(PruneColumns(plan)), context);
}

}  // namespace hearth::optimizer
