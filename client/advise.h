#pragma once

#include "client/sql_command.h"

namespace hearth::client {

// Prints the advice of the master at `remote`, or else of the cluster of `state_dir`. Returns the exit code.
StatusOr<int> PrintAdvice(const SqlOptions& options);

}  // namespace hearth::client
