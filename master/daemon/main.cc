// hearth-master: serves Spark Connect, and runs its queries on the workers that register.
#include <CLI/CLI.hpp>
#include <cstdio>

#include "common/daemon/daemon.h"
#include "common/rpc/log.h"
#include "common/rpc/rpc.h"
#include "common/rpc/signals.h"
#include "common/sources/files/access.h"
#include "master/daemon/local_files.h"
#include "master/daemon/master.h"

namespace hearth {
namespace {

struct Flags {
  DaemonFlags daemon{.port = kDefaultPort};
  MasterOptions master{.state_dir = DefaultStateFolder()};
  std::string properties_file;
  std::vector<std::string> settings;
};

void AddSeconds(CLI::App& app, const std::string& name, absl::Duration& duration, const std::string& help) {
  app.add_option_function<double>(
         name, [&duration](double seconds) { duration = absl::Seconds(seconds); }, help)
      ->check(CLI::Range(0.1, 1e9))
      ->default_str(absl::StrCat(absl::ToDoubleSeconds(duration)));
}

void DeclareFlags(CLI::App& app, Flags& flags) {
  MasterOptions& master = flags.master;
  app.add_option("--state-dir", master.state_dir, "Where the catalog and the token are kept")->capture_default_str();
  app.add_option("--console-host", master.console_host, "The console's address; on any but loopback it serves HTTPS")
      ->capture_default_str();
  app.add_option("--console-port", master.console_port, "The console's port: 8080, or with another --port a free one")
      ->check(CLI::Range(0, 65535));
  app.add_option("--file-root", master.file_roots, "A folder or s3:// prefix; SQL uses no files but those below one")
      ->delimiter(',');
  app.add_option("--conf", flags.settings, "KEY=VALUE that every session starts with");
  app.add_option("--properties-file", flags.properties_file, "Such settings, written as in spark-defaults.conf");
  AddSize(app, "--upload-memory", master.upload_bytes,
          "What sessions may keep here in uploads and checkpoints; by default half of the memory");
  AddSeconds(app, "--session-timeout", master.timeouts.session, "Seconds after which an unused session ends");
  AddSeconds(app, "--operation-timeout", master.timeouts.operation, "Seconds that results wait for a lost client");
  AddSeconds(app, "--worker-timeout", master.worker_timeout, "Seconds after which a silent worker is lost");
}

Status Serve(Flags& flags) {
  MasterOptions& options = flags.master;
  if (flags.daemon.probe.empty()) HEARTH_RETURN_IF_ERROR(MakeStateFolder(options.state_dir));
  HEARTH_ASSIGN_OR_RETURN(options.security, LoadSecurity(flags.daemon, TokenFile(options.state_dir)));
  if (!flags.daemon.probe.empty()) return Probe(flags.daemon, options.security);
  HEARTH_ASSIGN_OR_RETURN(options.settings, CollectSettings(flags.properties_file, flags.settings));
  KeepPrivate(flags.properties_file);
  options.host = flags.daemon.host;
  options.port = flags.daemon.port;
  // A master that leaves the usual port is probably not the only one here.
  if (!options.console_port) options.console_port = options.port == kDefaultPort ? kDefaultConsolePort : 0;

  HEARTH_ASSIGN_OR_RETURN(const std::unique_ptr<Master> master, Master::Start(options));
  HEARTH_RETURN_IF_ERROR(ReplaceTextFile(ConsolePortFile(options.state_dir), absl::StrCat(master->console_port())));
  HEARTH_RETURN_IF_ERROR(ReplaceTextFile(PortFile(options.state_dir), absl::StrCat(master->port())));
  LogInfo("Listening on ", JoinHostPort(options.host, master->port()), ". The console is on port ",
          master->console_port(), ".");
  WaitForStopSignal();
  LogInfo("Shutting down.");
  std::remove(PortFile(options.state_dir).c_str());
  std::remove(ConsolePortFile(options.state_dir).c_str());
  return OkStatus();
}

}  // namespace
}  // namespace hearth

int main(int argc, char** argv) {
  CLI::App app("The master of a Hearth cluster.", "hearth-master");
  hearth::Flags flags;
  hearth::DeclareFlags(app, flags);
  return hearth::RunDaemon(app, flags.daemon, argc, argv, [&flags] { return hearth::Serve(flags); });
}
