#include "master/stages/stage.h"

#include <numeric>

#include "absl/container/flat_hash_set.h"

namespace hearth {
namespace {

void Visit(const PlanPtr& plan, const std::function<void(const PlanPtr&)>& visit,
           absl::flat_hash_set<int64_t>& shared) {
  visit(plan);
  if (const Shared* use = plan->As<Shared>(); use && !shared.insert(use->id).second) return;
  for (const PlanPtr& input : plan->inputs) Visit(input, visit, shared);
}

}  // namespace

void VisitFragment(const PlanPtr& fragment, const std::function<void(const PlanPtr&)>& visit) {
  absl::flat_hash_set<int64_t> shared;
  Visit(fragment, visit, shared);
}

bool DependsOnPosition(const ExprPtr& expr) {
  return AnyNode(*expr, [](const Expr& node) {
    return !node.deterministic || node.IsCall("spark_partition_id") || node.IsCall("monotonically_increasing_id");
  });
}

std::vector<int> AllFields(size_t count) {
  std::vector<int> fields(count);
  std::iota(fields.begin(), fields.end(), 0);
  return fields;
}

std::optional<int32_t> InputIndexOf(const Plan& plan) {
  if (const auto* scan = plan.As<Scan>()) return scan->input;
  if (const auto* scan = plan.As<CacheScan>()) return scan->input;
  if (const auto* read = plan.As<StageInput>()) return read->input;
  return std::nullopt;
}

}  // namespace hearth
