// hearth-worker: holds cached rows and runs the tasks that its master sends.
#include <CLI/CLI.hpp>

#include "absl/time/clock.h"
#include "common/daemon/daemon.h"
#include "common/rpc/log.h"
#include "common/rpc/rpc.h"
#include "common/rpc/signals.h"
#include "worker/daemon/address.h"
#include "worker/daemon/worker.h"

namespace hearth {
namespace {

constexpr absl::Duration kResolveInterval = absl::Milliseconds(500);

struct Flags {
  DaemonFlags daemon;
  WorkerOptions worker;
  double drain_seconds = 300;
};

void DeclareFlags(CLI::App& app, Flags& flags) {
  WorkerOptions& worker = flags.worker;
  app.add_option("--master", worker.master, "HOST:PORT of the master")->required();
  app.add_option("--cores", worker.cores, "Compute threads; by default one for each core")->check(CLI::Range(1, 256));
  AddSize(app, "--memory", worker.memory_bytes, "The memory limit; by default 3/4 of what there is");
  app.add_option("--spill-dir", worker.spill_folder, "Where rows go when memory runs short");
  app.add_option("--drain-timeout", flags.drain_seconds, "Seconds that draining may take after SIGTERM")
      ->check(CLI::Range(0.0, 1e9))
      ->capture_default_str();
  app.add_option("--advertise-host", worker.advertised_host,
                 "The name that others reach it by; by default --host, or its address towards the master");
  app.add_option("--advertise-port", worker.advertised_port, "The port that others reach it at, if not --port")
      ->check(CLI::Range(1, 65535));
}

// The master's name may not exist until it starts. Nothing if the worker is stopped first.
std::optional<std::string> AwaitAddressTowards(const std::string& master_host) {
  StatusOr<std::string> address = LocalAddressTowards(master_host);
  if (!address.ok()) LogWarning(DetailsOf(address.status()).message, " The worker keeps trying.");
  for (; !address.ok(); address = LocalAddressTowards(master_host)) {
    if (WaitForStopSignal(kResolveInterval)) return std::nullopt;
  }
  return *address;
}

Status Serve(Flags& flags) {
  WorkerOptions& options = flags.worker;
  HEARTH_ASSIGN_OR_RETURN(options.security, LoadSecurity(flags.daemon));
  if (!flags.daemon.probe.empty()) return Probe(flags.daemon, options.security);
  HEARTH_ASSIGN_OR_RETURN(const std::string master_host, HostOfMaster(options.master));
  if (!IsLoopback(master_host) && !options.security.dials_with_tls()) {
    return SqlError(kBadCredentials,
                    "Joining a master at {}, which is not a loopback address, needs TLS and a token. {}", master_host,
                    kHowToSecure);
  }
  options.host = flags.daemon.host;
  options.port = flags.daemon.port;
  if (options.advertised_host.empty() && IsWildcard(options.host)) {
    const std::optional<std::string> address = AwaitAddressTowards(master_host);
    if (!address) return OkStatus();
    options.advertised_host = *address;
  }
  HEARTH_ASSIGN_OR_RETURN(const std::unique_ptr<Worker> worker, Worker::Start(flags.worker));
  if (WaitForStopSignal() == StopSignal::kTerminate) {
    const absl::Time deadline = absl::Now() + absl::Seconds(flags.drain_seconds);
    worker->Drain([&] { return absl::Now() >= deadline || WaitForStopSignal(absl::ZeroDuration()); });
  }
  LogInfo("Shutting down.");
  return OkStatus();
}

}  // namespace
}  // namespace hearth

int main(int argc, char** argv) {
  CLI::App app("A worker of a Hearth cluster.", "hearth-worker");
  hearth::Flags flags;
  hearth::DeclareFlags(app, flags);
  return hearth::RunDaemon(app, flags.daemon, argc, argv, [&flags] { return hearth::Serve(flags); });
}
