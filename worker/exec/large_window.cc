#include "worker/exec/large_window.h"

#include <algorithm>

#include "common/column/reshape.h"
#include "worker/exec/accumulators.h"
#include "worker/exec/order.h"
#include "worker/exec/pieces.h"
#include "worker/exec/range_pieces.h"
#include "worker/exec/row_cursor.h"
#include "worker/exec/sources.h"
#include "worker/exec/window_ranks.h"

namespace hearth {
namespace {

using enum FrameBound::Kind;

bool IsShift(const Expr& call) { return call.name == "lag" || call.name == "lead"; }

// The rows from `begin` up to `end`.
struct Stretch {
  size_t begin = 0;
  size_t end = 0;

  size_t size() const { return end - begin; }
  size_t Clamp(Int128 row) const { return std::clamp<Int128>(row, begin, end); }
};

// Computes one call for the chunks of one partition, which must come in order.
class ChunkedCall {
 public:
  ChunkedCall(const LargeWindow& window, const LargeWindow::Call& call, size_t first_input, const NumberedRows& rows,
              Stretch partition, const EvalContext& context)
      : window_(window),
        call_(call),
        expr_(*call.call.call),
        first_input_(first_input),
        partition_(partition),
        context_(context),
        finder_(rows),
        reader_(rows),
        reached_(partition.begin) {}

  StatusOr<ColumnPtr> Compute(const Batch& chunk, size_t first_row) {
    if (IsRanking(expr_)) return Ranks(chunk, first_row);
    const bool is_running = !IsShift(expr_) && call_.call.start.kind == kUnbounded;
    return is_running ? RunningTotals(chunk, first_row) : WithNeighbours(chunk, first_row);
  }

 private:
  // Where the frame of a chunk's row begins or ends, which is not before `from`.
  StatusOr<size_t> Bound(bool is_end, const Batch& chunk, size_t first_row, size_t row, size_t from) {
    const WindowCall& call = call_.call;
    const FrameBound& bound = is_end ? call.end : call.start;
    if (bound.kind == kUnbounded) return is_end ? partition_.end : partition_.begin;
    if (!call.range_frame) {
      return partition_.Clamp((bound.kind == kOffset ? bound.offset->value.integer() : 0) + first_row + row + is_end);
    }
    if (bound.kind == kCurrentRow) return FindKey(chunk, window_.partition_keys, row, is_end, from);
    const size_t value = first_input_ + call_.inputs - 1 - (!is_end && call.end.kind == kOffset);
    return FindKey(chunk, value, row, is_end, from);
  }

  // The first row whose order keys are not before the values from `first_column` on, or with `after`, are after them.
  StatusOr<size_t> FindKey(const Batch& values, size_t first_column, size_t row, bool after, size_t from) {
    const size_t first_key = window_.partition_keys;
    return finder_.Find(from, partition_.end, [&](const Batch& batch, size_t candidate) {
      return CompareByKeys(std::span(window_.keys).subspan(first_key), std::span(batch.columns).subspan(first_key),
                           candidate, std::span(values.columns).subspan(first_column), row) >= after;
    });
  }

  StatusOr<ColumnPtr> Ranks(const Batch& chunk, size_t first_row) {
    if (partition_.size() > INT32_MAX) {
      return SqlError(kArithmeticOverflow, "{}() is computed for at most {} rows in a partition.", expr_.name,
                      INT32_MAX);
    }
    Array<RankedRow> places(chunk.rows);
    for (size_t row = 0; row < chunk.rows; ++row) {
      place_.row = first_row + row - partition_.begin;
      if (place_.row == place_.peers_end) {
        HEARTH_ASSIGN_OR_RETURN(const size_t end,
                                FindKey(chunk, window_.partition_keys, row, true, first_row + row + 1));
        place_.peers_begin = place_.row;
        place_.peers_end = end - partition_.begin;
        ++place_.dense_rank;
      }
      places[row] = place_;
    }
    return RanksOf(expr_, chunk.rows, [&](size_t row) { return places[row]; });
  }

  StatusOr<ColumnPtr> RunningTotals(const Batch& chunk, size_t first_row) {
    Columns totals;
    Array<RowIndex> total_of_row(chunk.rows);
    if (!accumulator_) {
      HEARTH_ASSIGN_OR_RETURN(accumulator_, MakeAccumulator(expr_, context_));
      accumulator_->Resize(1);
    }
    for (size_t row = 0; row < chunk.rows; ++row) {
      HEARTH_ASSIGN_OR_RETURN(const size_t end, Bound(true, chunk, first_row, row, reached_));
      if (totals.empty() || end > reached_) {
        HEARTH_RETURN_IF_ERROR(AccumulateUpTo(end));
        HEARTH_ASSIGN_OR_RETURN(totals.emplace_back(), accumulator_->Finish(0, 1));
      }
      total_of_row[row] = totals.size() - 1;
    }
    return Take(Concatenate(totals), total_of_row);
  }

  Status AccumulateUpTo(size_t end) {
    for (size_t next = 0; reached_ < end; reached_ = next) {
      next = std::min(end, reached_ + kBatchRows);
      HEARTH_ASSIGN_OR_RETURN(Batch args, reader_.Read(reached_, next));
      args.columns.erase(args.columns.begin(), args.columns.begin() + first_input_);
      HEARTH_RETURN_IF_ERROR(
          accumulator_->Update(std::span(args.columns).first(expr_.args.size()), Rows(zeros_).first(args.rows)));
    }
    return OkStatus();
  }

  // Over the chunk and all rows that its frames reach, the call gives the same as over the whole partition.
  StatusOr<ColumnPtr> WithNeighbours(const Batch& chunk, size_t first_row) {
    Stretch needed;
    if (IsShift(expr_)) {
      const Int128 rows = expr_.args.size() > 1 ? expr_.args[1]->value.int64() : 1;
      const Int128 shifted = first_row + (expr_.name == "lag" ? -rows : rows);
      needed = {partition_.Clamp(shifted), partition_.Clamp(shifted + chunk.rows)};
    } else {
      HEARTH_ASSIGN_OR_RETURN(needed.begin, Bound(false, chunk, first_row, 0, partition_.begin));
      HEARTH_ASSIGN_OR_RETURN(needed.end, Bound(true, chunk, first_row, chunk.rows - 1, partition_.begin));
    }
    needed = {std::min(needed.begin, first_row), std::max(needed.end, first_row + chunk.rows)};
    HEARTH_ASSIGN_OR_RETURN(Batch rows, reader_.Read(needed.begin, needed.end));
    rows.columns.resize(first_input_ + call_.inputs);
    rows.columns.erase(rows.columns.begin() + window_.keys.size(), rows.columns.begin() + first_input_);
    HEARTH_ASSIGN_OR_RETURN(const Batch results, call_.compute(rows));
    return Slice(results.columns[0], first_row - needed.begin, chunk.rows);
  }

  const LargeWindow& window_;
  const LargeWindow::Call& call_;
  const Expr& expr_;
  const size_t first_input_;
  const Stretch partition_;
  const EvalContext& context_;
  RowCursor finder_;
  RowCursor reader_;
  RankedRow place_{.partition_rows = static_cast<RowIndex>(partition_.size())};
  std::unique_ptr<Accumulator> accumulator_;
  size_t reached_;  // The accumulator has seen the rows up to here.
  Array<RowIndex> zeros_{kBatchRows, 0};
};

Status EmitLargePartition(const LargeWindow& window, const NumberedRows& rows, Stretch partition, size_t chunk_rows,
                          const EvalContext& context, const BatchConsumer& emit) {
  std::vector<ChunkedCall> calls;
  for (size_t first_input = window.keys.size() + window.passed; const LargeWindow::Call& call : window.calls) {
    calls.emplace_back(window, call, first_input, rows, partition, context);
    first_input += call.inputs;
  }
  RowCursor cursor(rows);
  for (size_t begin = partition.begin; begin < partition.end; begin += chunk_rows) {
    HEARTH_ASSIGN_OR_RETURN(const Batch chunk, cursor.Read(begin, partition.Clamp(begin + chunk_rows)));
    const auto passed = chunk.columns.begin() + window.keys.size();
    Batch result{Columns(passed, passed + window.passed), chunk.rows};
    for (ChunkedCall& call : calls) {
      HEARTH_ASSIGN_OR_RETURN(result.columns.emplace_back(), call.Compute(chunk, begin));
    }
    HEARTH_ASSIGN_OR_RETURN(const bool more, EmitInSlices(result, emit));
    if (!more) break;
  }
  return OkStatus();
}

// Each stretch is either whole partitions that have at most `most_rows`, or one larger partition.
StatusOr<std::vector<Stretch>> CutBetweenPartitions(const NumberedRows& rows, std::span<const SortKey> keys,
                                                    size_t most_rows) {
  std::vector<Stretch> stretches;
  RowCursor cursor(rows);
  for (size_t begin = 0; begin < rows.size(); begin = stretches.back().end) {
    size_t end = rows.size();
    if (const size_t beyond = begin + most_rows; beyond < end) {
      HEARTH_ASSIGN_OR_RETURN(const Batch first_left_out, cursor.Read(beyond, beyond + 1));
      const auto find = [&](bool after) {
        return cursor.Find(begin, rows.size(), [&](const Batch& batch, size_t row) {
          return CompareByKeys(keys, batch.columns, row, first_left_out.columns, 0) >= after;
        });
      };
      HEARTH_ASSIGN_OR_RETURN(end, find(false));
      if (end == begin) {
        HEARTH_ASSIGN_OR_RETURN(end, find(true));
      }
    }
    stretches.push_back({begin, end});
  }
  return stretches;
}

}  // namespace

bool WorksInChunks(const WindowCall& call) {
  if (IsRanking(*call.call)) return true;
  if (call.call->distinct || call.call->filter) return false;
  if (IsShift(*call.call)) return !call.call->ignore_nulls;
  return call.start.kind == kUnbounded ? call.call->name != "nth_value" : call.end.kind != kUnbounded;
}

StatusOr<std::shared_ptr<MorselSource>> WindowInChunks(Execution& execution, LargeWindow window, HeldBatches batches,
                                                       const Attributes& columns, Counters& counters) {
  // A running total is a column of its own until its chunk is done.
  constexpr size_t kMostChunkRows = 16 * kBatchRows, kTotalBytes = 256;
  const size_t row_bytes = BytesToSort(batches) / RowsIn(batches) + kTotalBytes;
  const size_t chunk_rows = std::min(kMostChunkRows, BytesForEachPiece(execution) / row_bytes + 1);
  HEARTH_ASSIGN_OR_RETURN(auto pieces, CutByRange(execution, window.keys, std::move(batches), columns));
  const auto sort = [&](const HeldBatches& piece, size_t, const BatchConsumer& emit) {
    return EmitSorted(piece, window.keys, SIZE_MAX, 0, counters, emit);
  };
  HEARTH_ASSIGN_OR_RETURN(batches,
                          execution.Collect(Pipeline::From(MakePieceSource(std::move(pieces), 0, sort), columns)));
  NumberedRows rows(std::move(batches), counters);
  HEARTH_ASSIGN_OR_RETURN(std::vector<Stretch> stretches,
                          CutBetweenPartitions(rows, std::span(window.keys).first(window.partition_keys), chunk_rows));
  std::vector<int32_t> partitions(stretches.size(), execution.task().home_partition);
  return MakeSource(std::move(partitions),
                    [window = std::move(window), rows = std::move(rows), stretches = std::move(stretches), chunk_rows,
                     &context = execution.eval()](size_t morsel, const BatchConsumer& emit) -> Status {
                      const Stretch stretch = stretches[morsel];
                      if (stretch.size() > chunk_rows)
                        return EmitLargePartition(window, rows, stretch, chunk_rows, context, emit);
                      HEARTH_ASSIGN_OR_RETURN(const Batch whole, RowCursor(rows).Read(stretch.begin, stretch.end));
                      HEARTH_ASSIGN_OR_RETURN(const Batch result, window.compute(whole));
                      return EmitInSlices(result, emit).status();
                    });
}

}  // namespace hearth
