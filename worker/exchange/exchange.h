#pragma once

#include <map>
#include <mutex>

#include "common/base/cancellation.h"
#include "worker/exchange/fetcher.h"
#include "worker/exchange/held_rows.h"

namespace hearth::proto {
class StageRead;
}  // namespace hearth::proto

namespace hearth::exchange {

struct Fetched {
  HeldBatches batches;
  int64_t remote_bytes = 0;
};

// Keeps the outputs of this worker's tasks, serves them to others, and fetches theirs. Thread-safe.
class Exchange {
 public:
  Exchange(RpcSecurity security, ThreadPool& pool);

  Peers& peers() { return peers_; }
  void Put(int64_t query, int32_t stage, HeldRows rows);
  void Drop(int64_t query);
  // Those that have output here.
  std::vector<int64_t> Queries() const;

  Status Serve(const proto::FetchRequest& request, proto::FetchReply& reply) const;
  // Makes all `reads` at once. Rows held here, by `instance`, are neither copied nor serialized. A peer that fails
  // gives kPeerUnreachable.
  StatusOr<std::vector<Fetched>> Fetch(uint64_t instance, int64_t query,
                                       const std::vector<const proto::StageRead*>& reads,
                                       const Cancellation& cancellation);

 private:
  StatusOr<std::shared_ptr<const HeldRows>> Find(int64_t query, int32_t stage) const;

  Peers peers_;
  ThreadPool& pool_;
  mutable std::mutex mutex_;
  std::map<int64_t, std::map<int32_t, std::shared_ptr<const HeldRows>>> held_;
};

}  // namespace hearth::exchange
