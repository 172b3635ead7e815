#include "worker/exec/join_matcher.h"

#include <algorithm>

#include "common/column/reshape.h"

namespace hearth {

ColumnPtr TakeBuildRows(const ColumnPtr& column, Rows rows) {
  return column->size == 1 ? RepeatRow(column, 0, rows.size()) : Take(column, rows);
}

JoinMatcher::JoinMatcher(KeyedRows build, const std::vector<bool>& nulls_equal, const ExprPtr& condition,
                         const Attributes& probe_columns, const Attributes& build_columns, const TaskContext& task,
                         ThreadPool* pool)
    : build_(std::move(build.batch)),
      table_(build.keys, build_.rows, nulls_equal, pool),
      cancellation_(task.cancellation) {
  if (!condition) return;
  const Attributes read = FreeColumns(*condition);
  Attributes input;
  const auto add_inputs = [&](const Attributes& side, std::vector<size_t>& positions) {
    for (size_t i = 0; i < side.size(); ++i) {
      if (!std::ranges::contains(read, side[i].id, &Attribute::id)) continue;
      positions.push_back(i);
      input.push_back(side[i]);
    }
  };
  add_inputs(probe_columns, probe_inputs_);
  add_inputs(build_columns, build_inputs_);
  condition_ = std::make_unique<LaneEvaluators>(Exprs{condition}, input, task.eval);
}

Array<RowIndex> JoinMatcher::FindKeys(const KeyedRows& probe, int lane) {
  KeyMemo* memo = *memos_.Get(lane, []() -> StatusOr<std::unique_ptr<KeyMemo>> { return std::make_unique<KeyMemo>(); });
  return table_.Find(probe.keys, probe.batch.rows, *memo);
}

StatusOr<bool> JoinMatcher::ForEachPairs(const KeyedRows& probe, int lane, const PairConsumer& consume) {
  Array<RowIndex> keys = FindKeys(probe, lane);
  const Selection found = FoundRows(keys);
  KeepRows(found, keys);
  const Rows rows = found.rows();
  Array<RowIndex> probe_rows, positions;
  if (table_.unique()) {
    probe_rows.Append(rows.data(), rows.size());
    return CheckCondition(probe.batch, probe_rows, keys, lane, consume);
  }
  const Array<RowIndex> firsts = table_.Firsts(keys, 0), ends = table_.Firsts(keys, 1);
  // Pairs are written in fixed steps, which the padding allows, as most keys have few rows and a loop over them would
  // be mispredicted.
  constexpr size_t kStep = 8;
  for (size_t i = 0, done = 0; i < rows.size();) {
    probe_rows.Resize(kBatchRows);
    positions.Resize(kBatchRows);
    RowIndex *out_rows = probe_rows.data(), *out_positions = positions.data();
    size_t count = 0;
    while (i < rows.size() && count < kBatchRows) {
      const RowIndex row = rows[i], first = firsts[i] + done;
      const size_t left = ends[i] - first, taken = std::min(left, kBatchRows - count);
      for (size_t j = 0; j < taken; j += kStep) {
        for (RowIndex k = 0; k < kStep; ++k) out_rows[count + j + k] = row;
        for (RowIndex k = 0; k < kStep; ++k) out_positions[count + j + k] = first + static_cast<RowIndex>(j) + k;
      }
      count += taken;
      done = taken == left ? 0 : done + taken;
      i += taken == left;
    }
    probe_rows.Resize(count);
    positions.Resize(count);
    HEARTH_RETURN_IF_ERROR(cancellation_.Check());
    ThreadPool::Checkpoint();
    HEARTH_ASSIGN_OR_RETURN(const bool more, CheckCondition(probe.batch, probe_rows, positions, lane, consume));
    if (!more) return false;
  }
  return true;
}

StatusOr<bool> JoinMatcher::CheckCondition(const Batch& probe, Array<RowIndex>& probe_rows, Array<RowIndex>& positions,
                                           int lane, const PairConsumer& consume) {
  if (probe_rows.empty()) return true;
  table_.ToRows(positions);
  if (condition_) {
    const bool every_row_once = table_.unique() && probe_rows.size() == probe.rows;
    Batch pairs{.rows = probe_rows.size()};
    for (const size_t i : probe_inputs_)
      pairs.columns.push_back(every_row_once ? probe.columns[i] : Take(probe.columns[i], probe_rows));
    for (const size_t i : build_inputs_) pairs.columns.push_back(TakeBuildRows(build_.columns[i], positions));
    HEARTH_ASSIGN_OR_RETURN(const Columns verdict, condition_->Evaluate(pairs, lane));
    const Selection passed = Selection::Where(*verdict[0]);
    KeepRows(passed, probe_rows);
    KeepRows(passed, positions);
  }
  return probe_rows.empty() ? true : consume(probe_rows, positions);
}

StatusOr<Selection> JoinMatcher::RowsWithMatch(const KeyedRows& probe, int lane) {
  if (!condition_) return FoundRows(FindKeys(probe, lane));
  const Buffer matched = Buffer::Filled(probe.batch.rows, 0);
  const auto mark = [marks = matched.data()](Rows probe_rows, Rows) {
    for (const RowIndex row : probe_rows) marks[row] = 1;
    return true;
  };
  HEARTH_RETURN_IF_ERROR(ForEachPairs(probe, lane, mark).status());
  return Selection::FromMask(matched, probe.batch.rows);
}

}  // namespace hearth
