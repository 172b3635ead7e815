#include "master/stages/runtime_filters.h"

#include <algorithm>

#include "common/plan/walk.h"

namespace hearth {
namespace {

// The most keys that are sent to all workers.
constexpr double kMaxFilterRows = 2'000'000;
// Fewer rows are sent sooner than they are filtered.
constexpr double kMinFilteredRows = 20'000;

int PositionOf(const Attributes& columns, ColumnId id) {
  const auto found = std::ranges::find(columns, id, &Attribute::id);
  return found == columns.end() ? -1 : found - columns.begin();
}

const ExprPtr& KeyOn(size_t side, const JoinKey& key) { return side == 0 ? key.left : key.right; }

// The keys in terms of the input of a node that computes `columns`.
Exprs Through(const std::vector<NamedExpr>& columns, Exprs keys) {
  for (ExprPtr& key : keys) {
    if (!key) continue;
    const auto found =
        std::ranges::find_if(columns, [&](const auto& column) { return column.attribute.id == key->column; });
    key = found == columns.end() ? nullptr : found->expr;
  }
  return keys;
}

// What the keys that are on the other side of `join` must equal on this one. Those of this side stay if `own`.
Exprs Across(const Join& join, size_t side, const Exprs& keys, bool own) {
  Exprs result = own ? keys : Exprs(keys.size());
  for (size_t i = 0; i < keys.size(); ++i) {
    for (const JoinKey& pair : join.keys) {
      if (keys[i] && SameExpr(*keys[i], *KeyOn(1 - side, pair))) result[i] = KeyOn(side, pair);
    }
  }
  return result;
}

}  // namespace

void RuntimeFilters::Offer(const PlanPtr& join, size_t side, const StageRows& rows) {
  Exprs keys;
  for (const JoinKey& key : join->As<Join>()->keys) keys.push_back(KeyOn(1 - side, key));
  Trace(join->inputs[1 - side], std::move(keys), offered_.emplace_back(join, side, rows), nullptr);
}

void RuntimeFilters::Trace(const PlanPtr& plan, Exprs keys, const Offered& offered, Target* above) {
  for (ExprPtr& key : keys) {
    if (key && (!key->is_column() || PositionOf(plan->output, key->column) < 0)) key = nullptr;
  }
  if (std::ranges::count(keys, nullptr) == keys.size()) return;
  Target* const target = &targets_.emplace_back(&offered, keys, above);
  targets_at_[plan].push_back(target);
  if (std::ranges::any_of(ExprsOf(*plan), DependsOnPosition)) return;

  const auto descend = [&](size_t input, Exprs traced) {
    Trace(plan->inputs[input], std::move(traced), offered, target);
  };
  if (plan->As<Filter>()) descend(0, keys);
  if (const auto* project = plan->As<Project>()) descend(0, Through(project->columns, keys));
  if (const auto* aggregate = plan->As<Aggregate>()) descend(0, Through(aggregate->keys, keys));
  const Join* join = plan->As<Join>();
  if (!join || join->kind == JoinKind::kRight || join->kind == JoinKind::kFull) return;
  // A left row that loses its match this way has a key that will be dropped anyway.
  const bool inner = join->kind == JoinKind::kInner;
  descend(0, inner ? Across(*join, 0, keys, /*own=*/true) : keys);
  if (!join->null_aware) descend(1, Across(*join, 1, keys, /*own=*/inner));
}

StatusOr<Fragment> RuntimeFilters::Apply(const PlanPtr& plan, Fragment fragment) {
  for (Target* target : std::exchange(targets_at_[plan], {})) {
    HEARTH_ASSIGN_OR_RETURN(const bool worthwhile, IsWorthwhile(plan, *target));
    if (!worthwhile) continue;
    fragment.plan = Filtered(fragment.plan, *target);
    graph_.NoteOn(fragment.plan).name = "RuntimeFilter";
    for (; target; target = target->above) target->applied_below = true;
  }
  return fragment;
}

StatusOr<bool> RuntimeFilters::IsWorthwhile(const PlanPtr& plan, const Target& target) {
  const Estimate& estimate = estimator_.Of(plan);
  if (target.applied_below || estimate.rows < kMinFilteredRows) return false;
  double domain = 1;
  for (const ExprPtr& key : target.keys) {
    if (key) domain *= estimate.columns[PositionOf(plan->output, key->column)].domain;
  }
  const Offered& offered = *target.offered;
  HEARTH_ASSIGN_OR_RETURN(const std::optional<RowsSize> size, graph_.SizeOf(offered.rows));
  const double rows = size ? size->rows : estimator_.Of(offered.join->inputs[offered.side]).rows;
  return rows <= kMaxFilterRows && 2 * rows < std::min(domain, estimate.rows);
}

PlanPtr RuntimeFilters::Filtered(const PlanPtr& input, const Target& target) {
  const auto& [join, side, rows] = *target.offered;
  Join filter{.kind = JoinKind::kSemi};
  std::vector<int> columns;
  Attributes output;
  Substitutions renamed;
  for (size_t i = 0; i < target.keys.size(); ++i) {
    if (!target.keys[i]) continue;
    const JoinKey& key = join->As<Join>()->keys[i];
    for (Attribute column : FreeColumns(*KeyOn(side, key))) {
      const ColumnId id = std::exchange(column.id, NewColumnId());
      if (!renamed.emplace(id, MakeColumnRef(column)).second) continue;
      columns.push_back(PositionOf(rows.origin.plan->output, id));
      output.push_back(std::move(column));
    }
    filter.keys.push_back({target.keys[i], Substitute(KeyOn(side, key), renamed), key.nulls_equal});
  }
  return MakePlan(std::move(filter), {input, graph_.Broadcast(rows, std::move(columns), std::move(output))});
}

}  // namespace hearth
