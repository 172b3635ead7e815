#pragma once

#include "common/sources/source.h"
#include "common/sources/split.h"
#include "common/sources/writer.h"

namespace hearth {

// A kind of source. Its methods stand behind the functions of the same names, which choose it by the `format` of a
// spec or job and turn its exceptions into errors. Stateless, so any thread may call it.
class Format {
 public:
  virtual ~Format() = default;
  virtual StatusOr<SourcePtr> OpenSource(const SourceSpec& spec, const SourceContext& context) const = 0;
  virtual StatusOr<int64_t> ReadSplit(const ScanJob& job, const Split& split, const EvalContext& context,
                                      const Cancellation& cancellation, const BatchConsumer& consume) const = 0;
  virtual StatusOr<std::unique_ptr<PendingWrite>> BeginWrite(const WriteRequest& request,
                                                             const SourceContext& context) const = 0;
  virtual StatusOr<std::unique_ptr<PartitionWriter>> OpenPartitionWriter(const WriteJob& job, int32_t partition,
                                                                         const EvalContext& context) const = 0;
};

// "jdbc".
const Format& JdbcFormat();
// "parquet", "orc", "csv", "json" and "text".
const Format& FilesFormat();

}  // namespace hearth
