#include "master/engine/cluster.h"

#include <condition_variable>
#include <thread>

#include "absl/synchronization/notification.h"
#include "common/rpc/call_queue.h"
#include "common/rpc/log.h"
#include "common/sources/files/access.h"
#include "master/engine/worker_stub.h"
#include "master/scheduler/membership.h"

namespace hearth {
namespace {

constexpr ErrorClass kNoWorkers{"NO_WORKERS", "57P03", ErrorKind::kExecution};

// For calls that do no work. A worker that takes longer is left to the heartbeats to judge.
constexpr absl::Duration kAnswerTimeout = absl::Seconds(2);
constexpr size_t kListedLostWorkers = 100;

void RunForAWhile(CallQueue& calls) {
  const absl::Time deadline = absl::Now() + kAnswerTimeout;
  while (!calls.idle() && absl::Now() < deadline) calls.RunOne();
}

std::shared_ptr<WorkerStub> StubOn(const std::shared_ptr<grpc::Channel>& channel) {
  return std::make_shared<WorkerStub>(proto::Worker::NewStub(channel));
}

WorkerInfo InfoOf(const Member& member, const proto::WorkerState& state) {
  WorkerInfo info{member.id,    member.pid,          member.address,      member.alive,
                  member.cores, member.memory_limit, state.memory_bytes()};
  info.running_tasks = state.running_tasks();
  for (const auto& cache : state.caches()) info.cache_bytes += cache.memory_bytes() + cache.disk_bytes();
  return info;
}

}  // namespace

class Cluster::Impl : public proto::Master::Service {
 public:
  Impl(RpcSecurity security, absl::Duration timeout)
      : security(std::move(security)), timeout(timeout), membership(timeout) {}
  ~Impl() override { stopping.Notify(); }

  grpc::Status Heartbeat(grpc::ServerContext* call, const proto::HeartbeatRequest* request,
                         proto::HeartbeatReply* reply) override {
    using enum scheduling::Membership::Verdict;
    if (grpc::Status allowed = CheckToken(*call, security.token); !allowed.ok()) return allowed;
    const proto::WorkerIdentity& worker = request->worker();
    // It may share this machine's files.
    for (const std::string& path : worker.private_paths()) KeepPrivate(path);
    for (const std::string& root : FileRoots()) reply->add_file_roots(root);
    std::lock_guard lock(mutex);
    if (request->leaving()) {
      Lose(worker.instance(), "it was stopped");
      return grpc::Status::OK;
    }
    const auto verdict = membership.Heartbeat(worker.instance(), request->registered(), absl::Now());
    reply->set_forgotten(verdict == kForgotten);
    if (verdict == kJoined) Join(worker, StubOn(OpenChannel(worker.address(), security)));
    if (!watcher.joinable()) watcher = std::jthread([this] { WatchHeartbeats(); });
    return grpc::Status::OK;
  }

  // These two need the mutex.
  void Join(const proto::WorkerIdentity& worker, std::shared_ptr<WorkerStub> stub) {
    const WorkerId id = next_worker++;
    live[id] = std::make_shared<Member>(id, worker.instance(), worker.address(), worker.pid(), worker.cores(),
                                        worker.memory_limit(), std::move(stub));
    LogInfo("Registered ", live[id]->name(), ".");
    joined.notify_all();
  }

  void Lose(uint64_t instance, std::string_view reason) {
    membership.Lose(instance);
    const auto found = std::ranges::find(live, instance, [](const auto& entry) { return entry.second->instance; });
    if (found == live.end()) return;
    LogWarning("Lost ", found->second->name(), ": ", reason, ".");
    found->second->alive = false;
    lost.push_back(InfoOf(*found->second, {}));
    if (lost.size() > kListedLostWorkers) lost.erase(lost.begin());
    live.erase(found);
  }

  void WatchHeartbeats() {
    while (!stopping.WaitForNotificationWithTimeout(timeout / 10)) {
      std::lock_guard lock(mutex);
      for (const uint64_t instance : membership.Tick(absl::Now())) Lose(instance, "it sent no heartbeat in time");
    }
  }

  const RpcSecurity security;
  const absl::Duration timeout;
  std::atomic<int64_t> next_id = 1;
  std::mutex mutex;
  std::condition_variable joined;
  scheduling::Membership membership;
  Members live;
  std::vector<WorkerInfo> lost;
  WorkerId next_worker = 1;
  absl::Notification stopping;
  std::jthread watcher;
};

Cluster::Cluster(RpcSecurity security, absl::Duration worker_timeout)
    : impl_(std::make_unique<Impl>(std::move(security), worker_timeout)) {}
Cluster::~Cluster() = default;

grpc::Service* Cluster::service() { return impl_.get(); }
const std::string& Cluster::token() const { return impl_->security.token; }
int64_t Cluster::NewId() { return impl_->next_id++; }

Status Cluster::AddLocalWorker(std::shared_ptr<grpc::Channel> channel) {
  std::shared_ptr<WorkerStub> stub = StubOn(channel);
  grpc::ClientContext call;
  AddToken(call, token());
  proto::WorkerState state;
  HEARTH_RETURN_IF_ERROR(FromGrpcStatus(stub->calls->Describe(&call, {}, &state), "the embedded worker"));
  std::lock_guard lock(impl_->mutex);
  impl_->Join(state.worker(), std::move(stub));
  return OkStatus();
}

Members Cluster::Live() const {
  std::lock_guard lock(impl_->mutex);
  return impl_->live;
}

StatusOr<Members> Cluster::AwaitLive(const Cancellation& cancellation) const {
  const absl::Time deadline = absl::Now() + impl_->timeout;
  std::unique_lock lock(impl_->mutex);
  while (impl_->live.empty()) {
    HEARTH_RETURN_IF_ERROR(cancellation.Check());
    if (absl::Now() > deadline)
      return SqlError(kNoWorkers, "No worker is registered with the master. Start a hearth-worker.");
    impl_->joined.wait_for(lock, std::chrono::milliseconds(50));
  }
  return impl_->live;
}

Cluster::Poll Cluster::PollWorkers() {
  const Members members = Live();
  std::map<WorkerId, proto::WorkerState> states;
  CallQueue calls(token());
  for (const auto& [id, member] : members) {
    calls.Start(*member->stub->calls, &proto::Worker::Stub::AsyncDescribe, proto::Empty(),
                [this, &member, &known = states[id]](const grpc::Status& status, proto::WorkerState& state) {
                  if (status.ok() && state.worker().instance() == member->instance) return known.Swap(&state);
                  std::lock_guard lock(impl_->mutex);
                  impl_->Lose(member->instance, status.ok() ? "it has started afresh" : status.error_message());
                });
  }
  RunForAWhile(calls);

  std::lock_guard lock(impl_->mutex);
  Poll poll{.workers = impl_->lost};
  for (const auto& [id, member] : impl_->live) {
    poll.workers.push_back(InfoOf(*member, states[id]));
    for (const auto& cache : states[id].caches())
      poll.caches.push_back({id, cache.generation(), cache.memory_bytes(), cache.disk_bytes()});
  }
  std::ranges::sort(poll.workers, {}, &WorkerInfo::id);
  return poll;
}

void Cluster::ReleaseQuery(const Member& worker, int64_t query) {
  struct Call {
    grpc::ClientContext context;
    proto::ReleaseRequest request;
    proto::Empty reply;
  };
  const auto call = std::make_shared<Call>();
  AddToken(call->context, token());
  call->context.set_deadline(absl::ToChronoTime(absl::Now() + 2 * impl_->timeout));
  call->request.set_instance(worker.instance);
  call->request.set_query(query);
  worker.stub->calls->async()->Release(&call->context, &call->request, &call->reply, [call](const grpc::Status&) {});
}

void Cluster::ReleaseCache(int64_t cache, int64_t generation) {
  CallQueue calls(token());
  proto::ReleaseRequest request;
  request.mutable_cache()->set_cache(cache);
  request.mutable_cache()->set_generation(generation);
  for (const auto& [id, member] : Live()) {
    request.set_instance(member->instance);
    calls.Start(*member->stub->calls, &proto::Worker::Stub::AsyncRelease, request,
                [](const grpc::Status&, proto::Empty&) {});
  }
  RunForAWhile(calls);
}

}  // namespace hearth
