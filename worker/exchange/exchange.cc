#include "worker/exchange/exchange.h"

#include <deque>

#include "common/encoding/batch_codec.h"
#include "common/rpc/call_queue.h"
#include "common/rpc/rpc.h"
#include "proto/cluster.grpc.pb.h"
#include "worker/exec/thread_pool.h"

namespace hearth::exchange {
namespace {

constexpr size_t kPageBytes = 2 << 20;

}  // namespace

struct Exchange::Peer {
  std::string name;
  uint64_t instance = 0;
  std::unique_ptr<proto::Worker::Stub> stub;
};

// Pages through several peers' outputs at once, on the calling thread.
class Exchange::Fetcher {
 public:
  struct Source {
    std::shared_ptr<Peer> peer;
    proto::FetchRequest request;
    std::vector<Piece> pieces;
    int64_t remote_bytes = 0;
  };

  Fetcher(std::string_view token, ThreadPool& pool) : pool_(pool), calls_(token) {}

  void Request(Source& source) {
    calls_.Start(*source.peer->stub, &proto::Worker::Stub::AsyncFetch, source.request,
                 [this, &source](const grpc::Status& status, proto::FetchReply& page) {
                   status_.Update(FromGrpcStatus(status, source.peer->name));
                   if (status_.ok()) status_ = Receive(source, page);
                 });
  }

  Status Finish(const Cancellation& cancellation) {
    while (status_.ok() && !calls_.idle()) {
      calls_.RunOne();
      status_.Update(cancellation.Check());
    }
    return status_;
  }

 private:
  Status Receive(Source& source, const proto::FetchReply& page) {
    source.request.set_cursor(page.next_cursor());
    if (page.next_cursor() != 0) Request(source);
    size_t bytes = 0;
    for (const proto::Piece& piece : page.pieces()) bytes += piece.batch().size();
    source.remote_bytes += bytes;
    std::vector<Batch> batches(page.pieces_size());
    const auto decode = [&](size_t i, int /*lane*/) -> Status {
      HEARTH_ASSIGN_OR_RETURN(batches[i], DeserializeBatch(page.pieces(i).batch()));
      return OkStatus();
    };
    const bool in_parallel = pool_.threads() > 1 && bytes > kPageBytes / 2;
    if (in_parallel) HEARTH_RETURN_IF_ERROR(pool_.ForEach(batches.size(), decode));
    for (size_t i = 0; i < batches.size(); ++i) {
      if (!in_parallel) HEARTH_RETURN_IF_ERROR(decode(i, 0));
      source.pieces.push_back({{page.pieces(i).partition(), std::move(batches[i])}, page.pieces(i).source_partition()});
    }
    return OkStatus();
  }

  ThreadPool& pool_;
  Status status_;
  CallQueue calls_;
};

Exchange::Exchange(RpcSecurity security, ThreadPool& pool) : security_(std::move(security)), pool_(pool) {}
Exchange::~Exchange() = default;

void Exchange::Put(int64_t query, int32_t stage, HeldRows rows) {
  auto held = std::make_shared<const HeldRows>(std::move(rows));
  std::lock_guard lock(mutex_);
  held_[query][stage] = std::move(held);
}

void Exchange::Drop(int64_t query) {
  std::unique_lock lock(mutex_);
  const auto freed_after_unlocking = held_.extract(query);
  lock.unlock();
}

void Exchange::DropAll() {
  std::lock_guard lock(mutex_);
  held_.clear();
  peers_.clear();
}

Status Exchange::Serve(const proto::FetchRequest& request, proto::FetchReply& reply) const {
  HEARTH_ASSIGN_OR_RETURN(const auto held, Find(request.query(), request.selection().stage()));
  size_t bytes = 0;
  size_t next = request.cursor();
  for (; next < held->chunks.size() && bytes < kPageBytes; ++next) {
    std::vector<Piece> pieces;
    HEARTH_RETURN_IF_ERROR(Select(*held, next, request.selection(), pieces));
    for (const Piece& piece : pieces) {
      proto::Piece& sent = *reply.add_pieces();
      HEARTH_RETURN_IF_ERROR(Encode(piece, sent));
      bytes += sent.batch().size();
    }
  }
  if (next < held->chunks.size()) reply.set_next_cursor(next);
  return OkStatus();
}

StatusOr<std::vector<Fetched>> Exchange::Fetch(uint64_t instance, int64_t query,
                                               const std::vector<const proto::StageRead*>& reads,
                                               const Cancellation& cancellation) {
  if (reads.empty()) return std::vector<Fetched>();
  std::vector<std::deque<Fetcher::Source>> sources(reads.size());
  Fetcher fetcher(security_.token, pool_);
  for (size_t i = 0; i < reads.size(); ++i) {
    const proto::Selection& selection = reads[i]->selection();
    for (const proto::StageRead::Source& where : reads[i]->sources()) {
      Fetcher::Source& source = sources[i].emplace_back();
      if (where.instance() == instance) {
        HEARTH_ASSIGN_OR_RETURN(const auto held, Find(query, selection.stage()));
        for (size_t chunk = 0; chunk < held->chunks.size(); ++chunk) {
          HEARTH_RETURN_IF_ERROR(Select(*held, chunk, selection, source.pieces));
        }
        continue;
      }
      source.peer = PeerAt(where.address(), where.instance());
      source.request.set_instance(where.instance());
      source.request.set_query(query);
      *source.request.mutable_selection() = selection;
      fetcher.Request(source);
    }
  }
  HEARTH_RETURN_IF_ERROR(fetcher.Finish(cancellation));

  std::vector<Fetched> results(reads.size());
  for (size_t i = 0; i < reads.size(); ++i) {
    std::vector<Piece> pieces;
    for (const Fetcher::Source& source : std::exchange(sources[i], {})) {
      pieces.append_range(source.pieces);
      results[i].remote_bytes += source.remote_bytes;
    }

    HEARTH_ASSIGN_OR_RETURN(results[i].batches, Assemble(std::move(pieces), pool_));
  }
  return results;
}

StatusOr<std::shared_ptr<const HeldRows>> Exchange::Find(int64_t query, int32_t stage) const {
  std::lock_guard lock(mutex_);
  const auto stages = held_.find(query);
  if (stages != held_.end() && stages->second.contains(stage)) return stages->second.at(stage);
  return SqlError(kPeerUnreachable, "A worker no longer holds the output of stage {}.", stage);
}

std::shared_ptr<Exchange::Peer> Exchange::PeerAt(const std::string& address, uint64_t instance) {
  std::lock_guard lock(mutex_);
  std::shared_ptr<Peer>& peer = peers_[address];
  if (!peer || peer->instance != instance) {
    peer = std::make_shared<Peer>("the worker at " + address, instance,
                                  proto::Worker::NewStub(OpenChannel(address, security_)));
  }
  return peer;
}

}  // namespace hearth::exchange
