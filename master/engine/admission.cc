#include "master/engine/admission.h"

#include <algorithm>

#include "absl/time/clock.h"
#include "master/history/history.h"

namespace hearth {
namespace {

constexpr ErrorClass kTooManyQueries{"TOO_MANY_QUERIES", "53000", ErrorKind::kExecution};

// What a query needs on a worker for the rows that it is reading and passing on, which cannot move to disk.
constexpr int64_t kBytesForEachQuery = 32 << 20;
constexpr int kFewestRunning = 2;

}  // namespace

StatusOr<Admission::Ticket> Admission::Enter(const QueryContext& context, const Members& workers) {
  int64_t session = 0;
  if (context.record) context.record->Edit([&](QueryInfo& query) { session = query.session; });
  int cores = 0;
  int64_t fitting = kMostRunning;
  for (const auto& [id, worker] : workers) {
    cores += worker->cores;
    fitting = std::min(fitting, worker->memory_limit / kBytesForEachQuery);
  }
  std::unique_lock lock(mutex_);
  most_short_ = std::max(cores, 2) + 1;  // While one is planned or waits for a reply, the others keep the cores busy.
  most_running_ = std::max(static_cast<int>(fitting), kFewestRunning);
  const auto query = waiting_.emplace(waiting_.end(), session);
  AdmitWaiting();
  while (!query->started) {
    Status refusal = context.cancellation.Check();
    if (waiting_.size() > kMostWaiting && query == std::prev(waiting_.end())) {
      refusal =
          SqlError(kTooManyQueries, "{} queries are already waiting for their turn. Try again later.", kMostWaiting);
    }
    if (!refusal.ok()) {
      waiting_.erase(query);
      return refusal;
    }
    query->admitted.wait_for(lock, absl::ToChronoMilliseconds(kShort));
    // Nobody announces that a query has become long, so the first in the queue keeps looking.
    if (query == waiting_.begin()) AdmitWaiting();
  }
  lock.unlock();
  return Ticket(nullptr, [this, query](void*) {
    const std::lock_guard held(mutex_);
    if (--running_in_[query->session] == 0) running_in_.erase(query->session);
    AdvanceShare();
    running_.erase(query);
    AdmitWaiting();
  });
}

// By the clock alone, queries would seem long just because many run, and so let in yet more.
void Admission::AdvanceShare() {
  const absl::Time now = absl::Now();
  share_ += std::max(now - share_as_of_, absl::ZeroDuration()) / std::max<int64_t>(running_.size(), 1);
  share_as_of_ = now;
}

void Admission::AdmitWaiting() {
  AdvanceShare();
  while (!waiting_.empty() && std::ssize(running_) < most_running_) {
    const auto is_short = [&](const Query& query) { return *query.started > share_ - kShort; };
    if (std::ranges::count_if(running_, is_short) >= most_short_) return;
    const auto next =
        std::ranges::min_element(waiting_, {}, [&](const Query& query) { return RunningIn(query.session); });
    // The last quarter of the places is for sessions that have nothing running.
    if (RunningIn(next->session) > 0 && std::ssize(running_) >= most_running_ * 3 / 4) return;
    next->started = share_;
    next->admitted.notify_one();
    ++running_in_[next->session];
    running_.splice(running_.end(), waiting_, next);
  }
}

int Admission::RunningIn(int64_t session) const {
  const auto found = running_in_.find(session);
  return found == running_in_.end() ? 0 : found->second;
}

}  // namespace hearth
