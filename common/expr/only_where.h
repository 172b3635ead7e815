#pragma once

#include "common/expr/expr.h"

namespace hearth {

// An aggregate's argument, kept from failing on the rows that its FILTER, which may be null, leaves out.
inline ExprPtr OnlyWhere(const ExprPtr& filter, const ExprPtr& expr) {
  if (!filter || expr->kind != ExprKind::kCall) return expr;
  return MakeCall("case", expr->type, {filter, expr, MakeLiteral(expr->type, {})}, /*nullable=*/true);
}

}  // namespace hearth
