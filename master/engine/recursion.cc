#include "master/engine/recursion.h"

#include <algorithm>
#include <map>

#include "common/plan/recursion.h"
#include "common/plan/walk.h"

namespace hearth {
namespace {

constexpr ErrorClass kTooManyLevels{"RECURSION_LEVEL_LIMIT_EXCEEDED", "42836", ErrorKind::kExecution};
constexpr ErrorClass kTooManyRows{"RECURSION_ROW_LIMIT_EXCEEDED", "42836", ErrorKind::kExecution};

// So many steps' rows are moved into one cache, which keeps the plan that reads a long recursion small.
constexpr size_t kStepsToMerge = 128;

// What one or more steps yielded.
class StepRows final : public StandInSource {
 public:
  StepRows(Schema schema, int64_t cache, CacheContentsPtr contents)
      : StandInSource(std::move(schema)), cache(cache), contents(std::move(contents)) {}

  std::string Identity() const override { return absl::StrCat("step ", cache); }
  int64_t rows() const { return static_cast<int64_t>(contents->statistics->rows.value_or(0)); }

  const int64_t cache;
  const CacheContentsPtr contents;
};
using Steps = std::vector<std::shared_ptr<const StepRows>>;

PlanPtr UnionOf(std::span<const Steps::value_type> steps, const Attributes& output) {
  Plans inputs;
  for (const auto& step : steps) {
    Scan scan{.source = step, .output = AttributesOf(step->schema())};
    while (scan.fields.size() < output.size()) scan.fields.push_back(static_cast<int>(scan.fields.size()));
    inputs.push_back(MakePlan(std::move(scan)));
  }
  return inputs.size() == 1 ? Rename(inputs[0], output) : MakePlan(Union{output}, std::move(inputs));
}

// Tells the recursions whose rows reach the top of `plan` one for one that only the first `rows` are needed.
PlanPtr WithRowsNeeded(const PlanPtr& plan, int64_t rows) {
  if (ScannedAs<Recursion>(*plan)) {
    Scan scan = *plan->As<Scan>();
    scan.limit = std::min(rows, scan.limit.value_or(rows));
    return MakePlan(std::move(scan));
  }
  const Limit* limit = plan->As<Limit>();
  const bool skips = limit && !limit->from_end && !limit->count;
  if (!skips && !plan->As<Union>() && !plan->As<Hint>() && !(plan->As<Project>() && SubqueriesOf(*plan).empty())) {
    return plan;
  }
  Plans inputs;
  for (const PlanPtr& input : plan->inputs) inputs.push_back(WithRowsNeeded(input, rows + (skips ? limit->offset : 0)));
  return WithInputs(plan, std::move(inputs));
}

PlanPtr PassLimitDown(const PlanPtr& plan) {
  const Limit* limit = plan->As<Limit>();
  if (!limit || !limit->count || limit->from_end) return plan;
  return WithInputs(plan, {WithRowsNeeded(plan->input(), *limit->count + limit->offset)});
}

class RecursionRunner {
 public:
  RecursionRunner(const QueryContext& context, const FillOnce& fill) : context_(context), fill_(fill) {}

  // `scan` reads a Recursion.
  StatusOr<PlanPtr> RowsOf(const Plan& scan) {
    const Recursion& recursion = *ScannedAs<Recursion>(scan);
    const std::optional<int64_t> needed = scan.As<Scan>()->limit;
    Steps& steps = done_[{&recursion, needed}];
    if (steps.empty()) {
      HEARTH_ASSIGN_OR_RETURN(steps, Run(recursion, needed));
    }
    return UnionOf(steps, scan.output);
  }

 private:
  StatusOr<Steps::value_type> Keep(PlanPtr plan, const Schema& schema) const {
    HEARTH_RETURN_IF_ERROR(context_.cancellation.Check());
    CacheEntry entry;
    entry.id = -NewColumnId();  // Listed caches count up from 1.
    entry.plan = std::move(plan);
    entry.settings = context_.settings;
    entry.eval = context_.eval;
    HEARTH_ASSIGN_OR_RETURN(CacheContentsPtr contents, fill_(entry));
    return std::make_shared<const StepRows>(schema, entry.id, std::move(contents));
  }

  // Never empty, though its one step may have no rows.
  StatusOr<Steps> Run(const Recursion& recursion, std::optional<int64_t> needed) const {
    const Recursion::Definition& definition = recursion.definition();
    // One row past the limit shows that it is passed, without computing all that a runaway step would yield.
    const std::optional<int64_t> most = needed || definition.max_rows < 0 ? needed : definition.max_rows + 1;
    Steps steps;
    size_t merged = 0;
    PlanPtr plan = definition.anchor;
    for (int64_t level = 1, rows = 0;; ++level) {
      if (most) plan = MakePlan(Limit{.count = *most - rows}, {plan});
      HEARTH_ASSIGN_OR_RETURN(const auto step, Keep(plan, recursion.schema()));
      if (step->rows() > 0 || steps.empty()) steps.push_back(step);
      rows += step->rows();
      if (step->rows() == 0) return steps;
      HEARTH_RETURN_IF_ERROR(CheckLimits(definition, level, !needed && rows == most));
      if (rows == needed) return steps;
      if (steps.size() == merged + kStepsToMerge) {
        const PlanPtr all = UnionOf(std::span(steps).subspan(merged), AttributesOf(recursion.schema()));
        HEARTH_ASSIGN_OR_RETURN(steps[merged], Keep(all, recursion.schema()));
        steps.resize(++merged);
      }
      plan = TransformPlan(definition.step, [&](const PlanPtr& node) {
        return ScannedAs<Source>(*node) == definition.previous.get() ? WithSource(*node, step) : node;
      });
    }
  }

  static Status CheckLimits(const Recursion::Definition& definition, int64_t level, bool too_many_rows) {
    if (too_many_rows) {
      return SqlError(kTooManyRows,
                      "The recursion `{}` yields over {} rows. Read it with a LIMIT or LIMIT ALL, or raise "
                      "spark.sql.cteRecursionRowLimit.",
                      definition.name, definition.max_rows);
    }
    if (definition.max_levels < 0 || level <= definition.max_levels) return OkStatus();
    return SqlError(kTooManyLevels,
                    "The recursion `{}` has not ended after {} steps. Give it a MAX RECURSION LEVEL, or raise "
                    "spark.sql.cteRecursionLevelLimit.",
                    definition.name, definition.max_levels);
  }

  const QueryContext& context_;
  const FillOnce& fill_;
  std::map<std::pair<const Recursion*, std::optional<int64_t>>, Steps> done_;
};

}  // namespace

Status RunRecursions(PlanWithCaches& query, std::vector<CacheContentsPtr>& snapshots, const QueryContext& context,
                     const FillOnce& fill) {
  bool has_stand_ins = false;
  VisitPlan(query.plan, [&](const PlanPtr& node) { has_stand_ins |= ScannedAs<StandInSource>(*node) != nullptr; });
  if (!has_stand_ins) return OkStatus();

  RecursionRunner runner(context, fill);
  Status status;
  const PlanPtr unrolled = TransformPlan(TransformPlan(query.plan, PassLimitDown), [&](const PlanPtr& node) {
    if (!status.ok() || !ScannedAs<Recursion>(*node)) return node;
    const StatusOr<PlanPtr> rows = runner.RowsOf(*node);
    status = rows.status();
    return rows.value_or(node);
  });
  HEARTH_RETURN_IF_ERROR(status);

  query.plan = TransformPlan(unrolled, [&](const PlanPtr& node) {
    const StepRows* step = ScannedAs<StepRows>(*node);
    if (!step) return node;
    if (!std::ranges::contains(snapshots, step->contents)) {
      query.caches.emplace_back(std::make_shared<CacheEntry>())->id = step->cache;
      snapshots.push_back(step->contents);
    }
    return MakePlan(CacheScan{.cache = step->cache,
                              .fields = node->As<Scan>()->fields,
                              .output = node->output,
                              .statistics = step->contents->statistics});
  });
  return OkStatus();
}

}  // namespace hearth
