#pragma once

namespace orc {
class MemoryPool;
}

namespace hearth {

// Allocates within the process's memory budget, and throws as ChargeMemory does.
orc::MemoryPool& CountedOrcPool();

}  // namespace hearth
