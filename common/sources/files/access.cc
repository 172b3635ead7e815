#include "common/sources/files/access.h"

#include <linux/magic.h>
#include <sys/stat.h>
#include <sys/vfs.h>

#include <algorithm>
#include <filesystem>
#include <mutex>
#include <set>

#include "absl/strings/str_join.h"
#include "common/sources/files/store.h"

namespace hearth {
namespace {

namespace fs = std::filesystem;

constexpr ErrorClass kAccessDenied{"PATH_ACCESS_DENIED", "42501", ErrorKind::kAnalysis};

struct Rules {
  std::shared_mutex mutex;
  std::vector<std::string> roots;       // As the operator spells them, since links may differ on another host.
  std::vector<std::string> real_roots;  // With links resolved.
  std::set<std::string> private_paths;
  // A hard link or a second mount gives these other paths, and a rotation gives them other inodes.
  std::set<std::string> private_files;
};

Rules& TheRules() {
  static Rules& rules = *new Rules;
  return rules;
}

bool IsWithin(std::string_view path, std::string_view folder) {
  return path.starts_with(folder) &&
         (path.size() == folder.size() || folder.ends_with('/') || path[folder.size()] == '/');
}

StatusOr<std::string> RealPath(const std::string& path) {
  if (!IsLocalPath(path)) return path;
  std::error_code error;
  std::string real = fs::canonical(path, error);
  if (error) real = fs::weakly_canonical(path, error);
  if (error) return SqlError(kAccessDenied, "Cannot reach {}: {}.", path, error.message());
  return real;
}

bool IsBelowRoot(const Rules& rules, const std::string& real) {
  // A server, or a proxy before it, might resolve this in a key.
  if (!IsLocalPath(real) && (real.contains("/../") || real.ends_with("/.."))) return false;
  return std::ranges::any_of(rules.real_roots, [&](const std::string& root) { return IsWithin(real, root); });
}

bool IsPrivate(const Rules& rules, const std::string& real) {
  if (std::ranges::any_of(rules.private_paths, [&](const std::string& path) { return IsWithin(real, path); }))
    return true;
  if (struct statfs system; statfs(real.c_str(), &system) == 0 && system.f_type == PROC_SUPER_MAGIC) return true;
  struct stat file;
  if (stat(real.c_str(), &file) != 0 || !S_ISREG(file.st_mode)) return false;
  return std::ranges::any_of(rules.private_files, [&](const std::string& path) {
    struct stat secret;
    return stat(path.c_str(), &secret) == 0 && secret.st_ino == file.st_ino && secret.st_dev == file.st_dev;
  });
}

Status Check(const std::string& path, bool removes) {
  const StatusOr<std::string> real = RealPath(path);
  Rules& rules = TheRules();
  const std::shared_lock lock(rules.mutex);
  if (!rules.roots.empty() && !(real.ok() && IsBelowRoot(rules, *real))) {
    return SqlError(kAccessDenied, "{} lies outside the places that this cluster may use (--file-root): {}.", path,
                    absl::StrJoin(rules.roots, ", "));
  }
  if (!real.ok() || !IsLocalPath(path)) return real.status();
  if (IsPrivate(rules, *real)) {
    return SqlError(kAccessDenied, "{} is one of Hearth's own files, or part of /proc, which SQL cannot use.", path);
  }
  if (removes &&
      std::ranges::any_of(rules.private_paths, [&](const std::string& own) { return IsWithin(own, *real); })) {
    return SqlError(kAccessDenied, "{} holds some of Hearth's own files, so SQL cannot replace or remove it.", path);
  }
  return OkStatus();
}

}  // namespace

Status SetFileRoots(const std::vector<std::string>& roots) {
  if (roots == FileRoots()) return OkStatus();
  std::vector<std::string> normal, real;
  for (const std::string& root : roots) {
    const bool all_buckets = root == "s3://" || root == "s3a://";
    HEARTH_ASSIGN_OR_RETURN(normal.emplace_back(), all_buckets ? StatusOr<std::string>("s3://") : NormalizePath(root));
    // One that this host cannot reach still confines it.
    real.push_back(RealPath(normal.back()).value_or(normal.back()));
  }
  Rules& rules = TheRules();
  const std::lock_guard lock(rules.mutex);
  rules.roots = std::move(normal);
  rules.real_roots = std::move(real);
  return OkStatus();
}

Status WidenFileRoots(const std::string& folder) {
  std::vector<std::string> roots = FileRoots();
  if (roots.empty()) return OkStatus();
  roots.push_back(folder);
  return SetFileRoots(roots);
}

std::vector<std::string> FileRoots() {
  const std::shared_lock lock(TheRules().mutex);
  return TheRules().roots;
}

void KeepPrivate(const std::string& path) {
  Rules& rules = TheRules();
  if (const std::shared_lock lock(rules.mutex); path.empty() || rules.private_paths.contains(path)) return;
  std::error_code ignored;
  const fs::path absolute = fs::absolute(path, ignored);
  // If it is a link, both ends are kept.
  const std::string own = fs::weakly_canonical(absolute.parent_path(), ignored) / absolute.filename();
  const std::string real = RealPath(absolute).value_or(absolute);
  const std::lock_guard lock(rules.mutex);
  rules.private_paths.insert(real);
  if (own.starts_with('/')) rules.private_paths.insert(own);
  if (fs::is_regular_file(absolute, ignored)) rules.private_files.insert(own);
}

std::vector<std::string> PrivatePaths() {
  const std::shared_lock lock(TheRules().mutex);
  return {TheRules().private_paths.begin(), TheRules().private_paths.end()};
}

Status CheckFileAccess(const std::string& path) { return Check(path, /*removes=*/false); }
Status CheckFileRemoval(const std::string& path) { return Check(path, /*removes=*/true); }

}  // namespace hearth
