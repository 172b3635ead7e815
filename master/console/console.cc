// Who may ask, and what each path answers.
#include "master/console/console.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "common/rpc/rpc.h"
#include "master/console/reports.h"
#include "master/engine/engine.h"
#include "master/history/history.h"

namespace hearth::console {
namespace {

struct Asset {
  std::string_view path;
  std::string_view content_type;
  std::string_view text;
};

constexpr Asset kAssets[] = {
    {
        "/",
        "text/html; charset=utf-8",
#include "master/console/assets/index.html.inc"
    },
    {
        "/console.css",
        "text/css; charset=utf-8",
#include "master/console/assets/console.css.inc"
    },
    {
        "/console.js",
        "text/javascript; charset=utf-8",
#include "master/console/assets/console.js.inc"
    },
    {
        "/widgets.js",
        "text/javascript; charset=utf-8",
#include "master/console/assets/widgets.js.inc"
    },
    {
        "/icon.svg",
        "image/svg+xml",
#include "master/console/assets/icon.svg.inc"
    },
};

// The value for `name` in "a=1&b=2", or in a Cookie header.
std::string_view ValueIn(std::string_view pairs, char separator, std::string_view name) {
  for (const std::string_view pair : absl::StrSplit(pairs, separator)) {
    std::string_view rest = absl::StripAsciiWhitespace(pair);
    if (absl::ConsumePrefix(&rest, name) && absl::ConsumePrefix(&rest, "=")) return rest;
  }
  return "";
}

std::string PercentDecoded(std::string_view text) {
  std::string decoded;
  for (size_t i = 0; i < text.size(); ++i) {
    std::string byte;
    const bool escaped = text[i] == '%' && i + 2 < text.size() && absl::HexStringToBytes(text.substr(i + 1, 2), &byte);
    decoded += escaped ? byte[0] : text[i];
    if (escaped) i += 2;
  }
  return decoded;
}

// Another site can make its own name resolve to this machine, but cannot make the browser hide that name.
// Any port will do, so that a tunnel works.
bool IsLoopbackHost(std::string_view host) {
  if (const size_t colon = host.rfind(':'); colon != std::string_view::npos && !host.ends_with(']')) {
    if (!std::ranges::all_of(host.substr(colon + 1), absl::ascii_isdigit)) return false;
    host = host.substr(0, colon);
  }
  return host == "127.0.0.1" || host == "localhost" || host == "[::1]";
}

// Browsers share cookies among ports, so each console has its own.
std::string CookieName(const HttpRequest& request) {
  const std::string_view host = request.Header("host");
  const std::string_view port = host.substr(host.rfind(':') + 1);
  return absl::StrCat("hearth_", std::ranges::all_of(port, absl::ascii_isdigit) ? port : "80");
}

// A page of another origin cannot add a header without a permission that is never given.
bool ComesFromOwnPage(const HttpRequest& request, bool tls) {
  return !request.Header("x-hearth-console").empty() &&
         request.Header("origin") == absl::StrCat(tls ? "https://" : "http://", request.Header("host"));
}

HttpResponse Json(std::optional<std::string> json) {
  if (!json) return {404, "There is no such table or query.\n"};
  return {200, *std::move(json), "application/json"};
}

class Router {
 public:
  Router(Engine& engine, std::string token, bool tls) : engine_(engine), token_(std::move(token)), tls_(tls) {}

  HttpResponse operator()(const HttpRequest& request) const {
    HttpResponse response = Admit(request);
    response.headers.insert(
        response.headers.end(),
        {{"Content-Security-Policy", "default-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"},
         {"X-Content-Type-Options", "nosniff"},
         {"Cross-Origin-Resource-Policy", "same-origin"},
         {"Referrer-Policy", "same-origin"},
         {"Cache-Control", "no-store"}});
    return response;
  }

 private:
  HttpResponse Admit(const HttpRequest& request) const {
    // Under TLS, the browser itself refuses a name that the certificate lacks.
    if (!tls_ && !IsLoopbackHost(request.Header("host"))) {
      return {403, "The console answers only as localhost or 127.0.0.1.\n"};
    }
    const std::pair<std::string_view, std::string_view> target =
        absl::StrSplit(request.target, absl::MaxSplits('?', 1));
    const auto [path, parameters] = target;
    if (path == "/healthz") return {200, "ok\n"};
    if (path == "/readyz") {
      return std::ranges::any_of(engine_.Workers(), &WorkerInfo::alive)
                 ? HttpResponse{200, "ok\n"}
                 : HttpResponse{503, "No worker is registered.\n"};
    }
    std::string_view bearer = request.Header("authorization");
    if (absl::ConsumePrefix(&bearer, "Bearer ") && TokensMatch(token_, bearer)) return Route(request.method, path);
    if (TokensMatch(token_, PercentDecoded(ValueIn(parameters, '&', "token")))) {
      HttpResponse response = Route(request.method, path);
      response.headers.emplace_back(
          "Set-Cookie", absl::StrCat(CookieName(request), "=", cookie_, "; Path=/; HttpOnly; SameSite=Strict",
                                     tls_ ? "; Secure" : ""));
      return response;
    }
    if (!TokensMatch(cookie_, ValueIn(request.Header("cookie"), ';', CookieName(request)))) {
      return {.status = 401,
              .body =
                  "Open the URL that `hearth cluster status` prints, add ?token=TOKEN, or send the token as a bearer "
                  "token.\n",
              .headers = {{"WWW-Authenticate", "Bearer"}}};
    }
    if (request.method == "POST" && !ComesFromOwnPage(request, tls_))
      return {403, "Only the console's own pages may do that.\n"};
    return Route(request.method, path);
  }

  HttpResponse Route(std::string_view method, std::string_view path) const {
    const bool cancels = absl::ConsumeSuffix(&path, "/cancel");
    if (cancels ? method != "POST" : method != "GET" && method != "HEAD") {
      return {.status = 405,
              .body = "That method is not allowed.\n",
              .headers = {{"Allow", cancels ? "POST" : "GET, HEAD"}}};
    }
    if (int64_t id = 0; absl::ConsumePrefix(&path, "/api/queries/") && absl::SimpleAtoi(path, &id)) {
      if (!cancels) return Json(QueryAsJson(engine_, id));
      return engine_.history().Cancel(id) ? HttpResponse{202, "Cancelling.\n"}
                                          : HttpResponse{409, "It is not running.\n"};
    }
    return cancels ? HttpResponse{404, "There is no such query.\n"} : Get(path);
  }

  HttpResponse Get(std::string_view path) const {
    if (absl::ConsumePrefix(&path, "/api/")) return Json(TableAsJson(engine_, path));
    if (path == "/metrics") return {200, Metrics(engine_), "text/plain; version=0.0.4; charset=utf-8"};
    const auto asset = std::ranges::find(kAssets, path, &Asset::path);
    if (asset == std::end(kAssets)) return {404, "There is no such page.\n"};
    return {200, std::string(asset->text), std::string(asset->content_type)};
  }

  Engine& engine_;
  const std::string token_;
  const bool tls_;
  // Not the token, since a browser also sends it to whatever else listens on this host.
  const std::string cookie_ = NewToken();
};

}  // namespace

StatusOr<std::unique_ptr<HttpServer>> Start(Engine& engine, const std::string& host, int port,
                                            const RpcSecurity& security) {
  return HttpServer::Start(host, port, security, Router(engine, security.token, /*tls=*/!IsLoopback(host)));
}

}  // namespace hearth::console
