#pragma once

#include "worker/exec/executor.h"
#include "worker/exec/keys/ids.h"
#include "worker/exec/keys/join_table.h"
#include "worker/exec/lane_evaluators.h"

namespace hearth {

// Some rows, with their join keys.
struct KeyedRows {
  Batch batch;
  Columns keys;
};

// Finds the pairs of probe and build rows whose keys are equal and that meet a condition. Thread-safe by lane.
class JoinMatcher {
 public:
  // Takes matching probe rows, ascending, and their build rows. Returns whether it wants more.
  using PairConsumer = std::function<StatusOr<bool>(Rows probe_rows, Rows build_rows)>;

  // `condition` may be null. `pool` is as for a JoinTable.
  JoinMatcher(KeyedRows build, const std::vector<bool>& nulls_equal, const ExprPtr& condition,
              const Attributes& probe_columns, const Attributes& build_columns, const TaskContext& task,
              ThreadPool* pool = nullptr);

  const Batch& build() const { return build_; }
  const JoinTable& table() const { return table_; }
  bool has_condition() const { return condition_ != nullptr; }

  Array<RowIndex> FindKeys(const KeyedRows& probe, int lane);
  StatusOr<bool> ForEachPairs(const KeyedRows& probe, int lane, const PairConsumer& consume);
  StatusOr<Selection> RowsWithMatch(const KeyedRows& probe, int lane);

 private:
  StatusOr<bool> CheckCondition(const Batch& probe, Array<RowIndex>& probe_rows, Array<RowIndex>& positions, int lane,
                                const PairConsumer& consume);

  Batch build_;
  JoinTable table_;
  const Cancellation& cancellation_;
  std::vector<size_t> probe_inputs_;  // What the condition reads.
  std::vector<size_t> build_inputs_;
  std::unique_ptr<LaneEvaluators> condition_;
  PerLane<KeyMemo> memos_;
};

// As Take, but constant if there is only one row to take.
ColumnPtr TakeBuildRows(const ColumnPtr& column, Rows rows);

}  // namespace hearth
