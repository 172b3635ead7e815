#include "worker/exec/partitioner.h"

#include <algorithm>
#include <numeric>

#include "common/column/compare.h"
#include "common/column/hash.h"
#include "common/column/reshape.h"
#include "common/expr/evaluator.h"
#include "common/plan/plan.h"
#include "worker/exec/order.h"

namespace hearth {
namespace {

class KeyPartitioner : public Partitioner {
 public:
  KeyPartitioner(Repartition how, std::unique_ptr<Evaluator> keys, Batch bounds)
      : how_(std::move(how)), keys_(std::move(keys)), bounds_(std::move(bounds)) {}

  StatusOr<Array<RowIndex>> Assign(const Batch& batch, RowPosition position) override {
    HEARTH_ASSIGN_OR_RETURN(const Columns keys, keys_->Evaluate(batch, position));
    const uint64_t count = *how_.partitions;
    Array<RowIndex> partitions(batch.rows);
    if (how_.kind == Repartition::Kind::kHash) {
      // The low half of the hash, as hash tables go by the high one.
      std::ranges::transform(HashRows(keys, batch.rows), partitions.begin(),
                             [count](uint64_t hash) { return static_cast<uint32_t>(hash) * count >> 32; });
    } else if (how_.kind == Repartition::Kind::kRange) {
      partitions = BoundsUpToEachRow(how_.keys, bounds_, keys, batch.rows);
    } else if (!keys.empty()) {  // As repartitionById() asks, the key names the partition.
      for (size_t row = 0; row < batch.rows; ++row) partitions[row] = keys[0]->Int64At(row) % count;
    } else {
      RowIndex next = (CombineHashes(position.partition, position.morsel) % count + position.row) % count;
      for (RowIndex& partition : partitions) partition = next = next + 1 == count ? 0 : next + 1;
    }
    return partitions;
  }

 private:
  Repartition how_;
  std::unique_ptr<Evaluator> keys_;
  Batch bounds_;
};

}  // namespace

StatusOr<std::unique_ptr<Partitioner>> Partitioner::Make(const Repartition& how, const Attributes& input,
                                                         const Batch& bounds, const EvalContext& context) {
  Exprs exprs;
  for (const SortKey& key : how.keys) exprs.push_back(key.expr);
  HEARTH_ASSIGN_OR_RETURN(auto keys, Evaluator::Make(exprs, IdsOf(input), context));
  return std::make_unique<KeyPartitioner>(how, std::move(keys), bounds);
}

PartitionedRows GroupByPartition(const Batch& batch, Rows partition_of_row, int32_t partitions) {
  // Placing a partition's rows moves its entry from where they start to where the next one's do.
  std::vector<RowIndex> starts(partitions + 2);
  for (const RowIndex partition : partition_of_row) ++starts[partition + 2];
  std::partial_sum(starts.begin(), starts.end(), starts.begin());
  Array<RowIndex> order(batch.rows);
  for (size_t row = 0; row < batch.rows; ++row) order[starts[partition_of_row[row] + 1]++] = row;
  starts.pop_back();
  return {Take(batch, order), std::move(starts)};
}

Batch ChooseRangeBounds(const Batch& sample, const std::vector<SortKey>& keys, int32_t partitions) {
  const Array<RowIndex> order = SortedRows(keys, sample.columns, sample.rows);
  Array<RowIndex> bounds;
  for (size_t partition = 1; partition < partitions && sample.rows > 0; ++partition) {
    const RowIndex row = order[std::min((partition * sample.rows + partitions - 1) / partitions, sample.rows - 1)];
    const RowIndex previous = bounds.empty() ? order[0] : bounds[bounds.size() - 1];
    if (CompareByKeys(keys, sample.columns, previous, sample.columns, row) != 0) bounds.Push(row);
  }
  return Compact(Take(sample, bounds));
}

}  // namespace hearth
