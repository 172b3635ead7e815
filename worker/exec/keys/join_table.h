#pragma once

#include "common/column/selection.h"
#include "common/simd/kernels.h"
#include "worker/exec/keys/word_table.h"

namespace hearth {

// The rows of a join's build side, by key. Each distinct key has a number, found through an array if keys are dense,
// by counting bits in a bitmap if they are fairly dense, and by hashing otherwise. Immutable.
class JoinTable {
 public:
  // A row with a NULL in key i matches nothing, unless nulls_equal[i]. With no keys, all rows match everything.
  // Only a thread that may wait for `pool` can give one.
  JoinTable(std::span<const ColumnPtr> keys, size_t rows, std::vector<bool> nulls_equal, ThreadPool* pool = nullptr);

  // Every key's number is below it, though not every such number has a key.
  size_t key_limit() const { return key_limit_; }
  // Whether no key has two rows.
  bool unique() const { return starts_.empty(); }
  // The number of each row's key, or kNotFound.
  Array<RowIndex> Find(std::span<const ColumnPtr> keys, size_t rows, KeyMemo& memo) const;
  // The build rows of key k are RowAt(First(k)) and so on, up to First(k + 1).
  size_t First(RowIndex key) const { return unique() ? key : starts_[key]; }
  // First(key + step) for each key of a table that is not unique.
  Array<RowIndex> Firsts(Rows keys, size_t step) const;
  RowIndex RowAt(size_t position) const { return rows_.empty() ? position : rows_[position]; }
  // Replaces positions with build rows.
  void ToRows(Array<RowIndex>& positions) const;

 private:
  Selection MatchableRows(std::span<const ColumnPtr> keys, size_t rows) const;
  Array<RowIndex> NumberKeys(const KeyParts& parts, size_t rows, ThreadPool* pool);
  void LookUpRanks(Array<RowIndex>& packed) const;
  void GroupRows(const Array<RowIndex>& key_of_row, const Selection& usable);

  std::vector<bool> nulls_equal_;
  KeyEncoder encoder_;
  KeyLayout layout_;
  size_t key_count_ = 0;
  size_t key_limit_ = 0;
  Array<RowIndex> array_;
  Array<RankedWord> ranks_;
  WordTable hashed_;
  KeyWords known_;
  Array<RowIndex> starts_;
  Array<RowIndex> rows_;  // Empty if it would count 0, 1, 2.
};

}  // namespace hearth
