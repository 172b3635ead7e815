// Grouping sets start out as an Aggregate over an Expand, which repeats every row once for each set. Here only the
// finest set reads the rows, and each other set is made from the groups of a finer one.

#include <algorithm>
#include <bit>

#include "master/optimizer/estimate.h"
#include "master/optimizer/passes.h"
#include "master/optimizer/rewriting.h"
#include "master/optimizer/split_aggregate.h"

namespace hearth::optimizer {
namespace {

constexpr size_t kMostSets = 64, kMostKeys = 63;
constexpr double kFewestRows = 50'000;

using KeyMask = uint64_t;

// The groups of one set: its keys, and then a partial result for each call.
struct Level {
  KeyMask keys = 0;
  int64_t id = NewColumnId();
  PlanPtr groups;

  PlanPtr Use() const { return MakePlan(Shared{id, AttributesOf(SchemaOf(groups->output))}, {groups}); }
  ExprPtr Key(const Plan& use, size_t key) const {
    return MakeColumnRef(use.output[std::popcount(keys & ((KeyMask{1} << key) - 1))]);
  }
  static ExprPtr Part(const Plan& use, size_t call, size_t calls) {
    return MakeColumnRef(use.output[use.output.size() - calls + call]);
  }
};

class Cascade {
 public:
  explicit Cascade(const PlanPtr& plan) : plan_(plan), expand_(*plan->input()->As<Expand>()) {}

  PlanPtr Run(Estimator& estimator) {
    const PlanPtr& rows = plan_->input()->input();
    if (!ReadSets() || !SplitCalls() || estimator.Of(rows).rows < kFewestRows) return plan_;
    Aggregate finest{.aggregates = split_.partial.aggregates};
    for (const ExprPtr& key : columns_.exprs()) finest.keys.push_back(NameExpr(key->name, key));
    const KeyMask all = (KeyMask{1} << finest.keys.size()) - 1;
    levels_.push_back({.keys = all, .groups = MakePlan(std::move(finest), {rows})});
    const bool finest_is_wanted = std::ranges::contains(masks_, all);
    if (!finest_is_wanted && 2 * estimator.Of(levels_[0].groups).rows > estimator.Of(rows).rows) return plan_;

    std::vector<KeyMask> order = masks_;
    std::ranges::stable_sort(order, std::greater(), [](KeyMask mask) { return std::popcount(mask); });
    for (const KeyMask mask : order) {
      if (!std::ranges::contains(levels_, mask, &Level::keys)) levels_.push_back(Coarsen(mask));
    }
    Plans results;
    for (size_t set = 0; set < sets_.size(); ++set) results.push_back(ResultOf(set));
    return MakePlan(Union{plan_->output}, std::move(results));
  }

 private:
  // Whether each key is a column or a constant in each set, and some key tells all the sets apart.
  bool ReadSets() {
    const std::vector<NamedExpr>& keys = plan_->As<Aggregate>()->keys;
    for (const Exprs& projection : expand_.projections) {
      Substitutions values;
      for (size_t i = 0; i < projection.size(); ++i) values[expand_.output[i].id] = projection[i];
      Exprs& set = sets_.emplace_back();
      KeyMask& mask = masks_.emplace_back();
      for (const NamedExpr& key : keys) {
        const ExprPtr& value = set.emplace_back(Substitute(key.expr, values));
        if (value->is_literal()) continue;
        if (!value->is_column() || columns_.exprs().size() == kMostKeys) return false;
        mask |= KeyMask{1} << columns_.Add(value);
      }
    }
    for (size_t key = 0; key < keys.size(); ++key) {
      ExprSet labels;
      for (const Exprs& set : sets_) {
        if (set[key]->is_literal() && set[key]->type.IsIntegral()) labels.Add(set[key]);
      }
      if (labels.exprs().size() == sets_.size()) return !columns_.exprs().empty();
    }
    return false;
  }

  // Whether the calls read the same values in each set, and their results can be merged in any order.
  bool SplitCalls() {
    Substitutions common;
    ColumnSet readable;
    for (const auto& [attribute, value] : CommonColumns(expand_)) {
      common[attribute.id] = value;
      readable.insert(attribute.id);
    }
    Aggregate calls;
    for (const auto& [attribute, call] : plan_->As<Aggregate>()->aggregates) {
      if (!ReadsOnly(*call, readable) || call->name == "first" || call->name == "last") return false;
      calls.aggregates.push_back({attribute, Substitute(call, common)});
    }
    std::optional<SplitAggregate> split = SplitInTwo(calls);
    if (!split) return false;
    split_ = *std::move(split);
    return true;
  }

  Level Coarsen(KeyMask mask) const {
    const Level& finer = *std::ranges::find_if(levels_.rbegin(), levels_.rend(),
                                               [&](const Level& level) { return (level.keys & mask) == mask; });
    const PlanPtr use = finer.Use();
    Aggregate coarser;
    for (size_t key = 0; key < columns_.exprs().size(); ++key) {
      if (mask >> key & 1) coarser.keys.push_back(NameExpr(columns_.exprs()[key]->name, finer.Key(*use, key)));
    }
    // The set without keys has no group if there is no row.
    if (mask == 0) coarser.keys.push_back(NameExpr("all", MakeInt(0)));
    const size_t calls = split_.merge.aggregates.size();
    for (size_t call = 0; call < calls; ++call) {
      const Substitutions part{{split_.partial.aggregates[call].attribute.id, Level::Part(*use, call, calls)}};
      const NamedExpr& merge = split_.merge.aggregates[call];
      coarser.aggregates.push_back(NameExpr(merge.attribute.name, Substitute(merge.expr, part)));
    }
    return {.keys = mask, .groups = MakePlan(std::move(coarser), {use})};
  }

  PlanPtr ResultOf(size_t set) {
    const Level& level = *std::ranges::find(levels_, masks_[set], &Level::keys);
    const PlanPtr use = level.Use();
    Project result;
    const auto yield = [&](ExprPtr value) {
      result.columns.push_back(NameExpr(plan_->output[result.columns.size()].name, std::move(value)));
    };
    for (const ExprPtr& value : sets_[set]) yield(value->is_literal() ? value : level.Key(*use, columns_.Add(value)));
    const size_t calls = split_.merge.aggregates.size();
    for (size_t call = 0; call < calls; ++call) {
      const ExprPtr merged = Level::Part(*use, call, calls);
      const ColumnId id = split_.merge.aggregates[call].attribute.id;
      yield(split_.finish.empty() ? merged : Substitute(split_.finish[call].expr, {{id, merged}}));
    }
    return MakePlan(std::move(result), {use});
  }

  const PlanPtr plan_;
  const Expand& expand_;
  ExprSet columns_;             // Those that any set groups by.
  std::vector<Exprs> sets_;     // The value of each key in each set.
  std::vector<KeyMask> masks_;  // Which of `columns_` each set has.
  SplitAggregate split_;
  std::vector<Level> levels_;  // Finer ones first.
};

}  // namespace

PlanPtr CascadeGroupingSets(const PlanPtr& plan) {
  Estimator estimator;
  return BottomUp(plan, [&](const PlanPtr& node) {
    const Expand* expand = node->As<Aggregate>() ? node->input()->As<Expand>() : nullptr;
    const bool suits = expand && expand->projections.size() >= 2 && expand->projections.size() <= kMostSets &&
                       IsDeterministicNode(*node) && IsDeterministicNode(*node->input());
    return suits ? Cascade(node).Run(estimator) : node;
  });
}

}  // namespace hearth::optimizer
