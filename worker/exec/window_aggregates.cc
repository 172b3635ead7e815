#include <deque>
#include <numeric>

#include "common/column/compare.h"
#include "common/column/reshape.h"
#include "common/column/selection.h"
#include "worker/exec/accumulators.h"
#include "worker/exec/thread_pool.h"
#include "worker/exec/window_functions.h"

namespace hearth {
namespace {

// Slides a window over the rows. It calls add(row) and drop(row) as rows enter and leave, and done(row) for each frame.
// Frames never move back.
template <typename Add, typename Drop, typename Done>
void Slide(const Frames& frames, const uint8_t* counts, const Add& add, const Drop& drop, const Done& done) {
  for (size_t row = 0, begin = 0, end = 0; row < frames.begin.size(); ++row) {
    for (; begin < frames.begin[row]; ++begin) {
      if (begin < end && counts[begin]) drop(begin);
    }
    for (end = std::max(begin, end); end < frames.end[row]; ++end) {
      if (counts[end]) add(end);
    }
    done(row);
  }
}

ColumnPtr SlideCount(const Frames& frames, const uint8_t* counts) {
  Array<int64_t> results(frames.begin.size());
  int64_t count = 0;
  Slide(frames, counts, [&](size_t) { ++count; }, [&](size_t) { --count; }, [&](size_t row) { results[row] = count; });
  return MakeNarrowIntegers(frames.begin.size(), sizeof(int64_t), results.Release());
}

StatusOr<ColumnPtr> SlideExactSum(const Expr& call, const Column& values, const Frames& frames, const uint8_t* counts) {
  Array<Int128> sums(values.size);
  const Buffer nulls = Buffer::Allocate(values.size);
  WideSum sum;
  size_t count = 0;
  Slide(
      frames, counts, [&](size_t row) { sum.Add(values.IntegerAt(row)), ++count; },
      [&](size_t row) { sum.Add(-values.IntegerAt(row)), --count; },
      [&](size_t row) { sums[row] = sum.Saturated(), nulls.data()[row] = count == 0; });
  return FinishExactSums(call, std::move(sums), nulls);
}

// Doubles cannot be taken out of a sum exactly, so a frame whose start has moved is added up afresh.
ColumnPtr SumReals(const Column& values, const Frames& frames, const uint8_t* counts) {
  Array<double> sums(values.size);
  const Buffer nulls = Buffer::Allocate(values.size);
  double sum = 0;
  for (size_t row = 0, end = 0, count = 0; row < values.size; ++row) {
    if (row == 0 || frames.begin[row] != frames.begin[row - 1]) {
      ThreadPool::Checkpoint();
      sum = count = 0;
      end = frames.begin[row];
    }
    for (; end < frames.end[row]; count += counts[end++]) sum += counts[end] ? values.RealAt(end) : 0.0;
    sums[row] = sum;
    nulls.data()[row] = count == 0;
  }
  return MakeReals(values.size, sums.Release(), nulls);
}

ColumnPtr SlideExtreme(const ColumnPtr& values, bool is_max, const Frames& frames, const uint8_t* counts) {
  std::deque<RowIndex> candidates;  // Each is better than all that follow it.
  Array<RowIndex> best(values->size);
  const Buffer nulls = Buffer::Allocate(values->size);
  const auto add = [&](size_t row) {
    while (!candidates.empty() && (is_max ? CompareRows(*values, candidates.back(), *values, row) < 0
                                          : CompareRows(*values, candidates.back(), *values, row) > 0)) {
      candidates.pop_back();
    }
    candidates.push_back(row);
  };
  const auto drop = [&](size_t row) {
    if (candidates.front() == row) candidates.pop_front();
  };
  Slide(frames, counts, add, drop, [&](size_t row) {
    nulls.data()[row] = candidates.empty();
    best[row] = candidates.empty() ? row : candidates.front();
  });
  return AddNulls(Take(values, best), nulls);
}

// Any aggregate. Equal frames are computed once, and a frame that only grew goes on from the one before.
StatusOr<ColumnPtr> Accumulate(const Expr& call, const WindowInputs& inputs, const Frames& frames,
                               const EvalContext& context) {
  const size_t rows = frames.begin.size();
  const Selection passed = inputs.filter ? Selection::Where(*inputs.filter) : Selection(rows);
  const uint8_t* counts = passed.mask().data();
  std::unique_ptr<Accumulator> accumulator;
  Array<RowIndex> pending_rows, pending_groups, result_of_row(rows);
  Columns results;
  size_t groups = 0, finished = 0, result_count = 0;
  const auto update = [&]() -> Status {
    ThreadPool::Checkpoint();
    accumulator->Resize(groups);
    if (!pending_rows.empty())
      HEARTH_RETURN_IF_ERROR(accumulator->Update(Take(Batch{inputs.args}, pending_rows).columns, pending_groups));
    pending_rows.Clear();
    pending_groups.Clear();
    return OkStatus();
  };
  const auto finish = [&]() -> Status {
    HEARTH_RETURN_IF_ERROR(update());
    HEARTH_ASSIGN_OR_RETURN(results.emplace_back(), accumulator->Finish(finished, groups - finished));
    finished = groups;
    return OkStatus();
  };
  for (size_t row = 0; row < rows; result_of_row[row++] = result_count - 1) {
    const bool same_start = row > 0 && frames.begin[row] == frames.begin[row - 1];
    if (same_start && frames.end[row] == frames.end[row - 1]) continue;
    if (same_start) {
      HEARTH_RETURN_IF_ERROR(finish());
      --finished;
    } else if (constexpr size_t kMostGroups = 256; !accumulator || groups == kMostGroups) {
      if (accumulator) HEARTH_RETURN_IF_ERROR(finish());
      HEARTH_ASSIGN_OR_RETURN(accumulator, MakeAccumulator(call, context));
      groups = finished = 0;
    }
    groups += !same_start;
    ++result_count;
    for (size_t i = same_start ? frames.end[row - 1] : frames.begin[row]; i < frames.end[row]; ++i) {
      if (!counts[i]) continue;
      pending_rows.Push(i);
      pending_groups.Push(groups - 1);
      if (pending_rows.size() == kBatchRows) HEARTH_RETURN_IF_ERROR(update());
    }
  }
  HEARTH_RETURN_IF_ERROR(finish());
  return Take(Concatenate(results), result_of_row);
}

}  // namespace

StatusOr<ColumnPtr> AggregateFrames(const Expr& call, const WindowInputs& inputs, const Frames& frames,
                                    const EvalContext& context) {
  if (call.distinct) return SqlError(kUnsupportedFeature, "DISTINCT cannot be used with a window.");
  const size_t rows = frames.begin.size();
  Selection counted = inputs.filter ? Selection::Where(*inputs.filter) : Selection(rows);
  if (const Buffer nulls = CombinedNulls(inputs.args)) counted.Intersect(Selection::FromMask(nulls, rows).Complement());
  const uint8_t* counts = counted.mask().data();
  if (call.name == "count") return SlideCount(frames, counts);
  if (call.name == "min" || call.name == "max") return SlideExtreme(inputs.args[0], call.name == "max", frames, counts);
  if (call.name != "sum") return Accumulate(call, inputs, frames, context);
  return call.type.IsReal() ? SumReals(*inputs.args[0], frames, counts)
                            : SlideExactSum(call, *inputs.args[0], frames, counts);
}

}  // namespace hearth
