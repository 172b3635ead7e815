#include "worker/exec/partitioned_groups.h"

#include <algorithm>
#include <utility>

#include "common/column/reshape.h"
#include "worker/exec/partitioner.h"

namespace hearth {

Status PartitionedGroups::Add(Batch batch) {
  if (const std::lock_guard lock(codes_mutex_); !codes_) codes_.emplace(batch, keys_, waiting_bytes_ / 4);
  batch = codes_->Encode(std::move(batch));
  Array<RowIndex> part_of_row(batch.rows);
  std::ranges::transform(codes_->Hash(batch), part_of_row.begin(),
                         [](uint64_t hash) { return hash >> (64 - kPartBits); });
  const auto [grouped, starts] = GroupByPartition(batch, part_of_row, kParts);
  const Batch tight = Compact(grouped);
  const size_t bytes_for_each_row = FlatBytes(tight) / tight.rows + 1;
  for (size_t i = 0; i < kParts; ++i) {
    const size_t rows = starts[i + 1] - starts[i];
    if (rows == 0) continue;
    Part& part = parts_[i];
    std::unique_lock queue_lock(part.queue_mutex);
    part.queue.push_back(Slice(tight, starts[i], rows));
    part.queued_bytes += rows * bytes_for_each_row;
    bytes_ += rows * bytes_for_each_row;
    // Fetching a table into the cache pays only for rows that are not much smaller.
    if (part.queued_bytes < std::max(waiting_bytes_ / kParts, part.groups_bytes / 4)) continue;
    queue_lock.unlock();
    if (const std::unique_lock lock(part.groups_mutex, std::try_to_lock); lock)
      HEARTH_RETURN_IF_ERROR(GroupQueuedRows(part));
  }
  return OkStatus();
}

Status PartitionedGroups::GroupQueuedRows(Part& part) {
  std::unique_lock queue_lock(part.queue_mutex);
  const std::vector<Batch> queue = std::exchange(part.queue, {});
  bytes_ -= std::exchange(part.queued_bytes, 0);
  queue_lock.unlock();
  // A failure leaves them half changed. It ends the query too, but other threads may come here first.
  std::unique_ptr<Groups> groups = std::move(part.groups);
  if (!groups) {
    HEARTH_ASSIGN_OR_RETURN(groups, Groups::Make(codes_->keys(), calls_, context_));
  }
  size_t queued_rows = 0;
  for (const Batch& batch : queue) queued_rows += batch.rows;
  // Hashing makes the parts alike.
  constexpr double kMargin = 1.05;
  const size_t before = groups->size();
  groups->Expect(before + static_cast<size_t>(kMargin * new_share_ * queued_rows));
  for (size_t begin = 0, end = 0; begin < queue.size(); begin = end) {
    for (size_t rows = 0; end < queue.size() && rows < kBatchRows;) rows += queue[end++].rows;
    HEARTH_RETURN_IF_ERROR(groups->Add(Concatenate(std::span(queue).subspan(begin, end - begin))));
  }
  if (queued_rows > 0) new_share_ = static_cast<double>(groups->size() - before) / queued_rows;
  bytes_ += groups->bytes() - part.groups_bytes.exchange(groups->bytes());
  part.groups = std::move(groups);
  return OkStatus();
}

Status PartitionedGroups::Emit(size_t part, const BatchConsumer& emit) {
  HEARTH_RETURN_IF_ERROR(GroupQueuedRows(parts_[part]));
  const std::unique_ptr<Groups> groups = std::move(parts_[part].groups);
  groups->Seal();
  return EmitChunks(*groups, 0, groups->chunks(), [&](Batch rows) { return emit(codes_->Decode(std::move(rows))); });
}

}  // namespace hearth
