#include "common/sources/files/store.h"
#include "common/base/bundled_files.h"
#include "common/memory/query_scope.h"

#include <algorithm>
#include <filesystem>
#include <mutex>
#include <thread>

#include "absl/strings/match.h"
#include "absl/strings/strip.h"
#include "arrow/filesystem/localfs.h"
#include "arrow/filesystem/s3fs.h"
#include "arrow/io/interfaces.h"
#include "common/arrow/library.h"
#include "common/sources/files/access.h"
#include "common/sources/files/options.h"

namespace hearth {
namespace {

using FileSystem = std::shared_ptr<arrow::fs::FileSystem>;

constexpr ErrorClass kInvalidPath{"INVALID_PATH", "42K03", ErrorKind::kAnalysis};
constexpr std::string_view kS3Prefix = "s3://";
constexpr size_t kMaxS3Clients = 32;
constexpr size_t kMaxThreads = 16;

StatusOr<FileSystem> ConnectToS3(const Options& options) {
  HEARTH_RETURN_IF_ERROR(FromArrow(arrow::fs::EnsureS3Initialized()));
  OptionReader reader(options);
  arrow::fs::S3Options s3;
  if (const auto key = reader.Find("fs.s3a.access.key")) {
    s3.ConfigureAccessKey(*key, reader.Text("fs.s3a.secret.key"), reader.Text("fs.s3a.session.token"));
  } else if (reader.Text("fs.s3a.aws.credentials.provider").contains("Anonymous")) {
    s3.ConfigureAnonymousCredentials();
  } else {
    s3.ConfigureDefaultCredentials();
  }
  const std::string url = reader.Text("fs.s3a.endpoint");
  std::string_view endpoint = url;
  const bool secure =
      absl::ConsumePrefix(&endpoint, "https://") ||
      (!absl::ConsumePrefix(&endpoint, "http://") && reader.Flag("fs.s3a.connection.ssl.enabled", true));
  s3.scheme = secure ? "https" : "http";
  s3.endpoint_override = endpoint;
  s3.region = reader.Text("fs.s3a.endpoint.region", endpoint.empty() ? "" : "us-east-1");
  s3.force_virtual_addressing = !reader.Flag("fs.s3a.path.style.access", true);
  s3.tls_ca_file_path = TrustedAuthoritiesFile();
  s3.tls_ca_dir_path = TrustedAuthoritiesFolder();
  s3.background_writes = false;
  s3.retry_strategy = arrow::fs::S3RetryStrategy::GetAwsStandardRetryStrategy(3);
  HEARTH_RETURN_IF_ERROR(reader.status());
  return FromArrow(arrow::fs::S3FileSystem::Make(s3, arrow::io::IOContext(CountedPool())));
}

// A file system, and a path as it spells it.
struct Place {
  FileSystem system;
  std::string path;
};

StatusOr<Place> Locate(const std::string& path, const Options& s3_options) {
  static const auto& local = *new FileSystem(new arrow::fs::LocalFileSystem(arrow::io::IOContext(CountedPool())));
  HEARTH_RETURN_IF_ERROR(CheckFileAccess(path));
  if (IsLocalPath(path)) return Place{local, path};
  static std::mutex mutex;
  static auto& clients = *new std::map<Options, FileSystem>;
  const std::lock_guard lock(mutex);
  if (!clients.contains(s3_options)) {
    HEARTH_ASSIGN_OR_RETURN(FileSystem client, ConnectToS3(s3_options));
    // The AWS library crashes if it is left to the destructors of static objects.
    [[maybe_unused]] static const int registered = std::atexit([] { arrow::fs::EnsureS3Finalized().Warn(); });
    if (clients.size() >= kMaxS3Clients) clients.clear();
    clients[s3_options] = std::move(client);
  }
  return Place{clients[s3_options], path.substr(kS3Prefix.size())};
}

FileInfo Describe(std::string path, const arrow::fs::FileInfo& info) {
  return {std::move(path), info.size(), info.mtime().time_since_epoch().count(), info.IsDirectory()};
}

}  // namespace

StatusOr<std::string> NormalizePath(std::string_view path) {
  if (path.empty() || path.contains('\0')) return SqlError(kInvalidPath, "A path is empty or holds a NUL character.");
  std::string result;
  if (absl::ConsumePrefix(&path, kS3Prefix) || absl::ConsumePrefix(&path, "s3a://")) {
    if (path.substr(0, path.find('/')).contains('@')) {
      return SqlError(kInvalidPath, "Give S3 keys in fs.s3a.access.key and fs.s3a.secret.key, not in the path.");
    }
    result = absl::StrCat(kS3Prefix, path);
  } else if (!absl::ConsumePrefix(&path, "file://") && !absl::ConsumePrefix(&path, "file:") && path.contains("://")) {
    return SqlError(kUnsupportedFeature, "Paths that start with {}:// are not supported. Use a local path or s3://.",
                    path.substr(0, path.find("://")));
  } else {
    result = std::filesystem::absolute(path).lexically_normal();
  }
  while (result.size() > 1 && result.back() == '/') result.pop_back();
  return result;
}

bool IsLocalPath(std::string_view path) { return !path.starts_with(kS3Prefix); }

std::string_view FileNameOf(std::string_view path) { return path.substr(path.rfind('/') + 1); }

std::string_view ParentOf(std::string_view path) { return path.substr(0, std::max<size_t>(path.rfind('/'), 1)); }

std::string JoinPath(std::string_view folder, std::string_view name) {
  return absl::StrCat(folder, name.empty() || folder.empty() || folder.ends_with('/') ? "" : "/", name);
}

FileStore::FileStore(const Options& options) {
  for (const auto& option : options) {
    if (option.first.starts_with("fs.s3a.")) s3_options_.insert(option);
  }
}

StatusOr<std::optional<FileInfo>> FileStore::Find(const std::string& path) const {
  HEARTH_ASSIGN_OR_RETURN(const Place place, Locate(path, s3_options_));
  HEARTH_ASSIGN_OR_RETURN(const auto info, FromArrow(place.system->GetFileInfo(place.path)));
  if (info.type() == arrow::fs::FileType::NotFound) return std::nullopt;
  if (!info.IsFile() && !info.IsDirectory()) return SqlError(kInvalidPath, "{} is neither a file nor a folder.", path);
  return Describe(path, info);
}

StatusOr<std::vector<FileInfo>> FileStore::List(const std::string& folder) const {
  HEARTH_ASSIGN_OR_RETURN(const Place place, Locate(folder, s3_options_));
  arrow::fs::FileSelector selector;
  selector.base_dir = place.path;
  selector.allow_not_found = true;
  HEARTH_ASSIGN_OR_RETURN(const auto infos, FromArrow(place.system->GetFileInfo(selector)));
  std::vector<FileInfo> entries;
  for (const auto& info : infos) {
    if (info.IsFile() || info.IsDirectory()) entries.push_back(Describe(JoinPath(folder, info.base_name()), info));
  }
  std::ranges::sort(entries, {}, &FileInfo::path);
  return entries;
}

StatusOr<InputFile> FileStore::Open(const FileInfo& file) const {
  HEARTH_ASSIGN_OR_RETURN(const Place place, Locate(file.path, s3_options_));
  HEARTH_ASSIGN_OR_RETURN(InputFile input, FromArrow(place.system->OpenInputFile(place.path)));
  HEARTH_ASSIGN_OR_RETURN(const int64_t size, FromArrow(input->GetSize()));
  if (size != file.size) return SqlError(kDataError, "The file changed while the query ran.");
  return input;
}

StatusOr<OutputFile> FileStore::Create(const std::string& path) const {
  HEARTH_ASSIGN_OR_RETURN(const Place place, Locate(path, s3_options_));
  return FromArrow(place.system->OpenOutputStream(place.path));
}

Status FileStore::CreateFolder(const std::string& path) const {
  if (!IsLocalPath(path)) return OkStatus();
  HEARTH_ASSIGN_OR_RETURN(const Place place, Locate(path, s3_options_));
  return FromArrow(place.system->CreateDir(place.path, /*recursive=*/true));
}

Status FileStore::Move(const std::string& from, const std::string& to) const {
  HEARTH_ASSIGN_OR_RETURN(const Place source, Locate(from, s3_options_));
  HEARTH_ASSIGN_OR_RETURN(const Place target, Locate(to, s3_options_));
  return FromArrow(source.system->Move(source.path, target.path));
}

Status FileStore::Delete(const std::string& path) const {
  // Only the link goes, so where it leads does not matter.
  if (std::error_code error; IsLocalPath(path) && std::filesystem::is_symlink(path, error)) {
    HEARTH_RETURN_IF_ERROR(CheckFileAccess(std::string(ParentOf(path))));
    std::filesystem::remove(path, error);
    return error ? SqlError(kDataError, "Cannot remove {}: {}.", path, error.message()) : OkStatus();
  }
  HEARTH_ASSIGN_OR_RETURN(const std::optional<FileInfo> found, Find(path));
  if (!found) return OkStatus();
  HEARTH_RETURN_IF_ERROR(CheckFileRemoval(path));
  HEARTH_ASSIGN_OR_RETURN(const Place place, Locate(path, s3_options_));
  return FromArrow(found->is_folder ? place.system->DeleteDir(place.path) : place.system->DeleteFile(place.path));
}

std::shared_mutex& CommitMutex() {
  static std::shared_mutex mutex;
  return mutex;
}

std::atomic<int64_t>& CommitCount() {
  static std::atomic<int64_t> count = 0;
  return count;
}

Status ForEachInParallel(size_t count, size_t grain, const std::function<Status(size_t)>& work) {
  std::vector<Status> results(count);
  std::atomic<size_t> next = 0;
  const auto drain = [&, owner = QueryScope::Current()] {
    const QueryScope scope(owner);
    for (size_t i = next++; i < count; i = next++) {
      results[i] = owner.stopped() ? owner.Check() : Guarded([&] { return work(i); });
      if (!results[i].ok()) next = count;
    }
  };
  static const size_t thread_limit = std::clamp<size_t>(std::thread::hardware_concurrency(), 4, kMaxThreads);
  std::vector<std::jthread> threads;
  while (threads.size() + 1 < std::min(count / grain, thread_limit)) threads.emplace_back(drain);
  drain();
  threads.clear();
  const auto failed = std::ranges::find_if_not(results, &Status::ok);
  return failed == results.end() ? OkStatus() : *failed;
}

}  // namespace hearth
