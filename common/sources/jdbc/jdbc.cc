#include "common/sources/jdbc/jdbc.h"

namespace hearth {
namespace {

class Jdbc final : public Format {
 public:
  StatusOr<SourcePtr> OpenSource(const SourceSpec& spec, const SourceContext& context) const override {
    return jdbc::OpenTable(spec, context);
  }
  StatusOr<int64_t> ReadSplit(const ScanJob& job, const Split& split, const EvalContext& context,
                              const Cancellation& cancellation, const BatchConsumer& consume) const override {
    return jdbc::ReadPartition(job, split, context, cancellation, consume);
  }
  StatusOr<std::unique_ptr<PendingWrite>> BeginWrite(const WriteRequest& request, const SourceContext&) const override {
    return jdbc::BeginTableWrite(request);
  }
  StatusOr<std::unique_ptr<PartitionWriter>> OpenPartitionWriter(const WriteJob& job, int32_t,
                                                                 const EvalContext& context) const override {
    return jdbc::OpenTableWriter(job, context);
  }
};

}  // namespace

const Format& JdbcFormat() {
  static const Jdbc kFormat;
  return kFormat;
}

}  // namespace hearth
