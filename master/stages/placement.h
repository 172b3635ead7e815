#pragma once

#include <span>

#include "master/stages/stage.h"

namespace hearth {

// Less than this is not worth another task.
inline constexpr int64_t kMinTaskBytes = 128 << 10;

// Says that each row is on the worker that owns the bucket of its keys' hash.
struct HashLayout {
  std::vector<std::vector<ColumnId>> keys;  // For each key, the columns that hold it.
  WorkerIds owners;                         // Of each bucket.

  // For each key, a position in `exprs` that computes it. Absent unless all have one, which is when rows that agree
  // on `exprs` are on one worker.
  std::optional<std::vector<size_t>> Match(const Exprs& exprs) const;
  // Notes that `column` holds the same as `expr`, if that is a key.
  void AddAlias(const Expr& expr, ColumnId column);
  // For each key, the positions in `columns` that hold it.
  std::vector<std::vector<int>> FieldsIn(const Attributes& columns) const;
};

// The layout after a shuffle on `keys`. Absent unless they are all columns.
std::optional<HashLayout> LayoutOn(const Exprs& keys, WorkerIds owners);

// The layout of `output`, which are these `fields` of rows that were placed by `key_fields`.
HashLayout LayoutOfFields(const std::vector<std::vector<int>>& key_fields, const std::vector<int>& fields,
                          const Attributes& output, WorkerIds owners);

// Which worker reads what of a shuffle.
struct BucketPlan {
  WorkerIds owners;
  std::vector<int32_t> skewed;  // Ascending. These are spread over all of `workers` instead.
  WorkerIds workers;
  bool exact = false;  // Each bucket is a partition. Otherwise each worker's buckets merge into one.

  int32_t partitions() const { return exact ? owners.size() : workers.size(); }
  // Of skewed buckets, a worker reads its share if `split_skewed`, and otherwise all rows.
  std::vector<BucketRange> RangesOf(WorkerId worker, bool split_skewed) const;
};

BucketPlan PlanWithOwners(WorkerIds owners, bool exact);
// Takes turns, so that equal bucket counts give equal layouts.
WorkerIds DealBuckets(int32_t buckets, const WorkerIds& workers);
// Gives each worker a run of neighbours, with about the same weight.
WorkerIds SpreadInOrder(std::span<const int64_t> weights, const WorkerIds& workers);
// The same for buckets that weigh alike.
WorkerIds SpreadEvenly(int32_t buckets, const WorkerIds& workers);
// From real sizes. Uses only as many of `workers`, from the front, as the data is worth. A bucket is skewed if it is
// too large in `splittable_bytes`, which is the part of `bytes` that may be spread, or empty.
BucketPlan BalanceBuckets(std::vector<int64_t> bytes, std::span<const int64_t> splittable_bytes, WorkerIds workers);

// If the workers' ranges of one column barely overlap, ranges that cover all integers and leave nearly every row where
// it is. Otherwise empty.
std::map<WorkerId, ValueRange> SplitByValue(const std::map<WorkerId, ValueRange>& held);

WorkerIds SortedDistinct(WorkerIds workers);

}  // namespace hearth
