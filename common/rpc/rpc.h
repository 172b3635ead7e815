#pragma once

#include <atomic>
#include <memory>
#include <string>
#include <vector>

#include "common/rpc/security.h"

namespace grpc {
class Channel;
class ClientContext;
class Server;
class ServerContextBase;
class Service;
class Status;
}  // namespace grpc

namespace hearth {

// For a client's calls. Fails with UNAUTHENTICATED unless the call carries "authorization: Bearer TOKEN".
grpc::Status CheckClientToken(const grpc::ServerContextBase& context, std::string_view token);
// For calls between daemons, which must also be of one version.
grpc::Status CheckToken(const grpc::ServerContextBase& context, std::string_view token);
// Adds what those two check.
void AddToken(grpc::ClientContext& context, std::string_view token);

// Between our own processes; the error's class survives the trip.
grpc::Status ToGrpcStatus(const Status& status);
// A failure of the call itself becomes kPeerUnreachable or kNotAuthenticated, and names `peer`.
Status FromGrpcStatus(const grpc::Status& status, std::string_view peer);

inline constexpr ErrorClass kPeerUnreachable{"PEER_UNREACHABLE", "08006", ErrorKind::kExecution};
inline constexpr ErrorClass kNotAuthenticated{"NOT_AUTHENTICATED", "28000", ErrorKind::kExecution};
inline constexpr ErrorClass kCannotListen{"CANNOT_LISTEN", "08004", ErrorKind::kExecution};

// To "HOST:PORT", with TLS if `security` has any certificate, through no proxy, and with no limit on message size.
std::shared_ptr<grpc::Channel> OpenChannel(const std::string& address, const RpcSecurity& security);

// A running gRPC server. Destroying it cancels the calls in progress and waits for their handlers.
class RpcServer {
 public:
  // With an empty `host` it opens no port. Port 0 picks a free one. A host that is not loopback needs TLS.
  // The services must outlive the server. A negative `max_message_bytes` means no limit.
  static StatusOr<std::unique_ptr<RpcServer>> Start(const std::vector<grpc::Service*>& services,
                                                    const std::string& host, int port, const RpcSecurity& security,
                                                    int max_message_bytes = -1);
  ~RpcServer();

  int port() const { return port_; }
  // What a readiness probe is told. It starts as false.
  void SetReady(bool ready) { ready_ = ready; }
  std::shared_ptr<grpc::Channel> InProcessChannel() const;

 private:
  RpcServer() = default;

  std::atomic<bool> ready_ = false;
  std::shared_ptr<grpc::Service> health_;
  std::unique_ptr<grpc::Server> server_;
  int port_ = 0;
};

bool IsLoopback(const std::string& host);
// Fails, and says what to do, if `host` is not loopback and there is no certificate or no token.
Status CheckMayListen(const std::string& host, const RpcSecurity& security);

// "HOST:PORT", with brackets around an IPv6 address.
std::string JoinHostPort(std::string_view host, int port);

}  // namespace hearth
