#include "common/sources/files/staged_write.h"

#include <fcntl.h>
#include <linux/fs.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <filesystem>
#include <mutex>

#include "common/arrow/errors.h"
#include "common/sources/files/durable.h"
#include "common/sources/files/journal.h"
#include "common/sources/files/staging.h"

namespace hearth {
namespace {

constexpr std::string_view kSuccessMarker = "_SUCCESS";
constexpr int kDeleteAttempts = 50;
// In the staging folder.
constexpr std::string_view kFirstJournal = "journal-of-new", kSecondJournal = "journal-of-old", kSetAside = "old";

// A call to S3 mostly waits.
size_t FilesPerThread(std::string_view path) { return IsLocalPath(path) ? 256 : 2; }

bool Exchange(const std::string& a, const std::string& b) {
  return syscall(SYS_renameat2, AT_FDCWD, a.c_str(), AT_FDCWD, b.c_str(), RENAME_EXCHANGE) == 0;
}

void RemoveEmptyFolders(std::string folder, std::string_view top) {
  while (IsLocalPath(top) && folder.size() > top.size() && rmdir(folder.c_str()) == 0) folder.resize(folder.rfind('/'));
}

}  // namespace

std::string StagedWrite::JournalPath() const { return JoinPath(record_.target, JournalName(record_.id)); }

StatusOr<bool> StagedWrite::Exists(const std::string& path) const {
  HEARTH_ASSIGN_OR_RETURN(const std::optional<FileInfo> found, store_.Find(path));
  return found.has_value();
}

Status StagedWrite::MoveFiles(std::span<const StagedFile> files, const std::string& root) const {
  std::set<std::string> folders;
  for (const StagedFile& file : files) folders.insert(JoinPath(root, file.folder));
  for (const std::string& folder : folders) HEARTH_RETURN_IF_ERROR(store_.CreateFolder(folder));
  HEARTH_RETURN_IF_ERROR(ForEachInParallel(files.size(), FilesPerThread(root), [&](size_t i) {
    ReachStep();
    return store_.Move(Staged(files[i].name), JoinPath(JoinPath(root, files[i].folder), files[i].name));
  }));
  return SyncFolders(folders, root);
}

Status StagedWrite::PrepareSwap(std::span<const StagedFile> files, const std::string& folder) {
  swapped_folder_ = folder;
  HEARTH_RETURN_IF_ERROR(store_.CreateFolder(Ready(folder)));
  if (folder.empty()) HEARTH_RETURN_IF_ERROR(WriteAndSync(store_, Ready(kSuccessMarker), ""));
  // It lists nothing, and only tells the new folder from the old one.
  if (record_.table_micros) HEARTH_RETURN_IF_ERROR(WriteAndSync(store_, Ready(JournalName(record_.id)), ""));
  HEARTH_RETURN_IF_ERROR(MoveFiles(files, Ready("")));
  return record_.table_micros ? SyncFolders({record_.staging_folder}, ParentOf(record_.staging_folder)) : OkStatus();
}

// A link to a folder stands for itself, so that what it leads to is kept.
StatusOr<std::vector<FileInfo>> StagedWrite::ListAll(std::vector<std::string> folders) const {
  std::vector<FileInfo> files;
  while (!folders.empty()) {
    HEARTH_ASSIGN_OR_RETURN(const std::vector<FileInfo> entries, store_.List(folders.back()));
    folders.pop_back();
    for (const FileInfo& entry : entries) {
      if (entry.path == record_.staging_folder) continue;
      if (!entry.is_folder) {
        files.push_back(entry);
      } else if (IsLocalPath(entry.path) && std::filesystem::is_symlink(entry.path)) {
        files.push_back({entry.path, kAnySize, 0, /*is_folder=*/true});
      } else {
        folders.push_back(entry.path);
      }
    }
  }
  return files;
}

Status StagedWrite::ListNewFiles() const {
  HEARTH_RETURN_IF_ERROR(WriteAndSync(store_, Staged(kFirstJournal), PackJournal(new_files_, record_.target)));
  ReachStep();
  HEARTH_RETURN_IF_ERROR(store_.Move(Staged(kFirstJournal), JournalPath()));
  return Sync(record_.target);
}

Status StagedWrite::PrepareJournal(std::span<const StagedFile> files, const std::set<std::string>& replaced) {
  std::vector<std::string> folders;
  for (const std::string& folder : replaced) folders.push_back(JoinPath(record_.target, folder));
  HEARTH_ASSIGN_OR_RETURN(std::vector<FileInfo> old, ListAll(std::move(folders)));
  std::erase_if(old, [&](const FileInfo& file) { return file.path == JoinPath(record_.target, kSuccessMarker); });
  for (const StagedFile& file : files) {
    new_files_.push_back({JoinPath(JoinPath(record_.target, file.folder), file.name), kAnySize});
  }
  for (const FileInfo& link : old) {
    const auto goes_through = [&](const FileInfo& file) { return file.path.starts_with(link.path + "/"); };
    if (!link.is_folder || std::ranges::none_of(new_files_, goes_through)) continue;
    return SqlError(kDataError, "{} is a symbolic link, which this overwrite cannot replace.", link.path);
  }
  HEARTH_RETURN_IF_ERROR(WriteAndSync(store_, Staged(kSecondJournal), PackJournal(old, record_.target)));
  if (record_.table_micros) HEARTH_RETURN_IF_ERROR(Sync(record_.staging_folder));
  HEARTH_RETURN_IF_ERROR(ListNewFiles());
  return MoveFiles(files, record_.target);
}

Status StagedWrite::Swap() const {
  const std::string fresh = Ready(*swapped_folder_), place = JoinPath(record_.target, *swapped_folder_);
  if (Exchange(fresh, place)) return OkStatus();
  HEARTH_ASSIGN_OR_RETURN(const bool taken, Exists(place));
  // NFS cannot exchange.
  HEARTH_RETURN_IF_ERROR(taken ? store_.Move(place, Staged(kSetAside))
                               : store_.CreateFolder(std::string(ParentOf(place))));
  ReachStep();
  return store_.Move(fresh, place);
}

Status StagedWrite::UndoHalfSwap() const {
  if (!IsLocalPath(record_.target)) return OkStatus();
  HEARTH_ASSIGN_OR_RETURN(const bool set_aside, Exists(Staged(kSetAside)));
  HEARTH_ASSIGN_OR_RETURN(const bool waiting, Exists(Ready(record_.static_folder)));
  return set_aside && waiting ? store_.Move(Staged(kSetAside), JoinPath(record_.target, record_.static_folder))
                              : OkStatus();
}

Status StagedWrite::TakeEffect() {
  ReachStep();
  return swapped_folder_ ? Swap() : store_.Move(Staged(kSecondJournal), JournalPath());
}

Status StagedWrite::TakeBack() { return swapped_folder_ ? UndoHalfSwap() : ListNewFiles(); }

Status StagedWrite::Resume(bool finish) {
  HEARTH_RETURN_IF_ERROR(UndoHalfSwap());
  if (!finish) return OkStatus();
  HEARTH_ASSIGN_OR_RETURN(const bool swap_waits, Exists(Ready(JournalName(record_.id))));
  HEARTH_ASSIGN_OR_RETURN(const bool journal_waits, Exists(Staged(kSecondJournal)));
  if (swap_waits) swapped_folder_ = "";
  if (swap_waits || journal_waits) HEARTH_RETURN_IF_ERROR(TakeEffect());
  MarkSuccess();
  return OkStatus();
}

Status StagedWrite::DeleteListedFiles() const {
  ReachStep();
  // Nothing goes before the step that made it obsolete is on the disk, with any folder that was made for it.
  const bool may_be_new = !record_.target_existed || record_.table_micros;
  const std::string place = JoinPath(record_.target, record_.static_folder);
  if (IsLocalPath(place)) HEARTH_RETURN_IF_ERROR(SyncFolders({place}, may_be_new ? "/" : ParentOf(record_.target)));
  HEARTH_ASSIGN_OR_RETURN(const std::vector<FileInfo> listed, ReadJournal(store_, JournalPath()));
  HEARTH_RETURN_IF_ERROR(ForEachInParallel(listed.size(), FilesPerThread(place), [&](size_t i) -> Status {
    ReachStep();
    if (listed[i].size == kAnySize) {
      // Its folder may be the one that refused it.
      const std::string_view name = FileNameOf(listed[i].path);
      const bool never_moved = IsLocalPath(place) && name.starts_with("part-") && Exists(Staged(name)).value_or(false);
      return never_moved ? OkStatus() : store_.Delete(listed[i].path);
    }
    // A link that leads out of the file roots cannot be looked at.
    const StatusOr<std::optional<FileInfo>> found = store_.Find(listed[i].path);
    return !found.ok() || (*found && IsListedAs(**found, listed[i])) ? store_.Delete(listed[i].path) : OkStatus();
  }));
  std::set<std::string> folders = {place};
  for (const FileInfo& file : listed) folders.emplace(ParentOf(file.path));
  for (const std::string& folder : folders) RemoveEmptyFolders(folder, record_.target);
  if (!listed.empty()) HEARTH_RETURN_IF_ERROR(SyncFolders(folders, record_.target));
  ReachStep();
  return store_.Delete(JournalPath());
}

void StagedWrite::MarkSuccess() const {
  if (swapped_folder_ == "" || !WriteAndSync(store_, Staged(kSuccessMarker), "").ok()) return;
  store_.Move(Staged(kSuccessMarker), JoinPath(record_.target, kSuccessMarker)).IgnoreError();
}

Status StagedWrite::DropStaging() const {
  ReachStep();
  // The bulk goes first, as the folder may hold the record that leads a later process here.
  if (IsLocalPath(record_.target)) HEARTH_RETURN_IF_ERROR(store_.Delete(Ready("")));
  // The other tasks of a failed query may add files until they hear of it, or the folder is gone.
  Status deleted = store_.Delete(record_.staging_folder);
  for (int attempt = 1; !deleted.ok() && IsLocalPath(record_.target) && attempt < kDeleteAttempts; ++attempt) {
    deleted = store_.Delete(record_.staging_folder);
  }
  HEARTH_RETURN_IF_ERROR(deleted);
  if (record_.target_existed || record_.is_staged_beside()) return OkStatus();
  // A write that came to nothing must not leave a path that exists.
  const std::lock_guard lock(CommitMutex());
  if (IsLocalPath(record_.target)) {
    rmdir(record_.target.c_str());
    return OkStatus();
  }
  HEARTH_ASSIGN_OR_RETURN(const bool succeeded, Exists(JoinPath(record_.target, kSuccessMarker)));
  if (succeeded) return OkStatus();
  HEARTH_ASSIGN_OR_RETURN(const std::vector<FileInfo> files, ListAll({record_.target}));
  return files.empty() ? store_.Delete(record_.target) : OkStatus();
}

}  // namespace hearth
