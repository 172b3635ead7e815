#pragma once

#include <atomic>
#include <thread>

#include "absl/synchronization/notification.h"
#include "master/cache/cache_entry.h"
#include "master/engine/cluster.h"

namespace hearth {

// Follows the cluster's changes on a thread of its own: takes cached rows off draining workers, gives newcomers their
// share and replaces lost replicas. It reads no source, so rows of which no copy is left wait for the next query.
// Queries go on with the copies that they began with. Thread-safe.
class CacheKeeper {
 public:
  CacheKeeper(Cluster& cluster, const CacheManager& caches);
  ~CacheKeeper();

  // Polls the workers, and forgets the copies that they cannot read.
  Cluster::Poll Audit();
  // Returns when it has moved, or failed to move, the rows of the workers that are draining now.
  Status AwaitMoves(const Cancellation& cancellation) const;

 private:
  void Run();
  // Unless the cluster has `settled`, does only what a draining worker waits for.
  // Returns false if the cache changed meanwhile.
  StatusOr<bool> Tend(CacheEntry& entry, bool settled);

  Cluster& cluster_;
  const CacheManager& caches_;
  Cancellation cancellation_;
  std::atomic<int64_t> tended_changes_ = 0;  // Cluster::changes at the start of the last complete round.
  absl::Notification stopping_;
  std::jthread thread_;
};

}  // namespace hearth
