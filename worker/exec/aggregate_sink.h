#pragma once

#include "worker/exec/groups.h"
#include "worker/exec/pipeline.h"

namespace hearth {

// Groups rows in memory, or finds that they do not fit. Each lane has groups of its own, which are merged at the end,
// unless the first rows show that there will be very many: then the lanes share PartitionedGroups.
class AggregateSink : public Sink {
 public:
  // Its input is as for Groups::Make.
  static std::unique_ptr<AggregateSink> Make(size_t keys, Exprs calls, const EvalContext& context, Counters& counters);

  // Whether it must get all rows in order, one morsel at a time.
  virtual bool ordered() const = 0;
  // If so, it has stopped taking rows, and has no result.
  virtual bool overflowed() const = 0;
  // Yields each group's keys, and then its results. It may outlive the sink.
  virtual StatusOr<std::shared_ptr<MorselSource>> TakeResult(ThreadPool& pool, int32_t partition) = 0;
};

}  // namespace hearth
