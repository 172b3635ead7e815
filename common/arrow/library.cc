#include "common/arrow/library.h"

#include <cstring>
#include <utility>

#include "arrow/memory_pool.h"
#include "common/memory/budget.h"

namespace hearth {
namespace {

// Arrow's hash tables are left with a bad pointer when an allocation fails, and a Parquet writer reads its own as it is
// destroyed. Those are smaller than this. The query stops at its next batch instead.
constexpr int64_t kLargestNeverRefused = 16 << 20;

// Shares the process's allocator, so that what Arrow frees can hold columns next.
class BudgetPool : public arrow::MemoryPool {
 public:
  arrow::Status Allocate(int64_t size, int64_t alignment, uint8_t** out) override {
    if (size < 0) return arrow::Status::Invalid("A size is negative.");
    try {
      ChargeMemory(size);
    } catch (const std::bad_alloc&) {
      if (size > kLargestNeverRefused) {
        return arrow::Status::OutOfMemory("The memory budget has no room for ", size, " more bytes.");
      }
      OverdrawMemory(size);
    }
    *out = static_cast<uint8_t*>(operator new(size, std::align_val_t(alignment), std::nothrow));
    if (*out != nullptr) return arrow::Status::OK();
    ReleaseMemory(size);
    return arrow::Status::OutOfMemory("The system has no room for ", size, " more bytes.");
  }
  arrow::Status Reallocate(int64_t old_size, int64_t new_size, int64_t alignment, uint8_t** pointer) override {
    uint8_t* moved = nullptr;
    ARROW_RETURN_NOT_OK(Allocate(new_size, alignment, &moved));
    std::memcpy(moved, *pointer, std::min(old_size, new_size));
    Free(std::exchange(*pointer, moved), old_size, alignment);
    return arrow::Status::OK();
  }
  void Free(uint8_t* buffer, int64_t size, int64_t alignment) override {
    operator delete(buffer, std::align_val_t(alignment));
    ReleaseMemory(size);
  }
  int64_t bytes_allocated() const override { return MemoryInUse(); }
  // Not counted.
  int64_t total_bytes_allocated() const override { return -1; }
  int64_t num_allocations() const override { return -1; }
  std::string backend_name() const override { return "hearth"; }
};

}  // namespace

arrow::MemoryPool* CountedPool() {
  static auto* const pool = new BudgetPool;
  return pool;
}

Status FromArrow(const arrow::Status& status) {
  if (status.ok()) return OkStatus();
  return SqlError(status.IsOutOfMemory() ? kOutOfMemory : kDataError, "{}", status.ToStringWithoutContextLines());
}

}  // namespace hearth
