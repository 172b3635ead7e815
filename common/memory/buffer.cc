#include "common/memory/buffer.h"

#include <sys/mman.h>

#include <new>

#include "common/memory/budget.h"

namespace hearth {
namespace {

constexpr size_t kAlignment = 64, kHugePage = 2 << 20;

// Large tables are read at random, and with small pages each read would also miss the cache of addresses.
void AskForHugePages(uint8_t* data, size_t bytes) {
  const size_t skipped = -reinterpret_cast<uintptr_t>(data) % kHugePage;
  madvise(data + skipped, (bytes - skipped) / kHugePage * kHugePage, MADV_HUGEPAGE);
}

// Puts the payload behind shared_ptr's control block, so that a buffer is one allocation.
template <typename T>
struct TrailingAllocator {
  using value_type = T;
  size_t bytes;
  uint8_t** payload;
  uint64_t payer;

  TrailingAllocator(size_t bytes, uint8_t** payload) : bytes(bytes), payload(payload), payer(CurrentPayer()) {}
  template <typename U>
  TrailingAllocator(const TrailingAllocator<U>& other)
      : bytes(other.bytes), payload(other.payload), payer(other.payer) {}

  T* allocate(size_t) {
    ChargeMemory(bytes);
    void* block = ::operator new(sizeof(T) + kAlignment + bytes + Buffer::kPadding, std::nothrow);
    if (block == nullptr) {
      ReleaseMemory(bytes);
      throw std::bad_alloc();
    }
    uint8_t* after = static_cast<uint8_t*>(block) + sizeof(T);
    *payload = after + (-reinterpret_cast<uintptr_t>(after) % kAlignment);
    return static_cast<T*>(block);
  }
  void deallocate(T* block, size_t) {
    ReleaseMemory(bytes, payer);
    ::operator delete(block);
  }
};

}  // namespace

Buffer Buffer::Allocate(size_t bytes) {
  uint8_t* payload = nullptr;
  std::shared_ptr<uint8_t> owner = std::allocate_shared<uint8_t>(TrailingAllocator<uint8_t>(bytes, &payload));
  if (bytes >= 2 * kHugePage) AskForHugePages(payload, bytes);
  return Adopt(std::shared_ptr<uint8_t>(std::move(owner), payload), bytes);
}

Buffer Buffer::Adopt(std::shared_ptr<uint8_t> data, size_t bytes) {
  Buffer buffer;
  buffer.data_ = std::move(data);
  buffer.size_ = bytes;
  return buffer;
}

Buffer Buffer::Filled(size_t bytes, uint8_t byte) {
  Buffer buffer = Allocate(bytes);
  std::memset(buffer.data(), byte, bytes);
  return buffer;
}

Buffer Buffer::CopyOf(const void* data, size_t bytes) {
  Buffer buffer = Allocate(bytes);
  if (bytes > 0) std::memcpy(buffer.data(), data, bytes);
  return buffer;
}

Buffer Buffer::Slice(size_t offset, size_t bytes) const {
  Buffer slice;
  slice.data_ = std::shared_ptr<uint8_t>(data_, data_.get() + offset);
  slice.size_ = bytes;
  return slice;
}

}  // namespace hearth
