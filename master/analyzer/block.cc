#include "master/analyzer/block.h"

#include <algorithm>

#include "common/plan/fingerprint.h"
#include "common/plan/walk.h"
#include "master/analyzer/errors.h"
#include "master/analyzer/fields.h"

namespace hearth::analysis {
namespace {

constexpr ErrorClass kHavingReadsLaterValue =
    AnalysisError("UNSUPPORTED_FEATURE.LATERAL_COLUMN_ALIAS_IN_AGGREGATE_WITH_WINDOW_AND_HAVING", "0A000");

// Stacks the nodes of one block.
class BlockBuilder {
 public:
  BlockBuilder(const Block& block, const Environment& env)
      : block_(block), env_(env), columns_(block.projection.columns()) {}

  StatusOr<PlanPtr> Build() {
    plan_ = block_.InputPlan();
    for (const Block::TimeWindow& window : block_.time_windows) Push(window.generator.node);
    if (block_.aggregates()) HEARTH_RETURN_IF_ERROR(AddAggregate());
    if (block_.having.value.expr) HEARTH_RETURN_IF_ERROR(AddHaving());
    HEARTH_RETURN_IF_ERROR(AddGenerators(/*after_windows=*/false));
    for (const Window& window : block_.windows.nodes()) HEARTH_RETURN_IF_ERROR(PushOverKeys(window));
    HEARTH_RETURN_IF_ERROR(AddGenerators(/*after_windows=*/true));
    std::vector<size_t> read;
    for (const Block::Item& item : block_.items) read.insert(read.end(), item.reads.begin(), item.reads.end());
    if (!read.empty()) HEARTH_RETURN_IF_ERROR(ComputeItems(WithWhatTheyRead(read)));
    Push(Project{std::move(columns_)});
    return plan_;
  }

 private:
  void Push(PlanNode node) { plan_ = MakePlan(std::move(node), {plan_}); }

  // One block can stack any number of nodes, each as wide as the last.
  Status CheckSize() const { return env_.analysis.size_limits.Check(plan_); }

  Status PushOverKeys(PlanNode node) {
    Push(std::move(node));
    HEARTH_RETURN_IF_ERROR(CheckSize());
    if (!block_.aggregates()) return OkStatus();
    Status status;
    plan_ = MapExprs(plan_, [&](const ExprPtr& expr) {
      const StatusOr<ExprPtr> rewritten = block_.aggregation.Rewrite(expr, ungrouped_, env_);
      status.Update(rewritten.status());
      return rewritten.value_or(expr);
    });
    return status;
  }

  Status AddAggregate() {
    for (const Attribute& column : plan_->output) ungrouped_.insert(column.id);
    plan_ = block_.aggregation.Build(plan_);
    for (NamedExpr& column : columns_) {
      HEARTH_ASSIGN_OR_RETURN(column.expr, block_.aggregation.Rewrite(column.expr, ungrouped_, env_));
      column.attribute.type = column.expr->type;
      column.attribute.nullable = column.expr->nullable;
    }
    return OkStatus();
  }

  Status AddHaving() {
    const std::vector<bool> needed = WithWhatTheyRead(block_.having.reads);
    for (size_t i = 0; i < needed.size(); ++i) {
      if (needed[i] && block_.IsWindowOrGeneratorReadBy(*columns_[i].expr)) {
        return SqlError(kHavingReadsLaterValue, "HAVING cannot use `{}`, which is computed after it.",
                        columns_[i].attribute.name);
      }
    }
    HEARTH_RETURN_IF_ERROR(ComputeItems(needed));
    return AsUnresolvedIfUngrouped(PushOverKeys(Filter{block_.having.value.expr}));
  }

  // As in Spark, windows see the generated rows, unless the block aggregates or a generator needs a window.
  Status AddGenerators(bool after_windows) {
    for (const Generate& generator : block_.generators) {
      const bool late = block_.aggregates() || block_.windows.IsReadBy(*generator.list);
      if (late == after_windows) HEARTH_RETURN_IF_ERROR(PushOverKeys(generator));
    }
    return OkStatus();
  }

  std::vector<bool> WithWhatTheyRead(const std::vector<size_t>& items) const {
    std::vector<bool> needed(columns_.size());
    for (const size_t item : items) needed[item] = true;
    for (size_t i = needed.size(); i-- > 0;) {
      if (!needed[i]) continue;
      for (const size_t earlier : block_.items[i].reads) needed[earlier] = true;
    }
    return needed;
  }

  // Items that others name are computed once, in a Project below their readers.
  Status ComputeItems(const std::vector<bool>& needed) {
    std::vector<std::vector<NamedExpr>> layers;
    std::vector<size_t> layers_needed(columns_.size());
    for (size_t i = 0; i < columns_.size(); ++i) {
      NamedExpr& column = columns_[i];
      if (!needed[i] || column.expr->column == column.attribute.id) continue;
      size_t layer = 0;
      for (const size_t earlier : block_.items[i].reads) layer = std::max(layer, layers_needed[earlier]);
      layers_needed[i] = layer + 1;
      if (layer == layers.size()) layers.emplace_back();
      layers[layer].push_back(std::exchange(column, PassThrough(column.attribute)));
    }
    for (std::vector<NamedExpr>& layer : layers) {
      plan_ = Extend(plan_, std::move(layer));
      HEARTH_RETURN_IF_ERROR(CheckSize());
    }
    return OkStatus();
  }

  const Block& block_;
  const Environment& env_;
  PlanPtr plan_;
  std::vector<NamedExpr> columns_;
  IdSet ungrouped_;
};

}  // namespace

const Named& Block::Add(const Named& value, std::vector<size_t> reads) {
  items.push_back({value, std::move(reads)});
  const bool is_regrouped = has_grouping_sets || (grouped && ContainsMap(value.type()));
  Named column = is_regrouped ? projection.AddAsNew(value) : projection.Add(value);
  if (has_grouping_sets) column.expr = MakeColumnRef({column.id(), column.name, column.type(), true});
  outputs.Add(std::move(column));
  return outputs.list().back();
}

StatusOr<size_t> Block::AddKey(const ExprPtr& key, const Environment& env) {
  HEARTH_ASSIGN_OR_RETURN(const ExprPtr value, SortMaps(key, env));
  return aggregation.AddKey(key, value != key || outer_columns.contains(key->column) ? value : nullptr);
}

bool Block::IsWindowOrGeneratorReadBy(const Expr& expr) const {
  const auto is_generated = [&](const Expr& node) {
    return std::ranges::any_of(generators, [&](const Generate& generator) {
      return node.column == generator.element.id || (generator.position && node.column == generator.position->id);
    });
  };
  return windows.IsReadBy(expr) || (!generators.empty() && AnyNode(expr, is_generated));
}

PlanPtr Block::MatchSubquery(const PlanPtr& subquery, bool is_key) {
  if (!is_key) return subqueries.emplace_back(subquery);
  Fingerprinter fingerprints;
  const auto twin = std::ranges::find(subqueries, fingerprints.Of(subquery),
                                      [&](const PlanPtr& other) { return fingerprints.Of(other); });
  return twin == subqueries.end() ? subquery : *twin;
}

PlanPtr Block::InputPlan() const {
  PlanPtr plan = input->plan;
  for (const MetadataScan& scan : metadata_scans) {
    plan =
        ReplaceSubplans(plan, [&](const PlanPtr& node) { return node == scan.plain ? scan.with_metadata : nullptr; });
  }
  return Expose(std::move(plan), dropped);
}

StatusOr<PlanPtr> Block::Build(const Environment& env) const { return BlockBuilder(*this, env).Build(); }

}  // namespace hearth::analysis
