#include <algorithm>

#include "master/optimizer/passes.h"
#include "master/optimizer/rewriting.h"

namespace hearth::optimizer {
namespace {

using Mask = std::vector<bool>;

// Marks the first place of each needed column.
Mask Needed(const Attributes& output, ColumnSet needed) {
  Mask mask;
  for (const Attribute& column : output) mask.push_back(needed.erase(column.id) > 0);
  return mask;
}

template <typename Item>
std::vector<Item> Keep(const std::vector<Item>& items, const Mask& mask) {
  std::vector<Item> kept;
  for (size_t i = 0; i < items.size(); ++i) {
    if (mask[i]) kept.push_back(items[i]);
  }
  return kept;
}

// Whether a left join's conditions equate each key of an aggregate on its right, so that no row has two matches.
bool MatchesAtMostOnce(const Plan& plan) {
  const Plan* right = plan.inputs[1].get();
  const ColumnSet right_columns = ColumnsOf(*right);
  ColumnSet equated;
  for (const ExprPtr& condition : MatchConditions(*plan.As<Join>())) {
    const std::optional<JoinKey> key = AsJoinKey(condition, right_columns);
    if (key && key->right->is_column()) equated.insert(key->right->column);
  }
  while (right->As<Project>() || right->As<Filter>()) right = right->input().get();
  const Aggregate* aggregate = right->As<Aggregate>();
  return aggregate && !aggregate->partial &&
         std::ranges::all_of(aggregate->keys, [&](const NamedExpr& key) { return equated.contains(key.attribute.id); });
}

class ColumnPruner {
 public:
  PlanPtr Run(const PlanPtr& root) {
    const PlanPtr pruned = PruneTo(root, root->output);
    if (shared_needs_.empty()) return pruned;
    // A shared subplan is pruned once all that use it have been.
    Plans uses;
    absl::flat_hash_set<int64_t> seen;
    ForEachNode(root, [&](const PlanPtr& node) {
      if (node->As<Shared>() && seen.insert(node->As<Shared>()->id).second) uses.push_back(node);
    });
    for (auto use = uses.rbegin(); use != uses.rend(); ++use) {
      const int64_t id = (*use)->As<Shared>()->id;
      const PlanPtr& input = (*use)->input();
      if (shared_needs_.contains(id)) shared_inputs_[id] = PruneTo(input, Keep(input->output, shared_needs_[id]));
    }
    return AttachShared(pruned);
  }

 private:
  PlanPtr AttachShared(const PlanPtr& plan) {
    const Shared* shared = plan->As<Shared>();
    const auto attach = [this](const PlanPtr& input) { return AttachShared(input); };
    if (!shared) return MapInputs(plan, attach);
    Shared narrowed{shared->id, Keep(shared->output, shared_needs_[shared->id])};
    return attached_.RewriteOnce(MakePlan(std::move(narrowed), {shared_inputs_[shared->id]}), attach);
  }

  PlanPtr PruneTo(const PlanPtr& plan, const Attributes& output) {
    ColumnSet needed;
    for (const Attribute& column : output) needed.insert(column.id);
    return Conform(Prune(plan, std::move(needed)), output);
  }

  // Yields nothing but `needed`, for an operator that may hold its input or send it elsewhere.
  PlanPtr PruneExactly(const PlanPtr& plan, const ColumnSet& needed) {
    ColumnSet own;
    for (const Attribute& column : plan->output) {
      if (needed.contains(column.id)) own.insert(column.id);
    }
    const PlanPtr pruned = Prune(plan, own);
    if (pruned->output.size() == own.size()) return pruned;
    return Conform(pruned, Keep(pruned->output, Needed(pruned->output, std::move(own))));
  }

  // Yields at least those of `needed` that `plan` has.
  PlanPtr Prune(const PlanPtr& plan, ColumnSet needed) {
    return std::visit([&](const auto& node) { return PruneNode(plan, node, needed); }, plan->node);
  }

  template <typename Node>
  PlanPtr PruneNode(const PlanPtr& plan, const Node&, ColumnSet& needed) {
    return PruneInputs(plan, needed);
  }

  PlanPtr PruneInputs(const PlanPtr& plan, ColumnSet& needed) {
    AddColumnsRead(*plan, needed);
    const bool streams = plan->As<Filter>() || plan->As<Hint>();
    return MapInputs(
        plan, [&](const PlanPtr& input) { return streams ? Prune(input, needed) : PruneExactly(input, needed); });
  }

  // For a node that passes on only what its expressions compute.
  PlanPtr Rebuild(PlanNode node, const PlanPtr& input) {
    Plan unfinished{std::move(node)};
    ColumnSet needed;
    AddColumnsRead(unfinished, needed);
    return MakePlan(std::move(unfinished.node), {Prune(input, std::move(needed))});
  }

  template <typename Table>
    requires requires(Table table) { table.fields; }
  PlanPtr PruneNode(const PlanPtr& plan, const Table& table, ColumnSet& needed) {
    AddColumnsRead(*plan, needed);
    const Mask mask = Needed(table.output, std::move(needed));
    if (!std::ranges::contains(mask, false)) return plan;
    Table narrow = table;
    narrow.fields = Keep(table.fields, mask);
    narrow.output = Keep(table.output, mask);
    return MakePlan(std::move(narrow));
  }

  PlanPtr PruneNode(const PlanPtr&, const Values& values, ColumnSet& needed) {
    const Mask mask = Needed(values.output, std::move(needed));
    return MakePlan(Values{Keep(values.output, mask), {Keep(values.rows.columns, mask), values.rows.rows}});
  }

  PlanPtr PruneNode(const PlanPtr& plan, const Project& project, ColumnSet& needed) {
    Project narrow{Keep(project.columns, Needed(plan->output, needed))};
    if (std::ranges::all_of(narrow.columns, IsPassThrough)) return Prune(plan->input(), std::move(needed));
    return Rebuild(std::move(narrow), plan->input());
  }

  PlanPtr PruneNode(const PlanPtr& plan, const Expand& expand, ColumnSet& needed) {
    const Mask mask = Needed(expand.output, std::move(needed));
    Expand narrow{Keep(expand.output, mask)};
    for (const Exprs& projection : expand.projections) narrow.projections.push_back(Keep(projection, mask));
    return Rebuild(std::move(narrow), plan->input());
  }

  PlanPtr PruneNode(const PlanPtr& plan, const Aggregate& aggregate, ColumnSet& needed) {
    Aggregate narrow = aggregate;
    std::erase_if(narrow.aggregates, [&](const NamedExpr& call) { return !needed.contains(call.attribute.id); });
    if (narrow.keys.empty() && narrow.aggregates.empty()) {
      // Its one row does not depend on the input, but whether the query fails does.
      const Filter* filter = plan->input()->As<Filter>();
      if (!filter || CannotFail(*filter->condition)) return MakeOneRow();
      narrow.aggregates = {NameExpr("count", MakeAggregateCall("count", TypeId::kLong, {}, false))};
    }
    return Rebuild(std::move(narrow), plan->input());
  }

  PlanPtr PruneNode(const PlanPtr& plan, const Window& window, ColumnSet& needed) {
    Window narrow = window;
    std::erase_if(narrow.calls, [&](const WindowCall& call) { return !needed.contains(call.attribute.id); });
    if (narrow.calls.empty()) return Prune(plan->input(), std::move(needed));
    return PruneInputs(MakePlan(std::move(narrow), plan->inputs), needed);
  }

  PlanPtr PruneNode(const PlanPtr& plan, const Join& join, ColumnSet& needed) {
    const auto is_needed = [&](const Attribute& column) { return needed.contains(column.id); };
    const bool idle = join.kind == JoinKind::kMark
                          ? !is_needed(join.mark)
                          : join.kind == JoinKind::kLeft && std::ranges::none_of(plan->inputs[1]->output, is_needed) &&
                                MatchesAtMostOnce(*plan);
    return idle ? Prune(plan->inputs[0], std::move(needed)) : PruneInputs(plan, needed);
  }

  PlanPtr PruneNode(const PlanPtr& plan, const Union& all, ColumnSet& needed) {
    const Mask mask = Needed(all.output, std::move(needed));
    Plans inputs;
    for (const PlanPtr& input : plan->inputs) inputs.push_back(PruneTo(input, Keep(input->output, mask)));
    return MakePlan(Union{Keep(all.output, mask)}, std::move(inputs));
  }

  PlanPtr PruneNode(const PlanPtr& plan, const Shared& shared, ColumnSet& needed) {
    Mask& mask = shared_needs_[shared.id];
    mask.resize(shared.output.size());
    for (size_t i = 0; i < mask.size(); ++i) mask[i] = mask[i] || needed.contains(shared.output[i].id);
    return plan;
  }

  absl::flat_hash_map<int64_t, Mask> shared_needs_;
  absl::flat_hash_map<int64_t, PlanPtr> shared_inputs_;
  SharedInputs attached_;
};

}  // namespace

PlanPtr PruneColumns(const PlanPtr& plan) { return ColumnPruner().Run(plan); }

}  // namespace hearth::optimizer
