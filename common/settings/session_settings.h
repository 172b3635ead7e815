#pragma once

#include <memory>
#include <mutex>
#include <optional>
#include <vector>

#include "common/settings/setting_table.h"

namespace hearth {

// One session's settings, as typed and as parsed. Thread-safe.
class SessionSettings {
 public:
  // `initial` comes from a file or flags, has passed CheckSetting, and is what Unset goes back to.
  explicit SessionSettings(SettingValues initial);

  // A bad value changes nothing. A key that is not in the table is kept as it is; see MisspeltKeyWarning.
  Status Set(std::string_view key, std::string_view value);
  Status Unset(std::string_view key);
  void UnsetAll();
  // The value as it was typed, or else the key's default, if it has one.
  std::optional<std::string> Get(std::string_view key) const;
  // Only those that have been set.
  SettingValues Assigned() const;
  std::shared_ptr<const Settings> Snapshot() const;
  // Replaces each ${key} whose key has a value.
  std::string Substitute(std::string_view sql) const;

 private:
  Status Adopt(SettingValues values);

  const SettingValues initial_;
  mutable std::mutex mutex_;
  SettingValues values_;
  std::shared_ptr<const Settings> parsed_;
};

}  // namespace hearth
