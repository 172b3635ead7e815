#include "worker/exec/top_rows.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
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

bool IsNumber(const Type& type) { return type.storage() < Storage::kText; }

// `expr` over a cache's own columns. Null unless only a repeatable filter and projections lie between them.
ExprPtr OverCache(const ExprPtr& expr, const PlanPtr& plan) {
  const auto is_repeatable = [](const ExprPtr& part) { return IsDeterministic(*part); };
  if (!is_repeatable(expr) || !std::ranges::all_of(ExprsOf(*plan), is_repeatable)) return nullptr;
  if (plan->As<CacheScan>() || (plan->As<Filter>() && plan->input()->As<CacheScan>())) return expr;
  // Writing computed columns out within each other could make the expression grow without end.
  if (!plan->As<Project>() || plan->input()->As<Project>()) return nullptr;
  const auto written_out = [&](const ExprPtr& part) {
    for (const NamedExpr& column : plan->As<Project>()->columns) {
      if (part->is_column() && part->column == column.attribute.id) return column.expr;
    }
    return part;
  };
  return OverCache(Transform(expr, written_out), plan->input());
}

// The first keys, as far as they cost little to compute twice, over the cache's columns.
std::vector<SortKey> CheapKeys(const Sort& sort, const PlanPtr& input) {
  constexpr size_t kMostKeys = 4;
  std::vector<SortKey> keys;
  for (SortKey key : sort.keys) {
    key.expr = keys.size() < kMostKeys ? OverCache(key.expr, input) : nullptr;
    if (!key.expr) break;
    const bool is_first_text = keys.empty() && key.expr->is_column() && key.expr->type.storage() == Storage::kText;
    if (!is_first_text && AnyNode(*key.expr, [](const Expr& part) { return !IsNumber(part.type); })) break;
    keys.push_back(std::move(key));
  }
  return keys;
}

// Whether the keys come no later than the last row of `best`.
ExprPtr NoLaterThan(std::span<const SortKey> keys, std::span<const ColumnPtr> best) {
  const SortKey& key = keys[0];
  const Value worst = best[0]->ValueAt(best[0]->size - 1);
  const auto is = [&](std::string comparison) {
    return MakePredicate(std::move(comparison), {key.expr, MakeLiteral(key.expr->type, worst)});
  };
  const ExprPtr is_null = MakePredicate("isnull", {key.expr});
  const bool is_last = keys.size() == 1;
  Exprs cases;
  if (!worst.is_null()) cases.push_back(is(absl::StrCat(key.descending ? ">" : "<", is_last ? "=" : "")));
  if (!worst.is_null() && key.nulls_first) cases.push_back(is_null);
  if (worst.is_null() && !key.nulls_first) cases.push_back(MakePredicate("isnotnull", {key.expr}));
  if (!is_last) {
    cases.push_back(MakeAnd({worst.is_null() ? is_null : is("="), NoLaterThan(keys.subspan(1), best.subspan(1))}));
  } else if (worst.is_null()) {
    cases.push_back(is_null);
  }
  return cases.size() == 1 ? cases[0] : MakePredicate("or", std::move(cases));
}

// True at least for the rows whose keys are among `best`, which are in order. Simple terms let the scan skip batches.
ExprPtr AmongBest(std::vector<SortKey> keys, const Batch& best, bool exactly) {
  const Column& first = *best.columns[0];
  Exprs members{keys[0].expr};
  for (size_t row = 0; row < best.rows; ++row) {
    if (!first.IsNull(row)) members.push_back(MakeLiteral(keys[0].expr->type, first.ValueAt(row)));
  }
  const bool has_nulls = members.size() <= best.rows;
  if (!has_nulls) keys[0].nulls_first = false;
  Exprs terms{NoLaterThan(std::span(keys).first(1), best.columns)};
  if (exactly && !has_nulls) terms.push_back(MakePredicate("in", std::move(members)));
  if (keys.size() > 1) terms.push_back(NoLaterThan(keys, best.columns));
  return MakeAnd(std::move(terms));
}

// Every node is new, so that the rows are not counted twice.
PlanPtr Restricted(const PlanPtr& plan, const std::function<ExprPtr(bool has_filter)>& condition) {
  if (plan->As<Project>()) return MakePlan(plan->node, {Restricted(plan->input(), condition)});
  const Filter* filter = plan->As<Filter>();
  const ExprPtr added = condition(filter != nullptr);
  return MakePlan(Filter{filter ? MakeAnd({filter->condition, added}) : added},
                  {MakePlan((filter ? plan->input() : plan)->node)});
}

}  // namespace

StatusOr<PlanPtr> WithCutoff(Execution& execution, const Sort& sort, const PlanPtr& input, const Attributes& wanted) {
  constexpr int64_t kMostRows = 4096;
  constexpr size_t kMostCheapColumns = 4;
  if (!sort.global || !sort.limit || *sort.limit > kMostRows) return input;
  const Sort by_cheap{CheapKeys(sort, input), true, sort.limit};
  Exprs exprs;
  for (size_t i = 0; i < by_cheap.keys.size(); ++i) exprs.push_back(sort.keys[i].expr);
  size_t saved = 0;
  for (const Attribute& column : wanted) {
    const bool is_key = std::ranges::any_of(exprs, [&](const ExprPtr& key) { return SameValuesAs(*key) == column.id; });
    if (!is_key) saved += IsNumber(column.type) ? 1 : kMostCheapColumns + 1;
  }
  if (exprs.empty() || saved <= kMostCheapColumns * (IsNumber(exprs[0]->type) ? 1 : 2)) return input;

  HEARTH_ASSIGN_OR_RETURN(Pipeline keys, execution.StartComputing(input, exprs));
  AppendTopRowsFilter(execution, by_cheap, keys);
  HEARTH_ASSIGN_OR_RETURN(const HeldBatches held, execution.Collect(keys));
  if (RowsIn(held) == 0) return Restricted(input, [](bool) { return MakeBoolean(false); });
  HEARTH_ASSIGN_OR_RETURN(const Batch candidates, LoadAsOne(held));
  const Batch best = Take(candidates, SortedRows(by_cheap.keys, candidates.columns, candidates.rows, *sort.limit));
  // The few rows that pass a filter may lie far apart, and it should not run again on all that lie between them.
  return Restricted(input, [&](bool has_filter) { return AmongBest(by_cheap.keys, best, has_filter); });
}

void AppendTopRowsFilter(const Execution& execution, const Sort& sort, Pipeline& pipeline) {
  // The filter keeps a few copies of that many keys for each thread, and cannot move them to disk.
  constexpr size_t kBytesForEachRow = 256;
  const size_t most = execution.operator_budget() / execution.task().pool.threads() / kBytesForEachRow;
  if (sort.global && sort.limit && *sort.limit <= most && !sort.keys.empty())
    pipeline.Append(std::make_shared<TopRowsFilter>(sort.keys, *sort.limit), pipeline.output);
}

}  // namespace hearth
