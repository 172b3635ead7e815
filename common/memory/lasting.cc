#include "common/memory/lasting.h"

#include <malloc.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <fstream>
#include <mutex>
#include <new>
#include <utility>

#include "common/memory/budget.h"

// Absent from programs that leave allocation to the C library.
extern "C" [[gnu::weak]] void mi_collect(bool force);
extern "C" [[gnu::weak]] void mi_thread_init();

namespace hearth {
namespace {

constexpr size_t kPage = 4096, kSmallest = 16 * kPage, kRegionBytes = 64 << 20;

// Address space that is handed out from start to end, and never used twice.
struct Region {
  explicit Region(size_t bytes) : size(bytes) {
    start = static_cast<uint8_t*>(
        mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0));
    if (start == MAP_FAILED) throw std::bad_alloc();
    madvise(start, size, MADV_HUGEPAGE);
  }
  ~Region() { munmap(start, size); }

  const size_t size;
  uint8_t* start;
  size_t used = 0;
};

}  // namespace

Buffer AllocateLasting(size_t bytes) {
  if (bytes < kSmallest) return Buffer::Allocate(bytes);
  const size_t pages = (bytes + Buffer::kPadding + kPage - 1) / kPage * kPage;
  static std::mutex mutex;
  static std::weak_ptr<Region> newest;
  std::unique_lock lock(mutex);
  std::shared_ptr<Region> region = newest.lock();
  if (!region || region->used + pages > region->size)
    newest = region = std::make_shared<Region>(std::max(pages, kRegionBytes));
  uint8_t* data = region->start + std::exchange(region->used, region->used + pages);
  lock.unlock();
  ChargeMemory(pages);
  const auto release = [region, pages, payer = CurrentPayer()](uint8_t* freed) {
    // Or the system would in time fill the hole again, to make a huge page of it.
    madvise(region->start, region->size, MADV_NOHUGEPAGE);
    madvise(freed, pages, MADV_DONTNEED);
    ReleaseMemory(pages, payer);
  };
  return Buffer::Adopt(std::shared_ptr<uint8_t>(data, release), bytes);
}

void ReturnFreeMemory() {
  if (mi_collect != nullptr) {
    mi_thread_init();  // On a thread that has never allocated, collecting would do nothing at all.
    mi_collect(/*force=*/true);
  }
  malloc_trim(0);
}

int64_t ResidentBytes() {
  int64_t mapped = 0, resident = 0, from_files = 0;
  std::ifstream("/proc/self/statm") >> mapped >> resident >> from_files;
  return (resident - from_files) * sysconf(_SC_PAGESIZE);
}

}  // namespace hearth
