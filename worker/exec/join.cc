#include <algorithm>
#include <utility>

#include "common/column/builder.h"
#include "common/column/reshape.h"
#include "worker/exec/execution.h"
#include "worker/exec/join_matcher.h"
#include "worker/exec/keys/key_filter.h"
#include "worker/exec/pieces.h"
#include "worker/exec/sources.h"

namespace hearth {
namespace {

using enum JoinKind;

constexpr ErrorClass kTooManyRows{"SCALAR_SUBQUERY_TOO_MANY_ROWS", "21000", ErrorKind::kRuntime};

// One input of a join. Its batches hold `columns` and then the keys.
struct Side {
  PlanPtr plan;
  Exprs keys;
  Attributes columns;
  size_t yielded = 0;            // The first so many columns are in the join's output; the condition reads the rest.
  bool keeps_unmatched = false;  // Rows with no match are in the output.
  bool tested = false;           // The output is these rows, filtered or marked by whether they match.

  Exprs Inputs() const {
    Exprs exprs = ColumnRefs(columns);
    exprs.insert(exprs.end(), keys.begin(), keys.end());
    return exprs;
  }
  KeyedRows Split(Batch batch) const {
    Columns key_columns(batch.columns.begin() + columns.size(), batch.columns.end());
    batch.columns.resize(columns.size());
    return {std::move(batch), std::move(key_columns)};
  }
  Batch Yielded(const Batch& batch) const {
    return {Columns(batch.columns.begin(), batch.columns.begin() + yielded), batch.rows};
  }
  Columns Nulls(size_t rows) const {
    Columns nulls;
    for (size_t i = 0; i < yielded; ++i) nulls.push_back(MakeConstant(columns[i].type, {}, rows));
    return nulls;
  }
};

Side DescribeSide(const Plan& plan, bool left, const Demand& demand) {
  const Join& join = *plan.As<Join>();
  const bool tests_left = join.kind == kSemi || join.kind == kAnti || join.kind == kMark;
  Side side{.plan = plan.inputs[left ? 0 : 1], .tested = left && tests_left};
  side.keeps_unmatched = join.kind == kFull || (left ? join.kind != kInner && join.kind != kSemi && join.kind != kRight
                                                     : join.kind == kRight);
  for (const JoinKey& key : join.keys) side.keys.push_back(left ? key.left : key.right);
  if (left || !tests_left) side.columns = demand.Among(side.plan->output);
  side.yielded = side.columns.size();
  if (!join.condition) return side;
  Demand read;
  read.Add(*join.condition);
  for (const Attribute& column : side.columns) read.columns.erase(column.id);
  for (const Attribute& column : read.Among(side.plan->output)) side.columns.push_back(column);
  return side;
}

// A row that fails a filter from above can only yield rows that fail it too, or that have a NULL there, which also
// fails. That holds as well for the rows of the other side that it would match.
std::vector<ColumnFilter> InheritedFilters(const Join& join, const Side& side, const Side& other,
                                           const Demand& demand) {
  std::vector<ColumnFilter> filters;
  for (const auto& [column, filter] : demand.filters) {
    if (std::ranges::contains(side.plan->output, column, &Attribute::id)) filters.push_back({column, filter});
    for (size_t i = join.null_aware; i < side.keys.size(); ++i) {
      const std::optional<ColumnId> own = SameValuesAs(*side.keys[i]);
      if (own && SameValuesAs(*other.keys[i]) == column) filters.push_back({*own, filter});
    }
  }
  return filters;
}

Batch SideBySide(Columns probe, const Columns& build, size_t rows) {
  probe.insert(probe.end(), build.begin(), build.end());
  return {std::move(probe), rows};
}

// Yields the probe side's columns, then the build side's, then the mark.
class JoinOperator : public Operator {
 public:
  JoinOperator(const Join& join, Side probe, Side build, KeyedRows build_rows, const TaskContext& task)
      : kind_(join.kind), probe_(std::move(probe)), build_(std::move(build)) {
    std::vector<bool> nulls_equal;
    for (const JoinKey& key : join.keys) nulls_equal.push_back(key.nulls_equal);
    if (join.null_aware) PrepareForNulls(join, build_rows, nulls_equal, task);
    matcher_ = std::make_unique<JoinMatcher>(std::move(build_rows), nulls_equal, join.condition, probe_.columns,
                                             build_.columns, task);
    if (yields_build_rows_last()) build_matched_ = Buffer::Filled(matcher_->build().rows, 0);
  }

  bool yields_build_rows_last() const { return build_.tested || build_.keeps_unmatched; }
  size_t build_rows() const { return matcher_->build().rows; }

  StatusOr<bool> Process(Batch batch, int lane, RowPosition, const BatchConsumer& emit) override {
    const KeyedRows probe = probe_.Split(std::move(batch));
    if (probe_.tested) {
      HEARTH_ASSIGN_OR_RETURN(const Selection matched, matcher_->RowsWithMatch(probe, lane));
      HEARTH_ASSIGN_OR_RETURN(const Buffer unknown, UnknownRows(probe, matched, lane));
      return emit(Tested(probe_.Yielded(probe.batch), matched, unknown));
    }
    if (build_.tested) return MarkBuildRows(probe, lane);
    if (matcher_->table().unique() && !matcher_->has_condition()) return emit(JoinWithUniqueKeys(probe, lane));
    return EmitPairs(probe, lane, emit);
  }

  // After all probe rows.
  Batch BuildRows(size_t begin, size_t count) const {
    const Selection matched = Selection::FromMask(build_matched_.Slice(begin, count), count);
    const Batch rows = Slice(build_.Yielded(matcher_->build()), begin, count);
    if (build_.tested) return Tested(rows, matched, {});
    const Batch unmatched = matched.Complement().Apply(rows);
    return SideBySide(probe_.Nulls(unmatched.rows), unmatched.columns, unmatched.rows);
  }

 private:
  Batch Tested(Batch rows, const Selection& matched, const Buffer& unknown) const {
    if (kind_ != kMark) return (kind_ == kSemi ? matched : matched.Complement()).Apply(rows);
    rows.columns.push_back(MakeBooleans(rows.rows, matched.mask(), unknown));
    return rows;
  }

  std::atomic_ref<uint8_t> Matched(RowIndex build_row) const {
    return std::atomic_ref(build_matched_.data()[build_row]);
  }

  void MarkMatched(Rows build_rows) const {
    if (!build_matched_) return;
    for (const RowIndex row : build_rows) Matched(row).store(1, std::memory_order_relaxed);
  }

  StatusOr<bool> MarkBuildRows(const KeyedRows& probe, int lane) {
    if (matcher_->has_condition()) {
      return matcher_->ForEachPairs(probe, lane, [this](Rows, Rows build_rows) {
        MarkMatched(build_rows);
        return true;
      });
    }
    const JoinTable& table = matcher_->table();
    for (const RowIndex key : matcher_->FindKeys(probe, lane)) {
      if (key == kNotFound || Matched(table.RowAt(table.First(key))).load(std::memory_order_relaxed)) continue;
      for (size_t i = table.First(key); i < table.First(key + 1); ++i)
        Matched(table.RowAt(i)).store(1, std::memory_order_relaxed);
    }
    return true;
  }

  // Each probe row is yielded at most once, so its columns need no copying if all are.
  Batch JoinWithUniqueKeys(const KeyedRows& probe, int lane) {
    Array<RowIndex> rows = matcher_->FindKeys(probe, lane);
    const Selection found = FoundRows(rows);
    Batch result = probe_.Yielded(probe.batch);
    if (!probe_.keeps_unmatched) result = found.Apply(result);
    if (found.count() == 0) return SideBySide(result.columns, build_.Nulls(result.rows), result.rows);
    if (build_.yielded == 0 && !build_matched_) return result;
    KeepRows(found, rows);
    matcher_->table().ToRows(rows);
    MarkMatched(rows);
    Buffer nulls;
    if (rows.size() < result.rows) {
      nulls = found.Complement().mask();
      Array<RowIndex> spread(result.rows, 0);
      for (size_t i = 0; const RowIndex row : found.rows()) spread[row] = rows[i++];
      rows = std::move(spread);
    }
    for (size_t i = 0; i < build_.yielded; ++i)
      result.columns.push_back(AddNulls(TakeBuildRows(matcher_->build().columns[i], rows), nulls));
    return result;
  }

  StatusOr<bool> EmitPairs(const KeyedRows& probe, int lane, const BatchConsumer& emit) {
    const Batch yielded = probe_.Yielded(probe.batch);
    const Buffer matched = probe_.keeps_unmatched ? Buffer::Filled(yielded.rows, 0) : Buffer();
    const auto emit_pairs = [&](Rows probe_rows, Rows build_rows) -> StatusOr<bool> {
      MarkMatched(build_rows);
      for (const RowIndex row : matched ? probe_rows : Rows()) {
        if (kind_ == kSingle && matched.data()[row]) {
          return SqlError(kTooManyRows, "More than one row returned by a subquery used as an expression.");
        }
        matched.data()[row] = 1;
      }
      Batch pairs = Take(yielded, probe_rows);
      for (size_t i = 0; i < build_.yielded; ++i)
        pairs.columns.push_back(TakeBuildRows(matcher_->build().columns[i], build_rows));
      return emit(std::move(pairs));
    };
    HEARTH_ASSIGN_OR_RETURN(const bool more, matcher_->ForEachPairs(probe, lane, emit_pairs));
    if (!more || !matched) return more;
    const Batch unmatched = Selection::FromMask(matched, yielded.rows).Complement().Apply(yielded);
    return emit(SideBySide(unmatched.columns, build_.Nulls(unmatched.rows), unmatched.rows));
  }

  static KeyedRows WithoutFirstKey(const KeyedRows& rows, const Selection& selection) {
    const Columns rest(rows.keys.begin() + !rows.keys.empty(), rows.keys.end());
    return {selection.Apply(rows.batch), selection.Apply(Batch{rest, rows.batch.rows}).columns};
  }

  static Selection NullInFirstKey(const KeyedRows& rows) {
    const Buffer nulls = CombinedNulls(std::span(rows.keys).first(1));
    return nulls ? Selection::FromMask(nulls, rows.batch.rows) : Selection(rows.batch.rows).Complement();
  }

  void PrepareForNulls(const Join& join, const KeyedRows& build, std::vector<bool> nulls_equal,
                       const TaskContext& task) {
    const auto make = [&](const Selection& rows, const ExprPtr& condition) {
      return std::make_unique<JoinMatcher>(WithoutFirstKey(build, rows), nulls_equal, condition, probe_.columns,
                                           build_.columns, task);
    };
    const Selection all(build.batch.rows);
    if (join.keys.empty()) {
      if (join.condition) for_any_probe_row_ = make(all, MakePredicate("isnull", {join.condition}));
      return;
    }
    nulls_equal.erase(nulls_equal.begin());
    for_any_probe_row_ = make(NullInFirstKey(build), join.condition);
    for_null_probe_rows_ = make(all, join.condition);
  }

  // Where IN is NULL: a byte for each row, or absent.
  StatusOr<Buffer> UnknownRows(const KeyedRows& probe, const Selection& matched, int lane) {
    Buffer unknown;
    const auto test = [&](JoinMatcher& matcher, Selection rows) -> Status {
      if (rows.count() == 0 || matcher.build().rows == 0) return OkStatus();
      HEARTH_ASSIGN_OR_RETURN(const Selection found, matcher.RowsWithMatch(WithoutFirstKey(probe, rows), lane));
      rows.Refine(found);
      if (!unknown) unknown = Buffer::Filled(probe.batch.rows, 0);
      for (const RowIndex row : rows.rows()) unknown.data()[row] = 1;
      return OkStatus();
    };
    if (for_any_probe_row_) HEARTH_RETURN_IF_ERROR(test(*for_any_probe_row_, matched.Complement()));
    if (for_null_probe_rows_) HEARTH_RETURN_IF_ERROR(test(*for_null_probe_rows_, NullInFirstKey(probe)));
    return unknown;
  }

  const JoinKind kind_;
  const Side probe_;
  const Side build_;
  std::unique_ptr<JoinMatcher> matcher_;
  Buffer build_matched_;
  // These find the build rows that make an IN without a match NULL.
  std::unique_ptr<JoinMatcher> for_any_probe_row_;
  std::unique_ptr<JoinMatcher> for_null_probe_rows_;
};

// Joins a build side that is too large for memory, a piece at a time.
StatusOr<std::shared_ptr<MorselSource>> JoinInPieces(Execution& execution, const Plan& plan, const Side& probe,
                                                     const Side& build, const Pipeline& build_input,
                                                     const Demand& demand, size_t count) {
  const Join& join = *plan.As<Join>();
  HEARTH_ASSIGN_OR_RETURN(auto builds,
                          CutByHash(execution, build_input, build.columns.size(), join.keys.size(), count));
  HEARTH_ASSIGN_OR_RETURN(
      const Pipeline probe_input,
      execution.StartComputing(probe.plan, probe.Inputs(), InheritedFilters(join, probe, build, demand)));
  HEARTH_ASSIGN_OR_RETURN(auto probes,
                          CutByHash(execution, probe_input, probe.columns.size(), join.keys.size(), count));
  const HeldBatch no_rows(0, BatchFromRows(SchemaOf(build_input.output), {}));
  for (HeldBatches& piece : builds) piece.push_back(no_rows);
  auto run = [&join, &task = execution.task(), &counters = execution.counters(plan), probe, build,
              probes = std::move(probes)](const HeldBatches& piece, size_t number,
                                          const BatchConsumer& emit) mutable -> Status {
    HEARTH_ASSIGN_OR_RETURN(Batch rows, LoadAsOne(piece, &counters.spilled_bytes));
    JoinOperator op(join, probe, build, build.Split(std::move(rows)), task);
    HEARTH_ASSIGN_OR_RETURN(bool more, EmitHeld(std::exchange(probes[number], {}), &counters, [&](Batch batch) {
                              return op.Process(std::move(batch), 0, {}, emit);
                            }));
    for (size_t begin = 0; more && op.yields_build_rows_last() && begin < op.build_rows(); begin += kBatchRows) {
      HEARTH_ASSIGN_OR_RETURN(more, emit(op.BuildRows(begin, std::min(kBatchRows, op.build_rows() - begin))));
    }
    return OkStatus();
  };
  return MakePieceSource(std::move(builds), execution.task().home_partition, std::move(run));
}

}  // namespace

StatusOr<Pipeline> StartJoin(Execution& execution, const Plan& plan, const Demand& demand) {
  const Join& join = *plan.As<Join>();
  const Side build = DescribeSide(plan, join.build_left, demand), probe = DescribeSide(plan, !join.build_left, demand);
  Attributes output(probe.columns.begin(), probe.columns.begin() + probe.yielded);
  output.insert(output.end(), build.columns.begin(), build.columns.begin() + build.yielded);
  if (join.kind == kMark) output.push_back(join.mark);

  KeyedRows build_rows;
  {
    HEARTH_ASSIGN_OR_RETURN(
        const Pipeline input,
        execution.StartComputing(build.plan, build.Inputs(), InheritedFilters(join, build, probe, demand)));
    HEARTH_ASSIGN_OR_RETURN(HeldBatches batches, execution.Collect(input));
    constexpr size_t kTableBytesForEachRow = 24;
    const size_t bytes = BytesIn(batches) + kTableBytesForEachRow * RowsIn(batches);
    if (bytes > execution.operator_budget() && !join.keys.empty() && !join.null_aware) {
      const Pipeline collected = Pipeline::From(MakeBatchSource(std::move(batches)), input.output);
      HEARTH_ASSIGN_OR_RETURN(
          auto source, JoinInPieces(execution, plan, probe, build, collected, demand, PiecesToFit(execution, bytes)));
      return Pipeline::From(std::move(source), std::move(output), &execution.counters(plan));
    }
    HEARTH_ASSIGN_OR_RETURN(Batch rows,
                            execution.LoadWhole(std::move(batches), input.output, execution.counters(plan)));
    build_rows = build.Split(std::move(rows));
  }
  if (build_rows.batch.rows == 0 && !probe.keeps_unmatched) return Pipeline{.output = output};

  std::vector<ColumnFilter> filters = InheritedFilters(join, probe, build, demand);
  for (size_t i = 0; i < join.keys.size() && !probe.keeps_unmatched; ++i) {
    const std::optional<ColumnId> column = SameValuesAs(*probe.keys[i]);
    if (!column || join.keys[i].nulls_equal) continue;
    if (auto filter = KeyFilter::Make(build_rows.keys[i])) filters.push_back({*column, std::move(filter)});
  }
  std::shared_ptr<JoinOperator> op;
  HEARTH_RETURN_IF_ERROR(execution.Timed(plan, [&] {
    op = std::make_shared<JoinOperator>(join, probe, build, std::move(build_rows), execution.task());
    return OkStatus();
  }));

  HEARTH_ASSIGN_OR_RETURN(Pipeline pipeline, execution.StartComputing(probe.plan, probe.Inputs(), std::move(filters)));
  pipeline.Append(op, std::move(output), &execution.counters(plan));
  if (op->yields_build_rows_last()) {
    const auto rows = [op](size_t begin, size_t count) { return op->BuildRows(begin, count); };
    pipeline.streams.push_back(
        {MakeRowRangeSource(op->build_rows(), execution.task().home_partition, rows), &execution.counters(plan)});
  }
  return pipeline;
}

}  // namespace hearth
