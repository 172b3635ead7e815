#include "common/sources/files/write_log.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/utsname.h>
#include <unistd.h>

#include <cstring>
#include <filesystem>
#include <fstream>
#include <mutex>

#include "common/arrow/errors.h"
#include "common/arrow/library.h"
#include "common/sources/files/access.h"
#include "common/sources/files/durable.h"
#include "common/sources/files/journal.h"
#include "common/sources/payload.h"

namespace hearth {
namespace {

namespace fs = std::filesystem;

constexpr int64_t kFormat = 1;
constexpr std::string_view kDraftEnding = ".new";

std::string& LogFolder() {
  static std::string& folder = *new std::string;
  return folder;
}

// Another machine may not see this one's locks.
std::string OwnRecordIn(std::string_view staging_folder) {
  utsname machine{};
  uname(&machine);
  return JoinPath(staging_folder, absl::StrCat("record-of-", machine.nodename));
}

Status Failure(std::string_view action, std::string_view path) {
  return SqlError(kDataError, "Cannot {} {}: {}.", action, path, strerror(errno));
}

std::string Pack(const WriteRecord& record) {
  PayloadWriter payload;
  payload.AddInt(kFormat).AddText(record.id).AddText(record.target).AddText(record.staging_folder);
  payload.AddText(record.static_folder).AddInt(record.target_existed).AddInt(record.table_micros);
  return payload.AddOptions(record.s3_options).Finish();
}

StatusOr<WriteRecord> ReadRecord(const std::string& path) {
  std::ifstream file(path, std::ios::binary);
  const std::string bytes(std::istreambuf_iterator<char>(file), {});
  PayloadReader payload(bytes);
  const int64_t format = payload.ReadInt();
  WriteRecord record{payload.ReadText(),     payload.ReadText(), payload.ReadText(),   payload.ReadText(),
                     payload.ReadInt() != 0, payload.ReadInt(),  payload.ReadOptions()};
  if (format == kFormat && payload.status().ok()) return record;
  return SqlError(kDataError, "Cannot read {}, the record of an unfinished write. Remove it to go on without.", path);
}

}  // namespace

StatusOr<std::unique_ptr<LoggedWrite>> LoggedWrite::Begin(const StagedWrite& write) {
  const WriteRecord& record = write.record();
  const bool in_staging = LogFolder().empty();
  if (in_staging && !IsLocalPath(record.target)) return std::make_unique<LoggedWrite>("");
  auto logged =
      std::make_unique<LoggedWrite>(in_staging ? OwnRecordIn(record.staging_folder) : JoinPath(LogFolder(), record.id));
  const std::string draft = absl::StrCat(logged->path_, kDraftEnding), bytes = Pack(record);
  const auto save = [&]() -> Status {
    if (in_staging) HEARTH_RETURN_IF_ERROR(write.store().CreateFolder(record.staging_folder));
    const int file = logged->file_ = open(draft.c_str(), O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (file < 0 || ::write(file, bytes.data(), bytes.size()) != std::ssize(bytes) || fsync(file) != 0) {
      return Failure("write", draft);
    }
    // Where there are no locks, nobody gets one, and so nobody takes this write for dead.
    flock(file, LOCK_EX);
    if (rename(draft.c_str(), logged->path_.c_str()) != 0) return Failure("write", logged->path_);
    HEARTH_RETURN_IF_ERROR(Sync(std::string(ParentOf(draft))));
    return write.store().CreateFolder(record.staging_folder);
  };
  const Status status = save();
  if (status.ok()) return logged;
  unlink(draft.c_str());
  unlink(logged->path_.c_str());
  logged->Remove(write).IgnoreError();
  return status;
}

void LoggedWrite::Unlock() {
  if (file_ >= 0) close(std::exchange(file_, -1));
}

Status LoggedWrite::Remove(const StagedWrite& write) {
  // NFS keeps a folder that holds an open file.
  Unlock();
  HEARTH_RETURN_IF_ERROR(Guarded([&] { return write.DropStaging(); }));
  ReachStep();
  return path_.empty() || unlink(path_.c_str()) == 0 || errno == ENOENT ? OkStatus() : Failure("remove", path_);
}

StatusOr<std::vector<InterruptedWrite>> OpenWriteLog(const std::string& folder) try {
  if (mkdir(folder.c_str(), 0700) != 0 && errno != EEXIST) return Failure("make", folder);
  KeepPrivate(folder);
  LogFolder() = fs::absolute(folder);
  std::vector<InterruptedWrite> writes;
  for (const fs::directory_entry& entry : fs::directory_iterator(LogFolder())) {
    if (entry.path().extension() == kDraftEnding) {
      fs::remove(entry);
      continue;
    }
    HEARTH_ASSIGN_OR_RETURN(WriteRecord record, ReadRecord(entry.path()));
    writes.emplace_back(entry.path(), std::move(record));
  }
  return writes;
} catch (...) {
  return CurrentExceptionToStatus();
}

Status Settle(const InterruptedWrite& interrupted, bool finish) {
  StagedWrite write(interrupted.record);
  HEARTH_RETURN_IF_ERROR(Guarded([&] {
    const std::lock_guard lock(CommitMutex());
    ++CommitCount();
    HEARTH_RETURN_IF_ERROR(write.Resume(finish));
    return write.DeleteListedFiles();
  }));
  return LoggedWrite(interrupted.record_file).Remove(write);
}

void SettleAbandonedWrites(const std::string& folder) {
  if (!CheckFileAccess(folder).ok()) return;
  std::error_code error;
  for (fs::directory_iterator entry(folder, error), end; entry != end; entry.increment(error)) {
    const std::string& staging_folder = entry->path().native();
    if (!FileNameOf(staging_folder).starts_with(kWritePrefix)) continue;
    const std::string path = OwnRecordIn(staging_folder);
    const int file = open(path.c_str(), O_RDWR | O_NOFOLLOW | O_CLOEXEC);
    if (file < 0) continue;
    struct stat status;
    const bool abandoned =
        fstat(file, &status) == 0 && status.st_uid == geteuid() && flock(file, LOCK_EX | LOCK_NB) == 0;
    close(file);
    if (!abandoned) continue;
    // A copy of the folder must not settle the original.
    if (const auto record = ReadRecord(path); record.ok() && record->staging_folder == staging_folder) {
      Settle({path, *record}, /*finish=*/false).IgnoreError();
    }
  }
}

}  // namespace hearth
