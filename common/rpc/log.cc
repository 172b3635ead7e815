#include "common/rpc/log.h"

#include <spdlog/logger.h>
#include <spdlog/sinks/stdout_sinks.h>

#include "absl/log/globals.h"

namespace hearth {
namespace {

spdlog::logger& Logger() {
  static spdlog::logger* const logger = [] {
    auto* made = new spdlog::logger("hearth", std::make_shared<spdlog::sinks::stderr_sink_mt>());
    made->set_pattern("%Y-%m-%d %H:%M:%S.%e %l: %v");
    made->set_level(spdlog::level::warn);
    return made;
  }();
  return *logger;
}

spdlog::level::level_enum ToSpdlog(LogLevel level) {
  using namespace spdlog::level;
  constexpr level_enum kLevels[] = {debug, info, warn, err, off};
  return kLevels[static_cast<int>(level)];
}

}  // namespace

void SetLogLevel(LogLevel level) {
  Logger().set_level(ToSpdlog(level));
  absl::SetMinLogLevel(level == LogLevel::kDebug ? absl::LogSeverityAtLeast::kInfo : absl::LogSeverityAtLeast::kFatal);
}

void WriteLog(LogLevel level, std::string_view message) {
  Logger().log(ToSpdlog(level), spdlog::string_view_t(message.data(), message.size()));
}

}  // namespace hearth
