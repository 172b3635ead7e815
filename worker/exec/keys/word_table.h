#pragma once

#include "worker/exec/keys/key_layout.h"

namespace hearth {

class ThreadPool;

// Numbers distinct packed keys from 0, in order of arrival, by hashing. A key of one word lies in its slot, so that
// finding it reads memory once. A longer key has its hash there.
class WordTable {
 public:
  // `known` holds the distinct keys so far; those that are new are added to it, and their rows to `new_rows`.
  void Insert(const KeyWords& keys, KeyWords& known, RowIndex* ids, Array<RowIndex>& new_rows);
  // Fills an empty table, on the threads of `pool` if it is given. Here a key's number is its first row, so `keys` are
  // what is known afterwards. Returns how many are distinct.
  size_t Build(const KeyWords& keys, RowIndex* ids, ThreadPool* pool);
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

  // Leaves the slots undefined, and returns those that it had.
  Array<Slot> Allocate(size_t keys);
  size_t BuildShare(const KeyWords& keys, size_t first_slot, size_t end_slot, RowIndex* ids,
                    Array<RowIndex>& left_over);

  Array<Slot> slots_;
  size_t room_ = 0;
};

}  // namespace hearth
