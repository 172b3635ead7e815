#include "worker/exec/keys/join_table.h"

#include <algorithm>
#include <numeric>

#include "common/column/reshape.h"
#include "common/simd/kernels.h"
#include "worker/exec/keys/key_filter.h"

namespace hearth {

JoinTable::JoinTable(std::span<const ColumnPtr> keys, size_t rows, std::vector<bool> nulls_equal, ThreadPool* pool)
    : nulls_equal_(std::move(nulls_equal)), encoder_(keys.size()) {
  const Selection usable = MatchableRows(keys, rows);
  if (usable.count() == 0) return;
  Columns usable_keys;
  for (size_t i = 0; i < keys.size(); ++i) {
    ColumnPtr key = usable.Apply(keys[i]);
    if (key->storage == Storage::kInteger && key->is_flat())
      key = MakeNarrowIntegers(key->size, key->width, key->data, key->nulls);
    usable_keys.push_back(std::move(key));
  }
  GroupRows(NumberKeys(encoder_.Insert(usable_keys), usable.count(), pool), usable);
}

Selection JoinTable::MatchableRows(std::span<const ColumnPtr> keys, size_t rows) const {
  Columns strict;
  for (size_t i = 0; i < keys.size(); ++i) {
    if (!nulls_equal_[i] && keys[i]->may_have_nulls()) strict.push_back(keys[i]);
  }
  return strict.empty() ? Selection(rows) : Selection::FromMask(CombinedNulls(strict), rows).Complement();
}

Array<RowIndex> JoinTable::NumberKeys(const KeyParts& parts, size_t rows, ThreadPool* pool) {
  constexpr size_t kSmallArray = 1 << 16, kSlotsForEachRow = 2;
  std::vector<Range> ranges;
  for (const ColumnPtr& part : parts) ranges.push_back(RangeOfPart(part));
  layout_ = KeyLayout(ranges, /*roomy=*/false);
  const size_t slots = size_t{1} << std::min(layout_.bits(), 40);
  if (!SuitsBitmap({0, Int128(slots / 2)}, std::max<size_t>(rows, kSmallArray / 256)) || layout_.bits() > 31) {
    Array<RowIndex> ids(rows);
    known_ = layout_.Pack(parts, rows);
    key_count_ = hashed_.Build(known_, ids.data(), pool);
    key_limit_ = rows;
    known_.back() = {};  // Finding does not read the last word.
    return ids;
  }
  Array<RowIndex> ids = layout_.PackNarrow(parts, rows);
  if (slots <= std::max(kSmallArray, kSlotsForEachRow * rows)) {
    array_.Resize(slots);
    std::memset(array_.data(), 0xff, slots * sizeof(RowIndex));
    RowIndex count = 0;
    for (RowIndex& id : ids) {
      RowIndex& slot = array_[id];
      const bool is_new = slot == kNotFound;
      id = slot = is_new ? count : slot;
      count += is_new;
    }
    key_limit_ = key_count_ = count;
    return ids;
  }
  ranks_.Resize(slots / 32);
  std::memset(static_cast<void*>(ranks_.data()), 0, ranks_.size() * sizeof(RankedWord));
  for (const RowIndex packed : ids) ranks_[packed / 32].bits |= 1U << packed % 32;
  key_limit_ = key_count_ = Simd().rank_words(ranks_.data(), ranks_.size());
  LookUpRanks(ids);
  return ids;
}

void JoinTable::LookUpRanks(Array<RowIndex>& packed) const {
  Simd().look_up_ranks(ranks_.data(), ranks_.size(), packed.data(), packed.size());
}

void JoinTable::GroupRows(const Array<RowIndex>& key_of_row, const Selection& usable) {
  const size_t rows = key_of_row.size();
  const bool in_order = std::ranges::is_sorted(key_of_row);
  if (key_count_ < rows) {
    starts_.Resize(key_limit_ + 2, 0);
    for (const RowIndex key : key_of_row) ++starts_[key + (in_order ? 1 : 2)];
    std::partial_sum(starts_.begin(), starts_.end(), starts_.begin());
  }
  if (in_order && usable.all()) return;
  // Placing a key's rows moves its entry in starts_ from where they start to where they end: the next key's start.
  rows_.Resize(rows);
  const Rows originals = usable.rows();
  for (size_t i = 0; i < rows; ++i)
    rows_[in_order ? i : unique() ? key_of_row[i] : starts_[key_of_row[i] + 1]++] = originals[i];
}

Array<RowIndex> JoinTable::Find(std::span<const ColumnPtr> keys, size_t rows, KeyMemo& memo) const {
  if (key_count_ == 0) return {rows, kNotFound};
  const KeyParts parts = encoder_.Find(keys, memo);
  Array<RowIndex> ids = known_.empty() ? layout_.PackNarrow(parts, rows) : Array<RowIndex>(rows);
  if (!known_.empty()) {
    hashed_.Find(layout_.Pack(parts, rows), known_, ids.data());
  } else if (!array_.empty()) {
    const RowIndex* array = array_.data();
    const RowIndex mask = array_.size() - 1;
#pragma GCC unroll 4
    for (RowIndex& id : ids) id = array[id & mask];
  } else {
    LookUpRanks(ids);
  }
  DropUnmarked(layout_.CoveredRows(parts, rows), ids);
  if (const Selection matchable = MatchableRows(keys, rows); !matchable.all()) DropUnmarked(matchable.mask(), ids);
  return ids;
}

Array<RowIndex> JoinTable::Firsts(Rows keys, size_t step) const {
  Array<RowIndex> firsts(keys.size());
  Simd().gather(starts_.data() + step, sizeof(RowIndex), keys.data(), keys.size(), firsts.data());
  return firsts;
}

void JoinTable::ToRows(Array<RowIndex>& positions) const {
  if (rows_.empty()) return;
  Array<RowIndex> rows(positions.size());
  Simd().gather(rows_.data(), sizeof(RowIndex), positions.data(), positions.size(), rows.data());
  positions = std::move(rows);
}

}  // namespace hearth
