#pragma once

#include <atomic>
#include <memory>

#include "absl/functional/function_ref.h"
#include "common/base/cancellation.h"

namespace hearth {

// The counted memory that one query has allocated in this process and not yet freed. Thread-safe.
class MemoryAccount : public std::enable_shared_from_this<MemoryAccount> {
 public:
  // The same one for as long as anybody holds it.
  static std::shared_ptr<MemoryAccount> Of(int64_t query);
  // Does nothing if that account has gone.
  static void Credit(uint64_t id, int64_t bytes);
  // How many queries are running a task.
  static int Running();
  // For when `wanted` bytes cannot be had by `asking`, which may be null. Stops the query that holds most, and returns
  // whether that is another one, whose memory is worth waiting for.
  static bool StopGreediest(MemoryAccount* asking, int64_t wanted);

  explicit MemoryAccount(int64_t query);
  ~MemoryAccount();

  // Never 0, and never the same twice.
  uint64_t id() const { return id_; }
  // Off by at most a megabyte for each thread.
  int64_t bytes() const { return bytes_; }
  void Add(int64_t bytes) { bytes_ += bytes; }
  bool stopped() const { return stopped_.load(std::memory_order_relaxed); }

 private:
  friend Status RunAsQuery(int64_t, const Cancellation&, absl::FunctionRef<Status()>);

  const int64_t query_;
  const uint64_t id_;
  std::atomic<bool> stopped_ = false;
  std::atomic<int> tasks_ = 0;
  alignas(64) std::atomic<int64_t> bytes_ = 0;
};

// On whose behalf a thread works. Once that query has to stop, large allocations throw std::bad_alloc, so that work
// which checks nothing ends too.
struct QueryOwner {
  MemoryAccount* account = nullptr;
  const Cancellation* cancellation = nullptr;

  bool stopped() const { return (cancellation && cancellation->cancelled()) || (account && account->stopped()); }
  // Why it has to stop, if it has to.
  Status Check() const;
};

// Makes the calling thread work for `owner`, until it is destroyed.
class QueryScope {
 public:
  explicit QueryScope(QueryOwner owner);
  QueryScope(const QueryScope&) = delete;
  ~QueryScope();

  static QueryOwner Current();

 private:
  const QueryOwner outer_;
};

// Each runs `work` in a scope, and turns what it throws into a status. If the query was stopped, that is the error.
Status RunCancellably(const Cancellation& cancellation, absl::FunctionRef<Status()> work);
Status RunAsQuery(int64_t query, const Cancellation& cancellation, absl::FunctionRef<Status()> work);

}  // namespace hearth
