#include "client/sql_command.h"

#include <unistd.h>

#include "client/file_tables.h"
#include "client/interrupts.h"
#include "client/script.h"
#include "client/shell.h"
#include "client/statement.h"
#include "client/terminal.h"
#include "master/daemon/local_files.h"
#include "master/daemon/master.h"
#include "worker/daemon/worker.h"

namespace hearth::client {
namespace {

// A connection and, unless it is remote, the cluster behind it.
struct Backend {
  std::unique_ptr<Worker> worker;
  std::unique_ptr<Master> master;
  std::unique_ptr<Connection> connection;
};

Status StartEmbedded(const SqlOptions& options, SettingValues settings, Backend& backend) {
  const RpcSecurity security{.token = NewToken()};
  HEARTH_ASSIGN_OR_RETURN(
      backend.worker,
      Worker::Start({.security = security, .cores = options.cores, .memory_bytes = options.memory_bytes}));
  HEARTH_ASSIGN_OR_RETURN(backend.master, Master::Start({.security = security,
                                                         .state_dir = options.state_dir,
                                                         .settings = std::move(settings),
                                                         .timeouts = {.session = absl::InfiniteDuration()}}));
  HEARTH_RETURN_IF_ERROR(backend.master->AddLocalWorker(backend.worker->InProcessChannel()));
  backend.connection =
      std::make_unique<Connection>(backend.master->InProcessChannel(), security.token, "the embedded master");
  return OkStatus();
}

Status Connect(const SqlOptions& options, Backend& backend) {
  HEARTH_ASSIGN_OR_RETURN(SettingValues settings, CollectSettings(options.properties_file, options.settings));
  if (options.remote.empty()) return StartEmbedded(options, std::move(settings), backend);
  HEARTH_ASSIGN_OR_RETURN(backend.connection, Connection::Open(options.remote));
  return backend.connection->Configure(settings);
}

// Absent if a person is to type the statements.
StatusOr<std::optional<std::string>> ReadScript(const SqlOptions& options) {
  if (options.sql) return options.sql;
  if (!options.file.empty()) return ReadTextFile(options.file);
  if (isatty(STDIN_FILENO)) return std::nullopt;
  return ReadToEnd(STDIN_FILENO, "the input");
}

// Stops at the first failure.
int RunScript(Connection& connection, const Script& script, OutputFormat format) {
  for (size_t i = 0; i < script.statements().size(); ++i) {
    const Status status = Interrupts::Pending() ? OkStatus() : RunStatement(connection, script.statements()[i], format);
    if (const int code = script.ExitCode(status, i)) return code;
  }
  return 0;
}

}  // namespace

Status AddTablesAndParameters(const SqlOptions& options, Connection& connection) {
  for (const std::string& flag : options.parameters) {
    const size_t equals = flag.find('=');
    // The flag is not quoted, as it may be a secret.
    if (equals == 0 || equals == std::string::npos || !IsUtf8(flag)) {
      return SqlError(kBadArgument, "--param takes NAME=VALUE, in UTF-8.");
    }
    connection.Bind(flag.substr(0, equals), flag.substr(equals + 1));
  }
  for (const std::string& flag : options.tables) {
    HEARTH_ASSIGN_OR_RETURN(const FileTable table, ParseFileTable(flag));
    HEARTH_RETURN_IF_ERROR(connection.AddView(table));
  }
  return OkStatus();
}

StatusOr<int> RunSql(const SqlOptions& options) {
  HEARTH_ASSIGN_OR_RETURN(const std::optional<std::string> script, ReadScript(options));
  Backend backend;
  HEARTH_RETURN_IF_ERROR(Connect(options, backend));
  Connection& connection = *backend.connection;
  const Interrupts interrupts([&connection] { connection.Cancel(); });
  HEARTH_RETURN_IF_ERROR(AddTablesAndParameters(options, connection));
  if (script) return RunScript(connection, Script(*script, options.file), options.format);
  RunShell(connection, options.format);
  return 0;
}

}  // namespace hearth::client
