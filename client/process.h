#pragma once

#include <sys/types.h>

#include <string>
#include <vector>

#include "common/base/error.h"

namespace hearth::client {

// A process, told from any later one that gets the same pid.
struct Process {
  pid_t pid = 0;
  std::string birth;  // The boot and the clock tick in which it started.

  bool IsRunning() const;
};

// Starts a program that lies beside this one, in a session of its own, with its output appended to `log_file`.
StatusOr<Process> StartDaemon(const std::string& program, std::vector<std::string> args, const std::string& log_file);

// Asks them to end, and kills those that take too long.
Status StopProcesses(const std::vector<Process>& processes);

}  // namespace hearth::client
