#pragma once

#include <variant>

#include "common/expr/function.h"
#include "common/plan/plan.h"
#include "common/sources/split.h"
#include "worker/exec/held_batch.h"
#include "worker/exec/sink.h"

namespace hearth {

class CachedPartition;
class ThreadPool;
struct MorselCount;

// What one leaf of a fragment reads in one task, in the order of its rows: the task's own splits for a Scan, its
// partitions for a CacheScan, and what it has fetched for a StageInput.
using TaskInput = std::variant<ScanJob, std::vector<std::shared_ptr<const CachedPartition>>, HeldBatches>;

struct OperatorMetrics {
  int64_t rows = 0;  // Yielded.
  int64_t bytes = 0;
  int64_t nanos = 0;  // Summed over threads, without the operators around it.
  int64_t source_bytes = 0;
  int64_t batches_read = 0;
  int64_t batches_skipped = 0;
  int64_t spilled_bytes = 0;  // Read back from disk.
};

struct TaskContext {
  ThreadPool& pool;
  const EvalContext& eval;
  const Cancellation& cancellation;
  std::vector<TaskInput> inputs;  // Indexed by the leaves' `input`.
  // The partition of rows that have none of their own: what Values, aggregates and global sorts yield. Elsewhere rows
  // keep theirs; a join's are those of the side that streams.
  int32_t home_partition = 0;
  // For each Union of the fragment in pre-order, what to add to the partition ids of each of its inputs. If there is
  // no entry, each input's ids start after the highest one before it.
  std::vector<std::vector<int32_t>> union_offsets;
  bool measure_operators = false;  // Fill in `bytes` and `nanos` too.
  MorselCount* morsels = nullptr;
};

// Runs an optimized fragment over this task's rows alone, on the pool, and returns when `sink` has finished. The
// calling thread must not be one of the pool's. Joins pass filters on their keys to the scans below them.
// Returns the metrics of each node, in a pre-order that enters each shared subplan only the first time.
StatusOr<std::vector<OperatorMetrics>> ExecuteFragment(const PlanPtr& fragment, const TaskContext& task, Sink& sink);

}  // namespace hearth
