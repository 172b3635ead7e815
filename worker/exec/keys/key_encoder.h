#pragma once

#include <optional>

#include "common/column/hash_index.h"

namespace hearth {

// Flat integers without NULLs and at most 8 bytes wide. A null pointer stands for a column of zeros.
using KeyParts = Columns;

// What a reader has learnt about the dictionary that it met last in one key.
struct DictionaryIds {
  ColumnPtr base;
  Array<RowIndex> ids;
  size_t rows_seen = 0;
  ColumnPtr all_ids;  // Once every entry has been looked up.
  bool same_as_codes = false;
};
using KeyMemo = std::vector<DictionaryIds>;

// Turns keys of any type into integers that are equal exactly when the keys are, with NULL equal to NULL. Each key
// gives kPartsPerKey parts: whether it is NULL, and the high and low halves of its value.
class KeyEncoder {
 public:
  static constexpr size_t kPartsPerKey = 3;

  explicit KeyEncoder(size_t keys) : keys_(keys), own_memo_(keys) {}

  KeyParts Insert(std::span<const ColumnPtr> keys);
  // Text that was never inserted becomes -1. Thread-safe while nothing is inserted.
  KeyParts Find(std::span<const ColumnPtr> keys, KeyMemo& memo) const;

 private:
  struct Key {
    std::optional<StringTable> strings;
    std::optional<int64_t> null_value;  // Stands in the slots of NULL rows.
  };

  template <typename Self>
  static KeyParts Encode(Self& self, std::span<const ColumnPtr> keys, KeyMemo& memo);

  std::vector<Key> keys_;
  KeyMemo own_memo_;
};

}  // namespace hearth
