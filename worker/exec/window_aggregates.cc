#include <algorithm>
#include <bit>
#include <numeric>

#include "common/column/compare.h"
#include "common/column/ordered.h"
#include "common/column/reshape.h"
#include "common/column/selection.h"
#include "worker/exec/accumulators.h"
#include "worker/exec/order.h"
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

// The total of each frame, as the difference of two running totals, which must fit.
template <typename ValueOf>
Array<int64_t> FrameTotals(const Frames& frames, const ValueOf& value_of) {
  const size_t rows = frames.begin.size();
  Array<int64_t> running(rows + 1), totals(rows);
  int64_t* before = running.data();
  int64_t total = before[0] = 0;
  for (size_t row = 0; row < rows; ++row) before[row + 1] = total += value_of(row);
  for (size_t row = 0; row < rows; ++row) totals[row] = before[frames.end[row]] - before[frames.begin[row]];
  return totals;
}

Array<int64_t> CountFrames(const Frames& frames, const uint8_t* counts) {
  return FrameTotals(frames, [counts](size_t row) { return counts[row]; });
}

Buffer EmptyFrames(const Frames& frames, const uint8_t* counts) {
  Array<uint8_t> empty(frames.begin.size());
  std::ranges::transform(CountFrames(frames, counts), empty.begin(), [](int64_t count) { return count == 0; });
  return empty.Release();
}

// Null unless no sum can overflow.
ColumnPtr SumNarrow(const Type& type, const ColumnPtr& values, const Frames& frames, const uint8_t* counts) {
  if (!values->range.FitsIn<int64_t>()) return nullptr;
  const Range sums = Range{values->range.min * values->size, values->range.max * values->size}.Union({});
  if (!sums.FitsIn<int64_t>() || !type.range().Contains(sums)) return nullptr;
  const ColumnPtr wide = WithWidth(values, sizeof(int64_t));
  Array<int64_t> totals =
      FrameTotals(frames, [counts, in = wide->data.data<int64_t>()](size_t row) { return in[row] * counts[row]; });
  return MakeNarrowIntegers(values->size, sizeof(int64_t), totals.Release(), EmptyFrames(frames, counts));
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

// Frames up to this long are computed afresh and in order, so that they are rounded just as Spark rounds them.
constexpr size_t kShortFrame = 64;

// Doubles cannot be taken out of a sum exactly. A long frame is cut at a pivot instead, which stays until the frame's
// start passes it: the sums from each row up to the pivot are known, and the sum from there only grows.
ColumnPtr SumReals(const Column& column, const Frames& frames, const uint8_t* counts) {
  const size_t rows = column.size;
  Array<double> values(rows), sums(rows), up_to_pivot(rows + 1);
  for (size_t row = 0; row < rows; ++row) values[row] = counts[row] ? column.RealAt(row) : 0.0;
  double sum = 0, from_pivot = 0;
  for (size_t row = 0, pivot = 0, reached = 0; row < rows; sums[row++] = sum) {
    const size_t begin = frames.begin[row], end = frames.end[row];
    if (row > 0 && begin == frames.begin[row - 1]) {
      sum = std::accumulate(values.data() + frames.end[row - 1], values.data() + end, sum);
    } else if (end - begin <= kShortFrame || row == 0 || begin >= frames.end[row - 1]) {
      sum = std::accumulate(values.data() + begin, values.data() + end, 0.0);
    } else {
      if (begin >= pivot) {
        from_pivot = up_to_pivot[reached = pivot = end] = 0;
        for (size_t i = end; i-- > begin;) up_to_pivot[i] = values[i] + up_to_pivot[i + 1];
      }
      for (; reached < end; ++reached) from_pivot += values[reached];
      sum = up_to_pivot[begin] + from_pivot;
    }
  }
  return MakeReals(rows, sums.Release(), EmptyFrames(frames, counts));
}

template <typename Beats>
ColumnPtr SlideBest(const ColumnPtr& values, const Frames& frames, const uint8_t* counts, const Beats& beats) {
  Array<RowIndex> candidates(values->size), best(values->size);
  RowIndex *front = candidates.data(), *back = front;  // Each of those between is better than all that follow it.
  const Buffer nulls = Buffer::Allocate(values->size);
  const auto add = [&](size_t row) {
    while (back > front && beats(row, back[-1])) --back;
    *back++ = row;
  };
  Slide(
      frames, counts, add, [&](size_t row) { front += *front == row; },
      [&](size_t row) {
        nulls.data()[row] = front == back;
        best[row] = front == back ? row : *front;
      });
  return AddNulls(Take(values, best), nulls);
}

ColumnPtr SlideExtreme(const ColumnPtr& values, bool is_max, const Frames& frames, const uint8_t* counts) {
  if (!HasOrderedIntegers(*values)) {
    return SlideBest(values, frames, counts, [&](size_t a, size_t b) {
      return CompareRows(*values, is_max ? a : b, *values, is_max ? b : a) > 0;
    });
  }
  const ColumnPtr keys = OrderedIntegers(values);
  return SlideBest(values, frames, counts,
                   [in = keys->data.data<int64_t>(), flip = is_max ? 0 : -1](size_t a, size_t b) {
                     return (in[a] ^ flip) > (in[b] ^ flip);
                   });
}

// Whether its state is a few numbers, which merging leaves intact.
bool HasSmallState(const Expr& call) {
  constexpr std::string_view kPrefixes[] = {"stddev_", "var_",  "skewness", "kurtosis", "corr",
                                            "covar_",  "regr_", "product",  "bit_"};
  return std::ranges::any_of(kPrefixes, [&](std::string_view prefix) { return call.name.starts_with(prefix); });
}

bool OverlapMuch(const Frames& frames) {
  size_t work = 0;
  for (size_t row = 1; row < frames.begin.size(); ++row) {
    const bool moved = frames.begin[row] != frames.begin[row - 1] || frames.end[row] != frames.end[row - 1];
    if (moved) work += frames.end[row] - frames.begin[row];
  }
  return work > kShortFrame / 4 * frames.begin.size();
}

// As SumReals does it, with a state for each row in place of each partial sum.
StatusOr<ColumnPtr> MergeAroundPivots(const Expr& call, const WindowInputs& inputs, const Frames& frames,
                                      const Selection& counted, const EvalContext& context) {
  struct Merges {
    Array<RowIndex> from, to;
    void Add(size_t source, size_t target) { from.Push(source), to.Push(target); }
  };
  const size_t rows = frames.begin.size();
  Merges backwards, forwards, heads, tails;
  for (size_t row = 0, pivot = 0, reached = 0; row < rows; ++row) {
    const size_t begin = frames.begin[row], end = frames.end[row];
    if (begin == end) continue;
    if (begin >= pivot) {
      reached = (pivot = end) + 1;
      for (size_t i = end - 1; i > begin; --i) backwards.Add(i, i - 1);
    }
    for (; reached < end; ++reached) forwards.Add(reached - 1, reached);
    heads.Add(begin, row);
    if (end > pivot) tails.Add(end - 1, row);
  }
  HEARTH_ASSIGN_OR_RETURN(const auto results, MakeAccumulator(call, context));
  results->Resize(rows);
  for (const auto& [chains, uses] : {std::pair(&backwards, &heads), std::pair(&forwards, &tails)}) {
    HEARTH_ASSIGN_OR_RETURN(const auto states, MakeAccumulator(call, context));
    states->Resize(rows);
    HEARTH_RETURN_IF_ERROR(states->Update(counted.Apply(Batch{inputs.args}).columns, counted.rows()));
    HEARTH_RETURN_IF_ERROR(states->Merge(*states, chains->from, chains->to));
    HEARTH_RETURN_IF_ERROR(results->Merge(*states, uses->from, uses->to));
  }
  return results->Finish(0, rows);
}

// Whether it is one percentile of plain numbers, in ascending order and without weights.
bool IsPlainPercentile(const Expr& call, const WindowInputs& inputs) {
  if (call.name != "median" && !call.name.starts_with("percentile")) return false;
  const Expr& weight = *call.args[2];
  return !call.type.IsNested() && weight.is_literal() && weight.value.integer() == 1 &&
         call.args[3]->value.integer() == 0 && HasOrderedIntegers(*inputs.args[0]);
}

// A percentile depends only on the two values around it, and on how many lie on each side. A Fenwick tree over the
// values' places in their order finds those, and the accumulator gets them as two rows with weights.
StatusOr<ColumnPtr> SlidePercentile(const Expr& call, const WindowInputs& inputs, const Frames& frames,
                                    const uint8_t* counts, const EvalContext& context) {
  const size_t rows = frames.begin.size(), slots = std::bit_ceil(rows + 1);
  const SortKey ascending;
  const Array<RowIndex> order = SortedRows({&ascending, 1}, inputs.args, rows);
  Array<RowIndex> places(rows), tree(slots, 0), picked, groups;
  for (size_t i = 0; i < rows; ++i) places[order[i]] = i;
  size_t count = 0;
  const auto change = [&](size_t row, int step) {
    for (size_t at = places[row] + 1; at < slots; at += at & -at) tree[at] += step;
    count += step;
  };
  const auto row_with_rank = [&](RowIndex rank) {
    size_t place = 0;
    for (size_t step = slots / 2; step > 0; step /= 2) {
      const RowIndex skipped = tree[place + step], skips = skipped <= rank;
      rank -= skipped * skips;
      place += step * skips;
    }
    return order[place];
  };
  Array<int64_t> weights;
  const auto pick = [&, fraction = call.args[1]->value.real()](size_t row) {
    const size_t below = count == 0 ? 0 : static_cast<size_t>(fraction * static_cast<double>(count - 1)) + 1;
    for (const auto& [rank, weight] : {std::pair(below - 1, below), std::pair(below, count - below)}) {
      if (weight == 0) continue;
      picked.Push(row_with_rank(rank));
      weights.Push(static_cast<int64_t>(weight));
      groups.Push(row);
    }
  };
  Slide(frames, counts, [&](size_t row) { change(row, 1); }, [&](size_t row) { change(row, -1); }, pick);
  Columns args = Take(Batch{inputs.args}, picked).columns;
  args[2] = MakeNarrowIntegers(picked.size(), sizeof(int64_t), weights.Release());
  HEARTH_ASSIGN_OR_RETURN(const auto accumulator, MakeAccumulator(call, context));
  accumulator->Resize(rows);
  HEARTH_RETURN_IF_ERROR(accumulator->Update(args, groups));
  return accumulator->Finish(0, rows);
}

// Any aggregate. Equal frames are computed once, and a long frame that only grew goes on from the one before.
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
    // Finishing may take as long as all of an accumulator's rows, so one that goes on has no other group.
    const bool grows = same_start && frames.end[row] - frames.begin[row] > kShortFrame;
    const bool goes_on = grows && groups == 1;
    if (goes_on) {
      HEARTH_RETURN_IF_ERROR(finish());
      --finished;
    } else if (constexpr size_t kMostGroups = 256; !accumulator || grows || groups == kMostGroups) {
      if (accumulator) HEARTH_RETURN_IF_ERROR(finish());
      HEARTH_ASSIGN_OR_RETURN(accumulator, MakeAccumulator(call, context));
      groups = finished = 0;
    }
    groups += !goes_on;
    ++result_count;
    for (size_t i = goes_on ? frames.end[row - 1] : frames.begin[row]; i < frames.end[row]; ++i) {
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
  if (call.name == "count") return MakeNarrowIntegers(rows, sizeof(int64_t), CountFrames(frames, counts).Release());
  if (call.name == "min" || call.name == "max") return SlideExtreme(inputs.args[0], call.name == "max", frames, counts);
  if (HasSmallState(call) && OverlapMuch(frames)) return MergeAroundPivots(call, inputs, frames, counted, context);
  if (IsPlainPercentile(call, inputs) && OverlapMuch(frames))
    return SlidePercentile(call, inputs, frames, counts, context);
  if (call.name != "sum") return Accumulate(call, inputs, frames, context);
  if (call.type.IsReal()) return SumReals(*inputs.args[0], frames, counts);
  if (ColumnPtr sums = SumNarrow(call.type, inputs.args[0], frames, counts)) return sums;
  return SlideExactSum(call, *inputs.args[0], frames, counts);
}

}  // namespace hearth
