#pragma once

#include <functional>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "common/rpc/security.h"

namespace hearth::console {

struct HttpRequest {
  std::string method;
  std::string target;
  std::map<std::string, std::string, std::less<>> headers;  // By their names in lower case.

  // Empty if there is none.
  std::string_view Header(std::string_view name) const;
};

struct HttpResponse {
  int status = 200;
  std::string body;
  std::string content_type = "text/plain; charset=utf-8";
  std::vector<std::pair<std::string, std::string>> headers;
};

// Serves HTTP on a loopback address, or HTTPS on any other, until it is destroyed. The handler is called from several
// threads, and may block briefly.
class HttpServer {
 public:
  using Handler = std::function<HttpResponse(const HttpRequest&)>;

  // Port 0 picks a free one.
  static StatusOr<std::unique_ptr<HttpServer>> Start(const std::string& host, int port, const RpcSecurity& security,
                                                     Handler handler);
  virtual ~HttpServer() = default;

  virtual int port() const = 0;
};

}  // namespace hearth::console
