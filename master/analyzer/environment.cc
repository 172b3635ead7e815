#include "master/analyzer/environment.h"

#include "common/expr/evaluator.h"
#include "common/functions/coercion.h"
#include "common/settings/settings.h"

namespace hearth::analysis {

Analysis::Analysis(const AnalysisContext& given) : context(given), case_sensitive(given.settings.case_sensitive) {}

Status Nesting::Check() const {
  constexpr int kMaxDepth = 3000;
  if (depth_ <= kMaxDepth) return OkStatus();
  return SqlError(kLimitExceeded, "The query is nested more than {} levels deep.", kMaxDepth);
}

StatusOr<ExprPtr> Environment::Call(std::string_view function, std::initializer_list<StatusOr<ExprPtr>> args) const {
  Exprs values;
  for (const StatusOr<ExprPtr>& arg : args) {
    if (!arg.ok()) return arg.status();
    values.push_back(*arg);
  }
  return CallWith(function, std::move(values));
}

StatusOr<ExprPtr> Environment::CallWith(std::string_view function, Exprs args) const {
  return eval().functions->Bind(function, std::move(args), eval());
}

StatusOr<ExprPtr> Environment::Cast(const StatusOr<ExprPtr>& input, const Type& type) const {
  if (!input.ok()) return input;
  return BindCast(*input, type, ansi() ? EvalMode::kAnsi : EvalMode::kLegacy);
}

StatusOr<ExprPtr> Environment::Fold(const StatusOr<ExprPtr>& constant) const {
  if (!constant.ok() || (*constant)->is_literal()) return constant;
  HEARTH_ASSIGN_OR_RETURN(Value value, EvaluateConstant(*constant, eval()));
  return MakeLiteral((*constant)->type, std::move(value));
}

std::optional<Type> CommonTypeKeepingText(const Type& a, const Type& b, const Environment& env) {
  const bool mixes_text =
      a.Is(TypeId::kString) != b.Is(TypeId::kString) && !a.Is(TypeId::kVoid) && !b.Is(TypeId::kVoid);
  return mixes_text ? std::nullopt : CommonType(a, b, env.ansi());
}

bool IsConstant(const Expr& expr) {
  if (expr.is_literal()) return true;
  const auto varies = [](const Expr& node) {
    return !node.deterministic || node.kind == ExprKind::kSubquery || node.kind == ExprKind::kAggregate;
  };
  return !AnyNode(expr, varies) && FreeColumns(expr).empty();
}

}  // namespace hearth::analysis
