#pragma once

#include "master/console/http_server.h"

namespace hearth {
class Engine;
}

namespace hearth::console {

// The web console, its JSON and the metrics. The engine must outlive the server.
StatusOr<std::unique_ptr<HttpServer>> Start(Engine& engine, const std::string& host, int port,
                                            const RpcSecurity& security);

}  // namespace hearth::console
