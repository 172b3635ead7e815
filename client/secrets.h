#pragma once

#include <string>
#include <vector>

#include "common/base/error.h"

// The folder that the daemons take as --secrets-dir.
namespace hearth::client {

// Makes what is missing. It renews only a certificate of its own, if that has expired or lacks one of `names`.
Status MakeSecrets(const std::string& folder, std::vector<std::string> names);
// An empty `address` stands for this machine and the usual port.
Status PrintSecureUrl(const std::string& folder, const std::string& address);

}  // namespace hearth::client
