#include "client/cluster.h"

#include <algorithm>
#include <cstdio>
#include <filesystem>

#include "absl/strings/ascii.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "absl/time/clock.h"
#include "client/connection.h"
#include "client/output.h"
#include "client/process.h"
#include "client/terminal.h"
#include "common/rpc/security.h"
#include "master/daemon/local_files.h"
#include "worker/daemon/worker.h"

namespace hearth::client {
namespace {

constexpr ErrorClass kClusterError{"LOCAL_CLUSTER_ERROR", "08001", ErrorKind::kExecution};
constexpr std::string_view kCommandLock = "cluster-command";
constexpr absl::Duration kStartTimeout = absl::Seconds(60);
// The daemons would inherit these, and they are meant for a cluster of several hosts.
constexpr const char* kNetworkVariables[] = {"HEARTH_CONFIG",       "HEARTH_HOST",           "HEARTH_PORT",
                                             "HEARTH_CONSOLE_HOST", "HEARTH_ADVERTISE_HOST", "HEARTH_ADVERTISE_PORT",
                                             "HEARTH_SECRETS_DIR",  "HEARTH_TOKEN_FILE",     "HEARTH_TLS_CERT",
                                             "HEARTH_TLS_KEY",      "HEARTH_TLS_CA"};

std::string LogFile(const std::string& state_dir, size_t process) {
  return process == 0 ? state_dir + "/master.log" : absl::StrCat(state_dir, "/worker-", process, ".log");
}

std::vector<Process> RecordedProcesses(const std::string& state_dir) {
  std::vector<Process> processes;
  const std::string text = ReadTextFile(ProcessFile(state_dir)).value_or("");
  for (const std::string_view line : absl::StrSplit(text, '\n', absl::SkipEmpty())) {
    const std::pair<std::string, std::string> parts = absl::StrSplit(line, ' ');
    if (pid_t pid = 0; absl::SimpleAtoi(parts.first, &pid)) processes.push_back({pid, parts.second});
  }
  return processes;
}

// The workers go first, so that they do not see their master vanish.
Status StopRecorded(const std::string& state_dir, const std::vector<Process>& processes) {
  if (!processes.empty()) {
    HEARTH_RETURN_IF_ERROR(StopProcesses({processes.begin() + 1, processes.end()}));
    HEARTH_RETURN_IF_ERROR(StopProcesses({processes[0]}));
  }
  std::remove(ProcessFile(state_dir).c_str());
  return OkStatus();
}

// It signs a browser in.
StatusOr<std::string> ConsoleUrl(const std::string& state_dir) {
  HEARTH_ASSIGN_OR_RETURN(const std::string port, ReadTextFile(ConsolePortFile(state_dir)));
  HEARTH_ASSIGN_OR_RETURN(const std::string token, LoadToken(TokenFile(state_dir), /*create=*/false));
  std::string url = absl::StrCat("http://127.0.0.1:", port, "/?token=");
  for (const unsigned char c : token) url += absl::ascii_isalnum(c) ? std::string(1, c) : absl::StrFormat("%%%02X", c);
  return url;
}

StatusOr<std::unique_ptr<Connection>> ConnectTo(const std::string& state_dir) {
  HEARTH_ASSIGN_OR_RETURN(const std::string url, ClusterUrl(state_dir));
  return Connection::Open(url);
}

class Launcher {
 public:
  Launcher(std::string state_dir, const ClusterOptions& options)
      : state_dir_(std::move(state_dir)), options_(options) {}

  const std::vector<Process>& processes() const { return processes_; }

  // Returns the port.
  StatusOr<std::string> Launch() {
    for (const char* variable : kNetworkVariables) unsetenv(variable);
    std::remove(PortFile(state_dir_).c_str());
    HEARTH_RETURN_IF_ERROR(Start("hearth-master", MasterArgs()));
    HEARTH_RETURN_IF_ERROR(WaitUntil([this] { return ReadTextFile(PortFile(state_dir_)).ok(); }));
    HEARTH_ASSIGN_OR_RETURN(std::string port, ReadTextFile(PortFile(state_dir_)));
    for (int i = 0; i < options_.workers; ++i) HEARTH_RETURN_IF_ERROR(Start("hearth-worker", WorkerArgs(port)));
    HEARTH_ASSIGN_OR_RETURN(const std::unique_ptr<Connection> master, ConnectTo(state_dir_));
    HEARTH_RETURN_IF_ERROR(WaitUntil([&] {
      const auto workers = master->Workers();
      return workers.ok() && std::ranges::count_if(*workers, &WorkerReport::alive) >= options_.workers;
    }));
    return port;
  }

 private:
  std::vector<std::string> MasterArgs() const {
    std::vector<std::string> args = {"--state-dir", state_dir_, "--port", absl::StrCat(options_.port)};
    if (options_.console_port) args.insert(args.end(), {"--console-port", absl::StrCat(*options_.console_port)});
    if (!options_.properties_file.empty()) args.insert(args.end(), {"--properties-file", options_.properties_file});
    for (const std::string& setting : options_.settings) args.insert(args.end(), {"--conf", setting});
    for (const std::string& root : options_.file_roots) args.insert(args.end(), {"--file-root", root});
    return args;
  }

  std::vector<std::string> WorkerArgs(const std::string& port) const {
    const int cores = options_.cores ? options_.cores : std::max(1, DefaultWorkerCores() / options_.workers);
    const int64_t memory = options_.memory_bytes ? options_.memory_bytes : DefaultWorkerMemory() / options_.workers;
    return {"--master", "127.0.0.1:" + port, "--token-file", TokenFile(state_dir_),
            "--cores",  absl::StrCat(cores), "--memory",     absl::StrCat(memory, "b")};
  }

  Status Start(const std::string& program, std::vector<std::string> args) {
    const std::string log = LogFile(state_dir_, processes_.size());
    std::rename(log.c_str(), (log + ".previous").c_str());
    HEARTH_ASSIGN_OR_RETURN(Process process, StartDaemon(program, std::move(args), log));
    absl::StrAppend(&record_, process.pid, " ", process.birth, "\n");
    processes_.push_back(std::move(process));
    return ReplaceTextFile(ProcessFile(state_dir_), record_);
  }

  Status WaitUntil(const std::function<bool()>& ready) const {
    for (const absl::Time deadline = absl::Now() + kStartTimeout; !ready(); absl::SleepFor(absl::Milliseconds(10))) {
      for (size_t i = 0; i < processes_.size(); ++i) {
        if (!processes_[i].IsRunning()) return LastWords(LogFile(state_dir_, i));
      }
      if (absl::Now() > deadline)
        return SqlError(kClusterError, "The cluster did not start. See the logs in {}.", state_dir_);
    }
    return OkStatus();
  }

  static Status LastWords(const std::string& log_file) {
    const std::vector<std::string> lines = absl::StrSplit(ReadTextFile(log_file).value_or(""), '\n', absl::SkipEmpty());
    return SqlError(kClusterError, "{} (from {})", lines.empty() ? "A daemon ended." : lines.back(), log_file);
  }

  const std::string state_dir_;
  const ClusterOptions& options_;
  std::vector<Process> processes_;
  std::string record_;
};

std::string_view StateOf(const WorkerReport& worker) { return worker.alive ? "alive" : "lost"; }

std::string StatusAsJson(pid_t master, std::string_view console, const std::vector<WorkerReport>& workers) {
  const auto append = [](std::string* out, const WorkerReport& worker) {
    absl::StrAppendFormat(out,
                          R"({"id": %d, "pid": %d, "state": "%s", "cores": %d, "memory_limit": %d, )"
                          R"("memory_bytes": %d, "cache_bytes": %d, "running_tasks": %d})",
                          worker.id, worker.pid, StateOf(worker), worker.cores, worker.memory_limit,
                          worker.memory_bytes, worker.cache_bytes, worker.running_tasks);
  };
  return absl::StrCat(R"({"console": ")", console, R"(", "master": {"pid": )", master, R"(}, "workers": [)",
                      absl::StrJoin(workers, ", ", append), "]}\n");
}

std::string StatusAsText(pid_t master, std::string_view console, const std::vector<WorkerReport>& workers) {
  std::string text = absl::StrCat("console   ", console, "\nmaster    pid ", master, "\n");
  for (const WorkerReport& worker : workers) {
    absl::StrAppendFormat(&text, "worker %-2d pid %d, %s, cores %d, tasks %d, memory %d of %d MB, cache %d MB\n",
                          worker.id, worker.pid, StateOf(worker), worker.cores, worker.running_tasks,
                          worker.memory_bytes >> 20, worker.memory_limit >> 20, worker.cache_bytes >> 20);
  }
  return text;
}

}  // namespace

Status StartCluster(const std::string& state_dir, const ClusterOptions& options) {
  HEARTH_RETURN_IF_ERROR(CollectSettings(options.properties_file, options.settings).status());
  HEARTH_ASSIGN_OR_RETURN(const auto lock, LockStateFolder(state_dir, kCommandLock));
  const std::vector<Process> earlier = RecordedProcesses(state_dir);
  if (!earlier.empty() && earlier[0].IsRunning()) {
    return SqlError(kClusterError, "A cluster is already running in {}.", state_dir);
  }
  HEARTH_RETURN_IF_ERROR(StopRecorded(state_dir, earlier));
  HEARTH_RETURN_IF_ERROR(LockStateFolder(state_dir, "master").status());

  Launcher launcher(std::filesystem::absolute(state_dir), options);
  const StatusOr<std::string> port = launcher.Launch();
  if (!port.ok()) {
    StopRecorded(state_dir, launcher.processes()).IgnoreError();
    return port.status();
  }
  PrintNote(absl::StrCat("Started a master on port ", *port, " and ", options.workers,
                         options.workers == 1 ? " worker" : " workers", ". `hearth cluster url` gives its address."));
  HEARTH_ASSIGN_OR_RETURN(const std::string console, ConsoleUrl(state_dir));
  PrintNote("Console: " + console);
  return OkStatus();
}

StatusOr<std::string> ClusterUrl(const std::string& state_dir) {
  const std::vector<Process> processes = RecordedProcesses(state_dir);
  if (processes.empty() || !processes[0].IsRunning()) {
    return SqlError(kClusterError, "No cluster is running in {}. Start one with: hearth cluster start", state_dir);
  }
  HEARTH_ASSIGN_OR_RETURN(const std::string port, ReadTextFile(PortFile(state_dir)));
  HEARTH_ASSIGN_OR_RETURN(const std::string token, LoadToken(TokenFile(state_dir), /*create=*/false));
  return absl::StrCat("sc://localhost:", port, "/;token=", token);
}

Status PrintClusterUrl(const std::string& state_dir) {
  HEARTH_ASSIGN_OR_RETURN(const std::string url, ClusterUrl(state_dir));
  return WriteOutput(url + "\n");
}

Status PrintClusterStatus(const std::string& state_dir, bool json) {
  const std::vector<Process> processes = RecordedProcesses(state_dir);
  HEARTH_ASSIGN_OR_RETURN(const std::unique_ptr<Connection> master, ConnectTo(state_dir));
  HEARTH_ASSIGN_OR_RETURN(const std::vector<WorkerReport> workers, master->Workers());
  HEARTH_ASSIGN_OR_RETURN(const std::string console, ConsoleUrl(state_dir));
  return WriteOutput((json ? StatusAsJson : StatusAsText)(processes.at(0).pid, console, workers));
}

Status StopCluster(const std::string& state_dir) {
  if (RecordedProcesses(state_dir).empty()) {
    PrintNote(absl::StrCat("No cluster is running in ", state_dir, "."));
    return OkStatus();
  }
  HEARTH_ASSIGN_OR_RETURN(const auto lock, LockStateFolder(state_dir, kCommandLock));
  return StopRecorded(state_dir, RecordedProcesses(state_dir));
}

}  // namespace hearth::client
