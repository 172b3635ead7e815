#include "worker/exec/keys/group_table.h"

#include <algorithm>

#include "common/simd/kernels.h"

namespace hearth {

bool GroupTable::SuitsArray() const {
  constexpr int kMostBits = 27;
  constexpr size_t kAlwaysFine = 1 << 18, kSlotsForEachGroup = 64;
  const int bits = KeyLayout(ranges_, /*roomy=*/false).bits();
  return bits <= kMostBits && size_t{1} << bits <= std::max(kAlwaysFine, kSlotsForEachGroup * size());
}

void GroupTable::Reorganize(Mode mode) {
  const size_t groups = size();
  const KeyLayout layout(ranges_, /*roomy=*/mode != Mode::kDense);
  KeyWords words = groups > 0 ? layout.Pack(layout_.Unpack(known_), groups) : KeyWords(layout.words());
  layout_ = layout;
  mode_ = mode == Mode::kAscending && layout.words() > 1 ? Mode::kHashed : mode;
  array_ = {};
  hashed_ = {};
  next_review_ = 2 * groups;
  if (mode_ == Mode::kHashed) {
    known_ = KeyWords(layout.words());
    Array<RowIndex> ids(groups), new_rows;
    hashed_.Reserve(std::max(groups, expected_));
    hashed_.Insert(words, known_, ids.data(), new_rows);
    return;
  }
  known_ = std::move(words);
  if (mode_ == Mode::kDense) {
    array_.Resize(size_t{1} << layout.bits());
    std::memset(array_.data(), 0xff, array_.size() * sizeof(RowIndex));
    for (size_t id = 0; id < groups; ++id) array_[known_[0][id]] = id;
  }
}

Array<RowIndex> GroupTable::Insert(std::span<const ColumnPtr> keys, Array<RowIndex>& new_rows) {
  const size_t rows = keys[0]->size;
  const KeyParts parts = encoder_.Insert(keys);
  const bool is_first = ranges_.empty();
  for (size_t i = 0; i < parts.size(); ++i) {
    if (is_first) ranges_.push_back(RangeOfPart(parts[i]));
    ranges_[i] = ranges_[i].Union(RangeOfPart(parts[i]));
  }
  const auto with_table = [this] { return SuitsArray() ? Mode::kDense : Mode::kHashed; };
  if (is_first || !layout_.Covers(parts)) {
    Reorganize(mode_ == Mode::kAscending ? mode_ : with_table());
  } else if (mode_ == Mode::kHashed && size() > next_review_) {
    next_review_ = 2 * size();
    if (SuitsArray()) Reorganize(Mode::kDense);
  }
  Array<RowIndex> ids(rows);
  new_rows.Clear();
  if (mode_ == Mode::kAscending) {
    if (InsertAscending(parts, ids, new_rows)) return ids;
    Reorganize(with_table());
  }
  if (mode_ == Mode::kDense) {
    InsertDense(parts, ids, new_rows);
  } else {
    hashed_.Reserve(expected_);
    hashed_.Insert(layout_.Pack(parts, rows), known_, ids.data(), new_rows);
  }
  return ids;
}

// Changes nothing, and returns false, if the keys are out of order.
bool GroupTable::InsertAscending(const KeyParts& parts, Array<RowIndex>& ids, Array<RowIndex>& new_rows) {
  const size_t rows = ids.size(), before = size();
  const KeyWords packed = layout_.Pack(parts, rows);
  const uint64_t* words = packed[0].data();
  Array<uint64_t>& known = known_[0];
  new_rows.Resize(rows + 1);
  RowIndex* firsts = new_rows.data();
  RowIndex* out = ids.data();
  uint64_t previous = before > 0 ? known[before - 1] : words[0];
  size_t added = before == 0;
  firsts[0] = 0;
  bool ordered = true;
  for (size_t row = 0; row < rows; previous = words[row++]) {
    ordered &= words[row] >= previous;
    firsts[added] = row;
    added += words[row] != previous;
    out[row] = before + added - 1;
  }
  new_rows.Resize(ordered ? added : 0);
  known.Resize(before + new_rows.size());
  std::ranges::transform(new_rows, known.data() + before, [words](RowIndex row) { return words[row]; });
  return ordered;
}

void GroupTable::InsertDense(const KeyParts& parts, Array<RowIndex>& ids, Array<RowIndex>& new_rows) {
  const Array<RowIndex> packed = layout_.PackNarrow(parts, ids.size());
  // Looking all rows up first lets the cache misses overlap.
  Simd().gather(array_.data(), sizeof(RowIndex), packed.data(), ids.size(), ids.data());
  const Selection found = FoundRows(ids);
  if (found.all()) return;
  const Selection missing = found.Complement();
  for (const RowIndex row : missing.rows()) {
    RowIndex& id = array_[packed[row]];
    if (id == kNotFound) {
      id = size();
      known_[0].Push(packed[row]);
      new_rows.Push(row);
    }
    ids[row] = id;
  }
}

void GroupTable::FindAscending(const Array<uint64_t>& words, Array<RowIndex>& ids) const {
  // The keys asked for tend to ascend too, so each search first tries where the last one ended.
  const uint64_t *begin = known_[0].begin(), *end = known_[0].end(), *at = begin;
  for (size_t row = 0; row < ids.size(); ++row) {
    const uint64_t word = words[row];
    if (at != end && *at < word) ++at;
    if ((at != end && *at < word) || (at != begin && at[-1] >= word)) at = std::lower_bound(begin, end, word);
    ids[row] = at != end && *at == word ? at - begin : kNotFound;
  }
}

Array<RowIndex> GroupTable::Find(std::span<const ColumnPtr> keys) const {
  const size_t rows = keys[0]->size;
  if (size() == 0) return {rows, kNotFound};
  KeyMemo memo;
  const KeyParts parts = encoder_.Find(keys, memo);
  const KeyWords words = layout_.Pack(parts, rows);
  Array<RowIndex> ids(rows);
  if (mode_ == Mode::kAscending) {
    FindAscending(words[0], ids);
  } else if (mode_ == Mode::kDense) {
    for (size_t row = 0; row < rows; ++row) ids[row] = array_[words[0][row] & (array_.size() - 1)];
  } else {
    hashed_.Find(words, known_, ids.data());
  }
  DropUnmarked(layout_.CoveredRows(parts, rows), ids);
  return ids;
}

}  // namespace hearth
