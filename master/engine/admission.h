#pragma once

#include <condition_variable>
#include <list>
#include <map>
#include <memory>
#include <mutex>
#include <optional>

#include "absl/time/time.h"
#include "master/engine/cluster.h"

namespace hearth {

// Decides when a query may start. Only a few start at a time, so that they finish sooner than if all shared the cores.
// One that turns out to be long makes way for others, as far as memory allows. Thread-safe.
class Admission {
 public:
  static constexpr size_t kMostWaiting = 1000;
  static constexpr int kMostRunning = 128;
  // A query counts as long once it has had the cluster for this time, if all that run are taken to share it equally.
  static constexpr absl::Duration kShort = absl::Milliseconds(100);

  // The query counts as running until this is destroyed.
  using Ticket = std::shared_ptr<void>;
  // Blocks. The session with the fewest running queries goes first, and none takes all places.
  StatusOr<Ticket> Enter(const QueryContext& context, const Members& workers);

 private:
  struct Query {
    int64_t session = 0;
    std::optional<absl::Duration> started;  // By `share_`.
    std::condition_variable admitted;
  };

  // These need the mutex.
  void AdvanceShare();
  void AdmitWaiting();
  int RunningIn(int64_t session) const;

  std::mutex mutex_;
  absl::Duration share_;  // What a query that had always been running would have had.
  absl::Time share_as_of_;
  int most_short_ = 0;
  int most_running_ = 0;
  std::list<Query> waiting_;
  std::list<Query> running_;  // The latest is last.
  std::map<int64_t, int> running_in_;
};

}  // namespace hearth
