#include "worker/daemon/address.h"

#include <netdb.h>
#include <sys/socket.h>
#include <unistd.h>

#include <cstring>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/numbers.h"
#include "absl/strings/strip.h"
#include "common/rpc/rpc.h"

namespace hearth {

StatusOr<std::string> HostOfMaster(const std::string& address) {
  const size_t colon = address.rfind(':');
  int port = 0;
  if (colon == 0 || colon == std::string::npos || !absl::SimpleAtoi(address.substr(colon + 1), &port) || port < 1 ||
      port > 65535 || address.contains('/')) {
    return SqlError(kPeerUnreachable, "--master takes HOST:PORT, such as localhost:15002.");
  }
  return std::string(absl::StripSuffix(absl::StripPrefix(std::string_view(address).substr(0, colon), "["), "]"));
}

StatusOr<std::string> LocalAddressTowards(const std::string& host) {
  const addrinfo hints{.ai_socktype = SOCK_DGRAM};
  addrinfo* found = nullptr;
  // The port does not matter, as connecting a datagram socket only chooses a route.
  if (const int error = getaddrinfo(host.c_str(), "1", &hints, &found)) {
    return SqlError(kPeerUnreachable, "Cannot resolve {}: {}.", host, gai_strerror(error));
  }
  const absl::Cleanup free_list = [found] { freeaddrinfo(found); };
  for (const addrinfo* entry = found; entry; entry = entry->ai_next) {
    const int route = socket(entry->ai_family, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    if (route < 0) continue;
    const absl::Cleanup close_route = [route] { close(route); };
    sockaddr_storage storage{};
    auto* local = reinterpret_cast<sockaddr*>(&storage);
    socklen_t size = sizeof(storage);
    char text[NI_MAXHOST];
    if (connect(route, entry->ai_addr, entry->ai_addrlen) == 0 && getsockname(route, local, &size) == 0 &&
        getnameinfo(local, size, text, sizeof(text), nullptr, 0, NI_NUMERICHOST) == 0) {
      return text;
    }
  }
  return SqlError(kPeerUnreachable, "There is no route to {}: {}.", host, strerror(errno));
}

}  // namespace hearth
