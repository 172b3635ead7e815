#pragma once

#include <array>

#include "common/sources/writer.h"
#include "worker/exec/sink.h"
#include "worker/exec/thread_pool.h"

namespace hearth {

// Writes each partition that has rows to the target of a write.
class WriteSink : public Sink {
 public:
  WriteSink(const WriteJob& job, const EvalContext& eval, ThreadPool& pool) : job_(job), eval_(eval), pool_(pool) {}

  StatusOr<std::unique_ptr<MorselWriter>> Open(const Morsel& morsel) override;
  bool needs_partition_order() const override { return true; }
  Status Finish() override;
  // After Finish.
  std::vector<std::string> receipts() const;

 private:
  // A lane keeps one partition open, so that a thousand partitions need no more memory than a few.
  struct Lane {
    int32_t partition = 0;
    std::unique_ptr<PartitionWriter> writer;
    std::vector<std::string> receipts;

    Status FinishPartition();
  };
  class Writer;

  const WriteJob& job_;
  const EvalContext& eval_;
  ThreadPool& pool_;
  std::array<Lane, ThreadPool::kMaxLanes> lanes_;
};

}  // namespace hearth
