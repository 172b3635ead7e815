#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>

namespace hearth {

// The process's count of large allocations. All functions are thread-safe.

// Sets the limit, which starts unlimited. Past it, `reclaim` is asked to free that many bytes.
void SetMemoryLimit(int64_t bytes, std::function<void(int64_t bytes)> reclaim = nullptr);
int64_t MemoryLimit();
// Off by at most a megabyte for each thread.
int64_t MemoryInUse();
// Throws std::bad_alloc, and counts nothing, if the limit is passed even after reclaiming.
void ChargeMemory(size_t bytes);
void ReleaseMemory(size_t bytes) noexcept;

}  // namespace hearth
