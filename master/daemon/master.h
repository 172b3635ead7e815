#pragma once

#include <memory>
#include <optional>
#include <string>

#include "absl/time/time.h"
#include "common/rpc/security.h"
#include "common/settings/setting_table.h"
#include "master/connect/service.h"

namespace grpc {
class Channel;
}

namespace hearth {

class RpcServer;
namespace console {
class HttpServer;
}

struct MasterOptions {
  RpcSecurity security;
  std::string host;        // Empty: no port is opened.
  int port = 0;            // 0: a free one.
  std::string state_dir;   // Empty: the catalog lasts only as long as the master.
  SettingValues settings;  // What each session starts with.
  absl::Duration worker_timeout = absl::Seconds(10);
  connect::Timeouts timeouts;
  int64_t upload_bytes = 0;         // 0: half of the memory that there is.
  std::optional<int> console_port;  // Absent: there is no console.
  std::string console_host = "127.0.0.1";
  std::vector<std::string> file_roots;  // If there are any, SQL uses only files below them and in the warehouse.
};

// A running master, which serves clients and workers on one port. Destroying it cancels the queries in progress.
class Master {
 public:
  // Fails if another master is using the state folder.
  static StatusOr<std::unique_ptr<Master>> Start(const MasterOptions& options);
  ~Master();

  int port() const;
  // Only if it has a console.
  int console_port() const;
  std::shared_ptr<grpc::Channel> InProcessChannel() const;
  // The worker must outlive the master.
  Status AddLocalWorker(std::shared_ptr<grpc::Channel> channel);

 private:
  Master();

  // Each depends on those above it.
  std::shared_ptr<void> state_lock_;
  std::unique_ptr<Engine> engine_;
  std::unique_ptr<SessionManager> sessions_;
  std::unique_ptr<connect::Service> service_;
  std::unique_ptr<RpcServer> server_;
  std::unique_ptr<console::HttpServer> console_;
};

}  // namespace hearth
