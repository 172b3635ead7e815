#include "common/sources/files/nesting.h"

#include <pthread.h>

#include "common/arrow/errors.h"

namespace hearth {
namespace {

constexpr size_t kStackBytes = 512 << 20;
constexpr int kMaxDepth = 200;

}  // namespace

Status RunOnDeepStack(const std::function<Status()>& work) {
  Status status;
  auto run = [&] { status = Guarded(work); };
  const auto start = [](void* closure) -> void* {
    (*static_cast<decltype(run)*>(closure))();
    return nullptr;
  };
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, kStackBytes);
  pthread_t thread;
  const int error = pthread_create(&thread, &attributes, start, &run);
  pthread_attr_destroy(&attributes);
  if (error != 0) return SqlError(kOutOfMemory, "No thread could be started to read a file's schema.");
  pthread_join(thread, nullptr);
  return status;
}

Status CheckNesting(int depth) {
  return depth > kMaxDepth ? SqlError(kDataError, "Its types nest more than {} deep.", kMaxDepth) : OkStatus();
}

}  // namespace hearth
