#include "client/sql_command.h"

#include <unistd.h>

#include <algorithm>
#include <csignal>

#include "absl/strings/ascii.h"
#include "absl/strings/strip.h"
#include "client/file_tables.h"
#include "client/interrupts.h"
#include "client/shell.h"
#include "client/statement.h"
#include "client/terminal.h"
#include "master/daemon/local_files.h"
#include "master/daemon/master.h"
#include "master/sql/parser.h"
#include "worker/daemon/worker.h"

namespace hearth::client {
namespace {

constexpr int kSignalExitBase = 128;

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
int RunScript(Connection& connection, std::string_view script, const SqlOptions& options) {
  script = absl::StripPrefix(script, "\uFEFF");
  SplitScript split = SplitStatements(script);
  if (!split.rest.empty()) split.statements.push_back(split.rest);
  for (std::string_view statement : split.statements) {
    statement = absl::StripAsciiWhitespace(statement);
    const Status status = Interrupts::Pending() ? OkStatus() : RunStatement(connection, statement, options.format);
    if (const int signal = Interrupts::TakeSignal()) return kSignalExitBase + signal;
    if (HasClass(status, kOutputClosed)) return kSignalExitBase + SIGPIPE;
    if (status.ok()) continue;
    if (split.statements.size() > 1) {
      const auto line = 1 + std::count(script.data(), statement.data(), '\n');
      PrintNote(absl::StrCat("Stopped at the statement that begins on line ", line, options.file.empty() ? "" : " of ",
                             options.file, "."));
    }
    return 1;
  }
  return 0;
}

}  // namespace

StatusOr<int> RunSql(const SqlOptions& options) {
  HEARTH_ASSIGN_OR_RETURN(const std::optional<std::string> script, ReadScript(options));
  Backend backend;
  HEARTH_RETURN_IF_ERROR(Connect(options, backend));
  Connection& connection = *backend.connection;
  const Interrupts interrupts([&connection] { connection.Cancel(); });
  for (const std::string& flag : options.tables) {
    HEARTH_ASSIGN_OR_RETURN(const FileTable table, ParseFileTable(flag));
    HEARTH_RETURN_IF_ERROR(connection.AddView(table));
  }
  if (script) return RunScript(connection, *script, options);
  RunShell(connection, options.format);
  return 0;
}

}  // namespace hearth::client
