#pragma once

#include <optional>
#include <string>
#include <vector>

#include "client/connection.h"
#include "client/output.h"

namespace hearth::client {

struct SqlOptions {
  std::optional<std::string> sql;
  std::string file;  // With neither, statements come from standard input.
  std::vector<std::string> tables;
  std::vector<std::string> parameters;
  std::vector<std::string> settings;
  std::string properties_file;
  OutputFormat format = OutputFormat::kTable;
  std::string remote;  // Empty: a master and a worker run in this process, and take what follows.
  std::string state_dir;
  int cores = 0;
  int64_t memory_bytes = 0;
};

Status AddTablesAndParameters(const SqlOptions& options, Connection& connection);

// Returns the exit code. A statement's failure has been printed, and is not an error here.
StatusOr<int> RunSql(const SqlOptions& options);

}  // namespace hearth::client
