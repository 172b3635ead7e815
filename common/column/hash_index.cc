#include "common/column/hash_index.h"

#include <algorithm>
#include <stdexcept>
#include <utility>

#include "common/column/hash.h"

namespace hearth {
namespace {

constexpr size_t kRunRows = 128;

// For text that lies in Buffers, whose padding it reads. Most keys take no loop, and so no mispredicted branch.
bool SameInBuffers(std::string_view a, std::string_view b) {
  constexpr size_t kStep = 16;
  if (a.size() != b.size()) return false;
  const auto difference = [&](size_t at) {
    UInt128 x, y;
    std::memcpy(&x, a.data() + at, kStep);
    std::memcpy(&y, b.data() + at, kStep);
    return x ^ y;
  };
  if (a.size() < kStep) return (difference(0) & ((UInt128{1} << 8 * a.size()) - 1)) == 0;
  return a.size() <= 2 * kStep ? (difference(0) | difference(a.size() - kStep)) == 0 : a == b;
}

}  // namespace

void HashIndex::Reserve(size_t keys) {
  if (2 * keys < slots_.size()) return;
  if (keys >= size_t{1} << 31) throw std::length_error("A hash table cannot hold over 2^31 keys.");
  const size_t capacity = std::bit_ceil(std::max<size_t>(2 * keys + 1, 16));
  const Array<uint64_t> old = std::exchange(slots_, Array<uint64_t>(capacity, 0));
  shift_ = 64 - std::countr_zero(capacity);
  uint64_t taken[kRunRows];
  for (size_t begin = 0; begin < old.size(); begin += kRunRows) {
    size_t count = 0;
    for (const uint64_t slot : std::span(old).subspan(begin, std::min(kRunRows, old.size() - begin))) {
      taken[count] = slot;
      count += slot != 0;
    }
    for (const uint64_t slot : std::span(taken, count)) slots_[Locate(slot, [](RowIndex) { return false; })] = slot;
  }
}

RowIndex StringTable::Insert(std::string_view text, uint64_t hash) {
  const RowIndex id = index_.Insert(hash, [&](RowIndex known) { return At(known) == text; });
  if (id + 1 == offsets_.size()) {
    characters_.Reserve(1);  // Even the empty string has padding.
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
void StringTable::GuessRun(const Column& column, size_t begin, std::span<uint64_t> hashes, RowIndex* guesses) const {
  constexpr size_t kFitInCache = 1 << 13;
  for (size_t i = 0; i < hashes.size(); ++i) index_.Prefetch(hashes[i] = HashText(column.FlatTextAt(begin + i)));
  for (size_t i = 0; i < hashes.size(); ++i) guesses[i] = index_.Guess(hashes[i]);
  if (size() < kFitInCache) return;
  const auto bounds = [&](size_t i) { return &offsets_[std::min<size_t>(guesses[i], size() - 1)]; };
  for (size_t i = 0; i < hashes.size(); ++i) {
    __builtin_prefetch(bounds(i));
    __builtin_prefetch(bounds(i) + 1);
  }
  for (size_t i = 0; i < hashes.size(); ++i) {
    __builtin_prefetch(characters_.data() + bounds(i)[0]);
    __builtin_prefetch(characters_.data() + std::max(bounds(i)[1], bounds(i)[0] + 15));
  }
}

void StringTable::Insert(const Column& column, RowIndex* ids) {
  uint64_t hashes[kRunRows];
  for (size_t begin = 0; begin < column.size; begin += kRunRows) {
    const size_t count = std::min(kRunRows, column.size - begin);
    index_.Reserve(size() + count);
    GuessRun(column, begin, {hashes, count}, ids + begin);
    for (size_t row = begin; row < begin + count; ++row) {
      const std::string_view text = column.FlatTextAt(row);
      if (ids[row] == kNotFound || !SameInBuffers(At(ids[row]), text)) ids[row] = Insert(text, hashes[row - begin]);
    }
  }
}

void StringTable::Find(const Column& column, RowIndex* ids) const {
  uint64_t hashes[kRunRows];
  for (size_t begin = 0; begin < column.size; begin += kRunRows) {
    const size_t count = std::min(kRunRows, column.size - begin);
    GuessRun(column, begin, {hashes, count}, ids + begin);
    for (size_t row = begin; row < begin + count; ++row) {
      const std::string_view text = column.FlatTextAt(row);
      if (ids[row] != kNotFound && !SameInBuffers(At(ids[row]), text)) ids[row] = Find(text, hashes[row - begin]);
    }
  }
}

ColumnPtr StringTable::ToColumn() const {
  return MakeText(size(), Buffer::CopyOf(offsets_.data(), offsets_.size() * sizeof(Offset)),
                  Buffer::CopyOf(characters_.data(), characters_.size()));
}

}  // namespace hearth
