#pragma once

#include "absl/functional/function_ref.h"
#include "worker/exec/held_batch.h"
#include "worker/exec/pipeline.h"

namespace hearth {

// Held batches as one sequence of rows, numbered from 0. Immutable.
struct NumberedRows {
  NumberedRows(HeldBatches batches, Counters& counters);
  size_t size() const { return starts.back(); }

  HeldBatches batches;
  std::vector<size_t> starts{0};  // Of each batch, and then the end.
  Counters& counters;
};

// Reads any of those rows, and keeps the batch that it read last. For one thread.
class RowCursor {
 public:
  using Test = absl::FunctionRef<bool(const Batch& batch, size_t row)>;

  explicit RowCursor(const NumberedRows& rows) : rows_(rows) {}

  // There must be some.
  StatusOr<Batch> Read(size_t begin, size_t end);
  // The first row from `begin` that passes the test, which all later ones must pass too; or else `end`. It takes
  // steps that double, so a row close by is found at once.
  StatusOr<size_t> Find(size_t begin, size_t end, Test is_past);

 private:
  Status MoveTo(size_t row);

  const NumberedRows& rows_;
  Batch batch_;
  size_t start_ = 0;
};

}  // namespace hearth
