#pragma once

#include "common/sources/format.h"

namespace hearth::jdbc {

// The methods of JdbcFormat().

StatusOr<SourcePtr> OpenTable(const SourceSpec& spec, const SourceContext& context);
StatusOr<int64_t> ReadPartition(const ScanJob& job, const Split& split, const EvalContext& context,
                                const Cancellation& cancellation, const BatchConsumer& consume);
StatusOr<std::unique_ptr<PendingWrite>> BeginTableWrite(const WriteRequest& request);
StatusOr<std::unique_ptr<PartitionWriter>> OpenTableWriter(const WriteJob& job, const EvalContext& context);

}  // namespace hearth::jdbc
