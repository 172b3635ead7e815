#include "master/connect/client_session.h"

#include <algorithm>

#include "absl/time/clock.h"
#include "common/rpc/security.h"
#include "master/connect/operation.h"
#include "master/session/session.h"

namespace hearth::connect {
namespace {

constexpr ErrorClass kSessionChanged{"INVALID_HANDLE.SESSION_CHANGED", "HY000", ErrorKind::kExecution};
constexpr ErrorClass kSessionClosed{"INVALID_HANDLE.SESSION_CLOSED", "HY000", ErrorKind::kExecution};
constexpr ErrorClass kOperationExists{"INVALID_HANDLE.OPERATION_ALREADY_EXISTS", "HY000", ErrorKind::kExecution};
constexpr ErrorClass kOperationAbandoned{"INVALID_HANDLE.OPERATION_ABANDONED", "HY000", ErrorKind::kExecution};

template <typename Map>
Map::mapped_type FindOrNull(const Map& map, const typename Map::key_type& key) {
  const auto found = map.find(key);
  return found == map.end() ? nullptr : found->second;
}

Status MasterStopping() { return SqlError(kSessionClosed, "The master is shutting down."); }

}  // namespace

std::string NewUuid() {
  const std::string digits = NewToken();
  return absl::StrCat(digits.substr(0, 8), "-", digits.substr(8, 4), "-4", digits.substr(12, 3), "-a",
                      digits.substr(15, 3), "-", digits.substr(18, 12));
}

ClientSession::ClientSession(std::shared_ptr<Session> session, UploadQuota quota)
    : session_(std::move(session)), quota_(std::move(quota)), last_used_(absl::Now()) {}

void ClientSession::Touch() {
  const std::lock_guard lock(mutex_);
  last_used_ = absl::Now();
}

Status ClientSession::AddOperation(const OperationPtr& operation) {
  const std::lock_guard lock(mutex_);
  HEARTH_RETURN_IF_ERROR(closed_);
  std::erase_if(operations_, [](const auto& entry) { return entry.second->spent(); });
  const auto is_running = [](const auto& entry) { return entry.second->running(); };
  if (operations_.size() >= kMostOperations && std::ranges::count_if(operations_, is_running) >= kMostOperations) {
    return SqlError(kLimitExceeded, "A session may have at most {} queries that run, wait or have rows left to read.",
                    kMostOperations);
  }
  const std::string& id = operation->description().id;
  if (operations_.emplace(id, operation).second) return OkStatus();
  return SqlError(kOperationExists, "The session already has an operation {}.", id);
}

OperationPtr ClientSession::FindOperation(const std::string& id) const {
  const std::lock_guard lock(mutex_);
  return FindOrNull(operations_, id);
}

OperationPtr ClientSession::TakeOperation(const std::string& id) {
  const std::lock_guard lock(mutex_);
  auto entry = operations_.extract(id);
  return entry ? std::move(entry.mapped()) : nullptr;
}

std::vector<OperationPtr> ClientSession::Operations() const {
  const std::lock_guard lock(mutex_);
  std::vector<OperationPtr> all;
  all.reserve(operations_.size());
  for (const auto& [id, operation] : operations_) all.push_back(operation);
  return all;
}

void ClientSession::Close(const Status& reason) {
  const std::lock_guard lock(mutex_);
  closed_ = reason;
  for (const auto& [id, operation] : operations_) operation->Abort(reason);
  operations_.clear();
}

absl::Time ClientSession::AbandonOperations(absl::Time gone, absl::Time stalled) {
  const std::lock_guard lock(mutex_);
  absl::Time last_used = last_used_;
  // An abandoned operation stays listed: a client that finds none runs its plan again, which may write twice.
  for (const auto& [id, operation] : operations_) {
    if (operation->stalled_since() < stalled) {
      operation->Abort(SqlError(kOperationAbandoned, "The client stopped reading the results for too long."));
    }
    const absl::Time detached = operation->detached_since();
    last_used = std::max(last_used, detached);
    if (detached < gone) operation->Abort(SqlError(kOperationAbandoned, "No client came for the results in time."));
  }
  return last_used;
}

Status ClientSession::PutArtifact(const std::string& name, std::string bytes) {
  constexpr size_t kEntryBytes = 256;
  bytes.shrink_to_fit();
  auto artifact = std::make_shared<const std::string>(std::move(bytes));
  HEARTH_ASSIGN_OR_RETURN(artifact, quota_.Count(artifact, artifact->size() + name.size() + kEntryBytes));
  const std::lock_guard lock(mutex_);
  artifacts_[name] = std::move(artifact);
  return OkStatus();
}

std::shared_ptr<const std::string> ClientSession::FindArtifact(const std::string& name) const {
  const std::lock_guard lock(mutex_);
  return FindOrNull(artifacts_, name);
}

void ClientSession::PutRelation(const std::string& id, ast::RelationPtr relation) {
  const std::lock_guard lock(mutex_);
  relations_.erase(id);
  if (relation) relations_.emplace(id, std::move(relation));
}

ast::RelationPtr ClientSession::FindRelation(const std::string& id) const {
  const std::lock_guard lock(mutex_);
  return FindOrNull(relations_, id);
}

StatusOr<ClientSessionPtr> ClientSessions::Open(const Key& key, std::string_view observed_server_id) {
  const std::lock_guard lock(mutex_);
  if (stopped_) return MasterStopping();
  ClientSessionPtr session = FindOrNull(sessions_, key);
  if (!observed_server_id.empty() && (!session || session->server_id() != observed_server_id)) {
    return SqlError(kSessionChanged,
                    "The session has been closed or has expired, or the master has restarted. "
                    "Make a new session.");
  }
  if (!session && sessions_.size() >= kMostSessions) {
    return SqlError(kLimitExceeded,
                    "The master has {} open sessions, and takes no more. Call stop() on those that are done, or "
                    "shorten hearth-master --session-timeout.",
                    kMostSessions);
  }
  if (!session)
    session = sessions_[key] = std::make_shared<ClientSession>(manager_.NewSession(), quota_.ForNewSession());
  session->Touch();
  return session;
}

ClientSessionPtr ClientSessions::Find(const Key& key) const {
  const std::lock_guard lock(mutex_);
  return FindOrNull(sessions_, key);
}

ClientSessionPtr ClientSessions::Release(const Key& key) {
  const std::lock_guard lock(mutex_);
  auto entry = sessions_.extract(key);
  if (!entry) return nullptr;
  entry.mapped()->Close(SqlError(kSessionClosed, "The session has been closed."));
  return std::move(entry.mapped());
}

void ClientSessions::Expire(absl::Duration session_timeout, absl::Duration operation_timeout) {
  const absl::Time now = absl::Now();
  for (const auto& [key, session] : Snapshot()) {
    const absl::Time unused = now - session_timeout;
    if (session->AbandonOperations(now - operation_timeout, unused) < unused) Release(key);
  }
}

void ClientSessions::Supervise(absl::Time cutoff) const {
  for (const auto& [key, session] : Snapshot()) {
    for (const OperationPtr& operation : session->Operations()) operation->Supervise(cutoff);
  }
}

std::vector<ClientSessionPtr> ClientSessions::Stop() {
  const std::lock_guard lock(mutex_);
  stopped_ = true;
  std::vector<ClientSessionPtr> closed;
  for (auto& [key, session] : std::exchange(sessions_, {})) {
    session->Close(MasterStopping());
    closed.push_back(std::move(session));
  }
  return closed;
}

std::map<ClientSessions::Key, ClientSessionPtr> ClientSessions::Snapshot() const {
  const std::lock_guard lock(mutex_);
  return sessions_;
}

}  // namespace hearth::connect
