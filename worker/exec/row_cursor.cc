#include "worker/exec/row_cursor.h"

#include <algorithm>

#include "common/column/reshape.h"

namespace hearth {

NumberedRows::NumberedRows(HeldBatches all, Counters& counters) : batches(std::move(all)), counters(counters) {
  for (const HeldBatch& batch : batches) starts.push_back(starts.back() + batch.rows());
}

Status RowCursor::MoveTo(size_t row) {
  if (row - start_ < batch_.rows) return OkStatus();
  ThreadPool::Checkpoint();
  const size_t index = std::ranges::upper_bound(rows_.starts, row) - rows_.starts.begin() - 1;
  HEARTH_ASSIGN_OR_RETURN(batch_, rows_.batches[index].Load(&rows_.counters.spilled_bytes));
  start_ = rows_.starts[index];
  return OkStatus();
}

StatusOr<Batch> RowCursor::Read(size_t begin, size_t end) {
  std::vector<Batch> parts;
  for (; begin < end; begin += parts.back().rows) {
    HEARTH_RETURN_IF_ERROR(MoveTo(begin));
    parts.push_back(Slice(batch_, begin - start_, std::min(end, start_ + batch_.rows) - begin));
  }
  return parts.size() == 1 ? std::move(parts[0]) : Concatenate(parts);
}

StatusOr<size_t> RowCursor::Find(size_t begin, size_t end, Test is_past) {
  for (size_t step = 1; begin < end;) {
    const size_t row = begin + std::min(step - 1, (end - begin) / 2);
    HEARTH_RETURN_IF_ERROR(MoveTo(row));
    if (is_past(batch_, row - start_)) {
      end = row;
    } else {
      begin = row + 1;
      step = std::min(2 * step, end);
    }
  }
  return begin;
}

}  // namespace hearth
