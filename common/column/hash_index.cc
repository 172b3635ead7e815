#include "common/column/hash_index.h"

#include <algorithm>
#include <stdexcept>
#include <utility>

#include "common/column/hash.h"

namespace hearth {
namespace {

constexpr size_t kRunRows = 128;

}  // namespace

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

// Finding a string reads its slot, its offsets and its characters, each of which says where the next is. Doing one
// step for a whole run of rows lets the cache misses overlap.
void StringTable::HashAndPrefetch(const Column& column, size_t begin, std::span<uint64_t> hashes) const {
  constexpr size_t kFitInCache = 1 << 13;
  for (size_t i = 0; i < hashes.size(); ++i) index_.Prefetch(hashes[i] = HashText(column.FlatTextAt(begin + i)));
  if (size() < kFitInCache) return;
  RowIndex likely[kRunRows];
  for (size_t i = 0; i < hashes.size(); ++i) __builtin_prefetch(&offsets_[likely[i] = index_.Guess(hashes[i])]);
  for (size_t i = 0; i < hashes.size(); ++i) __builtin_prefetch(characters_.data() + offsets_[likely[i]]);
}

void StringTable::Insert(const Column& column, RowIndex* ids) {
  uint64_t hashes[kRunRows];
  for (size_t begin = 0; begin < column.size; begin += kRunRows) {
    const size_t count = std::min(kRunRows, column.size - begin);
    index_.Reserve(size() + count);
    HashAndPrefetch(column, begin, {hashes, count});
    for (size_t i = 0; i < count; ++i) ids[begin + i] = Insert(column.FlatTextAt(begin + i), hashes[i]);
  }
}

void StringTable::Find(const Column& column, RowIndex* ids) const {
  uint64_t hashes[kRunRows];
  for (size_t begin = 0; begin < column.size; begin += kRunRows) {
    const size_t count = std::min(kRunRows, column.size - begin);
    HashAndPrefetch(column, begin, {hashes, count});
    for (size_t i = 0; i < count; ++i) ids[begin + i] = Find(column.FlatTextAt(begin + i), hashes[i]);
  }
}

ColumnPtr StringTable::ToColumn() const {
  return MakeText(size(), Buffer::CopyOf(offsets_.data(), offsets_.size() * sizeof(Offset)),
                  Buffer::CopyOf(characters_.data(), characters_.size()));
}

}  // namespace hearth
