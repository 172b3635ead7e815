#include "worker/daemon/worker.h"

#include <unistd.h>

#include <condition_variable>
#include <deque>
#include <list>
#include <thread>

#include "absl/random/random.h"
#include "absl/synchronization/notification.h"
#include "absl/time/clock.h"
#include "common/memory/budget.h"
#include "common/rpc/log.h"
#include "common/rpc/rpc.h"
#include "common/sources/files/access.h"
#include "common/wire/wire.h"
#include "proto/cluster.grpc.pb.h"
#include "worker/cache/store.h"
#include "worker/daemon/spill_disk.h"
#include "worker/daemon/task.h"
#include "worker/exchange/cache_copy.h"
#include "worker/exchange/exchange.h"
#include "worker/exec/morsel_count.h"
#include "worker/exec/thread_pool.h"

namespace hearth {
namespace {

constexpr ErrorClass kBadSpillFolder{"INVALID_SPILL_FOLDER", "58030", ErrorKind::kExecution};

constexpr absl::Duration kHeartbeatInterval = absl::Milliseconds(500);
constexpr std::chrono::seconds kRedialInterval{4};
constexpr absl::Duration kRegistrationInterval = absl::Milliseconds(100);
constexpr absl::Duration kDrainInterval = absl::Milliseconds(50);
constexpr int kMissedHeartbeatsThatEndADrain = 5;
constexpr absl::Duration kChoreInterval = absl::Milliseconds(250);
// A release can overtake the task that it is about, so the latest ones are remembered.
constexpr size_t kRememberedReleases = 1024;
// The rest of the memory is for running queries.
constexpr double kCacheShareOfMemory = 0.6;

uint64_t NewInstance() { return absl::Uniform<uint64_t>(absl::BitGen()); }

// Serves tasks and their outputs. Thread-safe.
class WorkerService : public proto::Worker::Service {
 public:
  explicit WorkerService(const WorkerOptions& options)
      : options_(options),
        disk_(options.spill_folder),
        pool_(options.cores),
        caches_(static_cast<int64_t>(options.memory_bytes * kCacheShareOfMemory), options.spill_folder),
        exchange_(options.security, pool_) {
    SetSpillFolder(options.spill_folder);
    SetMemoryLimit(options.memory_bytes, [this](int64_t bytes) { Reclaim(bytes); });
  }
  ~WorkerService() override { SetMemoryLimit(std::numeric_limits<int64_t>::max()); }

  grpc::Status RunTask(grpc::ServerContext* call, const proto::Task* task, proto::TaskReply* reply) override {
    return Handle(*call, task->instance(), [&] { return Run(*call, *task, *reply); });
  }

  grpc::Status Fetch(grpc::ServerContext* call, const proto::FetchRequest* request, proto::FetchReply* reply) override {
    return Handle(*call, request->instance(), [&] {
      return request->has_cached() ? exchange::ServeCached(caches_, *request, *reply)
                                   : exchange_.Serve(*request, *reply);
    });
  }

  grpc::Status Ping(grpc::ServerContext* call, const proto::PingRequest* request, proto::Empty*) override {
    return Handle(*call, request->instance(), [] { return OkStatus(); });
  }

  grpc::Status Release(grpc::ServerContext* call, const proto::ReleaseRequest* request, proto::Empty*) override {
    return Handle(*call, request->instance(), [&] {
      Drop(request->has_cache() ? request->cache().generation() : request->query());
      return OkStatus();
    });
  }

  grpc::Status Describe(grpc::ServerContext* call, const proto::Empty*, proto::WorkerState* state) override {
    return Handle(*call, instance_, [&] {
      *state->mutable_worker() = Identity();
      state->set_memory_bytes(MemoryInUse());
      state->set_disk_failed(disk_.failed());
      for (const CacheUsage& usage : caches_.Usage()) {
        proto::WorkerState::Cache& cache = *state->add_caches();
        cache.set_generation(usage.key.generation);
        cache.set_memory_bytes(usage.memory_bytes);
        cache.set_disk_bytes(usage.disk_bytes);
        cache.mutable_slots()->Add(usage.slots.begin(), usage.slots.end());
      }
      for (const uint64_t peer : exchange_.peers().Unreachable()) state->add_unreachable_peers(peer);
      std::lock_guard lock(mutex_);
      state->set_running_tasks(running_.size());
      for (const RunningTask& running : running_) {
        proto::WorkerState::RunningTask& task = *state->add_tasks();
        task.set_query(running.query);
        task.set_stage(running.stage);
        task.set_finished_morsels(running.morsels.finished);
        task.set_morsels(running.morsels.total);
      }
      return OkStatus();
    });
  }

  proto::WorkerIdentity Identity() const {
    proto::WorkerIdentity identity;
    identity.set_instance(instance_);
    identity.set_pid(getpid());
    identity.set_cores(options_.cores);
    identity.set_memory_limit(options_.memory_bytes);
    identity.set_version(HEARTH_VERSION);
    return identity;
  }

  SpillDisk& disk() { return disk_; }

  // The queries and generations that have rows here.
  std::vector<int64_t> Held() const {
    std::vector<int64_t> ids = exchange_.Queries();
    for (const CacheKey& key : caches_.Keys()) ids.push_back(key.generation);
    return ids;
  }

  void Obey(const proto::HeartbeatReply& reply) {
    exchange_.peers().set_timeout(absl::Milliseconds(reply.timeout_millis()));
    for (const int64_t id : reply.ended()) Drop(id);
    for (const proto::CacheSlots& moved : reply.moved_copies()) {
      for (const int32_t slot : moved.slots()) caches_.Drop({moved.key().generation()}, slot);
    }
  }

  // A master that dies sends no release.
  void CancelAbandonedTasks() {
    std::lock_guard lock(mutex_);
    for (RunningTask& task : running_) {
      if (task.call.IsCancelled()) task.cancellation.Cancel();
    }
  }

  // Becomes a new instance, which holds nothing. Returns once the old one's tasks have stopped.
  void Reset() {
    {
      std::unique_lock lock(mutex_);
      instance_ = NewInstance();
      for (RunningTask& task : running_) task.cancellation.Cancel();
      task_ended_.wait(lock, [&] { return running_.empty(); });
    }
    for (const int64_t query : exchange_.Queries()) exchange_.Drop(query);
    for (const CacheKey& key : caches_.Keys()) caches_.Drop(key);
  }

 private:
  struct RunningTask {
    const grpc::ServerContext& call;
    int64_t query = 0;
    int32_t stage = 0;
    Cancellation cancellation;
    MorselCount morsels;
  };

  // If the disk fails too, the allocation that asked is refused.
  void Reclaim(int64_t bytes) {
    const int64_t goal = MemoryInUse() - bytes;
    Status spilled = caches_.Reclaim(bytes);
    spilled.Update(SpillHeldBatches(MemoryInUse() - goal));
    if (!spilled.ok()) disk_.NoteFailedReclaim(spilled);
  }

  static Status Restarted() { return SqlError(kPeerUnreachable, "A worker has stopped or started afresh."); }

  grpc::Status Handle(const grpc::ServerContext& call, uint64_t instance, absl::FunctionRef<Status()> work) try {
    if (grpc::Status allowed = CheckToken(call, options_.security.token); !allowed.ok()) return allowed;
    const absl::Time start = absl::Now();
    return ToGrpcStatus(instance == instance_ ? disk_.WithRealCause(work(), start) : Restarted());
  } catch (...) {
    return ToGrpcStatus(CurrentExceptionToStatus());
  }

  Status Run(const grpc::ServerContext& call, const proto::Task& task, proto::TaskReply& reply) {
    std::unique_lock lock(mutex_);
    if (task.instance() != instance_) return Restarted();
    const auto running = running_.emplace(running_.end(), call, task.query(), task.stage());
    if (std::ranges::contains(released_, task.query())) running->cancellation.Cancel();
    lock.unlock();
    const LogQuery log_scope(task.history_id());
    const Status status =
        hearth::RunTask(task, {pool_, caches_, exchange_}, running->cancellation, running->morsels, reply);
    // Only the master knows whether the error's message may be shown.
    WriteLog(
        status.ok() || HasClass(status, kCancelled) ? LogLevel::kDebug : LogLevel::kInfo,
        absl::StrCat("Stage ", task.stage(), status.ok() ? " finished" : " ended with " + DetailsOf(status).name, "."));

    if (reply.has_cache_report() && call.IsCancelled()) DropUnreported(task, reply);

    lock.lock();
    if (running->cancellation.cancelled()) exchange_.Drop(task.query());
    if (const proto::CacheKey& key = task.cache_fill().key();
        task.has_cache_fill() && std::ranges::contains(released_, key.generation())) {
      caches_.Drop({key.generation()});
    }
    running_.erase(running);
    task_ended_.notify_all();
    return task.instance() == instance_ ? status : Restarted();
  }

  // The master will never learn of these partitions, and their generation may live on.
  void DropUnreported(const proto::Task& task, const proto::TaskReply& reply) {
    const CacheFillReport report = FromProto(reply.cache_report()).value_or(CacheFillReport());
    for (const CachedPartitionReport& made : report.partitions)
      caches_.Drop({task.cache_fill().key().generation()}, made.slot);
  }

  // The master numbers queries and generations from one counter.
  void Drop(int64_t id) {
    {
      std::lock_guard lock(mutex_);
      released_.push_back(id);
      if (released_.size() > kRememberedReleases) released_.pop_front();
      for (RunningTask& task : running_) {
        if (task.query == id) task.cancellation.Cancel();
      }
    }
    exchange_.Drop(id);
    caches_.Drop({id});
  }

  const WorkerOptions& options_;
  SpillDisk disk_;
  ThreadPool pool_;
  CacheStore caches_;
  exchange::Exchange exchange_;
  std::atomic<uint64_t> instance_ = NewInstance();
  std::mutex mutex_;
  std::condition_variable task_ended_;
  std::list<RunningTask> running_;
  std::deque<int64_t> released_;
};

class WorkerDaemon : public Worker {
 public:
  explicit WorkerDaemon(WorkerOptions options) : options_(std::move(options)), service_(options_) {}

  ~WorkerDaemon() override {
    stopping_.Notify();
    if (!draining_.HasBeenNotified()) draining_.Notify();
    heartbeats_ = {};
    chores_ = {};
    if (registered_) SendHeartbeat(/*leaving=*/true).IgnoreError();
    service_.Reset();
  }

  Status Listen() {
    const bool embedded = options_.master.empty();
    HEARTH_ASSIGN_OR_RETURN(
        server_, RpcServer::Start({&service_}, embedded ? "" : options_.host, options_.port, options_.security));
    if (embedded) return OkStatus();
    address_ = JoinHostPort(options_.advertised_host.empty() ? options_.host : options_.advertised_host,
                            options_.advertised_port ? options_.advertised_port : server_->port());
    LogInfo("Listening on ", address_, " with ", options_.cores, " cores and ", options_.memory_bytes >> 20, " MiB.");
    DialMaster();
    heartbeats_ = std::jthread([this] {
      do {
        KeepInTouch();
      } while (!draining_.WaitForNotificationWithTimeout(registered_ ? heartbeat_interval_ : kRegistrationInterval));
    });
    chores_ = std::jthread([this] {
      while (!stopping_.WaitForNotificationWithTimeout(kChoreInterval)) {
        service_.CancelAbandonedTasks();
        service_.disk().Retest();
      }
    });
    return OkStatus();
  }

  std::shared_ptr<grpc::Channel> InProcessChannel() const override { return server_->InProcessChannel(); }

  void Drain(const std::function<bool()>& give_up) override {
    draining_.Notify();
    heartbeats_ = {};
    server_->SetReady(false);
    if (!registered_) return;
    LogInfo("Draining: running queries finish, and cached rows move to the other workers.");
    for (int missed = 0; missed < kMissedHeartbeatsThatEndADrain && !give_up(); absl::SleepFor(kDrainInterval)) {
      const StatusOr<proto::HeartbeatReply> reply = SendHeartbeat(/*leaving=*/false);
      missed = reply.ok() ? 0 : missed + 1;
      if (!reply.ok() || (!reply->dismissed() && !reply->forgotten())) continue;
      registered_ = false;
      return LogInfo(reply->dismissed() ? "Drained." : "The master no longer knows this worker.");
    }
    LogWarning("Stopping before the drain has ended.");
  }

 private:
  void DialMaster() {
    master_ = proto::Master::NewStub(OpenChannel(options_.master, options_.security));
    dialled_ = std::chrono::steady_clock::now();
  }

  StatusOr<proto::HeartbeatReply> SendHeartbeat(bool leaving) {
    proto::HeartbeatRequest request;
    *request.mutable_worker() = service_.Identity();
    request.mutable_worker()->set_address(address_);
    for (const std::string& path : PrivatePaths()) request.mutable_worker()->add_private_paths(path);
    request.set_registered(registered_);
    request.set_leaving(leaving);
    request.set_draining(draining_.HasBeenNotified() && !stopping_.HasBeenNotified());
    request.set_disk_failed(service_.disk().failed());
    for (const int64_t id : service_.Held()) request.add_held(id);
    grpc::ClientContext call;
    AddToken(call, options_.security.token);
    call.set_deadline(std::chrono::system_clock::now() + std::chrono::seconds(2));
    proto::HeartbeatReply reply;
    HEARTH_RETURN_IF_ERROR(
        FromGrpcStatus(master_->Heartbeat(&call, request, &reply), "the master at " + options_.master));
    HEARTH_RETURN_IF_ERROR(SetFileRoots({reply.file_roots().begin(), reply.file_roots().end()}));
    heartbeat_interval_ = std::min(kHeartbeatInterval, absl::Milliseconds(reply.timeout_millis()) / 5);
    service_.Obey(reply);
    return reply;
  }

  void KeepInTouch() {
    const StatusOr<proto::HeartbeatReply> reply = SendHeartbeat(/*leaving=*/false);
    const std::string problem = reply.ok() ? "" : DetailsOf(reply.status()).name;
    if (std::exchange(last_problem_, problem) != problem && !reply.ok()) LogWarning(FormatError(reply.status()));
    server_->SetReady(reply.ok() && !reply->forgotten());
    // The master may be back at another address, and a channel looks a name up again only after up to two minutes.
    if (HasClass(reply.status(), kPeerUnreachable) && std::chrono::steady_clock::now() - dialled_ > kRedialInterval) {
      DialMaster();
    }
    if (!reply.ok()) return;
    if (reply->forgotten()) {
      LogWarning("The master no longer knows this worker, which drops what it holds and registers again.");
      service_.Reset();
    } else if (!registered_) {
      LogInfo("Registered with the master at ", options_.master, ".");
    }
    registered_ = !reply->forgotten();
  }

  const WorkerOptions options_;
  WorkerService service_;
  std::unique_ptr<RpcServer> server_;
  std::string address_;
  std::unique_ptr<proto::Master::Stub> master_;
  std::chrono::steady_clock::time_point dialled_;
  bool registered_ = false;
  std::string last_problem_;
  absl::Duration heartbeat_interval_ = kHeartbeatInterval;
  absl::Notification draining_;  // Ends `heartbeats_`, as Drain sends its own.
  absl::Notification stopping_;
  std::jthread heartbeats_;
  std::jthread chores_;
};

}  // namespace

StatusOr<std::unique_ptr<Worker>> Worker::Start(WorkerOptions options) {
  options.cores = std::min(options.cores > 0 ? options.cores : DefaultWorkerCores(), ThreadPool::kMaxLanes);
  if (options.memory_bytes <= 0) options.memory_bytes = DefaultWorkerMemory();
  std::error_code error;
  if (options.spill_folder.empty()) options.spill_folder = std::filesystem::temp_directory_path(error);
  if (!error) std::filesystem::create_directories(options.spill_folder, error);
  if (error)
    return SqlError(kBadSpillFolder, "Cannot use the folder for temporary files {}: {}.", options.spill_folder,
                    error.message());
  auto worker = std::make_unique<WorkerDaemon>(std::move(options));
  HEARTH_RETURN_IF_ERROR(worker->Listen());
  return worker;
}

}  // namespace hearth
