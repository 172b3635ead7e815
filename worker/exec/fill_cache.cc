#include "worker/exec/fill_cache.h"

#include <algorithm>
#include <bit>
#include <map>
#include <mutex>
#include <utility>

#include "common/column/compare.h"
#include "common/column/reshape.h"
#include "common/encoding/column_encoder.h"
#include "common/simd/kernels.h"
#include "worker/cache/partition.h"

namespace hearth {
namespace {

constexpr size_t kMostBatchBytes = 16 << 20;

// Cuts rows that arrive in any portions into batches of one size.
class Rebatcher {
 public:
  using Consumer = std::function<Status(const Batch&)>;
  Rebatcher(size_t batch_rows, Consumer consume) : batch_rows_(batch_rows), consume_(std::move(consume)) {}

  Status Add(const Batch& batch) {
    const size_t row_bytes = FlatBytes(batch) / batch.rows + 1;
    for (size_t begin = 0; begin < batch.rows;) {
      const size_t count =
          std::min({batch.rows - begin, batch_rows_ - rows_, (kMostBatchBytes - bytes_) / row_bytes + 1});
      pending_.push_back(Slice(batch, begin, count));
      begin += count;
      rows_ += count;
      bytes_ += count * row_bytes;
      if (rows_ == batch_rows_ || bytes_ >= kMostBatchBytes) HEARTH_RETURN_IF_ERROR(Flush());
    }
    return OkStatus();
  }

  Status Flush() { return rows_ > 0 ? consume_(TakeRest()) : OkStatus(); }
  size_t pending_rows() const { return rows_; }
  size_t pending_bytes() const { return bytes_; }

  Batch TakeRest() {
    rows_ = bytes_ = 0;
    return Concatenate(std::exchange(pending_, {}));
  }

 private:
  size_t batch_rows_;
  Consumer consume_;
  std::vector<Batch> pending_;
  size_t rows_ = 0;
  size_t bytes_ = 0;
};

void DescribeValues(const Type& type, const ColumnPtr& column, const ColumnBounds& bounds, CachedColumnReport& report) {
  const Buffer nulls = CombinedNulls({&column, 1});
  if (nulls) report.nulls += Simd().count_mask(nulls.data(), column->size);
  const bool is_integer = type.storage() == Storage::kInteger;
  report.raw_bytes += is_integer ? column->size * type.range().Width() : FlatBytes(*column);
  if (!bounds.has_values) return;
  if (is_integer || type.IsReal()) {
    const auto value_at = [&](Int128 position) {
      const auto bits = static_cast<int64_t>(position);
      return is_integer ? Value::Integer(position)
                        : Value::Real(std::bit_cast<double>(bits < 0 ? bits ^ INT64_MAX : bits));
    };
    if (const Value min = value_at(bounds.range.min); report.min.is_null() || min < report.min) report.min = min;
    report.max = std::max(report.max, value_at(bounds.range.max));
  }
  const Array<uint64_t> hashes = HashRows({&column, 1}, column->size);
  for (size_t i = 0; i < column->size; ++i) {
    if (!nulls || !nulls.data()[i]) report.distinct.Add(hashes[i]);
  }
}

class Filler : public CacheFillSink {
 public:
  Filler(CacheStore& store, CacheKey key, Schema schema, CacheOptions options, std::vector<int32_t> ids)
      : store_(store), key_(key), schema_(std::move(schema)), options_(options), ids_(std::move(ids)) {
    for (const Field& field : schema_) encoders_.emplace_back(field.type, options.compressed);
  }

  StatusOr<std::unique_ptr<MorselWriter>> Open(const Morsel& morsel) override {
    const std::lock_guard lock(mutex_);
    return std::make_unique<Writer>(*this, morsels_[morsel.position.partition][morsel.index], lanes_[morsel.lane]);
  }

  Status Finish() override {
    std::vector<CachedPartition> partitions;
    for (auto& [id, morsels] : morsels_) {
      HEARTH_ASSIGN_OR_RETURN(std::vector<CachedBatch> batches, JoinMorsels(morsels));
      if (!batches.empty()) partitions.push_back({ids_.empty() ? id : ids_.at(id), std::move(batches)});
    }
    report_.columns.resize(schema_.size());
    const auto shared_bytes = std::make_shared<int64_t>();
    for (size_t i = 0; i < schema_.size(); ++i) {
      *shared_bytes += report_.columns[i].stored_bytes = encoders_[i].Finish();
      for (const auto& [lane, reports] : lanes_) {
        if (!reports.empty()) report_.columns[i].Merge(reports[i]);
      }
    }
    for (CachedPartition& partition : partitions) {
      partition.shared_bytes = shared_bytes;
      Publish(std::move(partition));
    }
    return OkStatus();
  }

  const CacheFillReport& report() const override { return report_; }

 private:
  using Reports = std::vector<CachedColumnReport>;
  struct MorselBatches {
    std::vector<CachedBatch> batches;
    Batch rest;  // The rows of a morsel too small for a batch, which wait for their neighbours.
  };

  class Writer : public MorselWriter {
   public:
    Writer(Filler& filler, MorselBatches& out, Reports& reports)
        : filler_(filler), out_(out), rebatcher_(filler.EncodingInto(out.batches, reports)) {}

    StatusOr<bool> Write(Batch batch) override {
      HEARTH_RETURN_IF_ERROR(rebatcher_.Add(batch));
      return true;
    }

    Status Close() override {
      constexpr size_t kMostWaitingBytes = 64 << 20;
      const bool is_small = out_.batches.empty() && rebatcher_.pending_rows() > 0 &&
                            2 * rebatcher_.pending_rows() <= filler_.options_.batch_rows;
      if (!is_small || (filler_.waiting_bytes_ += rebatcher_.pending_bytes()) > kMostWaitingBytes)
        return rebatcher_.Flush();
      out_.rest = Compact(rebatcher_.TakeRest());
      return OkStatus();
    }

   private:
    Filler& filler_;
    MorselBatches& out_;
    Rebatcher rebatcher_;
  };

  Rebatcher EncodingInto(std::vector<CachedBatch>& batches, Reports& reports) {
    return Rebatcher(options_.batch_rows, [this, &batches, &reports](const Batch& batch) {
      HEARTH_ASSIGN_OR_RETURN(batches.emplace_back(), Encode(batch, reports));
      return OkStatus();
    });
  }

  StatusOr<CachedBatch> Encode(const Batch& batch, Reports& reports) {
    reports.resize(schema_.size());
    CachedBatch cached{.rows = batch.rows};
    std::vector<Buffer> buffers;
    for (size_t i = 0; i < schema_.size(); ++i) {
      ByteWriter bytes;
      cached.columns.push_back(encoders_[i].Encode(batch.columns[i], bytes));
      cached.bounds.push_back(BoundsOf(batch.columns[i]));
      buffers.push_back(bytes.Finish());
      DescribeValues(schema_[i].type, batch.columns[i], cached.bounds[i], reports[i]);
      reports[i].stored_bytes += buffers[i].size();
      ++reports[i].encodings[std::string(cached.columns[i]->name())];
    }
    HEARTH_ASSIGN_OR_RETURN(cached.block, store_.residency().Admit(std::move(buffers), options_.in_memory));
    for (size_t i = 0; i < schema_.size(); ++i) cached.addresses.push_back(cached.block->AddressOf(i));
    return cached;
  }

  StatusOr<std::vector<CachedBatch>> JoinMorsels(std::map<size_t, MorselBatches>& morsels) {
    std::vector<CachedBatch> batches;
    Rebatcher small_ones = EncodingInto(batches, lanes_[0]);
    for (auto& [index, morsel] : morsels) {
      if (morsel.rest.rows > 0) HEARTH_RETURN_IF_ERROR(small_ones.Add(std::exchange(morsel.rest, {})));
      if (!morsel.batches.empty()) HEARTH_RETURN_IF_ERROR(small_ones.Flush());
      std::ranges::move(morsel.batches, std::back_inserter(batches));
    }
    HEARTH_RETURN_IF_ERROR(small_ones.Flush());
    return batches;
  }

  void Publish(CachedPartition partition) {
    CachedPartitionReport& report = report_.partitions.emplace_back(partition.id);
    report.batches = partition.batches.size();
    for (const CachedBatch& batch : partition.batches) {
      report.rows += batch.rows;
      report.stored_bytes += batch.block->bytes();
    }
    report.slot = store_.Put(key_, std::make_shared<const CachedPartition>(std::move(partition)));
  }

  CacheStore& store_;
  const CacheKey key_;
  const Schema schema_;
  const CacheOptions options_;
  const std::vector<int32_t> ids_;
  std::vector<ColumnEncoder> encoders_;
  std::atomic<size_t> waiting_bytes_ = 0;
  std::mutex mutex_;
  std::map<int32_t, std::map<size_t, MorselBatches>> morsels_;  // By partition.
  std::map<int, Reports> lanes_;
  CacheFillReport report_;
};

}  // namespace

std::unique_ptr<CacheFillSink> CacheFillSink::Make(CacheStore& store, CacheKey key, Schema schema, CacheOptions options,
                                                   std::vector<int32_t> ids) {
  return std::make_unique<Filler>(store, key, std::move(schema), options, std::move(ids));
}

}  // namespace hearth
