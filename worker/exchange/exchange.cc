#include "worker/exchange/exchange.h"

#include <deque>

#include "common/encoding/batch_codec.h"
#include "common/rpc/rpc.h"
#include "proto/cluster.pb.h"
#include "worker/exec/thread_pool.h"

namespace hearth::exchange {
namespace {

// What one worker has of one read.
struct Share {
  std::vector<Piece> pieces;
  int64_t remote_bytes = 0;
};

Status Receive(const proto::FetchReply& page, ThreadPool& pool, Share& share) {
  size_t bytes = 0;
  for (const proto::Piece& piece : page.pieces()) bytes += piece.batch().size();
  share.remote_bytes += bytes;
  std::vector<Batch> batches(page.pieces_size());
  const auto decode = [&](size_t i, int /*lane*/) -> Status {
    HEARTH_ASSIGN_OR_RETURN(batches[i], DeserializeBatch(page.pieces(i).batch()));
    return OkStatus();
  };
  const bool in_parallel = pool.threads() > 1 && bytes > kPageBytes / 2;
  if (in_parallel) HEARTH_RETURN_IF_ERROR(pool.ForEach(batches.size(), decode));
  for (size_t i = 0; i < batches.size(); ++i) {
    if (!in_parallel) HEARTH_RETURN_IF_ERROR(decode(i, 0));
    share.pieces.push_back({{page.pieces(i).partition(), std::move(batches[i])}, page.pieces(i).source_partition()});
  }
  return OkStatus();
}

}  // namespace

Exchange::Exchange(RpcSecurity security, ThreadPool& pool) : peers_(std::move(security)), pool_(pool) {}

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

std::vector<int64_t> Exchange::Queries() const {
  std::lock_guard lock(mutex_);
  std::vector<int64_t> queries;
  for (const auto& [query, stages] : held_) queries.push_back(query);
  return queries;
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
  std::vector<std::deque<Share>> shares(reads.size());
  Fetcher fetcher(peers_);
  for (size_t i = 0; i < reads.size(); ++i) {
    const proto::Selection& selection = reads[i]->selection();
    for (const proto::StageRead::Source& where : reads[i]->sources()) {
      Share& share = shares[i].emplace_back();
      if (where.instance() == instance) {
        HEARTH_ASSIGN_OR_RETURN(const auto held, Find(query, selection.stage()));
        for (size_t chunk = 0; chunk < held->chunks.size(); ++chunk) {
          HEARTH_RETURN_IF_ERROR(Select(*held, chunk, selection, share.pieces));
        }
        continue;
      }
      proto::FetchRequest request;
      request.set_instance(where.instance());
      request.set_query(query);
      *request.mutable_selection() = selection;
      fetcher.Add(where.address(), std::move(request),
                  [this, &share](const proto::FetchReply& page) { return Receive(page, pool_, share); });
    }
  }
  HEARTH_RETURN_IF_ERROR(fetcher.Finish(cancellation));

  std::vector<Fetched> results(reads.size());
  for (size_t i = 0; i < reads.size(); ++i) {
    std::vector<Piece> pieces;
    for (const Share& share : std::exchange(shares[i], {})) {
      pieces.append_range(share.pieces);
      results[i].remote_bytes += share.remote_bytes;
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

}  // namespace hearth::exchange
