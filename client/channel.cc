// The parts of Connection that speak gRPC.
#include <grpcpp/create_channel.h>
#include <grpcpp/security/credentials.h>
#include <grpcpp/support/sync_stream.h>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/match.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "absl/time/clock.h"
#include "client/connection.h"
#include "common/rpc/certificates.h"
#include "common/rpc/rpc.h"
#include "master/connect/errors.h"
#include "master/connect/transport.h"
#include "master/daemon/local_files.h"

namespace hearth::client {
namespace {

struct Url {
  std::string host;
  int port = kDefaultPort;
  std::string token;
  bool tls = false;
};

// Errors never quote the URL, as it may hold the token.
StatusOr<Url> ParseUrl(std::string_view text) {
  const Status malformed = SqlError(kBadArgument, "A master's address looks like sc://localhost:15002/;token=TOKEN.");
  if (!absl::ConsumePrefix(&text, "sc://")) return malformed;
  const std::vector<std::string_view> parts = absl::StrSplit(text, ';');
  std::string_view host = absl::StripSuffix(parts[0], "/");
  Url url;
  if (const size_t colon = host.rfind(':'); colon != std::string_view::npos && !host.ends_with(']')) {
    if (!absl::SimpleAtoi(host.substr(colon + 1), &url.port) || url.port < 1 || url.port > 65535) return malformed;
    host = host.substr(0, colon);
  }
  url.host = absl::StripSuffix(absl::StripPrefix(host, "["), "]");
  if (url.host.empty() || url.host.contains('/')) return malformed;
  for (size_t i = 1; i < parts.size(); ++i) {
    const std::pair<std::string_view, std::string_view> option = absl::StrSplit(parts[i], absl::MaxSplits('=', 1));
    if (option.first == "token") url.token = option.second;
    if (option.first == "use_ssl") url.tls = absl::EqualsIgnoreCase(option.second, "true");
  }
  if (!std::ranges::all_of(url.token, absl::ascii_isgraph)) return malformed;
  return url;
}

// A URL with a token stands alone. For any other, the environment gives what it gives a daemon.
StatusOr<RpcSecurity> SecurityFor(const Url& url) {
  RpcSecurity security{.token = url.token};
  if (!url.token.empty()) return security;
  if (const char* folder = getenv("HEARTH_SECRETS_DIR"); folder && *folder) {
    HEARTH_ASSIGN_OR_RETURN(security.token, LoadToken(absl::StrCat(folder, kTokenName), /*create=*/false));
    HEARTH_RETURN_IF_ERROR(LoadTlsFiles("", "", absl::StrCat(folder, kAuthorityName), security));
    security.peer_name = kClusterPeerName;
  } else if (const char* token = getenv("HEARTH_TOKEN"); token && *token) {
    HEARTH_ASSIGN_OR_RETURN(security.token, LoadToken("", /*create=*/false));
  }
  return security;
}

std::shared_ptr<grpc::Channel> OpenTlsChannel(const std::string& address) {
  grpc::ChannelArguments arguments;
  arguments.SetMaxReceiveMessageSize(-1);
  return grpc::CreateCustomChannel("dns:///" + address, grpc::SslCredentials({}), arguments);
}

Status ToError(const grpc::Status& status, std::string_view peer) {
  if (std::optional<Status> error = connect::DecodeError({status.error_message(), status.error_details()})) {
    return *std::move(error);
  }
  if (status.error_code() == grpc::StatusCode::CANCELLED) return SqlError(kCancelled, "The query was cancelled.");
  return FromGrpcStatus(status, peer);
}

}  // namespace

StatusOr<std::unique_ptr<Connection>> Connection::Open(std::string_view url) {
  HEARTH_ASSIGN_OR_RETURN(const Url parts, ParseUrl(url));
  HEARTH_ASSIGN_OR_RETURN(const RpcSecurity security, SecurityFor(parts));
  const std::string address = JoinHostPort(parts.host, parts.port);
  // A token crosses a network only inside TLS.
  const bool tls = parts.tls || (!security.token.empty() && !IsLoopback(parts.host));
  return std::make_unique<Connection>(
      tls && !security.dials_with_tls() ? OpenTlsChannel(address) : OpenChannel(address, security), security.token,
      "the master at " + address);
}

void Connection::Cancel() {
  const std::lock_guard lock(mutex_);
  for (grpc::ClientContext* call : calls_) call->TryCancel();
}

Status Connection::Call(const char* method, const std::string& request, absl::Duration timeout,
                        const MessageHandler& handle) {
  grpc::ClientContext context;
  if (!token_.empty()) AddToken(context, token_);
  if (timeout != absl::InfiniteDuration()) context.set_deadline(absl::ToChronoTime(absl::Now() + timeout));
  {
    const std::lock_guard lock(mutex_);
    calls_.push_back(&context);
  }
  const absl::Cleanup forget = [this] {
    const std::lock_guard lock(mutex_);
    calls_.pop_back();
  };

  // A call with one response is a stream of one.
  namespace internal = grpc::internal;
  const grpc::Slice bytes(request);
  const std::unique_ptr<grpc::ClientReader<grpc::ByteBuffer>> reader(
      internal::ClientReaderFactory<grpc::ByteBuffer>::Create(
          channel_.get(), internal::RpcMethod(method, internal::RpcMethod::SERVER_STREAMING), &context,
          grpc::ByteBuffer(&bytes, 1)));
  Status handled;
  for (grpc::ByteBuffer response; reader->Read(&response);) {
    if (handled.ok()) handled = handle(connect::BytesOf(response));
    if (!handled.ok()) context.TryCancel();
  }
  const grpc::Status status = reader->Finish();
  return !handled.ok() || status.ok() ? handled : ToError(status, peer_);
}

}  // namespace hearth::client
