#include "master/connect/client_session.h"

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

ClientSession::ClientSession(std::shared_ptr<Session> session)
    : session_(std::move(session)), last_used_(absl::Now()) {}

void ClientSession::Touch() {
  const std::lock_guard lock(mutex_);
  last_used_ = absl::Now();
}

Status ClientSession::AddOperation(const OperationPtr& operation) {
  const std::lock_guard lock(mutex_);
  HEARTH_RETURN_IF_ERROR(closed_);
  std::erase_if(operations_, [](const auto& entry) { return entry.second->spent(); });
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

absl::Time ClientSession::AbandonOperations(absl::Time cutoff) {
  const std::lock_guard lock(mutex_);
  absl::Time last_used = last_used_;
  // An abandoned operation stays listed: a client that finds none runs its plan again, which may write twice.
  for (const auto& [id, operation] : operations_) {
    const absl::Time detached = operation->detached_since();
    last_used = std::max(last_used, detached);
    if (detached < cutoff) operation->Abort(SqlError(kOperationAbandoned, "No client came for the results in time."));
  }
  return last_used;
}

void ClientSession::PutArtifact(const std::string& name, std::string bytes) {
  const std::lock_guard lock(mutex_);
  artifacts_[name] = std::make_shared<const std::string>(std::move(bytes));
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
  if (!session) session = sessions_[key] = std::make_shared<ClientSession>(manager_.NewSession());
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
    if (session->AbandonOperations(now - operation_timeout) < now - session_timeout) Release(key);
  }
}

void ClientSessions::ReportProgress(absl::Time cutoff) const {
  for (const auto& [key, session] : Snapshot()) {
    for (const OperationPtr& operation : session->Operations()) operation->ReportProgress(cutoff);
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
