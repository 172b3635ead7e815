#pragma once

#include <array>
#include <atomic>
#include <mutex>
#include <optional>

#include "worker/exec/groups.h"
#include "worker/exec/key_codes.h"

namespace hearth {

// Groups that are too many for the processor's caches. Rows are dealt into parts by their keys and wait there, and a
// part takes in many at a time, so that its table stays in the cache meanwhile. No group is in two parts. Thread-safe.
class PartitionedGroups {
 public:
  static constexpr int kPartBits = 6;
  static constexpr size_t kParts = 1 << kPartBits;

  // As Groups::Make. Rows start to be grouped once about `waiting_bytes` of them wait.
  PartitionedGroups(size_t keys, Exprs calls, const EvalContext& context, size_t waiting_bytes)
      : keys_(keys), calls_(std::move(calls)), context_(context), waiting_bytes_(waiting_bytes) {}

  // Of groups and waiting rows.
  size_t bytes() const { return bytes_; }
  // Does best with tens of thousands of rows.
  Status Add(Batch batch);
  // After the last Add, once for each part.
  Status Emit(size_t part, const BatchConsumer& emit);

 private:
  struct Part {
    std::mutex queue_mutex;
    std::vector<Batch> queue;
    size_t queued_bytes = 0;
    std::mutex groups_mutex;
    std::unique_ptr<Groups> groups;
    std::atomic<size_t> groups_bytes = 0;
  };

  Status GroupQueuedRows(Part& part);

  const size_t keys_;
  const Exprs calls_;
  const EvalContext& context_;
  const size_t waiting_bytes_;
  std::mutex codes_mutex_;
  std::optional<KeyCodes> codes_;  // Made from the first rows.
  std::atomic<size_t> bytes_ = 0;
  std::atomic<double> new_share_ = 0;  // Of the rows that a part took in last, those that started a group.
  std::array<Part, kParts> parts_;
};

}  // namespace hearth
