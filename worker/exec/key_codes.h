#pragma once

#include "common/column/hash_index.h"

namespace hearth {

// Lets text keys that come from one dictionary be grouped as integers, so that their text is neither copied nor hashed
// for each row. Such a key becomes a code, and a spare key holds the text that is not in the dictionary. Immutable.
class KeyCodes {
 public:
  // Takes the dictionaries of the first `keys` columns of `sample`, where they are not much larger than it.
  KeyCodes(const Batch& sample, size_t keys, size_t most_bytes);

  // The spare keys follow the others.
  size_t keys() const { return keys_ + coded_.size(); }
  Batch Encode(Batch batch) const;
  // The inverse, for any rows that start with encoded keys.
  Batch Decode(Batch batch) const;
  // Equal for encoded rows with equal keys, and unlike the hashes of shuffles and tables. The high bits are the best.
  Array<uint64_t> Hash(const Batch& encoded) const;

 private:
  struct Coded {
    size_t key = 0;
    ColumnPtr dictionary;
    StringTable table;
    ColumnPtr codes;  // Of the dictionary's entries, which may repeat.
    ColumnPtr texts;  // Of the codes.
  };

  size_t keys_;
  std::vector<Coded> coded_;
  ColumnPtr nothing_;  // The spare key of the rows that have a code.
};

}  // namespace hearth
