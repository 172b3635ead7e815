#pragma once

#include "worker/exec/keys/key_layout.h"

namespace hearth {

// Numbers distinct packed keys from 0, in order of arrival, by hashing. A key of one word lies in its slot, so that
// finding it reads memory once. A longer key has its hash there.
class WordTable {
 public:
  // `known` holds the distinct keys so far; those that are new are added to it, and their rows to `new_rows`.
  void Insert(const KeyWords& keys, KeyWords& known, RowIndex* ids, Array<RowIndex>& new_rows);
  // The table must hold a key.
  void Find(const KeyWords& keys, const KeyWords& known, RowIndex* ids) const;
  // Makes room for so many keys in all.
  void Reserve(size_t keys);

 private:
  struct [[gnu::packed]] Slot {
    uint64_t signature;
    RowIndex id;  // kNotFound in a free slot.
  };
  class Run;

  Array<Slot> slots_;
  size_t room_ = 0;
};

}  // namespace hearth
