#include <algorithm>
#include <map>

#include "common/column/reshape.h"
#include "worker/exec/collect.h"
#include "worker/exec/execution.h"
#include "worker/exec/sources.h"

namespace hearth {
namespace {

// Collects rows until the first `wanted` of them are known to be in hand.
class PrefixSink : public CollectSink {
 public:
  explicit PrefixSink(size_t wanted) : wanted_(wanted) {}

  StatusOr<std::unique_ptr<MorselWriter>> Open(const Morsel& morsel) override {
    if (morsel.index > last_needed_) return nullptr;
    HEARTH_ASSIGN_OR_RETURN(auto writer, CollectSink::Open(morsel));
    return std::make_unique<Writer>(*this, morsel.index, std::move(writer));
  }

 private:
  class Writer : public MorselWriter {
   public:
    Writer(PrefixSink& sink, size_t index, std::unique_ptr<MorselWriter> rows)
        : sink_(sink), index_(index), rows_(std::move(rows)) {}

    StatusOr<bool> Write(Batch batch) override {
      const size_t count = std::min(batch.rows, sink_.wanted_);
      HEARTH_RETURN_IF_ERROR(rows_->Write(Slice(batch, 0, count)).status());
      return sink_.Count(index_, count);
    }

   private:
    PrefixSink& sink_;
    size_t index_;
    std::unique_ptr<MorselWriter> rows_;
  };

  // Returns whether that morsel's further rows may be needed.
  bool Count(size_t index, size_t rows) {
    const std::lock_guard lock(mutex_);
    if (index > last_needed_) return false;
    rows_in_morsel_[index] += rows;
    total_ += rows;
    if (total_ < wanted_) return true;
    while (total_ - rows_in_morsel_.rbegin()->second >= wanted_) {
      total_ -= rows_in_morsel_.rbegin()->second;
      rows_in_morsel_.erase(std::prev(rows_in_morsel_.end()));
    }
    last_needed_ = rows_in_morsel_.rbegin()->first;
    return index < last_needed_;
  }

  const size_t wanted_;
  std::atomic<size_t> last_needed_ = SIZE_MAX;
  std::mutex mutex_;
  std::map<size_t, size_t> rows_in_morsel_;
  size_t total_ = 0;
};

}  // namespace

StatusOr<Pipeline> StartLimit(Execution& execution, const Plan& plan, const Demand& demand) {
  const Limit& limit = *plan.As<Limit>();
  const Attributes output = demand.Among(plan.output);
  if (limit.count == 0) return Pipeline{.output = output};
  HEARTH_ASSIGN_OR_RETURN(const Pipeline input, execution.StartComputing(plan.input(), ColumnRefs(output)));
  size_t skip = limit.offset, take = limit.count.value_or(INT64_MAX);
  PrefixSink sink(limit.from_end ? SIZE_MAX : skip + take);
  HEARTH_RETURN_IF_ERROR(execution.Run(input, sink));
  HeldBatches batches = sink.TakeBatches(), kept;
  if (limit.from_end) skip = RowsIn(batches) - std::min(RowsIn(batches), take);
  for (const HeldBatch& held : batches) {
    const size_t skipped = std::min(skip, held.rows()), count = std::min(take, held.rows() - skipped);
    skip -= skipped;
    take -= count;
    if (count == held.rows()) {
      kept.push_back(held);
    } else if (count > 0) {
      HEARTH_ASSIGN_OR_RETURN(const Batch batch, held.Load());
      kept.emplace_back(held.partition(), Slice(batch, skipped, count));
    }
  }
  return Pipeline::From(MakeBatchSource(std::move(kept)), output, &execution.counters(plan));
}

}  // namespace hearth
