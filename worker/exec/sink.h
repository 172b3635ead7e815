#pragma once

#include "common/expr/function.h"

namespace hearth {

// Takes the rows of one morsel, in order, on one thread.
class MorselWriter {
 public:
  virtual ~MorselWriter() = default;
  // Returns whether it wants more of this morsel. Batches are never empty.
  virtual StatusOr<bool> Write(Batch batch) = 0;
  virtual Status Close() { return OkStatus(); }
};

struct Morsel {
  size_t index = 0;      // From 0 with no gaps, in the order of the rows.
  RowPosition position;  // Its `row` is 0.
  int lane = 0;          // Morsels that run at the same time have different lanes, all below ThreadPool::kMaxLanes.
};

// Where a pipeline's rows end up. Morsels arrive in any order, on several threads at once.
class Sink {
 public:
  virtual ~Sink() = default;
  // Thread-safe. May return null to say that this morsel is not needed.
  virtual StatusOr<std::unique_ptr<MorselWriter>> Open(const Morsel& morsel) = 0;
  // If true, each partition's morsels come one after the other, in order, at the price of less parallel work.
  virtual bool needs_partition_order() const { return false; }
  // Called once, on the thread that runs the task, after all morsels have closed.
  virtual Status Finish() { return OkStatus(); }
};

}  // namespace hearth
