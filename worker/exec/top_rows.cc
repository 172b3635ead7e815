#include "worker/exec/top_rows.h"

#include <algorithm>

#include "common/column/reshape.h"
#include "common/column/selection.h"
#include "common/expr/predicates.h"
#include "worker/exec/order.h"

namespace hearth {
namespace {

class TopRowsFilter : public Operator {
 public:
  TopRowsFilter(std::vector<SortKey> keys, size_t limit) : keys_(std::move(keys)), limit_(limit) {}

  StatusOr<bool> Process(Batch batch, int lane, RowPosition, const BatchConsumer& emit) override {
    Best& best = **lanes_.Get(lane, []() -> StatusOr<std::unique_ptr<Best>> { return std::make_unique<Best>(); });
    if (best.worst) batch = NoWorseThan(best.worst, batch.columns[0]).Apply(batch);
    if (batch.rows == 0) return true;
    if (batch.rows > limit_) batch = Take(batch, SortedRows(keys_, batch.columns, batch.rows, limit_));
    best.values.push_back(Compact(batch.columns[0]));
    best.rows += batch.rows;
    if (best.rows >= (best.worst ? 2 * limit_ : limit_)) {
      const ColumnPtr all = Concatenate(best.values);
      best.values = {Compact(Take(all, SortedRows(std::span(keys_).first(1), {&all, 1}, all->size, limit_)))};
      best.rows = limit_;
      best.worst = RepeatRow(best.values[0], limit_ - 1, 1);
    }
    return emit(std::move(batch));
  }

 private:
  struct Best {
    Columns values;  // Of the first key.
    size_t rows = 0;
    ColumnPtr worst;
  };

  Selection NoWorseThan(const ColumnPtr& worst, const ColumnPtr& values) const {
    const SortKey& key = keys_[0];
    const Buffer nulls = CombinedNulls({&values, 1});
    if (worst->IsNull(0)) {
      if (!key.nulls_first) return Selection(values->size);
      return nulls ? Selection::FromMask(nulls, values->size) : Selection(values->size).Complement();
    }
    const Comparison worse = key.descending ? Comparison::kLess : Comparison::kGreater;
    Selection kept = Selection::Where(*CompareColumns(worse, values, RepeatRow(worst, 0, values->size))).Complement();
    if (nulls && !key.nulls_first) kept.Intersect(Selection::FromMask(nulls, values->size).Complement());
    return kept;
  }

  const std::vector<SortKey> keys_;
  const size_t limit_;
  PerLane<Best> lanes_;
};

// The column of a cache that `key` passes on, if only a repeatable filter and projections lie between them.
std::optional<Attribute> CachedColumnOf(const Expr& key, const PlanPtr& plan) {
  const auto is_repeatable = [](const ExprPtr& expr) { return IsDeterministic(*expr); };
  if (!key.is_column() || !std::ranges::all_of(ExprsOf(*plan), is_repeatable)) return std::nullopt;
  if (plan->As<CacheScan>()) return *std::ranges::find(plan->output, key.column, &Attribute::id);
  if (plan->As<Filter>()) return plan->input()->As<CacheScan>() ? CachedColumnOf(key, plan->input()) : std::nullopt;
  if (!plan->As<Project>()) return std::nullopt;
  const auto id_of = [](const NamedExpr& column) { return column.attribute.id; };
  return CachedColumnOf(*std::ranges::find(plan->As<Project>()->columns, key.column, id_of)->expr, plan->input());
}

// True at least for the rows of `column` that have one of the `best` values, which are in order.
ExprPtr AmongBest(const SortKey& key, const Attribute& column, const Column& best, bool exactly) {
  const ExprPtr value = MakeColumnRef(column);
  Exprs members{value};
  for (size_t row = 0; row < best.size; ++row) {
    if (!best.IsNull(row)) members.push_back(MakeLiteral(column.type, best.ValueAt(row)));
  }
  ExprPtr is_null = MakePredicate("isnull", {value});
  if (members.size() == 1) return is_null;
  Exprs terms{MakePredicate(key.descending ? ">=" : "<=", {value, members.back()})};
  if (exactly) terms.push_back(MakePredicate("in", members));
  return members.size() > best.size ? MakeAnd(terms) : MakePredicate("or", {is_null, MakeAnd(terms)});
}

// Every node is new, so that the rows are not counted twice.
PlanPtr Restricted(const PlanPtr& plan, const std::function<ExprPtr(bool has_filter)>& condition) {
  if (plan->As<Project>()) return MakePlan(plan->node, {Restricted(plan->input(), condition)});
  const Filter* filter = plan->As<Filter>();
  const ExprPtr added = condition(filter != nullptr);
  return MakePlan(Filter{filter ? MakeAnd({added, filter->condition}) : added},
                  {MakePlan((filter ? plan->input() : plan)->node)});
}

}  // namespace

StatusOr<PlanPtr> WithCutoff(Execution& execution, const Sort& sort, const PlanPtr& input, const Attributes& wanted) {
  constexpr int64_t kMostRows = 4096;
  constexpr size_t kMostCheapColumns = 4;
  const auto is_number = [](const Attribute& column) { return column.type.storage() < Storage::kText; };
  if (!sort.global || !sort.limit || *sort.limit > kMostRows || sort.keys.empty()) return input;
  if (wanted.size() <= kMostCheapColumns && std::ranges::all_of(wanted, is_number)) return input;
  const std::optional<Attribute> column = CachedColumnOf(*sort.keys[0].expr, input);
  if (!column || !is_number(*column)) return input;

  const Sort by_first{{sort.keys[0]}, true, sort.limit};
  HEARTH_ASSIGN_OR_RETURN(Pipeline keys, execution.StartComputing(input, {sort.keys[0].expr}));
  AppendTopRowsFilter(execution, by_first, keys);
  HEARTH_ASSIGN_OR_RETURN(const HeldBatches held, execution.Collect(keys));
  if (RowsIn(held) == 0) return Restricted(input, [](bool) { return MakeBoolean(false); });
  HEARTH_ASSIGN_OR_RETURN(const Batch candidates, LoadAsOne(held));
  const Batch best = Take(candidates, SortedRows(by_first.keys, candidates.columns, candidates.rows, *sort.limit));
  // The few rows that pass a filter may lie far apart, and it should not run again on all that lie between them.
  return Restricted(input,
                    [&](bool has_filter) { return AmongBest(sort.keys[0], *column, *best.columns[0], has_filter); });
}

void AppendTopRowsFilter(const Execution& execution, const Sort& sort, Pipeline& pipeline) {
  // The filter keeps a few copies of that many keys for each thread, and cannot move them to disk.
  constexpr size_t kBytesForEachRow = 256;
  const size_t most = execution.operator_budget() / execution.task().pool.threads() / kBytesForEachRow;
  if (sort.global && sort.limit && *sort.limit <= most && !sort.keys.empty())
    pipeline.Append(std::make_shared<TopRowsFilter>(sort.keys, *sort.limit), pipeline.output);
}

}  // namespace hearth
