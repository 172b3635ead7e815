#pragma once

#include <cstdint>
#include <string_view>

#include "absl/strings/str_cat.h"

namespace hearth {

// A process's log, on standard error. Thread-safe.

enum class LogLevel { kDebug, kInfo, kWarning, kError, kOff };
enum class LogFormat { kText, kJson };

// It starts as kWarning. This also quiets gRPC's own log.
void SetLogLevel(LogLevel level);
void SetLogFormat(LogFormat format);
// Always one line, whatever `message` holds.
void WriteLog(LogLevel level, std::string_view message);

// While it lives, the lines that this thread writes carry a query's id. 0 stands for no query.
class LogQuery {
 public:
  explicit LogQuery(int64_t id);
  LogQuery(const LogQuery&) = delete;
  ~LogQuery();

 private:
  const int64_t outer_;
};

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
