#include "common/settings/setting_table.h"

#include <algorithm>
#include <cstring>
#include <fstream>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/strip.h"
#include "common/base/nearest.h"
#include "common/settings/spark_keys.h"

namespace hearth {
namespace {

constexpr ErrorClass kUnreadableFile{"CANNOT_READ_SETTINGS_FILE", "58030", ErrorKind::kIllegalArgument};
constexpr size_t kMaxSlips = 2;

std::string_view LastPart(std::string_view key) { return key.substr(key.rfind('.') + 1); }

bool IsNearMiss(std::string_view typed, std::string_view key) {
  if (typed.size() > 2 * key.size()) return false;
  if (EditDistance(typed, key) <= kMaxSlips) return true;
  // The right ending behind too little, as in spark.shuffle.partitions.
  return key.ends_with(absl::StripPrefix(typed, "spark")) && typed.contains('.') && LastPart(typed) != "enabled";
}

}  // namespace

std::optional<std::string> DefaultOfSetting(std::string_view key) {
  for (const SettingInfo& setting : SettingTable()) {
    if (setting.key != key) continue;
    return key == "spark.sql.session.timeZone" ? Settings().time_zone : std::string(setting.default_value);
  }
  return std::optional<std::string>(DefaultOfSparkKey(key));
}

bool IsModifiableSetting(std::string_view key) { return DefaultOfSetting(key).has_value(); }

bool IsStaticSetting(std::string_view key) { return key == kWarehouseKey; }

std::optional<std::string> MisspeltKeyWarning(std::string_view key) {
  // That one is Spark's, and two letters from one of ours.
  if (IsModifiableSetting(key) || key == "spark.sql.files.maxPartitionNum") return std::nullopt;
  for (const SettingInfo& setting : SettingTable()) {
    if (IsNearMiss(key, setting.key)) return absl::StrCat(key, " has no effect. Did you mean ", setting.key, "?");
  }
  return std::nullopt;
}

std::string RedactSetting(std::string_view key, std::string_view value) {
  const std::string both = absl::AsciiStrToLower(absl::StrCat(key, " ", value));
  for (const std::string_view word : {"password", "passwd", "pwd", "secret", "token", "credential", "access.key",
                                      "accesskey", "account.key", "private", "jdbc:"}) {
    if (both.contains(word)) return std::string(kRedacted);
  }
  return std::string(value);
}

std::string SettingsAsMarkdown() {
  std::string text = "| Setting | Default | Meaning |\n|---|---|---|\n";
  for (const SettingInfo& setting : SettingTable()) {
    absl::StrAppend(&text, "| `", setting.key, "` | ", setting.default_value, " | ", setting.doc, " |\n");
  }
  return absl::StrCat(text, "\n", SparkKeysAsMarkdown());
}

StatusOr<SettingValues> ReadSettingsFile(const std::string& path) {
  std::ifstream file(path);
  SettingValues values;
  std::string text;
  for (int number = 1; std::getline(file, text); ++number) {
    const std::string_view line = absl::StripAsciiWhitespace(absl::StripPrefix(text, "\ufeff"));
    if (line.empty() || line[0] == '#' || line[0] == '!') continue;
    const std::string_view key = line.substr(0, line.find_first_of("=: \t"));
    std::string_view value = absl::StripLeadingAsciiWhitespace(line.substr(key.size()));
    if (value.starts_with('=') || value.starts_with(':')) value = absl::StripLeadingAsciiWhitespace(value.substr(1));
    if (const Status status = CheckSetting(key, value); !status.ok()) {
      return AppendToMessage(status, absl::StrCat(" (", path, ", line ", number, ")"));
    }
    values[std::string(key)] = value;
  }
  if (!file.eof()) return SqlError(kUnreadableFile, "Cannot read the settings in {}: {}.", path, std::strerror(errno));
  return values;
}

}  // namespace hearth
