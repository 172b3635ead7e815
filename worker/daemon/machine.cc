#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>

#include "worker/daemon/worker.h"

namespace hearth {
namespace {

// The numbers at the start of one of the container's control files. Both are 0 if it sets no limit.
std::pair<long long, long long> ReadLimit(const char* path) {
  long long first = 0;
  long long second = 0;
  if (const std::unique_ptr<FILE, int (*)(FILE*)> file{std::fopen(path, "re"), std::fclose}) {
    if (std::fscanf(file.get(), "%lld %lld", &first, &second) < 1) return {};
  }
  return {first, second};
}

}  // namespace

int DefaultWorkerCores() {
  cpu_set_t usable;
  const int cores = sched_getaffinity(0, sizeof(usable), &usable) == 0 ? CPU_COUNT(&usable) : 1;
  const auto [quota, period] = ReadLimit("/sys/fs/cgroup/cpu.max");
  return period > 0 ? std::clamp<int64_t>((quota + period - 1) / period, 1, cores) : cores;
}

int64_t DefaultWorkerMemory() {
  int64_t bytes = sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE);
  if (const int64_t limit = ReadLimit("/sys/fs/cgroup/memory.max").first; limit > 0) bytes = std::min(bytes, limit);
  return bytes / 4 * 3;
}

}  // namespace hearth
