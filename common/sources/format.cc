#include "common/sources/format.h"

#include "common/arrow/errors.h"
#include "common/sources/range.h"

namespace hearth {
namespace {

const Format& FormatNamed(std::string_view name) { return name == "jdbc" ? JdbcFormat() : FilesFormat(); }

}  // namespace

StatusOr<SourcePtr> OpenSource(const SourceSpec& spec, const SourceContext& context) {
  return Guarded([&] { return FormatNamed(spec.format).OpenSource(spec, context); });
}

StatusOr<int64_t> ReadSplit(const ScanJob& job, const Split& split, const EvalContext& context,
                            const Cancellation& cancellation, const BatchConsumer& consume) {
  return Guarded([&] {
    if (job.format == kRangeFormat) return ReadRangeSplit(job, split, cancellation, consume);
    return FormatNamed(job.format).ReadSplit(job, split, context, cancellation, consume);
  });
}

StatusOr<std::unique_ptr<PendingWrite>> BeginWrite(const WriteRequest& request, const SourceContext& context) {
  return Guarded([&] { return FormatNamed(request.target.format).BeginWrite(request, context); });
}

StatusOr<std::unique_ptr<PartitionWriter>> OpenPartitionWriter(const WriteJob& job, int32_t partition,
                                                               const EvalContext& context) {
  return Guarded([&] { return FormatNamed(job.format).OpenPartitionWriter(job, partition, context); });
}

}  // namespace hearth
