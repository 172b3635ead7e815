#pragma once

#include <shared_mutex>

#include "common/sources/source.h"

namespace arrow::io {
class OutputStream;
class RandomAccessFile;
}  // namespace arrow::io

namespace hearth {

using InputFile = std::shared_ptr<arrow::io::RandomAccessFile>;
using OutputFile = std::shared_ptr<arrow::io::OutputStream>;

struct FileInfo {
  std::string path;
  int64_t size = 0;
  int64_t modified_nanos = 0;
  bool is_folder = false;

  bool operator==(const FileInfo&) const = default;
};

// An absolute local path or "s3://bucket/key", with no slash at the end. All functions below take such paths.
StatusOr<std::string> NormalizePath(std::string_view path);
bool IsLocalPath(std::string_view path);
std::string_view FileNameOf(std::string_view path);
std::string_view ParentOf(std::string_view path);
// `folder` itself if `name` is empty.
std::string JoinPath(std::string_view folder, std::string_view name);

// Local files and S3. Thread-safe.
class FileStore {
 public:
  // Takes the keys that start with "fs.s3a.".
  explicit FileStore(const Options& options);

  // Nothing if there is no such file or folder.
  StatusOr<std::optional<FileInfo>> Find(const std::string& path) const;
  // What lies directly in a folder, by name. Empty if the folder is gone.
  StatusOr<std::vector<FileInfo>> List(const std::string& folder) const;
  // Fails if the file no longer has the size in `file`.
  StatusOr<InputFile> Open(const FileInfo& file) const;
  StatusOr<OutputFile> Create(const std::string& path) const;
  // With its parents. S3 needs no folders.
  Status CreateFolder(const std::string& path) const;
  Status Move(const std::string& from, const std::string& to) const;
  // A file, or a folder with all that is in it. It need not exist.
  Status Delete(const std::string& path) const;

 private:
  Options s3_options_;
};

// A commit holds it alone, and listings share it, so that no scan sees half a write.
std::shared_mutex& CommitMutex();
// How many writes this process has committed.
std::atomic<int64_t>& CommitCount();

// Calls `work` for each index below `count`, on several threads if there are `grain` for each. Returns the error with
// the lowest index.
Status ForEachInParallel(size_t count, size_t grain, const std::function<Status(size_t)>& work);

}  // namespace hearth
