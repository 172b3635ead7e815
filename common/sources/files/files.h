#pragma once

#include "common/sources/writer.h"

namespace hearth {

// The methods of FilesFormat().

StatusOr<SourcePtr> OpenFileSource(const SourceSpec& spec, const SourceContext& context);
StatusOr<int64_t> ReadFileSplit(const ScanJob& job, const Split& split, const EvalContext& context,
                                const Cancellation& cancellation, const BatchConsumer& consume);
StatusOr<std::unique_ptr<PendingWrite>> BeginFileWrite(const WriteRequest& request, const SourceContext& context);
StatusOr<std::unique_ptr<PartitionWriter>> OpenFilePartitionWriter(const WriteJob& job, int32_t partition,
                                                                   const EvalContext& context);

}  // namespace hearth
