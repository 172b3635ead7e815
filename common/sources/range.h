#pragma once

#include "common/sources/split.h"

namespace hearth {

// The worker's side of OpenRange.
inline constexpr std::string_view kRangeFormat = "range";
StatusOr<int64_t> ReadRangeSplit(const ScanJob& job, const Split& split, const Cancellation& cancellation,
                                 const BatchConsumer& consume);

}  // namespace hearth
