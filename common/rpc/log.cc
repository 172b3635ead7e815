#include "common/rpc/log.h"

#include <spdlog/logger.h>
#include <spdlog/sinks/stdout_sinks.h>

#include <atomic>
#include <nlohmann/json.hpp>
#include <utility>

#include "absl/log/globals.h"
#include "absl/strings/ascii.h"
#include "absl/strings/str_format.h"

namespace hearth {
namespace {

constexpr char kTextPattern[] = "%Y-%m-%d %H:%M:%S.%e %l: %v";
constexpr char kJsonPattern[] = R"({"time":"%Y-%m-%dT%H:%M:%S.%e%z","level":"%l",%v})";

std::atomic<LogFormat> log_format = LogFormat::kText;
thread_local int64_t logged_query = 0;

spdlog::logger& Logger() {
  static spdlog::logger* const logger = [] {
    auto* made = new spdlog::logger("hearth", std::make_shared<spdlog::sinks::stderr_sink_mt>());
    made->set_pattern(kTextPattern);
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

// A message may quote a user, who must not forge a line or steer a terminal.
std::string AsText(std::string_view message) {
  std::string line = logged_query ? absl::StrCat("query ", logged_query, ": ") : "";
  for (size_t i = 0; i < message.size(); ++i) {
    const bool c1_control = message[i] == '\xC2' && i + 1 < message.size() && (message[i + 1] & 0xE0) == 0x80;
    if (c1_control) ++i;
    const unsigned char c = message[i];
    if (c1_control || absl::ascii_iscntrl(c)) {
      absl::StrAppendFormat(&line, "\\x%02x", c);
    } else {
      line += message[i];
    }
  }
  return line;
}

std::string AsJsonFields(std::string_view message) {
  return absl::StrCat(
      logged_query ? absl::StrCat(R"("query":)", logged_query, ",") : "", R"("message":)",
      nlohmann::json(message).dump(-1, ' ', /*ensure_ascii=*/true, nlohmann::json::error_handler_t::replace));
}

}  // namespace

void SetLogLevel(LogLevel level) {
  Logger().set_level(ToSpdlog(level));
  absl::SetMinLogLevel(level == LogLevel::kDebug ? absl::LogSeverityAtLeast::kInfo : absl::LogSeverityAtLeast::kFatal);
}

void SetLogFormat(LogFormat format) {
  log_format = format;
  Logger().set_pattern(format == LogFormat::kJson ? kJsonPattern : kTextPattern);
}

void WriteLog(LogLevel level, std::string_view message) {
  if (!Logger().should_log(ToSpdlog(level))) return;
  const std::string line = log_format == LogFormat::kJson ? AsJsonFields(message) : AsText(message);
  Logger().log(ToSpdlog(level), spdlog::string_view_t(line));
}

LogQuery::LogQuery(int64_t id) : outer_(std::exchange(logged_query, id)) {}
LogQuery::~LogQuery() { logged_query = outer_; }

}  // namespace hearth
