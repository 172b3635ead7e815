#include <algorithm>

#include "worker/cache/partition.h"
#include "worker/exec/keys/key_filter.h"
#include "worker/exec/row_filter.h"
#include "worker/exec/sources.h"

namespace hearth {
namespace {

using Partitions = std::vector<std::shared_ptr<const CachedPartition>>;

// Decodes a column whole at most once.
class EncodedBatch : public LazyBatch {
 public:
  EncodedBatch(const CachedBatch& batch, const CachedBatch& next, std::span<const int> fields)
      : batch_(batch), next_(next), fields_(fields), whole_(fields.size()) {}

  using LazyBatch::Get;
  StatusOr<ColumnPtr> Get(size_t column, const Selection& rows) override {
    if (whole_[column]) return rows.Apply(whole_[column]);
    const int field = fields_[column];
    __builtin_prefetch(next_.columns[field].get());
    HEARTH_ASSIGN_OR_RETURN(Buffer bytes, batch_.block->Read(field));
    const ptrdiff_t ahead = next_.addresses[field] - batch_.addresses[field];
    ColumnPtr decoded = batch_.columns[field]->Decode({std::move(bytes), ahead}, rows);
    if (rows.all()) whole_[column] = decoded;
    return decoded;
  }

 private:
  const CachedBatch& batch_;
  const CachedBatch& next_;
  std::span<const int> fields_;
  Columns whole_;
};

class CacheSource : public MorselSource {
 public:
  CacheSource(const CacheScan& scan, const Partitions& partitions, Exprs conditions, const Demand& demand,
              const EvalContext& context, Counters& counters, bool counts_rows)
      : scan_(scan),
        partitions_(partitions),
        conditions_(std::move(conditions)),
        filters_(demand.filters),
        context_(context),
        counters_(counters),
        counts_rows_(counts_rows) {
    for (size_t i = 0; i < scan.output.size(); ++i) {
      if (demand.columns.contains(scan.output[i].id)) kept_.push_back(i);
    }
  }

  StatusOr<std::vector<int32_t>> Prepare() override {
    size_t total_rows = 0;
    for (const auto& partition : partitions_) {
      for (const CachedBatch& batch : partition->batches) total_rows += batch.rows;
    }
    // Building a filter from more rows than it could drop does not pay, unless that takes next to no time: a small
    // table that gets smaller may in turn filter a large one.
    constexpr size_t kCheapToBuild = 1 << 18;
    std::erase_if(filters_, [&](const ColumnFilter& filter) {
      return filter.filter->build_rows() > std::max(total_rows, kCheapToBuild);
    });
    const std::vector<BoundsTest> tests = MakeBoundsTests();
    // A morsel's first batch is not prefetched, so large scans have large morsels.
    const size_t full_morsel = std::clamp(total_rows / 64, kMorselRows, 8 * kMorselRows);
    std::vector<int32_t> partition_ids;
    for (const auto& partition : partitions_) {
      size_t morsel_rows = full_morsel;
      for (const CachedBatch& batch : partition->batches) {
        if (!std::ranges::all_of(tests, [&](const BoundsTest& test) { return test(batch.bounds); })) {
          ++counters_.batches_skipped;
          continue;
        }
        if (morsel_rows >= full_morsel) {
          morsels_.emplace_back();
          partition_ids.push_back(partition->id);
          morsel_rows = 0;
        }
        morsels_.back().push_back(&batch);
        morsel_rows += batch.rows;
      }
    }
    return partition_ids;
  }

  Status Read(size_t morsel, int lane, const BatchConsumer& emit) override {
    HEARTH_ASSIGN_OR_RETURN(RowFilter * filter, lanes_.Get(lane, [this] {
      return RowFilter::Make(conditions_, filters_, scan_.output, context_);
    }));
    const std::vector<const CachedBatch*>& batches = morsels_[morsel];
    for (size_t i = 0; i < batches.size(); ++i) {
      const CachedBatch *batch = batches[i], *next = batches[std::min(i + 1, batches.size() - 1)];
      __builtin_prefetch(next->block.get());
      ++counters_.batches_read;
      if (counts_rows_) counters_.rows += batch->rows;
      EncodedBatch encoded(*batch, *next, scan_.fields);
      HEARTH_ASSIGN_OR_RETURN(const Selection passed, filter->Apply(encoded, batch->rows, {}));
      if (passed.count() == 0) continue;
      HEARTH_ASSIGN_OR_RETURN(const Batch rows, encoded.Get(kept_, passed));
      HEARTH_ASSIGN_OR_RETURN(const bool more, EmitInSlices(rows, emit));
      if (!more) break;
    }
    return OkStatus();
  }

 private:
  // -1 for a column that the scan does not have.
  int FieldOf(ColumnId column) const {
    const auto found = std::ranges::find(scan_.output, column, &Attribute::id);
    return found == scan_.output.end() ? -1 : scan_.fields[found - scan_.output.begin()];
  }

  std::vector<BoundsTest> MakeBoundsTests() const {
    std::vector<BoundsTest> tests;
    for (const ExprPtr& condition : conditions_) {
      if (BoundsTest test = MakeBoundsTest(*condition, [this](ColumnId column) { return FieldOf(column); })) {
        tests.push_back(std::move(test));
      }
    }
    for (const auto& [column, filter] : filters_) {
      if (FieldOf(column) < 0) continue;
      tests.emplace_back([field = FieldOf(column), filter](std::span<const ColumnBounds> fields) {
        return fields[field].has_values && filter->MayMatch(fields[field].range);
      });
    }
    return tests;
  }

  const CacheScan& scan_;
  const Partitions& partitions_;
  const Exprs conditions_;
  std::vector<ColumnFilter> filters_;
  const EvalContext& context_;
  Counters& counters_;
  const bool counts_rows_;  // The stream counts its rows for the Filter above instead.
  std::vector<size_t> kept_;
  std::vector<std::vector<const CachedBatch*>> morsels_;
  PerLane<RowFilter> lanes_;
};

}  // namespace

StatusOr<Pipeline> StartCacheScan(Execution& execution, const Plan& plan, const Demand& demand, const Plan* filter) {
  const CacheScan& scan = *plan.As<CacheScan>();
  auto source = std::make_shared<CacheSource>(scan, std::get<Partitions>(execution.task().inputs.at(scan.input)),
                                              filter ? Conjuncts(filter->As<Filter>()->condition) : Exprs(), demand,
                                              execution.eval(), execution.counters(plan), filter != nullptr);
  return Pipeline::From(std::move(source), demand.Among(scan.output), &execution.counters(filter ? *filter : plan));
}

}  // namespace hearth
