#include <algorithm>
#include <functional>
#include <utility>

#include "common/column/compare.h"
#include "common/column/reshape.h"
#include "common/column/selection.h"
#include "common/expr/only_where.h"
#include "common/expr/predicates.h"
#include "worker/exec/execution.h"
#include "worker/exec/large_window.h"
#include "worker/exec/order.h"
#include "worker/exec/pieces.h"
#include "worker/exec/range_pieces.h"
#include "worker/exec/rank_cutoff.h"
#include "worker/exec/reservation.h"
#include "worker/exec/sources.h"
#include "worker/exec/window_functions.h"

namespace hearth {
namespace {

// Sets the byte of each row whose keys differ from those of the row before.
void MarkChanges(std::span<const ColumnPtr> keys, std::span<uint8_t> changed) {
  const size_t pairs = changed.size() - 1;
  for (const ColumnPtr& key : pairs > 0 ? keys : std::span<const ColumnPtr>()) {
    const ColumnPtr& compared = key->is_dictionary() ? key->codes : key;
    const Selection differs =
        Selection::Where(*CompareColumns(Comparison::kNotEqual, Slice(compared, 0, pairs), Slice(compared, 1, pairs)));
    if (key->is_dictionary()) {
      // Entries may repeat.
      for (const RowIndex row : differs.rows()) changed[row + 1] |= CompareRows(*key, row, *key, row + 1) != 0;
    } else {
      const uint8_t* mask = differs.mask().data();
      for (size_t row = 0; row < pairs; ++row) changed[row + 1] |= mask[row];
    }
    if (const uint8_t* nulls = key->nulls.data()) {
      for (size_t row = 0; row < pairs; ++row) changed[row + 1] |= nulls[row] != nulls[row + 1];
    }
  }
}

void FindRuns(const Buffer& changed, size_t rows, Array<RowIndex>& begins, Array<RowIndex>& ends) {
  begins.Resize(rows);
  ends.Resize(rows);
  // Writing past a run's end is harmless, and spares short runs a loop.
  constexpr size_t kStep = 8;
  const Selection changes = Selection::FromMask(changed, rows);
  RowIndex begin = 0;
  const auto close = [&, first = begins.data(), last = ends.data()](RowIndex end) {
    for (size_t row = begin; row < end; row += kStep) {
      std::fill_n(first + row, kStep, RowIndex{begin});
      std::fill_n(last + row, kStep, end);
    }
    begin = end;
  };
  std::ranges::for_each(changes.rows(), close);
  close(rows);
}

bool HasBoundValue(const WindowCall& call, const FrameBound& bound) {
  return call.range_frame && bound.kind == FrameBound::Kind::kOffset;
}

// Computes calls over whole window partitions. Its input is the keys, the columns passed on, and what each call reads.
class WindowComputer {
 public:
  WindowComputer(const Window& window, const Attributes& passed, const Demand& demand, const EvalContext& context)
      : window_(window), passed_(passed.size()), context_(context) {
    for (const ExprPtr& key : window.partition_by) keys_.push_back({key});
    keys_.insert(keys_.end(), window.order_by.begin(), window.order_by.end());
    for (const SortKey& key : keys_) inputs_.push_back(key.expr);
    for (const Attribute& column : passed) inputs_.push_back(MakeColumnRef(column));
    for (const WindowCall& call : window.calls) {
      if (!demand.columns.contains(call.attribute.id)) continue;
      calls_.push_back(&call);
      for (const ExprPtr& arg : call.call->args) inputs_.push_back(OnlyWhere(call.call->filter, arg));
      if (call.call->filter) inputs_.push_back(call.call->filter);
      if (HasBoundValue(call, call.start)) inputs_.push_back(call.start.offset);
      if (HasBoundValue(call, call.end)) inputs_.push_back(call.end.offset);
    }
  }

  const Exprs& inputs() const { return inputs_; }
  const std::vector<const WindowCall*>& calls() const { return calls_; }

  LargeWindow ForLargePartitions() const {
    const auto as_function = [](WindowComputer computer) {
      return std::bind_front(&WindowComputer::Compute, std::move(computer));
    };
    LargeWindow large{keys_, window_.partition_by.size(), passed_, {}, as_function(*this)};
    for (const WindowCall* call : calls_) {
      const WindowComputer alone(window_, {}, Demand::ForAll({call->attribute}), context_);
      large.calls.push_back({*call, alone.inputs_.size() - keys_.size(), as_function(alone)});
    }
    return large;
  }

  StatusOr<Batch> Compute(const Batch& unsorted) const {
    return ComputeSorted(Take(unsorted, SortedRows(keys_, unsorted.columns, unsorted.rows)));
  }

  StatusOr<Batch> ComputeSorted(const Batch& batch) const {
    auto next = batch.columns.begin();
    const auto take = [&](size_t count) {
      next += count;
      return Columns(next - count, next);
    };
    WindowRows rows{.size = batch.rows};
    const Buffer changed = Buffer::Filled(batch.rows, 0);
    MarkChanges(take(window_.partition_by.size()), {changed.data(), batch.rows});
    FindRuns(changed, batch.rows, rows.partition_begin, rows.partition_end);
    rows.order_keys = take(window_.order_by.size());
    if (std::ranges::any_of(calls_, [](const WindowCall* call) { return ReadsPeers(*call); })) {
      MarkChanges(rows.order_keys, {changed.data(), batch.rows});
      FindRuns(changed, batch.rows, rows.peers_begin, rows.peers_end);
    }
    Batch result{take(passed_), batch.rows};
    for (const WindowCall* call : calls_) {
      WindowInputs inputs{take(call->call->args.size())};
      if (call->call->filter) inputs.filter = *next++;
      if (HasBoundValue(*call, call->start)) inputs.start_value = *next++;
      if (HasBoundValue(*call, call->end)) inputs.end_value = *next++;
      HEARTH_ASSIGN_OR_RETURN(result.columns.emplace_back(),
                              ComputeWindowCall(*call, window_.order_by, rows, inputs, context_));
    }
    return result;
  }

 private:
  const Window& window_;
  size_t passed_;
  const EvalContext& context_;
  std::vector<SortKey> keys_;
  Exprs inputs_;
  std::vector<const WindowCall*> calls_;
};

// Takes out the rows of those pieces that a large partition has swollen beyond what `memory` can be made to cover.
HeldBatches TakeOversized(const Execution& execution, std::vector<HeldBatches>& pieces, Reservation& memory) {
  HeldBatches oversized;
  for (size_t covered = 0; HeldBatches& piece : pieces) {
    const size_t bytes = BytesToSort(piece);
    if (bytes <= 2 * BytesForEachPiece(execution)) continue;
    if (memory.Covers(covered + bytes)) {
      covered += bytes;
    } else {
      oversized.append_range(std::exchange(piece, {}));
    }
  }
  return oversized;
}

}  // namespace

StatusOr<Pipeline> StartWindow(Execution& execution, const Plan& plan, const Demand& demand) {
  const Window& window = *plan.As<Window>();
  Attributes output = demand.Among(plan.input()->output);
  const auto computer = std::make_shared<WindowComputer>(window, output, demand, execution.eval());
  for (const WindowCall* call : computer->calls()) output.push_back(call->attribute);
  // A filter on a partition key drops whole partitions, which changes nothing in the others.
  std::vector<ColumnFilter> filters = demand.filters;
  std::erase_if(filters, [&](const ColumnFilter& filter) {
    return std::ranges::none_of(window.partition_by,
                                [&](const ExprPtr& key) { return SameValuesAs(*key) == filter.column; });
  });
  HEARTH_ASSIGN_OR_RETURN(Pipeline input,
                          execution.StartComputing(plan.input(), computer->inputs(), std::move(filters)));
  AppendRankCutoff(execution, window, demand, input);
  HEARTH_ASSIGN_OR_RETURN(HeldBatches batches, execution.Collect(input));
  input.streams.clear();  // Frees the tables of its operators.
  const size_t count = window.partition_by.empty() ? 1 : PiecesToSort(execution, batches);
  std::vector<HeldBatches> pieces;
  if (count > 1) {
    const Pipeline collected = Pipeline::From(MakeBatchSource(std::move(batches)), input.output);
    HEARTH_ASSIGN_OR_RETURN(pieces, CutByHash(execution, collected, 0, window.partition_by.size(), count));
  } else {
    pieces.push_back(std::move(batches));
  }
  Counters* counters = &execution.counters(plan);
  const auto memory = std::make_shared<Reservation>();
  HeldBatches oversized;
  if (std::ranges::all_of(computer->calls(), [](const WindowCall* call) { return WorksInChunks(*call); })) {
    oversized = TakeOversized(execution, pieces, *memory);
  }
  // A single partition is left to one thread, but all can sort it.
  const bool sorts_first = window.partition_by.empty() && !window.order_by.empty() && !pieces[0].empty();
  if (sorts_first) {
    HEARTH_ASSIGN_OR_RETURN(pieces[0],
                            SortWhole(execution, window.order_by, std::move(pieces[0]), input.output, *counters));
  }
  const auto run = [computer, counters, memory, sorts_first](const HeldBatches& piece, size_t,
                                                             const BatchConsumer& emit) -> Status {
    HEARTH_ASSIGN_OR_RETURN(const Batch rows, LoadAsOne(piece, &counters->spilled_bytes));
    HEARTH_ASSIGN_OR_RETURN(const Batch result, sorts_first ? computer->ComputeSorted(rows) : computer->Compute(rows));
    return EmitInSlices(result, emit).status();
  };
  Pipeline result = Pipeline::From(MakePieceSource(std::move(pieces), execution.task().home_partition, run),
                                   std::move(output), counters);
  if (oversized.empty()) return result;
  HEARTH_ASSIGN_OR_RETURN(auto source, WindowInChunks(execution, computer->ForLargePartitions(), std::move(oversized),
                                                      input.output, *counters));
  result.streams.push_back({std::move(source), counters});
  return result;
}

}  // namespace hearth
