#pragma once

#include <bit>

#include "common/column/column.h"

namespace hearth {

inline constexpr RowIndex kNotFound = ~RowIndex{0};

// Numbers distinct keys from 0, in order of arrival. The caller keeps the keys, and says whether number `id` is the
// one in hand. Open addressing; a slot holds half the hash and the number, so growing reads no key.
class HashIndex {
 public:
  HashIndex() { Reserve(0); }

  size_t size() const { return size_; }
  // Makes room for so many keys in all. Insert relies on it.
  void Reserve(size_t keys);
  void Prefetch(uint64_t hash) const { __builtin_prefetch(&slots_[hash >> shift_]); }
  // The first number whose hash is like this one, which is nearly always the key's. With kNotFound, the key is absent.
  RowIndex Guess(uint64_t hash) const {
    return Find(hash, [](RowIndex) { return true; });
  }

  template <typename Matches>
  RowIndex Find(uint64_t hash, const Matches& matches) const {
    return static_cast<RowIndex>(slots_[Locate(hash, matches)]) - 1;
  }
  // A new key gets the number size().
  template <typename Matches>
  RowIndex Insert(uint64_t hash, const Matches& matches) {
    uint64_t& slot = slots_[Locate(hash, matches)];
    if (slot == 0) slot = (hash & kTagBits) | ++size_;
    return static_cast<RowIndex>(slot) - 1;
  }

 private:
  static constexpr uint64_t kTagBits = ~uint64_t{0} << 32;

  template <typename Matches>
  size_t Locate(uint64_t hash, const Matches& matches) const {
    for (size_t i = hash >> shift_;; i = (i + 1) & (slots_.size() - 1)) {
      const uint64_t slot = slots_[i];
      if (slot == 0 || (((slot ^ hash) & kTagBits) == 0 && matches(static_cast<RowIndex>(slot) - 1))) return i;
    }
  }

  Array<uint64_t> slots_;
  int shift_ = 0;
  size_t size_ = 0;
};

// Distinct strings, numbered from 0 in order of arrival.
class StringTable {
 public:
  StringTable() { offsets_.Push(0); }

  size_t size() const { return index_.size(); }
  size_t bytes() const { return characters_.size() + offsets_.size() * sizeof(Offset); }
  RowIndex Insert(std::string_view text);
  RowIndex Find(std::string_view text) const;
  // These take a flat column, treat a NULL as whatever its slot holds, and write a number for each row.
  void Insert(const Column& column, RowIndex* ids);
  void Find(const Column& column, RowIndex* ids) const;
  // A copy of the strings.
  ColumnPtr ToColumn() const;

 private:
  RowIndex Insert(std::string_view text, uint64_t hash);
  RowIndex Find(std::string_view text, uint64_t hash) const;
  // Writes the hashes of rows from `begin`, and the guesses at their numbers.
  void GuessRun(const Column& column, size_t begin, std::span<uint64_t> hashes, RowIndex* guesses) const;
  std::string_view At(RowIndex id) const {
    return {characters_.data() + offsets_[id], offsets_[id + 1] - offsets_[id]};
  }

  HashIndex index_;
  Array<Offset> offsets_;
  Array<char> characters_;
};

}  // namespace hearth
