#include "client/process.h"

#include <fcntl.h>
#include <spawn.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <filesystem>

#include "absl/strings/ascii.h"
#include "absl/strings/str_split.h"
#include "absl/time/clock.h"
#include "master/daemon/local_files.h"

namespace hearth::client {
namespace {

// Empty if the process has ended.
std::string BirthOf(pid_t pid) {
  const std::string stat = ReadTextFile(absl::StrCat("/proc/", pid, "/stat")).value_or("");
  const size_t name_end = stat.rfind(") ");
  if (name_end == std::string::npos) return "";
  // From the third field of proc_pid_stat(5). A zombie lives on while it has other threads.
  const std::vector<std::string> fields = absl::StrSplit(stat.substr(name_end + 2), ' ');
  constexpr size_t kThreads = 17;
  constexpr size_t kStartTime = 19;
  if (fields.size() <= kStartTime || (fields[0] == "Z" && fields[kThreads] == "1")) return "";
  const std::string boot = ReadTextFile("/proc/sys/kernel/random/boot_id").value_or("");
  return absl::StrCat(absl::StripAsciiWhitespace(boot), "/", fields[kStartTime]);
}

bool SignalAndWait(const std::vector<Process>& processes, int signal) {
  for (const Process& process : processes) {
    if (process.IsRunning()) kill(process.pid, signal);
  }
  const absl::Time deadline = absl::Now() + absl::Seconds(15);
  while (std::ranges::any_of(processes, &Process::IsRunning)) {
    if (absl::Now() > deadline) return false;
    absl::SleepFor(absl::Milliseconds(5));
  }
  return true;
}

}  // namespace

bool Process::IsRunning() const { return pid > 0 && !birth.empty() && BirthOf(pid) == birth; }

StatusOr<Process> StartDaemon(const std::string& program, std::vector<std::string> args, const std::string& log_file) {
  args.insert(args.begin(), std::filesystem::read_symlink("/proc/self/exe").replace_filename(program));
  std::vector<char*> pointers;
  pointers.reserve(args.size() + 1);
  for (std::string& arg : args) pointers.push_back(arg.data());
  pointers.push_back(nullptr);

  posix_spawn_file_actions_t files;
  posix_spawn_file_actions_init(&files);
  posix_spawn_file_actions_addopen(&files, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  posix_spawn_file_actions_addopen(&files, STDOUT_FILENO, log_file.c_str(), O_WRONLY | O_CREAT | O_APPEND, 0600);
  posix_spawn_file_actions_adddup2(&files, STDOUT_FILENO, STDERR_FILENO);
  // A daemon must not keep its starter's pipes or locks.
  for (const auto& entry : std::filesystem::directory_iterator("/proc/self/fd")) {
    const int descriptor = std::stoi(entry.path().filename());
    if (descriptor > STDERR_FILENO) fcntl(descriptor, F_SETFD, FD_CLOEXEC);
  }
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID);
  pid_t pid = 0;
  const int error = posix_spawn(&pid, pointers[0], &files, &attributes, pointers.data(), environ);
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&files);
  if (error == 0) return Process{pid, BirthOf(pid)};
  errno = error;
  return FileError("start", args[0]);
}

Status StopProcesses(const std::vector<Process>& processes) {
  // SIGTERM would make workers wait for their queries.
  if (SignalAndWait(processes, SIGINT) || SignalAndWait(processes, SIGKILL)) return OkStatus();
  return SqlError(kInternalError, "Process {} does not end.", processes[0].pid);
}

}  // namespace hearth::client
