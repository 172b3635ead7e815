#pragma once

#include <string>

#include "common/base/error.h"

namespace hearth {

// The host in "HOST:PORT" or "[HOST]:PORT".
StatusOr<std::string> HostOfMaster(const std::string& address);

// This machine's IP address on its route to `host`. It sends nothing there. Fails while the name does not resolve.
StatusOr<std::string> LocalAddressTowards(const std::string& host);

}  // namespace hearth
