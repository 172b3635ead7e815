#pragma once

#include <array>
#include <atomic>

#include "common/plan/nodes.h"
#include "common/sources/split.h"
#include "worker/exec/morsel_count.h"
#include "worker/exec/sink.h"
#include "worker/exec/thread_pool.h"

namespace hearth {

// OperatorMetrics while threads still add to them.
struct Counters {
  std::atomic<int64_t> rows = 0;
  std::atomic<int64_t> bytes = 0;
  std::atomic<int64_t> nanos = 0;
  std::atomic<int64_t> source_bytes = 0;
  std::atomic<int64_t> batches_read = 0;
  std::atomic<int64_t> batches_skipped = 0;
  std::atomic<int64_t> spilled_bytes = 0;
};

// State that each lane makes when it first needs it.
template <typename T>
class PerLane {
 public:
  template <typename Factory>
  StatusOr<T*> Get(int lane, const Factory& make) {
    if (!states_[lane]) {
      HEARTH_ASSIGN_OR_RETURN(states_[lane], make());
    }
    return states_[lane].get();
  }
  std::vector<std::unique_ptr<T>> TakeAll() {
    std::vector<std::unique_ptr<T>> made;
    for (std::unique_ptr<T>& state : states_) {
      if (state) made.push_back(std::move(state));
    }
    return made;
  }

 private:
  std::array<std::unique_ptr<T>, ThreadPool::kMaxLanes> states_;
};

// Where a pipeline's rows come from.
class MorselSource {
 public:
  virtual ~MorselSource() = default;
  // The partition of each morsel. Called once, after the streams before this one have ended.
  virtual StatusOr<std::vector<int32_t>> Prepare() = 0;
  // Called once for each morsel, from several threads.
  virtual Status Read(size_t morsel, int lane, const BatchConsumer& emit) = 0;
  virtual bool blocking() const { return false; }
};

// Turns each batch into any number of others. Called from several threads, each in its own lane.
class Operator {
 public:
  virtual ~Operator() = default;
  // Returns whether more of the morsel is wanted.
  virtual StatusOr<bool> Process(Batch batch, int lane, RowPosition position, const BatchConsumer& emit) = 0;
};

struct Step {
  std::shared_ptr<Operator> op;
  Counters* counters = nullptr;  // Of the plan node whose rows it yields, if any.
};

struct Stream {
  std::shared_ptr<MorselSource> source;
  Counters* counters = nullptr;
  std::vector<Step> steps;
  bool numbers_rows = false;  // A step needs each row's number within its partition.
};

// Rows that are yet to be computed: those of each stream, one stream after the other.
struct Pipeline {
  std::vector<Stream> streams;
  Attributes output;

  static Pipeline From(std::shared_ptr<MorselSource> source, Attributes output, Counters* counters = nullptr);
  void Append(const std::shared_ptr<Operator>& op, Attributes new_output, Counters* counters = nullptr);
  // The position of a column, which must be in the output.
  size_t IndexOf(ColumnId column) const;
};

struct DriveOptions {
  ThreadPool& pool;
  const Cancellation& cancellation;
  bool measure = false;
  bool serial = false;  // All morsels in order, one at a time.
  MorselCount* morsels = nullptr;
};

// Pushes all rows into the sink, and finishes it.
Status Drive(const Pipeline& pipeline, Sink& sink, const DriveOptions& options);

}  // namespace hearth
