#pragma once

#include <string_view>

#include "absl/strings/str_cat.h"

namespace hearth {

// A process's log, on standard error. Thread-safe.

enum class LogLevel { kDebug, kInfo, kWarning, kError, kOff };

// It starts as kWarning. This also quiets gRPC's own log.
void SetLogLevel(LogLevel level);
void WriteLog(LogLevel level, std::string_view message);

// The arguments are joined as by absl::StrCat.
template <typename... Args>
void LogInfo(const Args&... args) {
  WriteLog(LogLevel::kInfo, absl::StrCat(args...));
}
template <typename... Args>
void LogWarning(const Args&... args) {
  WriteLog(LogLevel::kWarning, absl::StrCat(args...));
}
template <typename... Args>
void LogError(const Args&... args) {
  WriteLog(LogLevel::kError, absl::StrCat(args...));
}

}  // namespace hearth
