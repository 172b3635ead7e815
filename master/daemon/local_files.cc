#include "master/daemon/local_files.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cstdio>
#include <cstring>

#include "absl/cleanup/cleanup.h"

namespace hearth {

std::string DefaultStateFolder() {
  if (const char* state = getenv("XDG_STATE_HOME"); state && *state) return absl::StrCat(state, "/hearth");
  const char* home = getenv("HOME");
  return absl::StrCat(home ? home : ".", "/.local/state/hearth");
}

std::vector<std::string> StateFiles(const std::string& state_dir) {
  return {TokenFile(state_dir), PortFile(state_dir), ConsolePortFile(state_dir), ProcessFile(state_dir),
          state_dir + "/master.lock"};
}

Status MakeStateFolder(const std::string& state_dir) {
  for (size_t end = 0; end != std::string::npos;) {
    end = state_dir.find('/', end + 1);
    if (mkdir(state_dir.substr(0, end).c_str(), 0700) != 0 && errno != EEXIST) return FileError("make", state_dir);
  }
  return OkStatus();
}

StatusOr<std::shared_ptr<void>> LockStateFolder(const std::string& state_dir, std::string_view role) {
  HEARTH_RETURN_IF_ERROR(MakeStateFolder(state_dir));
  const std::string path = absl::StrCat(state_dir, "/", role, ".lock");
  const int file = open(path.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0600);
  if (file < 0) return FileError("open", path);
  std::shared_ptr<void> holder(nullptr, [file](void*) { close(file); });
  if (flock(file, LOCK_EX | LOCK_NB) == 0) return holder;
  if (errno != EWOULDBLOCK) return FileError("lock", path);
  return SqlError(kLocalFileError, "Another {} is using the state folder {}.", role, state_dir);
}

Status FileError(std::string_view action, std::string_view path) {
  return SqlError(kLocalFileError, "Cannot {} {}: {}.", action, path, strerror(errno));
}

StatusOr<std::string> ReadTextFile(const std::string& path) {
  const int file = open(path.c_str(), O_RDONLY | O_CLOEXEC);
  if (file < 0) return FileError("read", path);
  const absl::Cleanup closer = [file] { close(file); };
  return ReadToEnd(file, path);
}

StatusOr<std::string> ReadToEnd(int descriptor, std::string_view name) {
  std::string text;
  char block[1 << 16];
  while (const ssize_t count = read(descriptor, block, sizeof block)) {
    if (count < 0) return FileError("read", name);
    text.append(block, count);
  }
  return text;
}

Status ReplaceTextFile(const std::string& path, std::string_view text) {
  const std::string draft = path + ".new";
  const int file = open(draft.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
  if (file < 0) return FileError("write", path);
  const absl::Cleanup closer = [file] { close(file); };
  if (write(file, text.data(), text.size()) != std::ssize(text) || fsync(file) != 0 ||
      rename(draft.c_str(), path.c_str()) != 0) {
    return FileError("write", path);
  }
  return OkStatus();
}

StatusOr<SettingValues> CollectSettings(const std::string& properties_file, const std::vector<std::string>& pairs) {
  constexpr ErrorClass kBadFlag{"INVALID_CONF_FLAG", "22022", ErrorKind::kIllegalArgument};
  SettingValues settings;
  if (!properties_file.empty()) {
    HEARTH_ASSIGN_OR_RETURN(settings, ReadSettingsFile(properties_file));
  }
  for (const std::string& pair : pairs) {
    const size_t equals = pair.find('=');
    if (equals == 0 || equals == std::string::npos) return SqlError(kBadFlag, "--conf takes KEY=VALUE.");
    const std::string key = pair.substr(0, equals);
    HEARTH_RETURN_IF_ERROR(CheckSetting(key, settings[key] = pair.substr(equals + 1)));
  }
  for (const auto& [key, value] : settings) {
    if (const auto warning = MisspeltKeyWarning(key)) fprintf(stderr, "Warning: %s\n", warning->c_str());
  }
  return settings;
}

}  // namespace hearth
