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
  if (const char* token = getenv("HEARTH_TOKEN")) url.token = token;
  for (size_t i = 1; i < parts.size(); ++i) {
    const std::pair<std::string_view, std::string_view> option = absl::StrSplit(parts[i], absl::MaxSplits('=', 1));
    if (option.first == "token") url.token = option.second;
    if (option.first == "use_ssl") url.tls = absl::EqualsIgnoreCase(option.second, "true");
  }
  if (!std::ranges::all_of(url.token, absl::ascii_isgraph)) return malformed;
  // A token crosses a network only inside TLS.
  url.tls |= !url.token.empty() && !IsLoopback(url.host);
  return url;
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
  HEARTH_ASSIGN_OR_RETURN(Url parts, ParseUrl(url));
  const std::string address = JoinHostPort(parts.host, parts.port);
  return std::make_unique<Connection>(parts.tls ? OpenTlsChannel(address) : OpenChannel(address, {}),
                                      std::move(parts.token), "the master at " + address);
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
