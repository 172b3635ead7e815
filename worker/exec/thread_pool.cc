#include "worker/exec/thread_pool.h"

#include <pthread.h>

#include <algorithm>
#include <chrono>
#include <condition_variable>
#include <list>
#include <mutex>
#include <system_error>
#include <utility>
#include <vector>

#include "common/memory/lasting.h"

namespace hearth {
namespace {

Status RunItem(const ThreadPool::Work& work, size_t item, int lane) {
  try {
    return work(item, lane);
  } catch (...) {
    return CurrentExceptionToStatus();
  }
}

// A thread with the stack that the deepest plans and expressions need. Joins when destroyed.
class Thread {
 public:
  explicit Thread(std::function<void()> body) : body_(std::move(body)) {
    constexpr size_t kStackBytes = 64 << 20;
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, kStackBytes);
    const auto start = [](void* self) -> void* {
      static_cast<Thread*>(self)->body_();
      return nullptr;
    };
    const int error = pthread_create(&thread_, &attributes, start, this);
    pthread_attr_destroy(&attributes);
    if (error != 0) throw std::system_error(error, std::generic_category(), "Cannot start a thread");
  }
  Thread(const Thread&) = delete;
  ~Thread() { pthread_join(thread_, nullptr); }

 private:
  std::function<void()> body_;
  pthread_t thread_;
};

}  // namespace

// A lane is the right to use one core. The thread that submits a job takes a lane too if one is free, so a small job
// wakes nobody.
class ThreadPool::Impl {
 public:
  explicit Impl(int lanes) : lanes_(lanes) {
    for (int lane = lanes; lane-- > 0;) {
      free_lanes_.push_back(lane);
      threads_.emplace_back([this] { Serve(); });
    }
  }

  ~Impl() {
    {
      const std::lock_guard lock(mutex_);
      stopping_ = true;
    }
    has_work_.notify_all();
    threads_.clear();
  }

  int lanes() const { return lanes_; }

  Status ForEach(size_t count, const Work& work) {
    if (count == 0) return OkStatus();
    Job job{work, count};
    std::unique_lock lock(mutex_);
    jobs_.push_back(&job);
    // Even if this thread does it all, the others must start timing the next idle spell.
    if (std::exchange(dormant_, false)) has_work_.notify_all();
    for (size_t i = 1; i < std::min(count, free_lanes_.size()); ++i) has_work_.notify_one();
    while (job.next < job.count && jobs_.front() == &job && !free_lanes_.empty()) RunNext(lock);
    if (HasWork()) has_work_.notify_one();
    job.finished.wait(lock, [&] { return job.next == job.count && job.running == 0; });
    return job.status;
  }

 private:
  struct Job {
    const Work& work;
    size_t count;
    size_t next = 0;
    int running = 0;
    Status status;
    std::condition_variable finished;
  };

  bool HasWork() const { return !jobs_.empty() && !free_lanes_.empty(); }

  // Runs items as they come, and returns free memory once the pool has been idle for a while.
  void Serve() {
    constexpr auto kIdle = std::chrono::milliseconds(500);
    uint64_t returned_at = -1;
    std::unique_lock lock(mutex_);
    while (true) {
      const auto called = [this] { return stopping_ || HasWork(); };
      if (returned_at == items_started_ && !called()) {
        dormant_ = true;
        has_work_.wait(lock);
      }
      if (const uint64_t before = items_started_; !has_work_.wait_for(lock, kIdle, called)) {
        if (before != items_started_) continue;
        returned_at = before;
        lock.unlock();
        ReturnFreeMemory();
        lock.lock();
        continue;
      }
      if (stopping_) return;
      RunNext(lock);
    }
  }

  // Runs an item of the job whose turn it is.
  void RunNext(std::unique_lock<std::mutex>& lock) {
    Job& job = *jobs_.front();
    const size_t item = job.next++;
    job.next < job.count ? jobs_.splice(jobs_.end(), jobs_, jobs_.begin()) : jobs_.pop_front();
    const int lane = free_lanes_.back();
    free_lanes_.pop_back();
    ++job.running;
    ++items_started_;
    lock.unlock();
    const Status status = RunItem(job.work, item, lane);
    lock.lock();
    free_lanes_.push_back(lane);
    if (!status.ok()) {
      job.status.Update(status);
      job.next = job.count;
      jobs_.remove(&job);
    }
    if (--job.running == 0 && job.next == job.count) job.finished.notify_one();
  }

  const int lanes_;
  std::mutex mutex_;
  std::condition_variable has_work_;
  std::list<Job*> jobs_;  // Those with items that have not started.
  std::vector<int> free_lanes_;
  uint64_t items_started_ = 0;
  bool dormant_ = false;
  bool stopping_ = false;
  std::list<Thread> threads_;
};

ThreadPool::ThreadPool(int threads) : impl_(std::make_unique<Impl>(std::clamp(threads, 1, kMaxLanes))) {}
ThreadPool::~ThreadPool() = default;

int ThreadPool::threads() const { return impl_->lanes(); }

Status ThreadPool::ForEach(size_t count, const Work& work) { return impl_->ForEach(count, work); }

Status ThreadPool::ForEachBlocking(size_t count, const Work& work) {
  const size_t lanes = std::min<size_t>({count, 2 * static_cast<size_t>(threads()), kMaxLanes});
  return count == 0 ? OkStatus() : Impl(lanes).ForEach(count, work);
}

}  // namespace hearth
