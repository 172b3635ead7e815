#include "common/column/hash_index.h"

#include <algorithm>
#include <stdexcept>
#include <utility>

#include "common/column/hash.h"

namespace hearth {

void HashIndex::Reserve(size_t keys) {
  if (2 * keys < slots_.size()) return;
  if (keys >= size_t{1} << 31) throw std::length_error("A hash table cannot hold over 2^31 keys.");
  const size_t capacity = std::bit_ceil(std::max<size_t>(2 * keys + 1, 16));
  const Array<uint64_t> old = std::exchange(slots_, Array<uint64_t>(capacity, 0));
  shift_ = 64 - std::countr_zero(capacity);
  for (const uint64_t slot : old) {
    if (slot != 0) slots_[Locate(slot, [](RowIndex) { return false; })] = slot;
  }
}

RowIndex StringTable::Insert(std::string_view text, uint64_t hash) {
  const RowIndex id = index_.Insert(hash, [&](RowIndex known) { return At(known) == text; });
  if (id + 1 == offsets_.size()) {
    characters_.Append(text.data(), text.size());
    offsets_.Push(characters_.size());
  }
  return id;
}

RowIndex StringTable::Find(std::string_view text, uint64_t hash) const {
  return index_.Find(hash, [&](RowIndex known) { return At(known) == text; });
}

RowIndex StringTable::Insert(std::string_view text) {
  index_.Reserve(size() + 1);
  return Insert(text, HashText(text));
}

RowIndex StringTable::Find(std::string_view text) const { return Find(text, HashText(text)); }

void StringTable::Insert(const Column& column, RowIndex* ids) {
  ForEachHashedGrowing(
      index_, column.size, [&](size_t row) { return HashText(column.FlatTextAt(row)); },
      [&](size_t row, uint64_t hash) { ids[row] = Insert(column.FlatTextAt(row), hash); });
}

void StringTable::Find(const Column& column, RowIndex* ids) const {
  ForEachHashed(
      index_, 0, column.size, [&](size_t row) { return HashText(column.FlatTextAt(row)); },
      [&](size_t row, uint64_t hash) { ids[row] = Find(column.FlatTextAt(row), hash); });
}

ColumnPtr StringTable::ToColumn() const {
  return MakeText(size(), Buffer::CopyOf(offsets_.data(), offsets_.size() * sizeof(Offset)),
                  Buffer::CopyOf(characters_.data(), characters_.size()));
}

}  // namespace hearth
