#pragma once

#include "absl/time/time.h"

namespace hearth {

// Keeps SIGTERM and SIGINT for WaitForStopSignal, and ignores SIGPIPE. Call it before any thread starts.
void BlockStopSignals();
void WaitForStopSignal();
// Whether one came.
bool WaitForStopSignal(absl::Duration timeout);

}  // namespace hearth
