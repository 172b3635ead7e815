#include "master/catalog/folders.h"

#include <unistd.h>

#include <cstdlib>
#include <filesystem>

#include "absl/strings/strip.h"
#include "common/sources/files/access.h"

namespace hearth {
namespace {

namespace fs = std::filesystem;

constexpr ErrorClass kFolderError{"CANNOT_CHANGE_FOLDER", "58030", ErrorKind::kExecution};

Status Outcome(const std::error_code& error, std::string_view action, const std::string& path) {
  return error ? SqlError(kFolderError, "Cannot {} the folder {}: {}.", action, path, error.message()) : OkStatus();
}

}  // namespace

std::string AbsoluteLocation(std::string_view path) {
  if (!absl::ConsumePrefix(&path, "file://")) absl::ConsumePrefix(&path, "file:");
  std::error_code ignored;
  std::string location = IsLocal(path) ? fs::absolute(path, ignored).lexically_normal().string() : std::string(path);
  while (location.size() > 1 && location.back() == '/') location.pop_back();
  return location;
}

bool IsLocal(std::string_view location) { return !location.contains("://"); }

std::string LocationAsUrl(std::string_view location) {
  if (IsLocal(location)) return absl::StrCat("file:", location);
  const size_t host = location.find("://") + 3;
  const size_t user_end = location.rfind('@');
  const bool has_password = user_end != std::string_view::npos && location.find(':', host) < user_end;
  return absl::StrCat(location.substr(0, host), location.substr(has_password ? user_end + 1 : host));
}

bool IsPattern(const std::string& location) {
  return location.find_first_of("*?[{") != std::string::npos && IsMissing(location);
}

bool IsMissing(const std::string& path) {
  std::error_code ignored;
  return !CheckFileAccess(path).ok() || !fs::exists(path, ignored);
}

bool IsEmptyFolder(const std::string& path) {
  std::error_code ignored;
  return fs::is_directory(path, ignored) && fs::is_empty(path, ignored);
}

Status MakeFolder(const std::string& path) {
  HEARTH_RETURN_IF_ERROR(CheckFileAccess(path));
  std::error_code error;
  fs::create_directories(path, error);
  return Outcome(error, "create", path);
}

StatusOr<std::string> MakeUnusedFolder(const std::string& parent, const std::string& name) {
  HEARTH_RETURN_IF_ERROR(MakeFolder(parent));
  for (int attempt = 1;; ++attempt) {
    const std::string path = absl::StrCat(parent, "/", name, attempt > 1 ? absl::StrCat("-", attempt) : "");
    HEARTH_RETURN_IF_ERROR(CheckFileAccess(path));
    std::error_code error;
    if (fs::create_directory(path, error)) return path;
    if (error != std::errc::file_exists) HEARTH_RETURN_IF_ERROR(Outcome(error, "create", path));
  }
}

StatusOr<std::string> MakeTemporaryFolder() {
  std::error_code error;
  std::string path = fs::temp_directory_path(error) / "hearth-warehouse-XXXXXX";
  if (!error && mkdtemp(path.data()) == nullptr) error = {errno, std::generic_category()};
  HEARTH_RETURN_IF_ERROR(Outcome(error, "create", path));
  return path;
}

Status RemoveFolder(const std::string& path) {
  HEARTH_RETURN_IF_ERROR(CheckFileRemoval(path));
  std::error_code error;
  fs::remove_all(path, error);
  return Outcome(error, "remove", path);
}

void RemoveFolderIfEmpty(const std::string& path) {
  if (CheckFileRemoval(path).ok()) rmdir(path.c_str());
}

}  // namespace hearth
