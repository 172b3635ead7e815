#include "worker/exec/row_filter.h"

#include <algorithm>

#include "common/expr/predicates.h"
#include "worker/exec/keys/key_filter.h"

namespace hearth {
namespace {

constexpr double kBitmapCost = 3, kBloomCost = 10, kFunctionCost = 15, kTextCost = 40;

bool IsSimple(const Expr& condition) {
  return !AnyNode(condition, [](const Expr& node) {
    constexpr std::string_view kSimple[] = {"and", "or", "not", "isnull", "isnotnull", "in", "add", "subtract"};
    return node.kind == ExprKind::kCall && !ComparisonNamed(node.name) && !std::ranges::contains(kSimple, node.name);
  });
}

}  // namespace

StatusOr<Batch> LazyBatch::Get(std::span<const size_t> columns, const Selection& rows) {
  Batch batch{.rows = rows.count()};
  batch.columns.reserve(columns.size());
  for (const size_t column : columns) {
    HEARTH_ASSIGN_OR_RETURN(batch.columns.emplace_back(), Get(column, rows));
  }
  return batch;
}

StatusOr<std::unique_ptr<RowFilter>> RowFilter::Make(const Exprs& conditions, const std::vector<ColumnFilter>& filters,
                                                     const Attributes& input, const EvalContext& context) {
  auto result = std::make_unique<RowFilter>();
  const Pipeline layout{.output = input};
  for (const ExprPtr& condition : conditions) {
    Term term{.written_order = result->terms_.size(), .cost = IsSimple(*condition) ? 1 : kFunctionCost};
    const Attributes columns = FreeColumns(*condition);
    for (const Attribute& column : columns) {
      term.columns.push_back(layout.IndexOf(column.id));
      term.reads_text |= column.type.storage() >= Storage::kText;
    }
    if (term.reads_text) term.cost = kFunctionCost;
    HEARTH_ASSIGN_OR_RETURN(term.condition, Evaluator::Make({condition}, IdsOf(columns), context));
    result->as_written_ |= !IsDeterministic(*condition);
    result->terms_.push_back(std::move(term));
  }
  for (const auto& [column, filter] : filters) {
    if (!std::ranges::contains(input, column, &Attribute::id)) continue;
    result->terms_.push_back({.written_order = result->terms_.size(),
                              .columns = {layout.IndexOf(column)},
                              .key_filter = filter,
                              .cost = filter->exact() ? kBitmapCost : kBloomCost});
  }
  return result;
}

StatusOr<Selection> RowFilter::Apply(LazyBatch& batch, size_t rows, RowPosition position) {
  constexpr size_t kReviewEvery = 16;
  constexpr double kUselessPassRate = 0.8;
  const bool review = batches_ < 4 || batches_ % kReviewEvery == 0;
  ++batches_;
  if (review && !as_written_) {
    std::ranges::stable_sort(terms_, {}, [](const Term& term) { return term.cost / (1.001 - term.pass_rate()); });
  }
  Selection selection(rows);
  for (Term& term : terms_) {
    if (selection.count() == 0) break;
    if (term.key_filter && !review && term.pass_rate() > kUselessPassRate) continue;
    const Status status = ApplyTerm(term, batch, position, selection);
    if (status.ok()) continue;
    if (as_written_) return status;
    // The row that failed may be one that an earlier condition was there to keep away.
    as_written_ = true;
    std::ranges::sort(terms_, {}, &Term::written_order);
    return Apply(batch, rows, position);
  }
  return selection;
}

Status RowFilter::ApplyTerm(Term& term, LazyBatch& batch, RowPosition position, Selection& selection) const {
  const Selection everything(selection.total());
  const bool on_all_rows =
      !as_written_ && selection.dense() && term.cost * (selection.total() - selection.count()) <= selection.total();
  HEARTH_ASSIGN_OR_RETURN(const Batch input, batch.Get(term.columns, on_all_rows ? everything : selection));
  Selection passed(0);
  if (term.key_filter) {
    passed = term.key_filter->Test(input.columns[0]);
  } else {
    HEARTH_ASSIGN_OR_RETURN(const Columns verdict, term.condition->Evaluate(input, position));
    passed = Selection::Where(*verdict[0]);
  }
  if (term.reads_text) term.cost = input.columns.size() == 1 && input.columns[0]->is_dictionary() ? 2 : kTextCost;
  constexpr double kMemory = 0.9;
  term.rows_in = kMemory * term.rows_in + selection.count();
  on_all_rows ? selection.Intersect(passed) : selection.Refine(passed);
  term.rows_out = kMemory * term.rows_out + selection.count();
  return OkStatus();
}

}  // namespace hearth
