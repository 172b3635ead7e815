#pragma once

#include "client/connection.h"
#include "client/output.h"

namespace hearth::client {

// Reads statements from the terminal and runs them, until Ctrl-D, `exit`, `quit` or SIGTERM. Needs an Interrupts.
void RunShell(Connection& connection, OutputFormat format);

}  // namespace hearth::client
