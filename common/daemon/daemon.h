#pragma once

#include <functional>
#include <string>

#include "common/rpc/security.h"

namespace CLI {
class App;
}

// What hearth-master and hearth-worker share: their flags, where those come from, and the probe.
namespace hearth {

struct DaemonFlags {
  std::string host = "127.0.0.1";
  int port = 0;
  std::string secrets_dir;
  std::string token_file;
  std::string certificate;
  std::string private_key;
  std::string root_certificates;
  std::string peer_name;
  std::string probe;  // "live", "ready", or empty to serve.
};

// A flag that takes a size such as 512m.
void AddSize(CLI::App& app, const std::string& name, int64_t& bytes, const std::string& help);

// Adds the flags in `flags` to those that `app` has, and reads all from the arguments, else the environment, else the
// file of --config. Then it calls `run`, and returns the exit code.
int RunDaemon(CLI::App& app, DaemonFlags& flags, int argc, char** argv, const std::function<Status()>& run);

// Reads the token and the certificates, and keeps SQL away from their files. `own_token_file` is used if the flags name
// none, and made if it is missing. Fails if they do not suffice for listening on the flags' host.
StatusOr<RpcSecurity> LoadSecurity(const DaemonFlags& flags, const std::string& own_token_file = "");

// Asks the daemon that these flags started on this machine.
Status Probe(const DaemonFlags& flags, RpcSecurity security);

bool IsWildcard(std::string_view host);

}  // namespace hearth
