#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "common/settings/setting_table.h"

// The files that a master and the hearth command keep on their own machine.
namespace hearth {

inline constexpr int kDefaultPort = 15002;
inline constexpr int kDefaultConsolePort = 8080;
inline constexpr ErrorClass kLocalFileError{"LOCAL_FILE_ERROR", "58030", ErrorKind::kExecution};

// $XDG_STATE_HOME/hearth, or ~/.local/state/hearth.
std::string DefaultStateFolder();
inline std::string TokenFile(const std::string& state_dir) { return state_dir + "/token"; }
// Holds the port of the master, once that is listening.
inline std::string PortFile(const std::string& state_dir) { return state_dir + "/port"; }
// Written before that one.
inline std::string ConsolePortFile(const std::string& state_dir) { return state_dir + "/console-port"; }
// A line for each process that `hearth cluster start` began, the master first: its pid and its birth.
inline std::string ProcessFile(const std::string& state_dir) { return state_dir + "/processes"; }
// Those above, and the master's lock.
std::vector<std::string> StateFiles(const std::string& state_dir);

// For its owner alone, if it is new.
Status MakeStateFolder(const std::string& state_dir);
// Makes the folder, and keeps out any other holder of the same `role` until the result is destroyed.
StatusOr<std::shared_ptr<void>> LockStateFolder(const std::string& state_dir, std::string_view role);

// "Cannot ACTION PATH: " and what errno says.
Status FileError(std::string_view action, std::string_view path);
StatusOr<std::string> ReadTextFile(const std::string& path);
StatusOr<std::string> ReadToEnd(int descriptor, std::string_view name);
// All at once, and readable by the owner alone.
Status ReplaceTextFile(const std::string& path, std::string_view text);

// Those of a properties file, if one is named, and then those given as KEY=VALUE.
StatusOr<SettingValues> CollectSettings(const std::string& properties_file, const std::vector<std::string>& pairs);

}  // namespace hearth
