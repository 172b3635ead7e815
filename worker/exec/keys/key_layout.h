#pragma once

#include "worker/exec/keys/ids.h"
#include "worker/exec/keys/key_encoder.h"

namespace hearth {

// Keys packed into 64-bit words: an array for each word, with a value for each row.
using KeyWords = std::vector<Array<uint64_t>>;

inline Range RangeOfPart(const ColumnPtr& part) { return part ? part->range : Range{}; }

// Gives each part of a key only the bits that its range needs. Earlier parts get higher bits, so that keys of one word
// order as their parts do.
class KeyLayout {
 public:
  KeyLayout() = default;
  // With `roomy`, spare bits of the words let the ranges grow.
  KeyLayout(std::span<const Range> ranges, bool roomy);

  size_t words() const { return words_; }
  int bits() const { return bits_; }
  bool Covers(const KeyParts& parts) const;
  // Rows that the layout does not cover give meaningless words. This marks the others, or is absent if all are.
  Buffer CoveredRows(const KeyParts& parts, size_t rows) const;
  KeyWords Pack(const KeyParts& parts, size_t rows) const;
  // For layouts of at most 32 bits.
  Array<RowIndex> PackNarrow(const KeyParts& parts, size_t rows) const;
  KeyParts Unpack(const KeyWords& words) const;

 private:
  struct Slot {
    Range range;
    int bits = 0;
    size_t word = 0;
    int shift = 0;
  };

  void PackWord(const KeyParts& parts, size_t rows, size_t word, void* out, int width) const;

  std::vector<Slot> slots_;
  size_t words_ = 1;
  int bits_ = 0;
};

}  // namespace hearth
