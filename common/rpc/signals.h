#pragma once

#include "absl/time/time.h"

namespace hearth {

enum class StopSignal { kTerminate, kInterrupt };

// Keeps SIGTERM and SIGINT for the functions below, and turns SIGPIPE and SIGXFSZ into errors of the calls that cause
// them. Call it before any thread starts.
void BlockStopSignals();
// Call it after BlockStopSignals. The stack goes to standard error.
void LogStackOnCrash();
StopSignal WaitForStopSignal();
// Whether one came.
bool WaitForStopSignal(absl::Duration timeout);

}  // namespace hearth
