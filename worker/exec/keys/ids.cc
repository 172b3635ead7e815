#include "worker/exec/keys/ids.h"

#include "common/simd/widest.h"

namespace hearth {

void KeepRows(const Selection& selection, Array<RowIndex>& rows) {
  if (selection.all()) return;
  Array<RowIndex> kept(selection.count());
  if (!kept.empty()) Simd().compress(rows.data(), sizeof(RowIndex), selection.mask().data(), rows.size(), kept.data());
  rows = std::move(kept);
}

Selection FoundRows(const Array<RowIndex>& ids) {
  Buffer found = Buffer::Allocate(ids.size());
  Simd().in_range(ids.data(), sizeof(RowIndex), ids.size(), {-1, -1}, /*negate=*/true, found.data());
  return Selection::FromMask(std::move(found), ids.size());
}

void DropUnmarked(const Buffer& mask, Array<RowIndex>& ids) {
  if (!mask) return;
  FillWith(ids.data(), ids.size(),
           [id = ids.data(), marked = mask.data()](size_t i) { return id[i] | (marked[i] - 1); });
}

}  // namespace hearth
