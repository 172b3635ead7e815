#pragma once

#include <atomic>
#include <map>

#include "common/rpc/security.h"
#include "master/cache/cache_manager.h"
#include "master/engine/engine.h"
#include "master/stages/stage.h"

namespace hearth {

struct WorkerStub;

// One life of a worker. Thread-safe.
struct Member {
  WorkerId id = 0;
  uint64_t instance = 0;
  std::string address;
  int64_t pid = 0;
  int cores = 0;
  int64_t memory_limit = 0;
  std::shared_ptr<WorkerStub> stub;
  std::atomic<bool> alive = true;

  std::string name() const { return absl::StrCat("worker ", id, address.empty() ? "" : " at ", address); }
};
using Members = std::map<WorkerId, std::shared_ptr<Member>>;

// The master's view of its workers. Thread-safe.
class Cluster {
 public:
  struct Poll {
    std::vector<WorkerInfo> workers;
    std::vector<CacheManager::Usage> caches;
  };

  Cluster(RpcSecurity security, absl::Duration worker_timeout);
  ~Cluster();

  grpc::Service* service();
  const std::string& token() const;
  Status AddLocalWorker(std::shared_ptr<grpc::Channel> channel);

  Members Live() const;
  // Never empty: with no worker it waits a while for one.
  StatusOr<Members> AwaitLive(const Cancellation& cancellation) const;
  // Asks every live worker how it is. One that refuses the call is lost at once.
  Poll PollWorkers();

  // For queries and for generations of caches. Never the same twice.
  int64_t NewId();
  // Returns at once.
  void ReleaseQuery(const Member& worker, int64_t query);
  // Returns when the workers have dropped it.
  void ReleaseCache(int64_t cache, int64_t generation);

 private:
  class Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace hearth
