#pragma once

#include <functional>
#include <string>

#include "common/base/cancellation.h"
#include "common/column/column.h"

namespace hearth {

struct EvalContext;

// A piece of a scan that one thread reads from start to end: a row group, a few megabytes of text, one query.
struct Split {
  int32_t partition = 0;
  std::string payload;  // Only the format knows what it means.
  int64_t bytes = 0;    // An estimate, for spreading work.
};

// What the master tells the workers about a scan.
struct ScanJob {
  std::string format;
  std::string payload;  // May hold credentials, so it is never shown.
  Schema schema;        // Of the batches that it yields.
  int32_t partitions = 0;
  std::vector<Split> splits;          // In the order of their rows, and so by partition.
  bool blocking = false;              // Reading mostly waits on a network, so it gets threads of its own.
  std::shared_ptr<const void> lease;  // Stays on the master, which keeps it until the scan is over.
};

// Takes a batch, and returns whether it wants more.
using BatchConsumer = std::function<StatusOr<bool>(Batch)>;

// Reads one split on a worker, in batches of about kBatchRows rows or a few megabytes. Returns the source bytes read.
// Any number of threads may call it at once.
StatusOr<int64_t> ReadSplit(const ScanJob& job, const Split& split, const EvalContext& context,
                            const Cancellation& cancellation, const BatchConsumer& consume);

}  // namespace hearth
