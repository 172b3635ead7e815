#include "worker/exchange/fetcher.h"

#include <deque>
#include <map>
#include <mutex>

#include "absl/time/clock.h"
#include "common/rpc/call_queue.h"
#include "common/rpc/rpc.h"
#include "proto/cluster.grpc.pb.h"

namespace hearth::exchange {
namespace {

constexpr absl::Duration kCheckInterval = absl::Milliseconds(100);

struct Peer {
  std::string address;
  uint64_t instance = 0;
  std::unique_ptr<proto::Worker::Stub> stub;

  std::string name() const { return "the worker at " + address; }
};

}  // namespace

struct Peers::State {
  std::shared_ptr<Peer> At(const std::string& address, uint64_t instance) {
    std::lock_guard lock(mutex);
    std::shared_ptr<Peer>& peer = by_address[address];
    if (!peer || peer->instance != instance) {
      peer = std::make_shared<Peer>(address, instance, proto::Worker::NewStub(OpenChannel(address, security)));
    }
    return peer;
  }

  void NoteCall(const Peer& peer, bool reached) {
    std::lock_guard lock(mutex);
    if (reached) return void(failed_at.erase(peer.instance));
    failed_at[peer.instance] = absl::Now();
    // The old channel would refuse calls for a while, or stay silent for good.
    by_address.erase(peer.address);
  }

  const RpcSecurity security;
  std::atomic<int64_t> timeout_millis = 10'000;
  std::mutex mutex;
  std::map<std::string, std::shared_ptr<Peer>> by_address;
  std::map<uint64_t, absl::Time> failed_at;
};

Peers::Peers(RpcSecurity security) : state_(std::make_unique<State>(std::move(security))) {}
Peers::~Peers() = default;

void Peers::set_timeout(absl::Duration timeout) { state_->timeout_millis = absl::ToInt64Milliseconds(timeout); }

std::vector<uint64_t> Peers::Unreachable() const {
  const absl::Time oldest = absl::Now() - 3 * absl::Milliseconds(state_->timeout_millis.load());
  std::lock_guard lock(state_->mutex);
  std::erase_if(state_->failed_at, [&](const auto& failure) { return failure.second < oldest; });
  std::vector<uint64_t> instances;
  for (const auto& [instance, time] : state_->failed_at) instances.push_back(instance);
  return instances;
}

class Fetcher::Impl {
 public:
  explicit Impl(Peers::State& peers) : peers_(peers), calls_(peers.security.token) {}

  void Add(const std::string& address, proto::FetchRequest request, Consumer consume) {
    Link& link = links_[request.instance()];
    if (!link.peer) link.peer = peers_.At(address, request.instance());
    Request(streams_.emplace_back(link, std::move(request), std::move(consume)));
  }

  Status Finish(const Cancellation& cancellation) {
    for (absl::Time next_check = absl::Now() + kCheckInterval; status_.ok() && awaited_pages_ > 0;) {
      calls_.RunOne();
      status_.Update(cancellation.Check());
      if (absl::Now() < next_check) continue;
      next_check = absl::Now() + kCheckInterval;
      for (auto& [instance, link] : links_) CheckOn(link);
    }
    return status_;
  }

 private:
  struct Link {
    std::shared_ptr<Peer> peer;
    int awaited_pages = 0;
    // Counted in checks, so that the peer is not blamed for a time in which this worker did not listen.
    absl::Duration silence;
    bool pinging = false;
  };
  struct Stream {
    Link& link;
    proto::FetchRequest request;
    Consumer consume;
  };

  void Request(Stream& stream) {
    ++stream.link.awaited_pages;
    ++awaited_pages_;
    calls_.Start(*stream.link.peer->stub, &proto::Worker::Stub::AsyncFetch, stream.request,
                 [this, &stream](const grpc::Status& status, const proto::FetchReply& page) {
                   --stream.link.awaited_pages;
                   --awaited_pages_;
                   Hear(stream.link, status);
                   if (!status_.ok()) return;
                   stream.request.set_cursor(page.next_cursor());
                   if (page.next_cursor() != 0) Request(stream);
                   status_ = stream.consume(page);
                 });
  }

  void Hear(Link& link, const grpc::Status& status) {
    link.silence = absl::ZeroDuration();
    peers_.NoteCall(*link.peer, status.ok() || status.error_code() == grpc::StatusCode::ABORTED);
    if (!status.ok()) status_.Update(FromGrpcStatus(status, link.peer->name()));
  }

  void CheckOn(Link& link) {
    if (link.awaited_pages == 0) return;
    link.silence += kCheckInterval;
    if (link.silence > absl::Milliseconds(peers_.timeout_millis.load())) {
      return Hear(link, {grpc::StatusCode::DEADLINE_EXCEEDED, "it does not answer"});
    }
    if (std::exchange(link.pinging, true)) return;
    proto::PingRequest ping;
    ping.set_instance(link.peer->instance);
    calls_.Start(*link.peer->stub, &proto::Worker::Stub::AsyncPing, ping,
                 [this, &link](const grpc::Status& status, const proto::Empty&) {
                   link.pinging = false;
                   if (link.awaited_pages > 0) Hear(link, status);
                 });
  }

  Peers::State& peers_;
  std::map<uint64_t, Link> links_;
  std::deque<Stream> streams_;
  int awaited_pages_ = 0;
  Status status_;
  CallQueue calls_;
};

Fetcher::Fetcher(Peers& peers) : impl_(std::make_unique<Impl>(*peers.state_)) {}
Fetcher::~Fetcher() = default;

void Fetcher::Add(const std::string& address, proto::FetchRequest request, Consumer consume) {
  impl_->Add(address, std::move(request), std::move(consume));
}

Status Fetcher::Finish(const Cancellation& cancellation) { return impl_->Finish(cancellation); }

}  // namespace hearth::exchange
