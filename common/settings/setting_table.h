#pragma once

#include <optional>
#include <span>
#include <string_view>

#include "common/base/error.h"
#include "common/settings/settings.h"

namespace hearth {

inline constexpr ErrorClass kSettingNotFound{"SQL_CONF_NOT_FOUND", "42K0I", ErrorKind::kNoSuchElement};

// Shown in place of a secret.
inline constexpr std::string_view kRedacted = "*********(redacted)";

// Keys and values as a user typed them.
using SettingValues = std::map<std::string, std::string, std::less<>>;

struct SettingInfo {
  std::string_view key;
  std::string_view default_value;
  std::string_view doc;
};

// Where new databases and tables go. Only a master's start can set it.
inline constexpr std::string_view kWarehouseKey = "spark.sql.warehouse.dir";

// The rows of settings.def.
std::span<const SettingInfo> SettingTable();
// Also knows the keys that clients ask for and that mean nothing to the engine.
std::optional<std::string> DefaultOfSetting(std::string_view key);
// False for unknown keys and for those that only a master's start can set.
bool IsModifiableSetting(std::string_view key);
// Whether it is fixed when the master starts.
bool IsStaticSetting(std::string_view key);
// The tables in docs/settings.md.
std::string SettingsAsMarkdown();

// Fails if the value is bad for that key. Any value will do for a key that is not in the table.
Status CheckSetting(std::string_view key, std::string_view value);
StatusOr<Settings> ParseSettings(const SettingValues& values);
// A sentence that gives the right name, if `key` is a near miss of one in the table.
std::optional<std::string> MisspeltKeyWarning(std::string_view key);
// `value`, unless the key or the value suggests a secret.
std::string RedactSetting(std::string_view key, std::string_view value);

// "64m", "1GB", "-1". Suffixes are binary and may be in either case.
std::optional<Bytes> ParseBytes(std::string_view text);

// Reads "key value" or "key=value" lines, as in spark-defaults.conf, and checks them.
StatusOr<SettingValues> ReadSettingsFile(const std::string& path);

}  // namespace hearth
