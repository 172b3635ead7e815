#pragma once

#include <atomic>
#include <memory>

#include "common/rpc/security.h"

namespace grpc {
class Service;
}

// The call that a probe makes. gRPC's standard one would answer without the token.
namespace hearth {

// `ready` must outlive the service.
std::shared_ptr<grpc::Service> NewHealthService(std::string token, const std::atomic<bool>& ready);

// Whether the daemon at "HOST:PORT" is ready for work. Fails unless it answers within three seconds.
StatusOr<bool> AskIfReady(const std::string& address, const RpcSecurity& security);

}  // namespace hearth
