#include "common/memory/machine.h"

#include "worker/daemon/worker.h"

namespace hearth {

int DefaultWorkerCores() { return UsableCores(); }
// The rest is for what is not counted: code, stacks, network buffers and the allocator's slack.
int64_t DefaultWorkerMemory() { return UsableMemory() / 4 * 3; }

}  // namespace hearth
