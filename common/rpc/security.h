#pragma once

#include <string>
#include <string_view>

#include "common/base/error.h"

namespace hearth {

// What the processes of one cluster share in order to trust each other.
struct RpcSecurity {
  std::string token;
  // PEM text. With no certificate there is no TLS, and servers bind to loopback only.
  std::string certificate;
  std::string private_key;
  std::string root_certificates;  // Empty: those of the system.
  std::string peer_name;          // What a daemon's certificate must name. Empty: the host that it is reached at.

  bool dials_with_tls() const { return !certificate.empty() || !root_certificates.empty(); }
};

inline constexpr ErrorClass kBadCredentials{"CANNOT_LOAD_CREDENTIALS", "28000", ErrorKind::kExecution};
inline constexpr std::string_view kHowToSecure =
    "Make them with `hearth secrets DIR --name MASTER_HOST`, copy DIR to each machine, and start each daemon with "
    "--secrets-dir DIR. Or give your own with --tls-cert, --tls-key, --tls-ca and --token-file.";

// 256 random bits, in hexadecimal.
std::string NewToken();
// Takes the same time wherever they differ. An empty `expected` matches nothing.
bool TokensMatch(std::string_view expected, std::string_view given);
// HEARTH_TOKEN if it is set, and otherwise what is in `file`. With `create`, a missing file is made, with mode 0600.
StatusOr<std::string> LoadToken(const std::string& file, bool create);
// Reads the PEM files whose paths are not empty.
Status LoadTlsFiles(const std::string& certificate, const std::string& private_key,
                    const std::string& root_certificates, RpcSecurity& security);

}  // namespace hearth
