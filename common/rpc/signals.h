#pragma once

namespace hearth {

// Keeps SIGTERM and SIGINT for WaitForStopSignal, and ignores SIGPIPE. Call it before any thread starts.
void BlockStopSignals();
void WaitForStopSignal();

}  // namespace hearth
