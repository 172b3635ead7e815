#include "master/connect/request_threads.h"

#include <algorithm>
#include <utility>

#include "common/memory/lasting.h"
#include "master/engine/admission.h"

namespace hearth::connect {
namespace {

constexpr size_t kStackBytes = size_t{256} << 20;  // Address space; only the pages in use take memory.
// A query that waits for its turn holds a thread, and those that run must still get theirs.
constexpr size_t kMaxThreads = Admission::kMostWaiting + Admission::kMostRunning + 256;
constexpr auto kLongestIdle = std::chrono::seconds(30);
constexpr auto kTidyInterval = std::chrono::seconds(5);

}  // namespace

RequestThreads::~RequestThreads() {
  {
    const std::lock_guard lock(mutex_);
    stopping_ = true;
    for (std::condition_variable* wake : idle_) wake->notify_one();
    idle_.clear();
  }
  for (const pthread_t thread : threads_) pthread_join(thread, nullptr);
  if (retired_) pthread_join(*retired_, nullptr);
}

void RequestThreads::Run(std::move_only_function<void()> job) {
  const std::lock_guard lock(mutex_);
  jobs_.push_back(std::move(job));
  if (!idle_.empty()) {
    idle_.back()->notify_one();
    idle_.pop_back();
  } else if (threads_.size() < kMaxThreads && !stopping_) {
    StartThread();
  }
}

void RequestThreads::StartThread() {
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, kStackBytes);
  const auto work = [](void* self) -> void* {
    static_cast<RequestThreads*>(self)->Work();
    return nullptr;
  };
  // If the system has no more threads to give, the job waits for a running one.
  if (pthread_t thread; pthread_create(&thread, &attributes, work, this) == 0) threads_.push_back(thread);
  pthread_attr_destroy(&attributes);
}

void RequestThreads::Work() {
  std::condition_variable wake;
  auto tidied = std::chrono::steady_clock::now();
  std::unique_lock lock(mutex_);
  while (!jobs_.empty() || !stopping_) {
    if (jobs_.empty()) {
      idle_.push_back(&wake);
      const bool timed_out = wake.wait_for(lock, kLongestIdle) == std::cv_status::timeout;
      std::erase(idle_, &wake);
      if (!timed_out || !jobs_.empty() || stopping_) continue;
      std::erase(threads_, pthread_self());
      const std::optional<pthread_t> earlier = std::exchange(retired_, pthread_self());
      lock.unlock();
      if (earlier) pthread_join(*earlier, nullptr);
      return;
    }
    std::move_only_function<void()> job = std::move(jobs_.front());
    jobs_.pop_front();
    lock.unlock();
    job();
    job = nullptr;
    // Responses are freed on gRPC's threads, but only the thread that allocated them can give their pages back.
    if (const auto now = std::chrono::steady_clock::now(); now - tidied > kTidyInterval) {
      ReturnFreeMemory();
      tidied = now;
    }
    lock.lock();
  }
}

}  // namespace hearth::connect
