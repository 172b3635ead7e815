#pragma once

#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "absl/time/time.h"
#include "common/column/column.h"
#include "common/settings/setting_table.h"

namespace grpc {
class Channel;
class ClientContext;
}  // namespace grpc

namespace spark::connect {
class JobList;
class Plan;
class SubmitJobRequest;
}  // namespace spark::connect

namespace hearth::client {

inline constexpr ErrorClass kBadArgument{"INVALID_ARGUMENT", "22023", ErrorKind::kIllegalArgument};

// A file or folder to be read as a table.
struct FileTable {
  std::string name;
  std::string path;
  std::string format;
  std::vector<std::pair<std::string, std::string>> options;
};

struct WorkerReport {
  int64_t id = 0;
  int64_t pid = 0;
  bool alive = false;
  int cores = 0;
  int64_t memory_limit = 0;
  int64_t memory_bytes = 0;
  int64_t cache_bytes = 0;
  int running_tasks = 0;
};

struct JobRequest {
  std::string id;
  std::string name;
  std::vector<std::string_view> statements;
};

// Follows statements as they run. An error that it returns stops them.
class ResultListener {
 public:
  virtual ~ResultListener() = default;
  // The first piece may have no rows. `zone` is the one to show timestamps in.
  virtual Status OnRows(const Schema& schema, const Batch& rows, const absl::TimeZone& zone) = 0;
  // The total grows as the query's plan unfolds.
  virtual void OnProgress(int64_t /*done*/, int64_t /*total*/) {}
  virtual Status OnStatementEnd() { return OkStatus(); }
};

// One session with a master, over Spark Connect. Calls block, and only Cancel may come from another thread.
class Connection {
 public:
  // Gets a statement's rows in pieces; the first may have none. An error stops the statement.
  using RowHandler = std::function<Status(const Schema&, const Batch&)>;

  // "sc://HOST[:PORT][/;token=...;use_ssl=true]". Without a token in it, HEARTH_TOKEN is used.
  static StatusOr<std::unique_ptr<Connection>> Open(std::string_view url);
  // `peer` names the master in errors.
  Connection(std::shared_ptr<grpc::Channel> channel, std::string token, std::string peer);
  ~Connection();

  // Fails within a few seconds if no master answers.
  Status Configure(const SettingValues& settings);
  Status AddView(const FileTable& table);
  // From now on, `:name` in a statement is this string.
  void Bind(const std::string& name, std::string value) { parameters_[name] = std::move(value); }
  Status Execute(std::string_view sql, ResultListener& listener);
  Status Execute(std::string_view sql, const RowHandler& handle);
  // A job takes the session with it. `finished` counts the statements that have ended well.
  Status RunJob(const JobRequest& job, ResultListener& listener, size_t& finished);
  Status DetachJob(const JobRequest& job);
  StatusOr<spark::connect::JobList> ListJobs(const std::optional<std::string>& id);
  Status CancelJob(const std::string& id);
  StatusOr<std::vector<WorkerReport>> Workers();
  // Ends the call in progress, if there is one.
  void Cancel();

 private:
  using MessageHandler = std::function<Status(const std::string&)>;

  Status Call(const char* method, const std::string& request, absl::Duration timeout, const MessageHandler& handle);
  Status ExecutePlan(spark::connect::Plan plan, const MessageHandler& handle);
  std::string SerializeSql(std::string_view sql) const;
  spark::connect::SubmitJobRequest NewJob(const JobRequest& job) const;
  template <typename Request>
  Request NewRequest() const;

  const std::shared_ptr<grpc::Channel> channel_;
  const std::string token_;
  const std::string peer_;
  const std::string session_id_;
  std::string server_session_id_;  // Empty until the session exists.
  std::map<std::string, std::string> parameters_;
  std::mutex mutex_;
  std::vector<grpc::ClientContext*> calls_;
};

}  // namespace hearth::client
