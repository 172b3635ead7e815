#pragma once

#include "worker/exec/execution.h"

namespace hearth {

// A join whose build side is too large for memory is cut into pieces by its keys. Build rows that no key tells apart
// are taken a block at a time, and each block meets all of the piece's probe rows.

// What earlier blocks have found for one batch of probe rows: a byte for each row, or absent.
struct ProbeMarks {
  Buffer matched;
  Buffer unknown;  // IN is NULL, unless there is a match.
};

// The join with some of its build rows. For one thread.
class JoinBlock {
 public:
  virtual ~JoinBlock() = default;
  // With no `marks` this is the only block. Otherwise what depends on all blocks is left to the last.
  virtual StatusOr<bool> Probe(Batch batch, ProbeMarks* marks, bool is_last, const BatchConsumer& emit) = 0;
  // After all probe rows.
  virtual StatusOr<bool> EmitBuildRows(const BatchConsumer& emit) const = 0;
};

struct LargeJoin {
  // The batches of both sides end with the keys.
  HeldBatches build;
  Attributes build_columns;
  std::function<StatusOr<Pipeline>()> start_probe;
  std::function<std::unique_ptr<JoinBlock>(Batch build_rows)> make_block;
  bool yields_build_rows = false;
};

// About how much memory these build rows take, with their table.
size_t BytesToJoin(std::span<const HeldBatch> build);

StatusOr<std::shared_ptr<MorselSource>> JoinInPieces(Execution& execution, const Plan& plan, LargeJoin large);

}  // namespace hearth
