#include "worker/exec/window_functions.h"

#include <algorithm>

#include "common/column/hash_index.h"
#include "common/column/reshape.h"
#include "common/column/selection.h"
#include "worker/exec/order.h"
#include "worker/exec/window_ranks.h"

namespace hearth {
namespace {

bool RanksTiesAlike(const Expr& call) { return call.name != "row_number" && call.name != "ntile"; }

ColumnPtr Rank(const Expr& call, const WindowRows& rows) {
  if (!RanksTiesAlike(call)) {
    return RanksOf(call, rows.size,
                   [begins = rows.partition_begin.data(), ends = rows.partition_end.data()](RowIndex row) {
                     return RankedRow{.row = row - begins[row], .partition_rows = ends[row] - begins[row]};
                   });
  }
  RowIndex dense_rank = 0;
  return RanksOf(call, rows.size, [&](RowIndex row) -> RankedRow {
    const RowIndex first = rows.partition_begin[row];
    dense_rank = row == first ? 1 : dense_rank + (row == rows.peers_begin[row]);
    return {row - first, rows.peers_begin[row] - first, rows.peers_end[row] - first, dense_rank,
            rows.partition_end[row] - first};
  });
}

// Finds the n-th row of a stretch among those that count: all, or those that pass a filter and are not NULL.
class CountedRows {
 public:
  CountedRows(const Expr& call, const WindowInputs& inputs, size_t rows) : counted_(rows), before_(rows + 1) {
    if (inputs.filter) counted_ = Selection::Where(*inputs.filter);
    if (call.ignore_nulls && inputs.args[0]->may_have_nulls()) {
      counted_.Intersect(Selection::FromMask(CombinedNulls(std::span(inputs.args).first(1)), rows).Complement());
    }
    const uint8_t* mask = counted_.mask().data();
    before_[0] = 0;
    for (size_t row = 0; row < rows; ++row) before_[row + 1] = before_[row] + mask[row];
    rows_ = counted_.rows();
  }

  // Counts from 1, or from -1 at the end. kNotFound if there are too few.
  RowIndex Nth(int64_t n, size_t begin, size_t end) const {
    if (end <= begin || std::abs(n) > before_[end] - before_[begin]) return kNotFound;
    return rows_[n > 0 ? before_[begin] + n - 1 : before_[end] + n];
  }

 private:
  Selection counted_;
  Array<RowIndex> before_;
  Rows rows_;
};

// For each row, that row of `values` which `pick` gives; where it gives none, the row of `otherwise`, or NULL.
template <typename Pick>
ColumnPtr PickRows(const ColumnPtr& values, const ColumnPtr& otherwise, const Pick& pick) {
  const size_t rows = values->size;
  const bool has_default = otherwise && !(otherwise->is_constant() && otherwise->may_have_nulls());
  Array<RowIndex> picked(rows);
  const Buffer missing = Buffer::Allocate(rows);
  for (size_t row = 0; row < rows; ++row) {
    const RowIndex found = pick(row);
    missing.data()[row] = found == kNotFound;
    picked[row] = found != kNotFound ? found : has_default ? rows + row : row;
  }
  return has_default ? Take(Concatenate(Columns{values, otherwise}), picked) : AddNulls(Take(values, picked), missing);
}

// The first row of the partition whose sort key is not before `value`, or with `after`, is after it.
RowIndex SearchKey(std::span<const SortKey> order, const WindowRows& rows, const ColumnPtr& values, size_t row,
                   bool after, size_t hint) {
  const auto is_past = [&](size_t candidate) {
    return CompareByKeys(order.first(1), rows.order_keys, candidate, {&values, 1}, row) >= after;
  };
  // Bounds rarely move back, and never by much.
  size_t at = std::clamp<size_t>(hint, rows.partition_begin[row], rows.partition_end[row]);
  while (at > rows.partition_begin[row] && is_past(at - 1)) --at;
  while (at < rows.partition_end[row] && !is_past(at)) ++at;
  return at;
}

Array<RowIndex> FindBounds(const WindowCall& call, bool is_end, std::span<const SortKey> order, const WindowRows& rows,
                           const ColumnPtr& values) {
  const FrameBound& bound = is_end ? call.end : call.start;
  Array<RowIndex> bounds;
  if (bound.kind == FrameBound::Kind::kUnbounded) {
    bounds.Append((is_end ? rows.partition_end : rows.partition_begin).data(), rows.size);
  } else if (!call.range_frame) {
    const Int128 written = bound.kind == FrameBound::Kind::kOffset ? bound.offset->value.integer() : 0;
    const auto offset = static_cast<int64_t>(std::clamp<Int128>(written, INT32_MIN, INT32_MAX)) + is_end;
    bounds.Resize(rows.size);
    for (int64_t row = 0; row < rows.size; ++row)
      bounds[row] = std::clamp<int64_t>(row + offset, rows.partition_begin[row], rows.partition_end[row]);
  } else if (bound.kind == FrameBound::Kind::kCurrentRow) {
    bounds.Append((is_end ? rows.peers_end : rows.peers_begin).data(), rows.size);
  } else {
    for (size_t row = 0; row < rows.size; ++row)
      bounds.Push(SearchKey(order, rows, values, row, is_end, row > 0 ? bounds[row - 1] : 0));
  }
  return bounds;
}

}  // namespace

bool ReadsPeers(const WindowCall& call) {
  if (IsRanking(*call.call)) return RanksTiesAlike(*call.call);
  if (call.call->name == "lag" || call.call->name == "lead") return false;
  return call.range_frame &&
         (call.start.kind == FrameBound::Kind::kCurrentRow || call.end.kind == FrameBound::Kind::kCurrentRow);
}

StatusOr<ColumnPtr> ComputeWindowCall(const WindowCall& window_call, std::span<const SortKey> order,
                                      const WindowRows& rows, const WindowInputs& inputs, const EvalContext& context) {
  const Expr& call = *window_call.call;
  if (IsRanking(call)) return Rank(call, rows);
  if (call.name == "lag" || call.name == "lead") {
    const int64_t offset = (call.args.size() > 1 ? call.args[1]->value.int64() : 1) * (call.name == "lag" ? -1 : 1);
    if (offset == 0) return inputs.args[0];
    const CountedRows counted(call, inputs, rows.size);
    return PickRows(inputs.args[0], inputs.args.size() > 2 ? inputs.args[2] : nullptr, [&](size_t row) {
      return offset > 0 ? counted.Nth(offset, row + 1, rows.partition_end[row])
                        : counted.Nth(offset, rows.partition_begin[row], row);
    });
  }
  Frames frames{FindBounds(window_call, false, order, rows, inputs.start_value),
                FindBounds(window_call, true, order, rows, inputs.end_value)};
  for (size_t row = 0; row < rows.size; ++row) frames.end[row] = std::max(frames.begin[row], frames.end[row]);
  if (call.name == "first" || call.name == "last" || call.name == "nth_value") {
    const int64_t n = call.name == "first" ? 1 : call.name == "last" ? -1 : call.args[1]->value.int64();
    const CountedRows counted(call, inputs, rows.size);
    return PickRows(inputs.args[0], nullptr,
                    [&](size_t row) { return counted.Nth(n, frames.begin[row], frames.end[row]); });
  }
  return AggregateFrames(call, inputs, frames, context);
}

}  // namespace hearth
