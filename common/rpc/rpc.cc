#include "common/rpc/rpc.h"

#include <arpa/inet.h>
#include <grpcpp/create_channel.h>
#include <grpcpp/security/credentials.h>
#include <grpcpp/security/server_credentials.h>
#include <grpcpp/server.h>
#include <grpcpp/server_builder.h>
#include <grpcpp/server_context.h>

#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "common/rpc/call_queue.h"
#include "common/rpc/health.h"

namespace hearth {
namespace {

constexpr ErrorClass kVersionMismatch{"VERSION_MISMATCH", "08004", ErrorKind::kExecution};
constexpr char kAuthorization[] = "authorization";
constexpr char kVersion[] = "hearth-version";
constexpr std::string_view kBearer = "Bearer ";
// An error travels in metadata, whose size is limited.
constexpr size_t kMaxMessageBytes = 4000;

std::string_view Shortened(std::string_view text) {
  if (text.size() <= kMaxMessageBytes) return text;
  size_t end = kMaxMessageBytes;
  while (end > 0 && (text[end] & 0xC0) == 0x80) --end;
  return text.substr(0, end);
}

std::shared_ptr<grpc::ServerCredentials> ServerCredentials(const RpcSecurity& security) {
  if (security.certificate.empty()) return grpc::InsecureServerCredentials();
  grpc::SslServerCredentialsOptions options;
  options.pem_key_cert_pairs.push_back({security.private_key, security.certificate});
  return grpc::SslServerCredentials(options);
}

grpc::ChannelArguments UnlimitedMessages() {
  grpc::ChannelArguments arguments;
  arguments.SetMaxReceiveMessageSize(-1);
  arguments.SetInt(GRPC_ARG_ENABLE_RETRIES, 0);
  return arguments;
}

// Empty if there is none.
std::string_view HeaderOf(const grpc::ServerContextBase& context, const char* name) {
  const auto& metadata = context.client_metadata();
  const auto found = metadata.find(name);
  return found == metadata.end() ? "" : std::string_view(found->second.data(), found->second.size());
}

}  // namespace

grpc::Status CheckClientToken(const grpc::ServerContextBase& context, std::string_view token) {
  std::string_view given = HeaderOf(context, kAuthorization);
  if (absl::ConsumePrefix(&given, kBearer) && TokensMatch(token, given)) return grpc::Status::OK;
  return {grpc::StatusCode::UNAUTHENTICATED, "The token is missing or wrong."};
}

grpc::Status CheckToken(const grpc::ServerContextBase& context, std::string_view token) {
  if (grpc::Status allowed = CheckClientToken(context, token); !allowed.ok()) return allowed;
  const std::string_view version = HeaderOf(context, kVersion);
  if (version == HEARTH_VERSION) return grpc::Status::OK;
  return ToGrpcStatus(
      SqlError(kVersionMismatch,
               "A daemon of Hearth {} refuses a call from one of {}. Run the same version on the master "
               "and on all workers.",
               HEARTH_VERSION, version.empty() ? "an earlier version" : version));
}

void AddToken(grpc::ClientContext& context, std::string_view token) {
  context.AddMetadata(kAuthorization, absl::StrCat(kBearer, token));
  context.AddMetadata(kVersion, HEARTH_VERSION);
}

grpc::Status ToGrpcStatus(const Status& status) {
  if (status.ok()) return grpc::Status::OK;
  const ErrorDetails error = DetailsOf(status);
  return {grpc::StatusCode::ABORTED, error.name,
          absl::StrCat(static_cast<int>(error.kind), " ", error.sql_state, " ", Shortened(error.message))};
}

Status FromGrpcStatus(const grpc::Status& status, std::string_view peer) {
  switch (status.error_code()) {
    case grpc::StatusCode::OK:
      return OkStatus();
    case grpc::StatusCode::UNAUTHENTICATED:
      return SqlError(kNotAuthenticated, "{} refused the token.", peer);
    case grpc::StatusCode::ABORTED: {
      const std::string details = status.error_details();
      const std::vector<std::string> parts = absl::StrSplit(details, absl::MaxSplits(' ', 2));
      int kind = 0;
      if (parts.size() != 3 || !absl::SimpleAtoi(parts[0], &kind)) break;
      return ToStatus({status.error_message(), parts[1], static_cast<ErrorKind>(kind), parts[2]});
    }
    default:
      break;
  }
  return SqlError(kPeerUnreachable, "Cannot reach {}: {}.", peer, status.error_message());
}

std::shared_ptr<grpc::Channel> OpenChannel(const std::string& address, const RpcSecurity& security) {
  grpc::ChannelArguments arguments = UnlimitedMessages();
  arguments.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, 0);
  arguments.SetInt(GRPC_ARG_INITIAL_RECONNECT_BACKOFF_MS, 100);
  arguments.SetInt(GRPC_ARG_MAX_RECONNECT_BACKOFF_MS, 1000);
  // A peer that restarts on its old port must not inherit the failed connection of its predecessor.
  arguments.SetInt(GRPC_ARG_USE_LOCAL_SUBCHANNEL_POOL, 1);
  const bool tls = security.dials_with_tls();
  if (tls && !security.peer_name.empty()) arguments.SetSslTargetNameOverride(security.peer_name);
  const auto credentials =
      tls ? grpc::SslCredentials({security.root_certificates, "", ""}) : grpc::InsecureChannelCredentials();
  return grpc::CreateCustomChannel("dns:///" + address, credentials, arguments);
}

StatusOr<std::unique_ptr<RpcServer>> RpcServer::Start(const std::vector<grpc::Service*>& services,
                                                      const std::string& host, int port, const RpcSecurity& security,
                                                      int max_message_bytes) {
  if (!host.empty()) HEARTH_RETURN_IF_ERROR(CheckMayListen(host, security));
  std::unique_ptr<RpcServer> server(new RpcServer);
  grpc::ServerBuilder builder;
  for (grpc::Service* service : services) builder.RegisterService(service);
  builder.SetMaxReceiveMessageSize(max_message_bytes);
  builder.AddChannelArgument(GRPC_ARG_ALLOW_REUSEPORT, 0);
  // Idle threads are kept, so that a call seldom pays for starting one.
  builder.SetSyncServerOption(grpc::ServerBuilder::MAX_POLLERS, 8);
  if (!host.empty()) {
    server->health_ = NewHealthService(security.token, server->ready_);
    builder.RegisterService(server->health_.get());
    builder.AddListeningPort(JoinHostPort(host, port), ServerCredentials(security), &server->port_);
  }
  server->server_ = builder.BuildAndStart();
  if (!server->server_) {
    return SqlError(kCannotListen, "Cannot listen on {}: the port is in use, or the address{} is wrong.",
                    JoinHostPort(host, port), security.certificate.empty() ? "" : " or certificate");
  }
  return server;
}

RpcServer::~RpcServer() {
  if (server_) server_->Shutdown(std::chrono::system_clock::now());
}

std::shared_ptr<grpc::Channel> RpcServer::InProcessChannel() const {
  return server_->InProcessChannel(UnlimitedMessages());
}

CallQueue::~CallQueue() {
  for (Call& call : calls_) call.context.TryCancel();
  queue_.Shutdown();
  void* tag = nullptr;
  bool ok = false;
  while (queue_.Next(&tag, &ok)) continue;
}

void CallQueue::RunOne() {
  void* tag = nullptr;
  bool ok = false;
  const auto deadline = std::chrono::system_clock::now() + std::chrono::milliseconds(50);
  if (queue_.AsyncNext(&tag, &ok, deadline) != grpc::CompletionQueue::GOT_EVENT) return;
  std::list<Call> ended;
  ended.splice(ended.end(), calls_, std::ranges::find(calls_, tag, [](Call& call) -> void* { return &call; }));
  ended.front().on_reply(ended.front().status);
}

bool IsLoopback(const std::string& host) {
  in_addr address{};
  if (inet_pton(AF_INET, host.c_str(), &address) == 1) return ntohl(address.s_addr) >> 24 == IN_LOOPBACKNET;
  return host == "localhost" || host == "::1";
}

Status CheckMayListen(const std::string& host, const RpcSecurity& security) {
  if (IsLoopback(host) || (!security.certificate.empty() && !security.token.empty())) return OkStatus();
  return SqlError(kCannotListen, "Listening on {}, which is not a loopback address, needs TLS and a token. {}", host,
                  kHowToSecure);
}

std::string JoinHostPort(std::string_view host, int port) {
  return host.contains(':') ? absl::StrCat("[", host, "]:", port) : absl::StrCat(host, ":", port);
}

}  // namespace hearth
