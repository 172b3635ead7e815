#include "master/engine/cluster.h"

#include <condition_variable>
#include <thread>

#include "absl/random/random.h"
#include "absl/synchronization/notification.h"
#include "common/rpc/call_queue.h"
#include "common/rpc/log.h"
#include "common/sources/files/access.h"
#include "master/engine/worker_stub.h"
#include "master/scheduler/membership.h"

namespace hearth {
namespace {

constexpr ErrorClass kUnreachableWorker{"WORKER_UNREACHABLE", "08006", ErrorKind::kExecution};
constexpr ErrorClass kNoWorkers{"NO_WORKERS", "57P03", ErrorKind::kExecution};

// For calls that do no work. A worker that takes longer is left to the heartbeats to judge.
constexpr absl::Duration kAnswerTimeout = absl::Seconds(2);
// Shorter than the time for which a worker waits for the answer to its heartbeat.
constexpr absl::Duration kCallBackTimeout = absl::Milliseconds(1500);
// Workers that were lost by mistake need this long to register again, however short the timeout that lost them.
constexpr absl::Duration kTimeToReturn = absl::Seconds(10);
constexpr size_t kListedLostWorkers = 100;

// `awaited` are those that have yet to answer.
void RunForAWhile(CallQueue& calls, const Members& awaited) {
  const absl::Time deadline = absl::Now() + kAnswerTimeout;
  const auto is_alive = [](const auto& entry) { return entry.second->alive.load(); };
  while (std::ranges::any_of(awaited, is_alive) && absl::Now() < deadline) calls.RunOne();
}

std::shared_ptr<WorkerStub> StubOn(const std::shared_ptr<grpc::Channel>& channel) {
  return std::make_shared<WorkerStub>(proto::Worker::NewStub(channel));
}

WorkerInfo InfoOf(const Member& member, const proto::WorkerState& state) {
  WorkerInfo info{member.id,    member.pid,          member.address,      member.alive,
                  member.cores, member.memory_limit, state.memory_bytes()};
  info.running_tasks = state.running_tasks();
  info.draining = member.alive && member.leaving;
  info.disk_failed = member.alive && member.disk_failed;
  for (const auto& cache : state.caches()) info.cache_bytes += cache.memory_bytes() + cache.disk_bytes();
  return info;
}

using Pin = std::shared_ptr<const bool>;

struct Holdings {
  Pin pin = std::make_shared<const bool>();  // Whoever needs the worker shares it.
  std::vector<proto::CacheSlots> moved;      // For it to drop.
  int64_t sound_heartbeats = 0;              // In a row, that found no fault with its disk.
};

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
    reply->set_timeout_millis(absl::ToInt64Milliseconds(timeout));
    std::unique_lock lock(mutex);
    if (!watcher.joinable()) watcher = std::jthread([this] { WatchHeartbeats(); });
    if (request->leaving()) {
      Lose(worker.instance(), "it was stopped");
      return grpc::Status::OK;
    }
    std::erase_if(expelled_until, [](const auto& entry) { return entry.second < absl::Now(); });
    if (!request->registered() && !live.empty() && expelled_until.contains(worker.address())) {
      return ToGrpcStatus(
          SqlError(kUnreachableWorker, "Other workers could not reach this one at {}.", worker.address()));
    }
    std::shared_ptr<Member> member = Find(worker.instance());
    lock.unlock();
    const std::shared_ptr<WorkerStub> stub = member ? member->stub : StubOn(OpenChannel(worker.address(), security));
    if (const Status reached = CallBack(worker, *stub); !reached.ok()) return ToGrpcStatus(reached);

    lock.lock();
    const auto former =
        std::ranges::find(Expected(), worker.instance(), [](const auto& entry) { return entry.second; });
    const bool returns = former != expected.end();
    const auto verdict = membership.Heartbeat(worker.instance(), request->registered() && !returns, absl::Now());
    reply->set_forgotten(verdict == kForgotten);
    if (verdict == kJoined) Join(returns ? former->first : next_worker++, worker, stub);
    if (verdict != kForgotten) Instruct(*Find(worker.instance()), *request, *reply);
    return grpc::Status::OK;
  }

  // A heartbeat counts only if calls go through the other way too.
  Status CallBack(const proto::WorkerIdentity& worker, WorkerStub& stub) const {
    grpc::ClientContext call;
    AddToken(call, security.token);
    call.set_deadline(absl::ToChronoTime(absl::Now() + kCallBackTimeout));
    proto::PingRequest request;
    request.set_instance(worker.instance());
    proto::Empty reply;
    const Status status =
        FromGrpcStatus(stub.calls->Ping(&call, request, &reply), "this worker at " + worker.address());
    if (status.ok()) return status;
    return SqlError(kUnreachableWorker, "The master's call back failed. {} Is that the address to advertise?",
                    DetailsOf(status).message);
  }

  // From here on they need the mutex.
  std::shared_ptr<Member> Find(uint64_t instance) const {
    const auto found = by_instance.find(instance);
    return found == by_instance.end() ? nullptr : found->second;
  }

  const std::map<WorkerId, uint64_t>& Expected() {
    if (expected.empty() || absl::Now() < expected_until) return expected;
    for (const auto& [id, instance] : std::exchange(expected, {})) {
      LogWarning("Worker ", id, " of the previous master has not come back.");
      holdings.erase(id);
    }
    return expected;
  }

  void Join(WorkerId id, const proto::WorkerIdentity& worker, std::shared_ptr<WorkerStub> stub) {
    by_instance[worker.instance()] = live[id] = std::make_shared<Member>(
        id, worker.instance(), worker.address(), worker.pid(), worker.cores(), worker.memory_limit(), std::move(stub));
    holdings.try_emplace(id);
    expected.erase(id);
    LogInfo("Registered ", live[id]->name(), ".");
    NoteChange();
  }

  void NoteChange() {
    const auto is_sound = [](const auto& entry) { return !entry.second->leaving && !entry.second->disk_failed; };
    const bool has_sound = std::ranges::any_of(live, is_sound);
    for (const auto& [id, member] : live) member->draining = member->leaving || (member->disk_failed && has_sound);
    ++changes;
    changed.notify_all();
  }

  // Releases are calls that may fail, so each heartbeat settles what is left.
  void Instruct(Member& member, const proto::HeartbeatRequest& request, proto::HeartbeatReply& reply) {
    Holdings& held = holdings.at(member.id);
    for (const int64_t id : request.held()) {
      if (!ids_in_use.contains(id)) reply.add_ended(id);
    }
    for (proto::CacheSlots& slots : std::exchange(held.moved, {})) *reply.add_moved_copies() = std::move(slots);
    held.sound_heartbeats = request.disk_failed() ? 0 : held.sound_heartbeats + 1;
    // The first may have been on its way when the disk failed.
    if (held.sound_heartbeats > 1 && member.disk_failed.exchange(false)) {
      LogInfo("The spill disk of ", member.name(), " works again.");
      NoteChange();
    }
    if (!request.draining()) return;
    if (!member.leaving.exchange(true)) {
      NoteChange();
      LogInfo("Draining ", member.name(), ".");
    }
    if (held.pin.use_count() > 1) return;
    reply.set_dismissed(true);
    LogInfo("Dismissed ", member.name(), ", which has drained.");
    Remove(member);
  }

  void Lose(uint64_t instance, std::string_view reason) {
    const std::shared_ptr<Member> member = Find(instance);
    if (!member) return;
    LogWarning("Lost ", member->name(), ": ", reason, ".");
    last_loss = absl::Now();
    Remove(*member);
  }

  // The caller must own `member`.
  void Remove(Member& member) {
    membership.Lose(member.instance);
    member.alive = false;
    lost.push_back(InfoOf(member, {}));
    if (lost.size() > kListedLostWorkers) lost.erase(lost.begin());
    live.erase(member.id);
    by_instance.erase(member.instance);
    holdings.erase(member.id);
    NoteChange();
  }

  Members Enlist(const std::set<WorkerId>& wanted) const {
    Members members;
    for (const auto& [id, member] : live) {
      if (member->draining && !wanted.contains(id)) continue;
      const auto owner = std::make_shared<std::pair<std::shared_ptr<Member>, Pin>>(member, holdings.at(id).pin);
      members.emplace(id, std::shared_ptr<Member>(owner, member.get()));
    }
    return members;
  }

  // Takes the mutex itself.
  void WatchHeartbeats() {
    while (!stopping.WaitForNotificationWithTimeout(timeout / 10)) {
      std::lock_guard lock(mutex);
      for (const uint64_t instance : membership.Tick(absl::Now())) Lose(instance, "it sent no heartbeat in time");
    }
  }

  const RpcSecurity security;
  const absl::Duration timeout;
  std::atomic<int64_t> changes = 0;
  std::atomic<bool> leaves_caches = false;
  std::mutex mutex;
  std::condition_variable changed;
  scheduling::Membership membership;
  int64_t next_id = absl::Uniform<int64_t>(absl::BitGen(), 1, int64_t{1} << 62);
  std::set<int64_t> ids_in_use;
  Members live;
  std::map<uint64_t, std::shared_ptr<Member>> by_instance;
  std::map<WorkerId, Holdings> holdings;  // Of live and expected workers.
  std::map<WorkerId, uint64_t> expected;
  absl::Time expected_until;
  absl::Time last_loss = absl::InfinitePast();
  std::map<std::string, absl::Time> expelled_until;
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
absl::Duration Cluster::worker_timeout() const { return impl_->timeout; }
int64_t Cluster::changes() const { return impl_->changes; }
void Cluster::LeaveCaches() { impl_->leaves_caches = true; }

Status Cluster::AddLocalWorker(std::shared_ptr<grpc::Channel> channel) {
  std::shared_ptr<WorkerStub> stub = StubOn(channel);
  grpc::ClientContext call;
  AddToken(call, token());
  proto::WorkerState state;
  HEARTH_RETURN_IF_ERROR(FromGrpcStatus(stub->calls->Describe(&call, {}, &state), "the embedded worker"));
  std::lock_guard lock(impl_->mutex);
  impl_->Join(impl_->next_worker++, state.worker(), std::move(stub));
  return OkStatus();
}

Members Cluster::Live() const {
  std::lock_guard lock(impl_->mutex);
  return impl_->live;
}

Members Cluster::Enlist(const std::set<WorkerId>& wanted) const {
  std::lock_guard lock(impl_->mutex);
  return impl_->Enlist(wanted);
}

StatusOr<Members> Cluster::AwaitLive(const Cancellation& cancellation, const std::set<WorkerId>& wanted) const {
  std::unique_lock lock(impl_->mutex);
  const absl::Time deadline = std::max(absl::Now() + impl_->timeout, impl_->last_loss + kTimeToReturn);
  while (std::ranges::all_of(impl_->live, [](const auto& entry) { return entry.second->draining.load(); })) {
    HEARTH_RETURN_IF_ERROR(cancellation.Check());
    if (absl::Now() > deadline)
      return SqlError(kNoWorkers, "No worker is registered with the master. Start a hearth-worker.");
    impl_->changed.wait_for(lock, std::chrono::milliseconds(50));
  }
  return impl_->Enlist(wanted);
}

Cluster::Poll Cluster::PollWorkers() {
  const Members members = Live();
  Members awaited = members;
  std::map<WorkerId, proto::WorkerState> states;
  CallQueue calls(token());
  for (const auto& [id, member] : members) {
    calls.Start(*member->stub->calls, &proto::Worker::Stub::AsyncDescribe, proto::Empty(),
                [this, &awaited, &member, &known = states[id]](const grpc::Status& status, proto::WorkerState& state) {
                  awaited.erase(member->id);
                  if (status.ok() && state.worker().instance() == member->instance) return known.Swap(&state);
                  std::lock_guard lock(impl_->mutex);
                  impl_->Lose(member->instance, status.ok() ? "it has started afresh" : status.error_message());
                });
  }
  RunForAWhile(calls, awaited);

  std::lock_guard lock(impl_->mutex);
  Poll poll{.workers = impl_->lost};
  for (const auto& [id, member] : impl_->live) {
    poll.workers.push_back(InfoOf(*member, states[id]));
    if (states[id].has_worker()) poll.slots[id];
    if (states[id].disk_failed()) poll.failed_disks.push_back(id);
    for (const auto& cache : states[id].caches()) {
      poll.caches.push_back({id, cache.generation(), cache.memory_bytes(), cache.disk_bytes()});
      poll.slots[id][cache.generation()].assign(cache.slots().begin(), cache.slots().end());
    }
    for (const uint64_t instance : states[id].unreachable_peers()) {
      if (const std::shared_ptr<Member> peer = impl_->Find(instance)) ++poll.complaints[peer->id];
    }
  }
  std::ranges::sort(poll.workers, {}, &WorkerInfo::id);
  return poll;
}

void Cluster::Expel(WorkerId worker, std::string_view reason) {
  std::lock_guard lock(impl_->mutex);
  const auto found = impl_->live.find(worker);
  if (found == impl_->live.end()) return;
  impl_->expelled_until[found->second->address] = absl::Now() + 3 * impl_->timeout;
  impl_->Lose(found->second->instance, reason);
}

bool Cluster::SetAside(WorkerId worker) {
  std::lock_guard lock(impl_->mutex);
  const auto found = impl_->live.find(worker);
  if (found == impl_->live.end()) return true;
  Member& member = *found->second;
  impl_->holdings.at(worker).sound_heartbeats = 0;
  if (!member.disk_failed.exchange(true)) {
    LogWarning("The spill disk of ", member.name(), " is full or failing.");
    impl_->NoteChange();
  }
  return member.draining;
}

void Cluster::Expect(WorkerId worker, uint64_t instance) {
  std::lock_guard lock(impl_->mutex);
  impl_->expected[worker] = instance;
  impl_->expected_until = absl::Now() + impl_->timeout;
  impl_->holdings.try_emplace(worker);
  impl_->next_worker = std::max(impl_->next_worker, worker + 1);
}

bool Cluster::ExpectsWorkers() const {
  std::lock_guard lock(impl_->mutex);
  return !impl_->Expected().empty();
}

std::optional<uint64_t> Cluster::InstanceOf(WorkerId worker) const {
  std::lock_guard lock(impl_->mutex);
  if (impl_->live.contains(worker)) return impl_->live.at(worker)->instance;
  if (impl_->Expected().contains(worker)) return impl_->expected.at(worker);
  return std::nullopt;
}

int64_t Cluster::NewId() {
  std::lock_guard lock(impl_->mutex);
  impl_->ids_in_use.insert(impl_->next_id);
  return impl_->next_id++;
}

void Cluster::EndQuery(int64_t query) {
  std::lock_guard lock(impl_->mutex);
  impl_->ids_in_use.erase(query);
}

std::shared_ptr<void> Cluster::HoldGeneration(int64_t generation) {
  std::lock_guard lock(impl_->mutex);
  impl_->ids_in_use.insert(generation);
  return std::shared_ptr<void>(nullptr, [this, generation](void*) {
    if (impl_->leaves_caches) return;
    EndQuery(generation);
    ReleaseCache(generation);
  });
}

std::shared_ptr<void> Cluster::HoldCopy(WorkerId worker, int64_t generation, std::vector<int32_t> slots) {
  std::lock_guard lock(impl_->mutex);
  if (!impl_->holdings.contains(worker)) return nullptr;
  return std::shared_ptr<void>(
      nullptr, [this, worker, generation, slots = std::move(slots), pin = impl_->holdings.at(worker).pin](void*) {
        std::lock_guard lock(impl_->mutex);
        if (!impl_->ids_in_use.contains(generation) || !impl_->holdings.contains(worker)) return;
        proto::CacheSlots& moved = impl_->holdings.at(worker).moved.emplace_back();
        moved.mutable_key()->set_generation(generation);
        moved.mutable_slots()->Add(slots.begin(), slots.end());
      });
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

void Cluster::ReleaseCache(int64_t generation) {
  CallQueue calls(token());
  proto::ReleaseRequest request;
  request.mutable_cache()->set_generation(generation);
  Members awaited = Live();
  for (const auto& [id, member] : awaited) {
    request.set_instance(member->instance);
    calls.Start(*member->stub->calls, &proto::Worker::Stub::AsyncRelease, request,
                [&awaited, id](const grpc::Status&, proto::Empty&) { awaited.erase(id); });
  }
  RunForAWhile(calls, awaited);
}

}  // namespace hearth
