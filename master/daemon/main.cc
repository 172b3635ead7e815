// hearth-master: serves Spark Connect, and runs its queries on the workers that register.
#include <CLI/CLI.hpp>
#include <cstdio>

#include "common/rpc/log.h"
#include "common/rpc/rpc.h"
#include "common/rpc/signals.h"
#include "master/daemon/local_files.h"
#include "master/daemon/master.h"

namespace hearth {
namespace {

struct Flags {
  MasterOptions master{.host = "127.0.0.1", .port = kDefaultPort, .state_dir = DefaultStateFolder()};
  std::string token_file;
  std::string certificate;
  std::string private_key;
  std::string root_certificates;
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
  app.set_version_flag("--version", "hearth-master " HEARTH_VERSION);
  app.add_option("--host", master.host, "The address to listen on; any but loopback needs TLS")->capture_default_str();
  app.add_option("--port", master.port, "The port for clients and workers; 0 picks a free one")
      ->check(CLI::Range(0, 65535))
      ->capture_default_str();
  app.add_option("--console-port", master.console_port,
                 "The console's port, on loopback: 8080, or with another --port a free one")
      ->check(CLI::Range(0, 65535));
  app.add_option("--state-dir", master.state_dir, "Where the catalog and the token are kept")->capture_default_str();
  app.add_option("--token-file", flags.token_file, "The token's file, made if missing; HEARTH_TOKEN overrides it");
  app.add_option("--tls-cert", flags.certificate, "This master's certificate, as PEM");
  app.add_option("--tls-key", flags.private_key, "Its private key");
  app.add_option("--tls-ca", flags.root_certificates, "The authority that signed the workers' certificates");
  app.add_option("--conf", flags.settings, "KEY=VALUE that every session starts with");
  app.add_option("--properties-file", flags.properties_file, "Such settings, written as in spark-defaults.conf");
  AddSeconds(app, "--session-timeout", master.timeouts.session, "Seconds after which an unused session ends");
  AddSeconds(app, "--operation-timeout", master.timeouts.operation, "Seconds that results wait for a lost client");
  AddSeconds(app, "--worker-timeout", master.worker_timeout, "Seconds after which a silent worker is lost");
}

Status Serve(Flags& flags) {
  MasterOptions& options = flags.master;
  HEARTH_ASSIGN_OR_RETURN(options.settings, CollectSettings(flags.properties_file, flags.settings));
  HEARTH_RETURN_IF_ERROR(LoadTlsFiles(flags.certificate, flags.private_key, flags.root_certificates, options.security));
  HEARTH_RETURN_IF_ERROR(MakeStateFolder(options.state_dir));
  if (flags.token_file.empty()) flags.token_file = TokenFile(options.state_dir);
  HEARTH_ASSIGN_OR_RETURN(options.security.token, LoadToken(flags.token_file, /*create=*/true));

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

int main(int argc, char** argv) try {
  hearth::BlockStopSignals();
  CLI::App app("The master of a Hearth cluster.");
  hearth::Flags flags;
  hearth::DeclareFlags(app, flags);
  CLI11_PARSE(app, argc, argv);
  hearth::SetLogLevel(hearth::LogLevel::kInfo);
  const hearth::Status status = hearth::Serve(flags);
  if (!status.ok()) fprintf(stderr, "hearth-master: %s\n", std::string(status.message()).c_str());
  return status.ok() ? 0 : 1;
} catch (const std::exception& exception) {
  fprintf(stderr, "hearth-master: %s\n", exception.what());
  return 1;
}
