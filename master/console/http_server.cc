#include "master/console/http_server.h"

#include <atomic>
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/ssl/stream.hpp>
#include <boost/asio/steady_timer.hpp>
#include <boost/asio/strand.hpp>
#include <boost/beast/core/flat_buffer.hpp>
#include <boost/beast/core/tcp_stream.hpp>
#include <boost/beast/http/read.hpp>
#include <boost/beast/http/string_body.hpp>
#include <boost/beast/http/write.hpp>
#include <optional>
#include <thread>

#include "absl/strings/ascii.h"
#include "common/rpc/log.h"
#include "common/rpc/rpc.h"

namespace hearth::console {
namespace {

namespace asio = boost::asio;
namespace http = boost::beast::http;
using asio::ip::tcp;
using ErrorCode = boost::system::error_code;
using PlainStream = boost::beast::tcp_stream;
using TlsStream = asio::ssl::stream<PlainStream>;

constexpr ErrorClass kConsoleCannotListen{"CONSOLE_CANNOT_LISTEN", "08001", ErrorKind::kExecution};
constexpr int kThreads = 3;
constexpr int kMaxConnections = 128;
// Browsers send the cookies of everything else that runs on this host.
constexpr uint32_t kMaxHeaderBytes = 64 << 10;
constexpr uint64_t kMaxBodyBytes = 4 << 10;
constexpr std::chrono::seconds kTimeout(20);
constexpr std::chrono::milliseconds kAcceptPause(100);

template <typename Stream>
class Connection : public std::enable_shared_from_this<Connection<Stream>> {
 public:
  Connection(Stream stream, const HttpServer::Handler& handler, std::atomic<int>& open)
      : stream_(std::move(stream)), handler_(handler), open_(open) {
    ++open_;
  }
  ~Connection() { --open_; }

  void ShakeHands() {
    ResetTimeout();
    stream_.async_handshake(TlsStream::server, [self = this->shared_from_this()](const ErrorCode& error) {
      if (!error) self->Read();
    });
  }

  void Read() {
    parser_.emplace();
    parser_->header_limit(kMaxHeaderBytes);
    parser_->body_limit(kMaxBodyBytes);
    ResetTimeout();
    http::async_read(stream_, buffer_, *parser_, [self = this->shared_from_this()](const ErrorCode& error, size_t) {
      if (!error) return self->Write(self->Answer(), self->parser_->keep_alive());
      const bool unreadable = error.category() == make_error_code(http::error::bad_target).category();
      if (unreadable && error != http::error::end_of_stream) self->Write({400, error.message() + "\n"}, false);
    });
  }

 private:
  void ResetTimeout() { boost::beast::get_lowest_layer(stream_).expires_after(kTimeout); }

  HttpResponse Answer() try {
    const auto& message = parser_->get();
    HttpRequest request{message.method_string(), message.target()};
    for (const auto& field : message) {
      request.headers[absl::AsciiStrToLower(std::string(field.name_string()))] = std::string(field.value());
    }
    return handler_(request);
  } catch (...) {
    return {500, FormatError(CurrentExceptionToStatus()) + "\n"};
  }

  void Write(HttpResponse answer, bool keep_alive) {
    response_ = {};
    response_.result(answer.status);
    response_.set(http::field::content_type, answer.content_type);
    for (const auto& [name, value] : answer.headers) response_.set(name, value);
    response_.body() = std::move(answer.body);
    response_.keep_alive(keep_alive);
    response_.prepare_payload();
    if (parser_->get().method() == http::verb::head) response_.body().clear();
    ResetTimeout();
    http::async_write(stream_, response_,
                      [self = this->shared_from_this(), keep_alive](const ErrorCode& error, size_t) {
                        if (!error && keep_alive) self->Read();
                      });
  }

  Stream stream_;
  const HttpServer::Handler& handler_;
  std::atomic<int>& open_;
  boost::beast::flat_buffer buffer_;
  std::optional<http::request_parser<http::string_body>> parser_;
  http::response<http::string_body> response_;
};

std::optional<asio::ssl::context> TlsFor(const std::string& host, const RpcSecurity& security) {
  if (IsLoopback(host)) return std::nullopt;
  asio::ssl::context tls(asio::ssl::context::tls_server);
  SSL_CTX_set_min_proto_version(tls.native_handle(), TLS1_2_VERSION);
  tls.use_certificate_chain(asio::buffer(security.certificate));
  tls.use_private_key(asio::buffer(security.private_key), asio::ssl::context::pem);
  return tls;
}

class Server final : public HttpServer {
 public:
  Server(const std::string& host, int port, const RpcSecurity& security, Handler handler)
      : handler_(std::move(handler)),
        tls_(TlsFor(host, security)),
        acceptor_(
            context_,
            tcp::resolver(context_).resolve(host, std::to_string(port), tcp::resolver::passive).begin()->endpoint()),
        port_(acceptor_.local_endpoint().port()) {
    Accept();
    for (int i = 0; i < kThreads; ++i) threads_.emplace_back([this] { Run(); });
  }
  ~Server() override { context_.stop(); }

  int port() const override { return port_; }

 private:
  void Run() {
    while (!context_.stopped()) try {
        context_.run();
      } catch (...) {
        LogWarning("The console dropped a request. ", FormatError(CurrentExceptionToStatus()));
      }
  }

  void Accept() {
    acceptor_.async_accept(asio::make_strand(context_), [this](const ErrorCode& error, tcp::socket socket) {
      if (error) {
        // Running out of descriptors would otherwise make this spin.
        pause_.expires_after(kAcceptPause);
        return pause_.async_wait([this](const ErrorCode&) { Accept(); });
      }
      Accept();
      if (open_ >= kMaxConnections) return;
      PlainStream stream(std::move(socket));
      if (!tls_) return std::make_shared<Connection<PlainStream>>(std::move(stream), handler_, open_)->Read();
      std::make_shared<Connection<TlsStream>>(TlsStream(std::move(stream), *tls_), handler_, open_)->ShakeHands();
    });
  }

  const Handler handler_;
  std::optional<asio::ssl::context> tls_;
  std::atomic<int> open_ = 0;
  asio::io_context context_;
  tcp::acceptor acceptor_;
  const int port_;
  asio::steady_timer pause_{context_};
  std::vector<std::jthread> threads_;
};

}  // namespace

std::string_view HttpRequest::Header(std::string_view name) const {
  const auto found = headers.find(name);
  return found == headers.end() ? std::string_view() : found->second;
}

StatusOr<std::unique_ptr<HttpServer>> HttpServer::Start(const std::string& host, int port, const RpcSecurity& security,
                                                        Handler handler) try {
  HEARTH_RETURN_IF_ERROR(CheckMayListen(host, security));
  return std::make_unique<Server>(host, port, security, std::move(handler));
} catch (const boost::system::system_error& error) {
  return SqlError(kConsoleCannotListen,
                  "The console cannot listen on port {} of {}: {}. Choose another with --console-port.", port, host,
                  error.code().message());
}

}  // namespace hearth::console
