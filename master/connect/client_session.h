#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "absl/time/time.h"
#include "common/base/error.h"
#include "master/connect/sql_frames.h"
#include "master/connect/upload_quota.h"

namespace hearth {
class Session;
class SessionManager;
namespace ast {
struct Relation;
}
}  // namespace hearth

namespace hearth::connect {

class Operation;
using OperationPtr = std::shared_ptr<Operation>;

std::string NewUuid();

// A session, with what only the protocol knows of it. Thread-safe.
class ClientSession {
 public:
  static constexpr size_t kMostOperations = 1000;

  ClientSession(std::shared_ptr<Session> session, UploadQuota quota);

  const std::shared_ptr<Session>& session() const { return session_; }
  // Tells clients that this is still the session that they have been using.
  const std::string& server_id() const { return server_id_; }
  const UploadQuota& quota() const { return quota_; }
  SqlFrames& sql_frames() { return sql_frames_; }
  void Touch();

  Status AddOperation(const OperationPtr& operation);
  // Null if there is none.
  OperationPtr FindOperation(const std::string& id) const;
  OperationPtr TakeOperation(const std::string& id);
  std::vector<OperationPtr> Operations() const;
  // Aborts all operations, and refuses new ones.
  void Close(const Status& reason);
  // Aborts the operations that have had no client since `gone`, or one that has read nothing since `stalled`. Returns
  // when the session was last in use.
  absl::Time AbandonOperations(absl::Time gone, absl::Time stalled);

  // Uploaded bytes, such as the rows of a large createDataFrame.
  Status PutArtifact(const std::string& name, std::string bytes);
  std::shared_ptr<const std::string> FindArtifact(const std::string& name) const;

  // Relations that the client refers to by an id. Putting null removes one.
  void PutRelation(const std::string& id, std::shared_ptr<const ast::Relation> relation);
  std::shared_ptr<const ast::Relation> FindRelation(const std::string& id) const;

 private:
  const std::shared_ptr<Session> session_;
  const UploadQuota quota_;
  const std::string server_id_ = NewUuid();
  SqlFrames sql_frames_;
  mutable std::mutex mutex_;
  absl::Time last_used_;
  Status closed_;
  std::map<std::string, OperationPtr> operations_;
  std::map<std::string, std::shared_ptr<const std::string>> artifacts_;
  std::map<std::string, std::shared_ptr<const ast::Relation>> relations_;
};
using ClientSessionPtr = std::shared_ptr<ClientSession>;

// The open sessions, by user and id. Thread-safe.
class ClientSessions {
 public:
  using Key = std::pair<std::string, std::string>;

  static constexpr size_t kMostSessions = 10'000;

  ClientSessions(SessionManager& manager, int64_t upload_bytes) : manager_(manager), quota_(upload_bytes) {}

  // Makes the session, unless the client has seen one before: then `observed_server_id` must still be right.
  StatusOr<ClientSessionPtr> Open(const Key& key, std::string_view observed_server_id);
  // Null if there is none.
  ClientSessionPtr Find(const Key& key) const;
  ClientSessionPtr Release(const Key& key);
  void Expire(absl::Duration session_timeout, absl::Duration operation_timeout);
  // Calls Operation::Supervise for all operations.
  void Supervise(absl::Time cutoff) const;
  // Closes all sessions, and refuses new ones.
  std::vector<ClientSessionPtr> Stop();

 private:
  std::map<Key, ClientSessionPtr> Snapshot() const;

  SessionManager& manager_;
  const UploadQuota quota_;
  mutable std::mutex mutex_;
  std::map<Key, ClientSessionPtr> sessions_;
  bool stopped_ = false;
};

}  // namespace hearth::connect
