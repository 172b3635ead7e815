#include "common/sources/files/durable.h"

#include <fcntl.h>
#include <unistd.h>

#include <atomic>
#include <csignal>
#include <cstring>

#include "absl/cleanup/cleanup.h"
#include "arrow/io/interfaces.h"
#include "common/arrow/library.h"

namespace hearth {

Status Sync(const std::string& path) {
  if (!IsLocalPath(path)) return OkStatus();
  const int file = open(path.c_str(), O_RDONLY | O_CLOEXEC);
  if (file < 0 && (errno == ENOENT || errno == ENOTDIR || errno == EACCES)) return OkStatus();
  const absl::Cleanup closer = [file] { close(file); };
  // Some file systems have no such call for folders.
  if (file >= 0 && (fsync(file) == 0 || errno == EINVAL || errno == EROFS)) return OkStatus();
  return SqlError(kDataError, "Cannot flush {} to the disk: {}.", path, strerror(errno));
}

Status SyncFolders(const std::set<std::string>& folders, std::string_view top) {
  if (!IsLocalPath(top)) return OkStatus();
  std::set<std::string_view> all = {top};
  for (std::string_view folder : folders) {
    while (folder.size() > top.size() && all.insert(folder).second) folder = ParentOf(folder);
  }
  const std::vector<std::string> paths(all.begin(), all.end());
  return ForEachInParallel(paths.size(), /*grain=*/8, [&](size_t i) { return Sync(paths[i]); });
}

Status WriteAndSync(const FileStore& store, const std::string& path, std::string_view bytes) {
  HEARTH_ASSIGN_OR_RETURN(const OutputFile output, store.Create(path));
  HEARTH_RETURN_IF_ERROR(FromArrow(output->Write(bytes)));
  HEARTH_RETURN_IF_ERROR(FromArrow(output->Close()));
  return Sync(path);
}

void ReachStep() {
  static const char* const fatal = getenv("HEARTH_KILL_AT_STEP");
  static std::atomic<int> reached = 0;
  if (fatal && ++reached == atoi(fatal)) raise(SIGKILL);
}

}  // namespace hearth
