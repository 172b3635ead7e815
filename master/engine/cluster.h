#pragma once

#include <atomic>
#include <map>
#include <set>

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
  std::atomic<bool> draining = false;  // It takes no new work, for one of the next two reasons.
  std::atomic<bool> leaving = false;
  std::atomic<bool> disk_failed = false;  // That drains it only while some other worker is sound.

  std::string name() const { return absl::StrCat("worker ", id, address.empty() ? "" : " at ", address); }
};
using Members = std::map<WorkerId, std::shared_ptr<Member>>;

// The master's view of its workers. A leaving worker is dismissed once nobody holds it: neither by a result of Enlist
// or AwaitLive, nor by one of HoldCopy. Thread-safe.
class Cluster {
 public:
  struct Poll {
    std::vector<WorkerInfo> workers;
    std::vector<CacheManager::Usage> caches;
    // For each worker that answered, and each generation, the slots that it can read. Ascending.
    std::map<WorkerId, std::map<int64_t, std::vector<int32_t>>> slots;
    std::map<WorkerId, int> complaints;  // How many workers have lately failed to reach each.
    std::vector<WorkerId> failed_disks;
  };

  Cluster(RpcSecurity security, absl::Duration worker_timeout);
  ~Cluster();

  grpc::Service* service();
  const std::string& token() const;
  absl::Duration worker_timeout() const;
  Status AddLocalWorker(std::shared_ptr<grpc::Channel> channel);

  // Draining ones too.
  Members Live() const;
  // The workers that take new work, and those of `wanted` that are draining.
  Members Enlist(const std::set<WorkerId>& wanted = {}) const;
  // The same, but with no worker that takes new work it waits a while for one.
  StatusOr<Members> AwaitLive(const Cancellation& cancellation, const std::set<WorkerId>& wanted = {}) const;
  // Goes up whenever a worker joins, starts or ceases to drain, or is lost.
  int64_t changes() const;
  // Asks every live worker how it is. One that refuses the call is lost at once.
  Poll PollWorkers();
  // Loses the worker, and for a while refuses any at its address.
  void Expel(WorkerId worker, std::string_view reason);
  // Drains the worker until its disk works again, but keeps it. Returns false if no sound worker could stand in.
  bool SetAside(WorkerId worker);

  // Lets a worker of the previous master return under its old id, with what it holds, within the timeout.
  void Expect(WorkerId worker, uint64_t instance);
  bool ExpectsWorkers() const;
  // Absent unless the worker is alive or expected.
  std::optional<uint64_t> InstanceOf(WorkerId worker) const;

  // For queries and for generations of caches. Never the same twice, nor the same as an earlier master's. Until the id
  // has ended, workers keep what they hold of it.
  int64_t NewId();
  void EndQuery(int64_t query);
  // Frees it on one worker sooner than that. Returns at once.
  void ReleaseQuery(const Member& worker, int64_t query);
  // Destroying the result ends the generation, and returns when the workers have dropped it.
  std::shared_ptr<void> HoldGeneration(int64_t generation);
  // The worker drops these slots soon after the result is destroyed.
  std::shared_ptr<void> HoldCopy(WorkerId worker, int64_t generation, std::vector<int32_t> slots);
  // For a master that is stopping: from now on workers keep their caches, which its successor may adopt.
  void LeaveCaches();

 private:
  void ReleaseCache(int64_t generation);

  class Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace hearth
