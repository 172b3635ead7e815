#pragma once

#include "common/expr/accumulator.h"
#include "common/expr/function.h"
#include "worker/exec/keys/group_table.h"
#include "worker/exec/pipeline.h"

namespace hearth {

class ThreadPool;

// The groups that one lane has seen, with their aggregates. Not thread-safe, but for Chunk.
class Groups {
 public:
  // Its input has `keys` columns, and then each call's arguments and, if it has one, its filter.
  static StatusOr<std::unique_ptr<Groups>> Make(size_t keys, const Exprs& calls, const EvalContext& context);

  size_t size() const { return size_; }
  bool hashed() const { return table_.hashed(); }
  // About how much memory the groups take.
  size_t bytes() const;
  // About how many groups there will be in all.
  void Expect(size_t groups) { table_.Expect(groups); }
  Status Add(const Batch& batch);
  // For when no value that DISTINCT has counted can come again.
  void ForgetDistinctValues();
  // Ends a chunk. Needed after the last Add.
  void Seal();
  // Takes over those groups of `other` that are here too. Both must be sealed. None may follow one that `is_last`.
  Status Absorb(Groups& other, bool is_last, ThreadPool& pool);

  size_t chunks() const { return chunks_.size(); }
  // Some of the groups that were not taken over: their keys, and then their results.
  StatusOr<Batch> Chunk(size_t index) const;

 private:
  struct Call {
    ExprPtr expr;
    std::unique_ptr<Accumulator> accumulator;
    bool keeps_values = false;  // Its state grows with its input.
    // For DISTINCT: each pair of group and arguments that has been counted.
    std::unique_ptr<GroupTable> seen;
    std::vector<Batch> seen_rows;
  };
  struct KeyChunk {
    size_t first_group = 0;
    Batch keys;
    Selection live;
  };

  explicit Groups(size_t keys) : key_count_(keys), table_(keys) {}
  Status Update(Call& call, std::span<const ColumnPtr> args, Rows groups);
  Status AbsorbDistinct(Call& call, const Call& other, const Array<RowIndex>& own_group, bool is_last,
                        ThreadPool& pool);

  size_t key_count_;
  GroupTable table_;
  size_t size_ = 0;
  std::vector<Call> calls_;
  std::vector<KeyChunk> chunks_;
  std::vector<Batch> open_keys_;
  size_t open_rows_ = 0;
  size_t kept_bytes_ = 0;        // Of keys and kept values, with their tables.
  int64_t allocated_bytes_ = 0;  // By Add, and not freed. It misses what is shared with the input.
  Array<RowIndex> new_rows_;
  Array<RowIndex> zeros_;
};

// Emits chunks `begin` up to `end` of sealed groups, as far as there are any.
Status EmitChunks(const Groups& groups, size_t begin, size_t end, const BatchConsumer& emit);

}  // namespace hearth
