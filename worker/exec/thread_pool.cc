#include "worker/exec/thread_pool.h"

#include <pthread.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <condition_variable>
#include <list>
#include <mutex>
#include <new>
#include <system_error>
#include <utility>
#include <vector>

#include "common/memory/lasting.h"
#include "common/memory/query_scope.h"

namespace hearth {
namespace {

using Clock = std::chrono::steady_clock;

// Jobs take turns in steps of this time. Shorter ones would keep pushing each other's tables out of the caches.
constexpr Clock::duration kSlice = std::chrono::milliseconds(5);
// How far a job may be ahead of or behind its fair share, so that none starves for what happened long ago.
constexpr Clock::duration kMostLead = 4 * kSlice;
// How soon a thread that waits for a core notices that its query has to stop.
constexpr Clock::duration kStopCheck = std::chrono::milliseconds(50);

Status RunItem(const ThreadPool::Work& work, QueryOwner owner, size_t item, int lane) {
  const QueryScope scope(owner);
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

// A free core goes to the job that has had least time. The thread that submits a job runs its items too, so a small job
// wakes nobody, and every job has a thread even when all of the pool's are paused within items.
class ThreadPool::Impl {
 public:
  explicit Impl(int cores) : cores_(cores), free_cores_(cores) {
    for (int i = 0; i < cores; ++i) AddThread();
  }

  ~Impl() {
    {
      const std::lock_guard lock(mutex_);
      stopping_ = true;
    }
    has_work_.notify_all();
    threads_.clear();
  }

  int cores() const { return cores_; }

  Status ForEach(size_t count, const Work& work) {
    if (count == 0) return OkStatus();
    Job job{work, count, QueryScope::Current()};
    for (int lane = std::min<size_t>(count, cores_); lane-- > 0;) job.free_lanes.push_back(lane);
    std::unique_lock lock(mutex_);
    job.served = fair_share_;
    jobs_.push_back(&job);
    contended_ = jobs_.size() > 1;
    // Even if this thread does it all, the others must start timing the next idle spell.
    if (std::exchange(dormant_, false)) has_work_.notify_all();
    for (int i = 1; i < std::min<int>(job.free_lanes.size(), free_cores_); ++i) has_work_.notify_one();
    while (!job.finished()) {
      if (NextJob() == &job && job.paused == 0) {
        job.submitter_idle = false;
        RunNext(job, lock);
        job.submitter_idle = true;
        continue;
      }
      WakeNext();
      job.changed.wait_for(lock, kStopCheck);
      if (job.owner.stopped()) job.Fail(job.owner.Check());
    }
    std::erase(jobs_, &job);
    contended_ = jobs_.size() > 1;
    WakeNext();
    return job.status;
  }

  static void Checkpoint() {
    Turn* const turn = current_turn;
    if (turn && turn->pool.contended_.load(std::memory_order_relaxed) && Clock::now() - turn->start > kSlice / 4) {
      turn->pool.OfferCore(*turn);
    }
    // Whoever runs the query replaces this error with the reason.
    if (turn ? turn->job.stopped() : QueryScope::Current().stopped()) throw std::bad_alloc();
  }

 private:
  struct Job {
    const Work& work;
    const size_t count;
    const QueryOwner owner;
    std::atomic<bool> failed = false;
    std::vector<int> free_lanes;
    size_t next = 0;
    int under_way = 0;
    int paused = 0;  // Of those under way.
    bool submitter_idle = true;
    Clock::duration served{};
    Status status;
    std::condition_variable changed;

    int64_t slices() const { return served / kSlice; }
    bool finished() const { return next == count && under_way == 0; }
    bool stopped() const { return failed.load(std::memory_order_relaxed) || owner.stopped(); }
    void Fail(const Status& error) {
      status.Update(error);
      next = count;
      failed = true;
    }
  };

  // An item's present use of a core.
  struct Turn {
    Impl& pool;
    Job& job;
    Clock::time_point start = Clock::now();
  };

  void AddThread() {
    threads_.emplace_back([this] { Serve(); });
  }

  // Of the jobs that could use a core, the oldest of those that have had least.
  Job* Neediest() const {
    Job* neediest = nullptr;
    for (Job* job : jobs_) {
      const bool can_start =
          job->next < job->count && !job->free_lanes.empty() && (idle_threads_ > 0 || job->submitter_idle);
      if ((job->paused > 0 || can_start) && (!neediest || job->slices() < neediest->slices())) neediest = job;
    }
    return neediest;
  }

  Job* NextJob() const { return free_cores_ > 0 ? Neediest() : nullptr; }

  // Whoever takes a core, or leaves one, passes the word on.
  void WakeNext() {
    Job* const job = NextJob();
    if (job) job->paused > 0 || idle_threads_ == 0 ? job->changed.notify_all() : has_work_.notify_one();
  }

  // Runs items as they come, and returns free memory once the pool has been idle for a while.
  void Serve() {
    constexpr auto kIdle = std::chrono::milliseconds(500);
    uint64_t returned_at = -1;
    std::unique_lock lock(mutex_);
    for (++idle_threads_; !stopping_;) {
      if (Job* const job = NextJob(); job && job->paused == 0) {
        --idle_threads_;
        RunNext(*job, lock);
        ++idle_threads_;
        continue;
      }
      WakeNext();
      const uint64_t before = items_started_;
      if (returned_at == before) {
        dormant_ = true;
        has_work_.wait(lock);
      } else if (has_work_.wait_for(lock, kIdle) == std::cv_status::timeout && before == items_started_ && !NextJob()) {
        returned_at = before;
        --idle_threads_;
        lock.unlock();
        ReturnFreeMemory();
        lock.lock();
        ++idle_threads_;
      }
    }
  }

  void RunNext(Job& job, std::unique_lock<std::mutex>& lock) {
    const size_t item = job.next++;
    const int lane = job.free_lanes.back();
    job.free_lanes.pop_back();
    ++job.under_way;
    ++items_started_;
    --free_cores_;
    WakeNext();
    lock.unlock();
    Turn turn{*this, job};
    current_turn = &turn;
    const Status status = RunItem(job.work, job.owner, item, lane);
    current_turn = nullptr;
    const Clock::time_point end = Clock::now();
    lock.lock();
    Charge(job, end - turn.start);
    ++free_cores_;
    job.free_lanes.push_back(lane);
    --job.under_way;
    if (!status.ok()) job.Fail(status);
    if (job.finished()) job.changed.notify_all();
  }

  void Charge(Job& job, Clock::duration time) {
    fair_share_ += time / std::ssize(jobs_);
    job.served = std::clamp(job.served + time, fair_share_ - kMostLead, fair_share_ + kMostLead);
  }

  void OfferCore(Turn& turn) {
    Job& job = turn.job;
    std::unique_lock lock(mutex_);
    Charge(job, Clock::now() - turn.start);
    if (const Job* other = Neediest(); other && free_cores_ <= 0 && other->slices() < job.slices()) {
      if (idle_threads_ == 0 && std::ssize(threads_) < 2 * cores_) AddThread();
      ++job.paused;
      ++free_cores_;
      // An item that has to stop does not wait its turn: whoever has the core may be waiting for its memory.
      while (NextJob() != &job && !job.stopped()) {
        WakeNext();
        job.changed.wait_for(lock, kStopCheck);
      }
      --job.paused;
      --free_cores_;
      WakeNext();
    }
    turn.start = Clock::now();
  }

  static inline thread_local Turn* current_turn = nullptr;

  const int cores_;
  std::atomic<bool> contended_ = false;
  alignas(64) std::mutex mutex_;
  std::condition_variable has_work_;
  std::vector<Job*> jobs_;
  int free_cores_;
  int idle_threads_ = 0;
  Clock::duration fair_share_{};  // What a job that had always been here would have been served.
  uint64_t items_started_ = 0;
  bool dormant_ = false;
  bool stopping_ = false;
  std::list<Thread> threads_;
};

ThreadPool::ThreadPool(int threads) : impl_(std::make_unique<Impl>(std::clamp(threads, 1, kMaxLanes))) {}
ThreadPool::~ThreadPool() = default;

int ThreadPool::threads() const { return impl_->cores(); }
void ThreadPool::Checkpoint() { Impl::Checkpoint(); }

Status ThreadPool::ForEach(size_t count, const Work& work) { return impl_->ForEach(count, work); }

Status ThreadPool::ForEachBlocking(size_t count, const Work& work) {
  const size_t lanes = std::min<size_t>({count, 2 * static_cast<size_t>(threads()), kMaxLanes});
  return count == 0 ? OkStatus() : Impl(lanes).ForEach(count, work);
}

}  // namespace hearth
