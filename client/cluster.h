#pragma once

#include <optional>
#include <string>
#include <vector>

#include "common/base/error.h"

// A cluster of real daemons on this machine, known by its state folder.
namespace hearth::client {

struct ClusterOptions {
  int workers = 1;
  int cores = 0;             // Of each worker. 0: its share of the machine's.
  int64_t memory_bytes = 0;  // Likewise.
  int port = 0;
  std::optional<int> console_port;  // Absent: the master chooses.
  std::vector<std::string> settings;
  std::string properties_file;
  std::vector<std::string> file_roots;
};

// Returns when all workers have joined. If that fails, nothing is left running.
Status StartCluster(const std::string& state_dir, const ClusterOptions& options);
StatusOr<std::string> ClusterUrl(const std::string& state_dir);
Status PrintClusterUrl(const std::string& state_dir);
Status PrintClusterStatus(const std::string& state_dir, bool json);
// Ends only the processes that StartCluster began.
Status StopCluster(const std::string& state_dir);

}  // namespace hearth::client
