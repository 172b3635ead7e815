#include <algorithm>

#include "common/plan/fingerprint.h"
#include "master/optimizer/estimate.h"
#include "master/optimizer/passes.h"
#include "master/optimizer/rewriting.h"
#include "master/optimizer/simplify.h"

namespace hearth::optimizer {
namespace {

// Bounds the nodes that inlining one subplan adds, as subplans that each use the one before twice would double.
constexpr size_t kMostCopiedNodes = 200;

using UseCounts = absl::flat_hash_map<int64_t, size_t>;

UseCounts CountUses(const PlanPtr& plan) {
  UseCounts uses;
  ForEachNode(plan, [&](const PlanPtr& node) {
    if (const Shared* shared = node->As<Shared>()) ++uses[shared->id];
  });
  return uses;
}

PlanPtr Inline(const Plan& shared) { return Rename(CopyWithFreshIds(shared.input()), shared.output); }

size_t OwnNodes(const Plan& plan) {
  size_t nodes = 1;
  for (const PlanPtr& input : plan.inputs) nodes += plan.As<Shared>() ? 0 : OwnNodes(*input);
  return nodes;
}

// Whether each copy is sure to yield the same rows.
bool IsRepeatable(const Plan& plan) {
  if (plan.As<Shared>()) return true;
  if (plan.As<Limit>() || (plan.As<Sort>() && plan.As<Sort>()->limit) || !IsDeterministicNode(plan)) return false;
  return std::ranges::all_of(plan.inputs, [](const PlanPtr& input) { return IsRepeatable(*input); });
}

bool MayCopy(const Plan& plan, size_t uses) {
  return OwnNodes(plan) * (uses - 1) <= kMostCopiedNodes && IsRepeatable(plan);
}

bool OnlyStreams(const Plan& plan) {
  if (plan.As<Aggregate>() || plan.As<Window>()) return false;
  return plan.As<Shared>() ||
         std::ranges::all_of(plan.inputs, [](const PlanPtr& input) { return OnlyStreams(*input); });
}

PlanPtr InlineWhere(const PlanPtr& plan, absl::FunctionRef<bool(const Plan& input, size_t uses)> chosen) {
  UseCounts uses = CountUses(plan);
  if (uses.empty()) return plan;
  return BottomUp(plan, [&](const PlanPtr& node) {
    const Shared* shared = node->As<Shared>();
    return shared && chosen(*node->input(), uses[shared->id]) ? Inline(*node) : node;
  });
}

// The rows that a plan yields, and those that its aggregates and windows take.
double Volume(const PlanPtr& plan, Estimator& estimator) {
  double rows = estimator.Of(plan).rows;
  ForEachNode(plan, [&](const PlanPtr& node) {
    if (node->As<Aggregate>() || node->As<Window>()) rows += estimator.Of(node->input()).rows;
  });
  return rows;
}

// What the uses of one shared subplan want of it.
struct Wanted {
  PlanPtr input;
  Exprs filters;  // In terms of `input`.
  PlanPtr filtered;
  bool decided = false;
};

// Sets `filtered`, or leaves it null if a copy for each use would hardly do more work than sharing does.
void Decide(Wanted& wanted, const EvalContext& context) {
  constexpr double kCostOfSharing = 1.1;
  wanted.decided = true;
  wanted.filtered = AddFilter(wanted.input, Conjuncts(Simplify(MakeOr(wanted.filters), context)));
  if (!MayCopy(*wanted.input, wanted.filters.size())) return;
  Estimator estimator;
  double apart = 0;
  for (const ExprPtr& filter : wanted.filters)
    apart += Volume(PushFilters(AddFilter(wanted.input, {filter}), context), estimator);
  if (apart < kCostOfSharing * Volume(PushFilters(wanted.filtered, context), estimator)) wanted.filtered = nullptr;
}

}  // namespace

PlanPtr ShareRepeatedSubplans(const PlanPtr& plan) {
  // Fingerprints are worth taking only of aggregates that are at least of the same size.
  absl::flat_hash_map<std::pair<size_t, size_t>, Plans> alike;
  ForEachNode(plan, [&](const PlanPtr& node) {
    if (node->As<Aggregate>()) alike[{node->output.size(), node->input()->output.size()}].push_back(node);
  });
  Fingerprinter fingerprinter;
  absl::flat_hash_map<Fingerprint, Plans> equal;
  for (const auto& [size, nodes] : alike) {
    if (nodes.size() < 2) continue;
    for (const PlanPtr& node : nodes) equal[fingerprinter.Of(node)].push_back(node);
  }
  absl::flat_hash_map<PlanPtr, std::pair<int64_t, PlanPtr>> repeats;
  for (const auto& [fingerprint, nodes] : equal) {
    if (nodes.size() < 2 || !IsDeterministic(nodes[0])) continue;
    const int64_t id = NewColumnId();
    for (const PlanPtr& node : nodes) repeats[node] = {id, nodes[0]};
  }
  if (repeats.empty()) return plan;
  absl::flat_hash_map<int64_t, PlanPtr> inputs;
  const PlanRewrite share = [&](const PlanPtr& node) -> PlanPtr {
    const auto found = repeats.find(node);
    if (found == repeats.end()) return nullptr;
    const auto& [id, first] = found->second;
    if (!inputs.contains(id))
      inputs.emplace(id, CopyWithFreshIds(WithInputs(first, {ReplaceSubplans(first->input(), share)})));
    return MakePlan(Shared{id, node->output}, {inputs[id]});
  };
  return ReplaceSubplans(plan, share);
}

PlanPtr InlineSingleUses(const PlanPtr& plan) {
  return InlineWhere(plan, [](const Plan&, size_t uses) { return uses == 1; });
}

PlanPtr InlineStreamingSubplans(const PlanPtr& plan) {
  return InlineWhere(
      plan, [](const Plan& input, size_t uses) { return uses == 1 || (OnlyStreams(input) && MayCopy(input, uses)); });
}

PlanPtr FilterSharedSubplans(const PlanPtr& plan, const EvalContext& context) {
  UseCounts uses = CountUses(plan);
  if (uses.empty()) return plan;
  absl::flat_hash_map<int64_t, Wanted> wanted;
  ForEachNode(plan, [&](const PlanPtr& node) {
    const Shared* shared = node->As<Filter>() ? node->input()->As<Shared>() : nullptr;
    if (!shared) return;
    Exprs terms = Conjuncts(node->As<Filter>()->condition);
    std::erase_if(terms, [](const ExprPtr& term) { return !CannotFail(*term); });
    const Substitutions inside = ByPosition(shared->output, node->input()->input()->output);
    if (!terms.empty()) wanted[shared->id].filters.push_back(Substitute(MakeAnd(std::move(terms)), inside));
  });
  return BottomUp(plan, [&](const PlanPtr& node) {
    const Shared* shared = node->As<Shared>();
    if (!shared || wanted[shared->id].filters.size() < uses[shared->id]) return node;
    Wanted& entry = wanted[shared->id];
    entry.input = node->input();
    if (!entry.decided) Decide(entry, context);
    return entry.filtered ? WithInputs(node, {entry.filtered}) : Inline(*node);
  });
}

}  // namespace hearth::optimizer
