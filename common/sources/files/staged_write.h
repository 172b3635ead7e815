#pragma once

#include <set>
#include <span>

#include "common/sources/files/store.h"

namespace hearth {

struct StagedFile;

// All that a later process needs to know to settle a write.
struct WriteRecord {
  std::string id;
  std::string target;  // With symbolic links resolved.
  std::string staging_folder;
  std::string static_folder;  // Below the target: the one folder that an overwrite replaces, or empty.
  bool target_existed = false;
  int64_t table_micros = 0;  // As in WriteRequest.
  Options s3_options;

  bool is_staged_beside() const { return ParentOf(staging_folder) != target; }
};

// The steps that turn staged files into data. Whichever step a crash follows, readers see all of the write or none.
// All but DropStaging need the CommitMutex.
class StagedWrite {
 public:
  explicit StagedWrite(WriteRecord record) : record_(std::move(record)), store_(record_.s3_options) {}

  const WriteRecord& record() const { return record_; }
  const FileStore& store() const { return store_; }
  std::string Staged(std::string_view name) const { return JoinPath(record_.staging_folder, name); }

  // One of these two comes first, and changes nothing for readers.
  // Builds a folder that is to take the place of `folder`, which lies below a local target or is empty for all of it.
  Status PrepareSwap(std::span<const StagedFile> files, const std::string& folder);
  // Moves the files into the target under a journal. They are to replace all that the `replaced` folders hold.
  Status PrepareJournal(std::span<const StagedFile> files, const std::set<std::string>& replaced);

  // Makes the write count, in one step.
  Status TakeEffect();
  // After that has failed, with an unknown outcome.
  Status TakeBack();
  // In place of all the above, after a crash. Only a write with a table can be finished.
  Status Resume(bool finish);

  // Deletes the files that do not count, be they the new or the old ones, and then the journal.
  Status DeleteListedFiles() const;
  // A write counts without its marker.
  void MarkSuccess() const;
  Status DropStaging() const;

 private:
  std::string JournalPath() const;
  std::string Ready(std::string_view folder) const { return JoinPath(Staged("ready"), folder); }
  StatusOr<bool> Exists(const std::string& path) const;
  Status MoveFiles(std::span<const StagedFile> files, const std::string& root) const;
  StatusOr<std::vector<FileInfo>> ListAll(std::vector<std::string> folders) const;
  Status ListNewFiles() const;
  Status Swap() const;
  Status UndoHalfSwap() const;

  const WriteRecord record_;
  const FileStore store_;
  std::optional<std::string> swapped_folder_;  // Absent if there is a journal instead.
  std::vector<FileInfo> new_files_;
};

}  // namespace hearth
