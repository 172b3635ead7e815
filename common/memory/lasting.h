#pragma once

#include "common/memory/buffer.h"

namespace hearth {

// As Buffer::Allocate, for bytes that stay for long and are read again and again. Large ones lie in huge pages, apart
// from short-lived allocations, and go straight back to the system when freed. Thread-safe.
Buffer AllocateLasting(size_t bytes);

// Gives the system back what the calling thread has freed and the allocators still hold.
void ReturnFreeMemory();

// What the process has in memory that no file backs, counted or not.
int64_t ResidentBytes();

}  // namespace hearth
