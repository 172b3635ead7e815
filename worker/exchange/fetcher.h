#pragma once

#include <functional>
#include <memory>
#include <vector>

#include "absl/time/time.h"
#include "common/base/cancellation.h"
#include "common/rpc/security.h"

namespace hearth::proto {
class FetchReply;
class FetchRequest;
}  // namespace hearth::proto

namespace hearth::exchange {

// A reply ends with the first batch that takes it past this.
inline constexpr size_t kPageBytes = 2 << 20;

// A worker's connections to the others. Thread-safe.
class Peers {
 public:
  explicit Peers(RpcSecurity security);
  ~Peers();

  // How long a peer may give no sign of life.
  void set_timeout(absl::Duration timeout);
  // The instances whose last call failed, not long ago.
  std::vector<uint64_t> Unreachable() const;

 private:
  friend class Fetcher;
  struct State;
  const std::unique_ptr<State> state_;
};

// Pages through rows that other workers hold, several at once, on the calling thread. A peer that is busy is waited
// for, and one that fails or falls silent gives kPeerUnreachable.
class Fetcher {
 public:
  using Consumer = std::function<Status(const proto::FetchReply& page)>;

  explicit Fetcher(Peers& peers);
  ~Fetcher();

  // `consume` gets the pages in order, within Finish, and may call this too.
  void Add(const std::string& address, proto::FetchRequest request, Consumer consume);
  Status Finish(const Cancellation& cancellation);

 private:
  class Impl;
  const std::unique_ptr<Impl> impl_;
};

}  // namespace hearth::exchange
