#include "common/memory/query_scope.h"

#include <map>
#include <mutex>

#include "absl/cleanup/cleanup.h"

namespace hearth {
namespace {

struct Accounts {
  std::mutex mutex;
  std::map<uint64_t, MemoryAccount*> by_id;
  std::map<int64_t, std::weak_ptr<MemoryAccount>> by_query;
  uint64_t last_id = 0;
  std::atomic<int> running = 0;
};

Accounts& AllAccounts() {
  static Accounts& accounts = *new Accounts;
  return accounts;
}

Status RunFor(QueryOwner owner, absl::FunctionRef<Status()> work) {
  const QueryScope scope(owner);
  Status status;
  try {
    status = work();
  } catch (...) {
    status = CurrentExceptionToStatus();
  }
  return !status.ok() && owner.stopped() ? owner.Check() : status;
}

}  // namespace

MemoryAccount::MemoryAccount(int64_t query) : query_(query), id_(++AllAccounts().last_id) {}

MemoryAccount::~MemoryAccount() {
  Accounts& accounts = AllAccounts();
  const std::lock_guard lock(accounts.mutex);
  accounts.by_id.erase(id_);
  // The query may have a newer account by now.
  if (accounts.by_query[query_].expired()) accounts.by_query.erase(query_);
}

std::shared_ptr<MemoryAccount> MemoryAccount::Of(int64_t query) {
  Accounts& accounts = AllAccounts();
  std::shared_ptr<MemoryAccount> account;
  const std::lock_guard lock(accounts.mutex);
  if (!(account = accounts.by_query[query].lock())) {
    accounts.by_query[query] = account = std::make_shared<MemoryAccount>(query);
    accounts.by_id[account->id_] = account.get();
  }
  return account;
}

void MemoryAccount::Credit(uint64_t id, int64_t bytes) {
  Accounts& accounts = AllAccounts();
  const std::lock_guard lock(accounts.mutex);
  if (const auto found = accounts.by_id.find(id); found != accounts.by_id.end()) found->second->Add(-bytes);
}

int MemoryAccount::Running() { return AllAccounts().running; }

bool MemoryAccount::StopGreediest(MemoryAccount* asking, int64_t wanted) {
  Accounts& accounts = AllAccounts();
  const std::lock_guard lock(accounts.mutex);
  if (asking && asking->stopped()) return false;
  MemoryAccount* greediest = asking;
  int64_t most = wanted + (asking ? asking->bytes() : 0);
  for (const auto& [id, account] : accounts.by_id) {
    if (account->tasks_ == 0) continue;
    if (account->stopped()) return true;
    if (account->bytes() > most) most = (greediest = account)->bytes();
  }
  if (greediest) greediest->stopped_ = true;
  return greediest != asking;
}

Status QueryOwner::Check() const {
  if (account && account->stopped()) {
    return SqlError(kOutOfMemory,
                    "A worker ran out of memory, and this query held the most that cannot move to disk. Give the "
                    "workers more with --memory.");
  }
  return cancellation ? cancellation->Check() : OkStatus();
}

Status RunCancellably(const Cancellation& cancellation, absl::FunctionRef<Status()> work) {
  return RunFor({.cancellation = &cancellation}, work);
}

Status RunAsQuery(int64_t query, const Cancellation& cancellation, absl::FunctionRef<Status()> work) {
  const std::shared_ptr<MemoryAccount> account = MemoryAccount::Of(query);
  if (account->tasks_++ == 0) ++AllAccounts().running;
  const absl::Cleanup ended = [&] {
    if (--account->tasks_ == 0) --AllAccounts().running;
  };
  return RunFor({account.get(), &cancellation}, work);
}

}  // namespace hearth
