#pragma once

#include "worker/exec/keys/word_table.h"

namespace hearth {

// Numbers distinct keys from 0, in order of arrival, with NULL equal to NULL. It needs no table while keys arrive in
// order, uses an array while they are dense, and hashes otherwise.
class GroupTable {
 public:
  explicit GroupTable(size_t keys) : encoder_(keys) {}

  size_t size() const { return known_.empty() ? 0 : known_[0].size(); }
  bool hashed() const { return mode_ == Mode::kHashed; }
  // About how many groups there will be in all, which spares a hash table its growing.
  void Expect(size_t groups) { expected_ = groups; }
  // Returns each row's group. `new_rows` becomes the first row of each new group. There must be a key and a row.
  Array<RowIndex> Insert(std::span<const ColumnPtr> keys, Array<RowIndex>& new_rows);
  // kNotFound for a key that is not here. Thread-safe while nothing is inserted.
  Array<RowIndex> Find(std::span<const ColumnPtr> keys) const;

 private:
  enum class Mode { kAscending, kDense, kHashed };

  bool SuitsArray() const;
  void Reorganize(Mode mode);
  bool InsertAscending(const KeyParts& parts, Array<RowIndex>& ids, Array<RowIndex>& new_rows);
  void InsertDense(const KeyParts& parts, Array<RowIndex>& ids, Array<RowIndex>& new_rows);
  void FindAscending(const Array<uint64_t>& words, Array<RowIndex>& ids) const;

  KeyEncoder encoder_;
  std::vector<Range> ranges_;
  KeyLayout layout_;
  KeyWords known_;
  Mode mode_ = Mode::kAscending;
  Array<RowIndex> array_;
  WordTable hashed_;
  size_t next_review_ = 0;
  size_t expected_ = 0;
};

}  // namespace hearth
