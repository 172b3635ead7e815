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
// Counts the bytes, also for the query that this thread works for. Throws std::bad_alloc, and counts nothing, if that
// query has to stop, or if the limit is passed even after reclaiming and no other query holds more.
void ChargeMemory(size_t bytes);
// Counts the bytes whatever the limit, for code that would not survive a refusal.
void OverdrawMemory(size_t bytes) noexcept;
// For bytes that this thread's query was charged.
void ReleaseMemory(size_t bytes) noexcept;

// What this thread has charged to its queries, less what it has released. Of meaning only as a difference.
int64_t ChargedOnThisThread();

// Who is charged on this thread, for memory that may outlive its query or be freed by another.
uint64_t CurrentPayer();
void ReleaseMemory(size_t bytes, uint64_t payer) noexcept;

}  // namespace hearth
