#include "common/sources/range.h"

#include <algorithm>

#include "common/base/shared_errors.h"
#include "common/sources/payload.h"

namespace hearth {
namespace {

constexpr int kMaxPartitions = 1'000'000;
constexpr int64_t kMinSplitRows = 32 * kBatchRows;
constexpr int64_t kMaxSplits = 4096;

class RangeSource : public Source {
 public:
  RangeSource(int64_t start, int64_t end, int64_t step, std::optional<int> partitions)
      : start_(start), end_(end), step_(step), partitions_(partitions) {
    rows_ = std::max<Int128>(0, (Int128{end} - start + step - (step > 0 ? 1 : -1)) / step);
  }

  const Schema& schema() const override { return schema_; }
  std::string Identity() const override { return Describe(); }
  std::string Describe() const override {
    return absl::StrCat("range (", start_, ", ", end_, ", step=", step_,
                        partitions_ ? absl::StrCat(", splits=", *partitions_) : "", ")");
  }
  std::vector<std::string> Locations() const override { return {}; }

  Statistics EstimateStatistics() const override {
    const auto rows = static_cast<double>(rows_);
    ColumnStatistics id{.distinct = rows, .nulls = 0, .average_bytes = sizeof(int64_t)};
    if (rows_ > 0) {
      id.min = Value::Integer(std::min(start_, ValueAt(rows_ - 1)));
      id.max = Value::Integer(std::max(start_, ValueAt(rows_ - 1)));
    }
    return {.rows = rows, .bytes = rows * sizeof(int64_t), .exact_rows = true, .columns = {id}};
  }

  StatusOr<PlannedScan> PlanScan(const ScanRequest& request, const SourceContext& context) const override {
    ScanJob job{.format = std::string(kRangeFormat),
                .schema = Schema(request.fields.size(), schema_[0]),
                .partitions = partitions_.value_or(std::max(context.cores, 1))};
    const Int128 split_rows = std::max<Int128>(kMinSplitRows, rows_ / kMaxSplits);
    for (int32_t partition = 0; partition < job.partitions; ++partition) {
      const Int128 end = rows_ * (partition + 1) / job.partitions;
      for (Int128 row = rows_ * partition / job.partitions; row < end; row += split_rows) {
        const auto rows = static_cast<int64_t>(std::min(split_rows, end - row));
        job.splits.push_back(
            {partition, PayloadWriter().AddInt(ValueAt(row)).AddInt(step_).AddInt(rows).Finish(), rows});
      }
    }
    return PlannedScan{.job = std::move(job), .version = ""};
  }

 private:
  int64_t ValueAt(Int128 row) const { return static_cast<int64_t>(start_ + row * step_); }

  int64_t start_;
  int64_t end_;
  int64_t step_;
  std::optional<int> partitions_;
  Int128 rows_;
  Schema schema_ = {{"id", TypeId::kLong, false}};
};

ColumnPtr MakeSequence(Int128 first, int64_t step, size_t rows) {
  const Int128 last = first + Int128{step} * (rows - 1);
  const Range range{std::min(first, last), std::max(first, last)};
  Buffer data = Buffer::Allocate(rows * range.Width());
  VisitWidth(range.Width(), [&]<typename T>(T) {
    T* values = data.data<T>();
    auto value = static_cast<uint64_t>(first);
    for (size_t i = 0; i < rows; ++i, value += step) values[i] = static_cast<T>(value);
  });
  return MakeIntegers(rows, range.Width(), range, std::move(data));
}

}  // namespace

StatusOr<SourcePtr> OpenRange(int64_t start, int64_t end, int64_t step, std::optional<int> partitions) {
  if (step == 0) return SqlError(kIllegalParameter, "The step of a range cannot be 0.");
  if (partitions && (*partitions < 1 || *partitions > kMaxPartitions)) {
    return SqlError(kIllegalParameter, "A range has from 1 to {} partitions, not {}.", kMaxPartitions, *partitions);
  }
  return std::make_shared<RangeSource>(start, end, step, partitions);
}

StatusOr<int64_t> ReadRangeSplit(const ScanJob& job, const Split& split, const Cancellation& cancellation,
                                 const BatchConsumer& consume) {
  PayloadReader payload(split.payload);
  const int64_t first = payload.ReadInt();
  const int64_t step = payload.ReadInt();
  const int64_t rows = payload.ReadInt();
  HEARTH_RETURN_IF_ERROR(payload.status());
  for (int64_t row = 0; row < rows; row += kBatchRows) {
    HEARTH_RETURN_IF_ERROR(cancellation.Check());
    Batch batch{.rows = std::min<size_t>(kBatchRows, rows - row)};
    if (!job.schema.empty()) {
      batch.columns.assign(job.schema.size(), MakeSequence(first + Int128{step} * row, step, batch.rows));
    }
    HEARTH_ASSIGN_OR_RETURN(const bool more, consume(std::move(batch)));
    if (!more) break;
  }
  return 0;
}

}  // namespace hearth
