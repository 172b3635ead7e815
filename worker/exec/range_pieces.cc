#include "worker/exec/range_pieces.h"

#include <algorithm>
#include <utility>

#include "common/column/reshape.h"
#include "worker/exec/order.h"
#include "worker/exec/pieces.h"
#include "worker/exec/sources.h"

namespace hearth {
namespace {

class RangeCutter {
 public:
  RangeCutter(Execution& execution, std::vector<SortKey> keys, const Attributes& columns)
      : execution_(execution), keys_(std::move(keys)), columns_(columns) {
    for (size_t i = 0; i < keys_.size(); ++i) keys_[i].expr = MakeColumnRef(columns[i]);
  }

  std::vector<HeldBatches> TakePieces() { return std::move(pieces_); }

  Status Cut(HeldBatches batches) {
    if (keys_.empty()) return KeepTies(batches);
    const size_t rows = RowsIn(batches), count = std::min(kMostPiecesInOnePass, PiecesToSort(execution_, batches));
    if (count == 1) return Keep(std::move(batches));
    const Repartition how{Repartition::Kind::kRange, keys_, count};
    HEARTH_ASSIGN_OR_RETURN(const Batch bounds, SampleBounds(how, batches, columns_, execution_.eval()));
    HEARTH_ASSIGN_OR_RETURN(auto pieces, CutAt(how, bounds, std::move(batches)));
    for (HeldBatches& piece : pieces) {
      // A sample cuts evenly, unless many rows tie.
      const bool has_many_ties = RowsIn(piece) > std::min(rows / 2, 3 * rows / count);
      HEARTH_RETURN_IF_ERROR(BytesToSort(piece) <= 2 * piece_bytes_ ? Keep(std::move(piece))
                             : has_many_ties                        ? CutAroundTies(std::move(piece))
                                                                    : Cut(std::move(piece)));
    }
    return OkStatus();
  }

 private:
  StatusOr<std::vector<HeldBatches>> CutAt(const Repartition& how, const Batch& bounds, HeldBatches batches) {
    HEARTH_ASSIGN_OR_RETURN(
        batches, Regroup(execution_, Pipeline::From(MakeBatchSource(std::move(batches)), columns_), how, bounds));
    return ByPartition(batches, *how.partitions);
  }

  // Into the rows before, with and after some row, which is likely to be one of those that tie.
  Status CutAroundTies(HeldBatches batches) {
    HEARTH_ASSIGN_OR_RETURN(Batch pivot, batches[batches.size() / 2].Load());
    pivot.columns.resize(keys_.size());
    pivot = Compact(Slice(pivot, pivot.rows / 2, 1));
    Repartition how{Repartition::Kind::kRange, keys_, 2};
    HEARTH_ASSIGN_OR_RETURN(auto before_and_rest, CutAt(how, pivot, std::move(batches)));
    for (SortKey& key : how.keys) {
      key.descending = !key.descending;
      key.nulls_first = !key.nulls_first;
    }
    HEARTH_ASSIGN_OR_RETURN(auto after_and_ties, CutAt(how, pivot, std::move(before_and_rest[1])));
    HEARTH_RETURN_IF_ERROR(Cut(std::move(before_and_rest[0])));
    HEARTH_RETURN_IF_ERROR(KeepTies(after_and_ties[1]));
    return Cut(std::move(after_and_ties[0]));
  }

  Status Keep(HeldBatches piece) {
    pieces_.push_back(std::move(piece));
    return OkStatus();
  }

  Status KeepTies(const HeldBatches& ties) {
    for (const auto run : RunsWithin(ties, piece_bytes_, BytesToSort)) pieces_.emplace_back(run.begin(), run.end());
    return OkStatus();
  }

  Execution& execution_;
  std::vector<SortKey> keys_;
  const Attributes& columns_;
  const size_t piece_bytes_ = BytesForEachPiece(execution_);
  std::vector<HeldBatches> pieces_;
};

}  // namespace

StatusOr<std::vector<HeldBatches>> CutByRange(Execution& execution, const std::vector<SortKey>& keys,
                                              HeldBatches batches, const Attributes& columns) {
  RangeCutter cutter(execution, keys, columns);
  HEARTH_RETURN_IF_ERROR(cutter.Cut(std::move(batches)));
  return cutter.TakePieces();
}

Status EmitSorted(const HeldBatches& piece, const std::vector<SortKey>& keys, size_t limit, size_t dropped,
                  Counters& counters, const BatchConsumer& emit) {
  HEARTH_ASSIGN_OR_RETURN(Batch rows, LoadAsOne(piece, &counters.spilled_bytes));
  const Array<RowIndex> order = SortedRows(keys, rows.columns, rows.rows, limit);
  rows.columns.erase(rows.columns.begin(), rows.columns.begin() + dropped);
  for (size_t begin = 0; begin < order.size(); begin += kBatchRows) {
    HEARTH_ASSIGN_OR_RETURN(const bool more,
                            emit(Take(rows, Rows(order).subspan(begin, std::min(kBatchRows, order.size() - begin)))));
    if (!more) break;
  }
  return OkStatus();
}

StatusOr<HeldBatches> SortWhole(Execution& execution, const std::vector<SortKey>& keys, HeldBatches batches,
                                const Attributes& columns, Counters& counters) {
  HEARTH_ASSIGN_OR_RETURN(auto pieces, CutByRange(execution, keys, std::move(batches), columns));
  const auto sort = [&](const HeldBatches& piece, size_t, const BatchConsumer& emit) {
    return EmitSorted(piece, keys, SIZE_MAX, 0, counters, emit);
  };
  return execution.Collect(
      Pipeline::From(MakePieceSource(std::move(pieces), execution.task().home_partition, sort), columns));
}

}  // namespace hearth
