// hearth-worker: holds cached rows and runs the tasks that its master sends.
#include <CLI/CLI.hpp>
#include <cstdio>

#include "common/rpc/log.h"
#include "common/rpc/signals.h"
#include "common/settings/setting_table.h"
#include "worker/daemon/worker.h"

namespace hearth {
namespace {

struct Flags {
  WorkerOptions worker;
  std::string token_file;
  std::string certificate;
  std::string private_key;
  std::string root_certificates;
};

void DeclareFlags(CLI::App& app, Flags& flags) {
  WorkerOptions& worker = flags.worker;
  const auto set_memory = [&worker](const std::string& size) {
    worker.memory_bytes = ParseBytes(size).value_or(0);
    if (worker.memory_bytes <= 0) throw CLI::ValidationError("--memory", size + " is not a size such as 512m or 4g");
  };
  app.set_version_flag("--version", "hearth-worker " HEARTH_VERSION);
  app.add_option("--master", worker.master, "HOST:PORT of the master")->required();
  app.add_option("--cores", worker.cores, "Compute threads; by default one for each core")->check(CLI::Range(1, 256));
  app.add_option_function<std::string>("--memory", set_memory, "The memory limit; by default 3/4 of what there is");
  app.add_option("--spill-dir", worker.spill_folder, "Where rows go when memory runs short");
  app.add_option("--host", worker.host, "The address to listen on; any but loopback needs TLS")->capture_default_str();
  app.add_option("--port", worker.port, "The port to listen on; by default a free one")->check(CLI::Range(0, 65535));
  app.add_option("--advertise-host", worker.advertised_host, "The name that others reach it by, if not --host");
  app.add_option("--token-file", flags.token_file, "The cluster's token; HEARTH_TOKEN overrides it");
  app.add_option("--tls-cert", flags.certificate, "This worker's certificate, as PEM");
  app.add_option("--tls-key", flags.private_key, "Its private key");
  app.add_option("--tls-ca", flags.root_certificates, "The authority that signed the cluster's certificates");
}

Status Serve(Flags& flags) {
  RpcSecurity& security = flags.worker.security;
  HEARTH_RETURN_IF_ERROR(LoadTlsFiles(flags.certificate, flags.private_key, flags.root_certificates, security));
  HEARTH_ASSIGN_OR_RETURN(security.token, LoadToken(flags.token_file, /*create=*/false));
  HEARTH_ASSIGN_OR_RETURN(const std::unique_ptr<Worker> worker, Worker::Start(flags.worker));
  WaitForStopSignal();
  LogInfo("Shutting down.");
  return OkStatus();
}

}  // namespace
}  // namespace hearth

int main(int argc, char** argv) try {
  hearth::BlockStopSignals();
  CLI::App app("A worker of a Hearth cluster.");
  hearth::Flags flags;
  hearth::DeclareFlags(app, flags);
  CLI11_PARSE(app, argc, argv);
  hearth::SetLogLevel(hearth::LogLevel::kInfo);
  const hearth::Status status = hearth::Serve(flags);
  if (!status.ok()) fprintf(stderr, "hearth-worker: %s\n", std::string(status.message()).c_str());
  return status.ok() ? 0 : 1;
} catch (const std::exception& exception) {
  fprintf(stderr, "hearth-worker: %s\n", exception.what());
  return 1;
}
