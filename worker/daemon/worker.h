#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>

#include "common/rpc/security.h"

namespace grpc {
class Channel;
}

namespace hearth {

struct WorkerOptions {
  RpcSecurity security;
  int cores = 0;             // 0: all that the process may use.
  int64_t memory_bytes = 0;  // 0: most of what the machine or container has.
  std::string spill_folder;  // Empty: the system's temporary folder.
  // HOST:PORT of the master. If it is empty the worker opens no port, and is given to Engine::AddLocalWorker.
  std::string master;
  std::string host = "127.0.0.1";
  int port = 0;
  std::string advertised_host;  // How the others reach it, if not by `host`.
  int advertised_port = 0;
};

// What `cores` and `memory_bytes` of 0 stand for.
int DefaultWorkerCores();
int64_t DefaultWorkerMemory();

// A running worker. It sets the process's memory limit, so a process has at most one. With a master it keeps
// registering until that answers, and again whenever the master has forgotten it. Destroying it cancels its tasks.
class Worker {
 public:
  static StatusOr<std::unique_ptr<Worker>> Start(WorkerOptions options);
  virtual ~Worker() = default;
  virtual std::shared_ptr<grpc::Channel> InProcessChannel() const = 0;
  // Returns once the queries that use this worker have ended and the others have its cached rows, or else when the
  // master does not answer or `give_up`, which is asked several times a second, says so.
  virtual void Drain(const std::function<bool()>& give_up) = 0;
};

}  // namespace hearth
