#pragma once

#include <memory>
#include <string>

#include "absl/time/time.h"

namespace grpc {
class Service;
}

namespace hearth {
class Engine;
class SessionManager;
}  // namespace hearth

namespace hearth::connect {

inline constexpr int kMaxMessageBytes = 128 << 20;

struct Timeouts {
  absl::Duration session = absl::Hours(1);      // How long a session may go unused.
  absl::Duration operation = absl::Minutes(5);  // How long results wait for a client that has gone.
};

// The Spark Connect service. Destroy its gRPC server first; destroying this then waits for the work in progress.
class Service {
 public:
  // `upload_bytes` bounds what all sessions keep here; 0 means half of the memory that there is.
  static std::unique_ptr<Service> Create(Engine& engine, SessionManager& sessions, std::string token, Timeouts timeouts,
                                         int64_t upload_bytes);
  virtual ~Service() = default;

  virtual grpc::Service* grpc_service() = 0;
  // Cancels all operations and refuses new ones, so that clients get a reason before the server goes.
  virtual void Stop() = 0;
};

}  // namespace hearth::connect
