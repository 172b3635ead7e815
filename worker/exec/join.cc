#include <algorithm>
#include <utility>

#include "common/column/reshape.h"
#include "worker/exec/execution.h"
#include "worker/exec/join_matcher.h"
#include "worker/exec/join_pieces.h"
#include "worker/exec/keys/key_filter.h"
#include "worker/exec/reservation.h"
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
class JoinOperator : public Operator, public JoinBlock {
 public:
  JoinOperator(const Join& join, Side probe, Side build, KeyedRows build_rows, const TaskContext& task,
               std::unique_ptr<Reservation> memory = nullptr, ThreadPool* pool = nullptr)
      : kind_(join.kind), probe_(std::move(probe)), build_(std::move(build)), memory_(std::move(memory)) {
    std::vector<bool> nulls_equal;
    for (const JoinKey& key : join.keys) nulls_equal.push_back(key.nulls_equal);
    if (join.null_aware) PrepareForNulls(join, build_rows, nulls_equal, task);
    matcher_ = std::make_unique<JoinMatcher>(std::move(build_rows), nulls_equal, join.condition, probe_.columns,
                                             build_.columns, task, pool);
    if (yields_build_rows_last()) build_matched_ = Buffer::Filled(matcher_->build().rows, 0);
    if (build_.tested) keys_met_ = Buffer::Filled(matcher_->table().key_limit(), 0);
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
    const Buffer matched = probe_.keeps_unmatched ? Buffer::Filled(probe.batch.rows, 0) : Buffer();
    return EmitPairs(probe, lane, matched, /*is_last=*/true, emit);
  }

  StatusOr<bool> Probe(Batch batch, ProbeMarks* marks, bool is_last, const BatchConsumer& emit) override {
    if (!marks || !(probe_.tested || probe_.keeps_unmatched)) return Process(std::move(batch), 0, {}, emit);
    const KeyedRows probe = probe_.Split(std::move(batch));
    const size_t rows = probe.batch.rows;
    if (!marks->matched) marks->matched = Buffer::Filled(rows, 0);
    if (!probe_.tested) return EmitPairs(probe, 0, marks->matched, is_last, emit);
    HEARTH_ASSIGN_OR_RETURN(const Selection found, matcher_->RowsWithMatch(probe, 0));
    HEARTH_ASSIGN_OR_RETURN(marks->unknown, UnknownRows(probe, found, 0, marks->unknown));
    for (const RowIndex row : found.rows()) marks->matched.data()[row] = 1;
    if (!is_last) return true;
    const Selection matched = Selection::FromMask(marks->matched, rows);
    for (const RowIndex row : marks->unknown ? matched.rows() : Rows()) marks->unknown.data()[row] = 0;
    return emit(Tested(probe_.Yielded(probe.batch), matched, marks->unknown));
  }

  StatusOr<bool> EmitBuildRows(const BatchConsumer& emit) const override {
    for (size_t begin = 0; begin < build_rows(); begin += kBatchRows) {
      HEARTH_ASSIGN_OR_RETURN(const bool more, emit(BuildRows(begin, std::min(kBatchRows, build_rows() - begin))));
      if (!more) return false;
    }
    return true;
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
    Array<RowIndex> keys = matcher_->FindKeys(probe, lane);
    KeepRows(FoundRows(keys), keys);
    const auto was_met = [met = keys_met_.data()](RowIndex key) { return std::atomic_ref(met[key]); };
    size_t fresh = 0;
    for (const RowIndex key : keys) {
      keys[fresh] = key;
      fresh += !was_met(key).load(std::memory_order_relaxed);
    }
    for (const RowIndex key : Rows(keys).first(fresh)) {
      if (was_met(key).load(std::memory_order_relaxed)) continue;
      was_met(key).store(1, std::memory_order_relaxed);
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

  // `matched` has a byte for each probe row if unmatched ones are kept. They follow once all build rows have been seen.
  StatusOr<bool> EmitPairs(const KeyedRows& probe, int lane, const Buffer& matched, bool is_last,
                           const BatchConsumer& emit) {
    const Batch yielded = probe_.Yielded(probe.batch);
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
    if (!more || !matched || !is_last) return more;
    const Batch unmatched = Selection::FromMask(matched, yielded.rows).Complement().Apply(yielded);
    return emit(SideBySide(unmatched.columns, build_.Nulls(unmatched.rows), unmatched.rows));
  }

  static KeyedRows WithoutFirstKey(const KeyedRows& rows, const Selection& selection) {
    const Columns rest(rows.keys.begin() + 1, rows.keys.end());
    return {selection.Apply(rows.batch), selection.Apply(Batch{rest, rows.batch.rows}).columns};
  }

  static Selection NullInFirstKey(const KeyedRows& rows) {
    const Buffer nulls = CombinedNulls(std::span(rows.keys).first(1));
    return nulls ? Selection::FromMask(nulls, rows.batch.rows) : Selection(rows.batch.rows).Complement();
  }

  void PrepareForNulls(const Join& join, const KeyedRows& build, std::vector<bool> nulls_equal,
                       const TaskContext& task) {
    const auto make = [&](const Selection& rows) {
      return std::make_unique<JoinMatcher>(WithoutFirstKey(build, rows), nulls_equal, join.condition, probe_.columns,
                                           build_.columns, task);
    };
    nulls_equal.erase(nulls_equal.begin());
    for_any_probe_row_ = make(NullInFirstKey(build));
    for_null_probe_rows_ = make(Selection(build.batch.rows));
  }

  // Where IN is NULL: a byte for each row, or absent. Adds to `unknown`.
  StatusOr<Buffer> UnknownRows(const KeyedRows& probe, const Selection& matched, int lane, Buffer unknown = {}) {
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
  const std::unique_ptr<Reservation> memory_;
  std::unique_ptr<JoinMatcher> matcher_;
  Buffer build_matched_;
  Buffer keys_met_;  // Whose build rows are marked as matched, or about to be.
  // These find the build rows that make an IN without a match NULL.
  std::unique_ptr<JoinMatcher> for_any_probe_row_;
  std::unique_ptr<JoinMatcher> for_null_probe_rows_;
};

}  // namespace

StatusOr<Pipeline> StartJoin(Execution& execution, const Plan& plan, const Demand& demand) {
  const Join& join = *plan.As<Join>();
  const Side build = DescribeSide(plan, join.build_left, demand), probe = DescribeSide(plan, !join.build_left, demand);
  Attributes output(probe.columns.begin(), probe.columns.begin() + probe.yielded);
  output.insert(output.end(), build.columns.begin(), build.columns.begin() + build.yielded);
  if (join.kind == kMark) output.push_back(join.mark);

  KeyedRows build_rows;
  auto memory = std::make_unique<Reservation>();
  {
    HEARTH_ASSIGN_OR_RETURN(
        const Pipeline input,
        execution.StartComputing(build.plan, build.Inputs(), InheritedFilters(join, build, probe, demand)));
    HEARTH_ASSIGN_OR_RETURN(HeldBatches batches, execution.Collect(input));
    if (!memory->Covers(BytesToJoin(batches))) {
      LargeJoin large{std::move(batches), input.output};
      large.start_probe = [&] {
        return execution.StartComputing(probe.plan, probe.Inputs(), InheritedFilters(join, probe, build, demand));
      };
      large.make_block = [&join, probe, build, &task = execution.task()](Batch rows) {
        return std::make_unique<JoinOperator>(join, probe, build, build.Split(std::move(rows)), task);
      };
      large.yields_build_rows = build.tested || build.keeps_unmatched;
      HEARTH_ASSIGN_OR_RETURN(auto source, JoinInPieces(execution, plan, std::move(large)));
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
    op = std::make_shared<JoinOperator>(join, probe, build, std::move(build_rows), execution.task(), std::move(memory),
                                        &execution.task().pool);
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
