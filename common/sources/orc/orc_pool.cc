#include "common/sources/orc/orc_pool.h"

#include <cstdint>
#include <new>

#include "common/memory/budget.h"
#include "orc/MemoryPool.hh"

namespace hearth {
namespace {

// The library does not say how much it frees, so this precedes each allocation.
struct Header {
  size_t bytes;
  uint64_t payer;
};

class OrcPool : public orc::MemoryPool {
 public:
  char* malloc(uint64_t size) override {
    ChargeMemory(size);
    void* start = operator new(sizeof(Header) + size, std::nothrow);
    if (start != nullptr) return reinterpret_cast<char*>(new (start) Header{size, CurrentPayer()} + 1);
    ReleaseMemory(size);
    throw std::bad_alloc();
  }

  void free(char* data) override {
    if (data == nullptr) return;
    Header* header = reinterpret_cast<Header*>(data) - 1;
    ReleaseMemory(header->bytes, header->payer);
    operator delete(header);
  }
};

}  // namespace

orc::MemoryPool& CountedOrcPool() {
  static auto* const pool = new OrcPool;
  return *pool;
}

}  // namespace hearth
