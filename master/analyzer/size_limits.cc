#include "master/analyzer/size_limits.h"

#include <algorithm>

#include "common/plan/walk.h"

namespace hearth::analysis {
namespace {

// docs/limits.md states these.
constexpr int64_t kMaxPlanDepth = 5000;
constexpr size_t kMaxOperators = 100'000;
constexpr size_t kMaxColumns = 50'000;
constexpr int64_t kMaxTermsInExpression = 2'000'000;
constexpr int64_t kMaxTermsInQuery = 5'000'000;
constexpr int kMaxTypeDepth = 200;
constexpr int64_t kMaxTypeFields = 100'000;

Status CheckType(const Type& type, int depth, int64_t& fields) {
  if (depth == kMaxTypeDepth) return SqlError(kLimitExceeded, "A type nests more than {} levels deep.", kMaxTypeDepth);
  for (const Field& field : type.fields()) {
    if (++fields > kMaxTypeFields) return SqlError(kLimitExceeded, "A type has more than {} fields.", kMaxTypeFields);
    if (field.type.IsNested()) HEARTH_RETURN_IF_ERROR(CheckType(field.type, depth + 1, fields));
  }
  return OkStatus();
}

Status CheckType(const Type& type) {
  int64_t fields = 0;
  return type.IsNested() ? CheckType(type, 0, fields) : OkStatus();
}

}  // namespace

StatusOr<int64_t> SizeLimits::TermsOf(const ExprPtr& expr) {
  if (expr->is_column()) return 1;
  if (const auto known = terms_.find(expr); known != terms_.end()) return known->second;
  HEARTH_RETURN_IF_ERROR(CheckType(expr->type));
  if (expr->is_literal()) return 1;
  int64_t terms = 1;
  Exprs operands = expr->args;
  if (expr->filter) operands.push_back(expr->filter);
  for (const ExprPtr& operand : operands) {
    HEARTH_ASSIGN_OR_RETURN(const int64_t within, TermsOf(operand));
    terms += within;
  }
  if (terms > kMaxTermsInExpression) {
    return SqlError(kLimitExceeded, "An expression has more than {} terms. Put long lists in a table, and join it.",
                    kMaxTermsInExpression);
  }
  return terms_[expr] = terms;
}

StatusOr<int64_t> SizeLimits::DepthOf(const PlanPtr& plan, int64_t above) {
  if (const auto known = depths_.find(plan); known != depths_.end()) return known->second;
  if (plan->output.size() > kMaxColumns) {
    return SqlError(kLimitExceeded, "A step of the query has more than {} columns.", kMaxColumns);
  }
  if (plan->inputs.empty()) {
    for (const Attribute& column : plan->output) HEARTH_RETURN_IF_ERROR(CheckType(column.type));
  }
  int64_t terms = 0;
  for (const ExprPtr& expr : ExprsOf(*plan)) {
    HEARTH_ASSIGN_OR_RETURN(const int64_t within, TermsOf(expr));
    terms += within;
  }
  total_terms_ += std::max(terms, std::ssize(plan->output));
  Plans below = plan->inputs;
  for (const ExprPtr& expr : SubqueriesOf(*plan)) below.push_back(expr->subquery);
  // Each subquery becomes a join.
  const int64_t own = 1 + below.size() - plan->inputs.size();
  int64_t depth = own;
  for (size_t i = 0; i < below.size() && above + depth <= kMaxPlanDepth; ++i) {
    HEARTH_ASSIGN_OR_RETURN(const int64_t within, DepthOf(below[i], above + own));
    depth = std::max(depth, own + within);
  }
  if (above + depth > kMaxPlanDepth) {
    return SqlError(kLimitExceeded, "The query has more than {} steps in a row. Write a part of it to a table.",
                    kMaxPlanDepth);
  }
  if (depths_.size() == kMaxOperators || total_terms_ > kMaxTermsInQuery) {
    return SqlError(kLimitExceeded,
                    "With its views written out, the query has more than {} steps, or more than {} columns and terms "
                    "in them all. Write a part of it to a table.",
                    kMaxOperators, kMaxTermsInQuery);
  }
  return depths_[plan] = depth;
}

}  // namespace hearth::analysis
