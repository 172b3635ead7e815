#pragma once

#include "worker/exec/execution.h"

namespace hearth {

// Makes `pipeline`, which starts with the window's partition keys and then its first sort key, drop many of the rows
// whose rank `demand` has no use for. The rows that it wants keep their ranks, and no other row gets such a rank.
void AppendRankCutoff(const Execution& execution, const Window& window, const Demand& demand, Pipeline& pipeline);

}  // namespace hearth
