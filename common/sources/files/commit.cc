#include <fcntl.h>
#include <linux/fs.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <filesystem>
#include <mutex>
#include <set>

#include "absl/strings/match.h"
#include "arrow/io/interfaces.h"
#include "common/arrow/library.h"
#include "common/functions/text/values.h"
#include "common/settings/settings.h"
#include "common/sources/files/files.h"
#include "common/sources/files/listing.h"
#include "common/sources/files/options.h"
#include "common/sources/files/schemas.h"
#include "common/sources/files/staging.h"

namespace hearth {
namespace {

constexpr ErrorClass kPathExists{"PATH_ALREADY_EXISTS", "42K04", ErrorKind::kAnalysis};
constexpr ErrorClass kInvalidTarget{"INVALID_WRITE_TARGET", "42K03", ErrorKind::kAnalysis};
constexpr ErrorClass kNoPartitionColumn{"PARTITION_COLUMN_NOT_FOUND_IN_SCHEMA", "42000", ErrorKind::kAnalysis};
constexpr ErrorClass kBadPartitionType{"INVALID_PARTITION_COLUMN_DATA_TYPE", "0A000", ErrorKind::kAnalysis};
constexpr ErrorClass kOnlyPartitions{"ALL_PARTITION_COLUMNS_NOT_ALLOWED", "KD005", ErrorKind::kAnalysis};
constexpr ErrorClass kEmptySchema{"EMPTY_SCHEMA_NOT_SUPPORTED_FOR_DATASOURCE", "0A000", ErrorKind::kAnalysis};
constexpr std::string_view kSuccessMarker = "_SUCCESS";

Status PathExists(std::string_view path) {
  return SqlError(kPathExists, "Path {} already exists. Set mode as \"overwrite\" to overwrite the existing path.",
                  path);
}

// Swaps two local paths in one step.
bool Exchange(const std::string& a, const std::string& b) {
  return syscall(SYS_renameat2, AT_FDCWD, a.c_str(), AT_FDCWD, b.c_str(), RENAME_EXCHANGE) == 0;
}

// Changes to a store that are taken back, last first, unless they are kept.
class Journal {
 public:
  explicit Journal(const FileStore& store) : store_(store) {}

  Status Move(const std::string& from, const std::string& to) {
    HEARTH_RETURN_IF_ERROR(store_.CreateFolder(std::string(ParentOf(to))));
    HEARTH_RETURN_IF_ERROR(store_.Move(from, to));
    undo_.push_back([this, from, to] { return store_.Move(to, from).ok(); });
    return OkStatus();
  }

  // Puts a local folder in the place of `old`, which ends up in or beside the place that `fresh` had.
  Status Replace(const std::string& fresh, const std::string& old) {
    if (Exchange(fresh, old)) {
      undo_.push_back([fresh, old] { return Exchange(fresh, old); });
      return OkStatus();
    }
    // NFS cannot exchange.
    HEARTH_ASSIGN_OR_RETURN(const std::optional<FileInfo> existing, store_.Find(old));
    if (existing) HEARTH_RETURN_IF_ERROR(Move(old, JoinPath(ParentOf(fresh), "." + UniqueName())));
    return Move(fresh, old);
  }

  // Returns whether all is as it was.
  bool Undo() {
    bool undone = true;
    for (; !undo_.empty(); undo_.pop_back()) undone &= undo_.back()();
    return undone;
  }

 private:
  const FileStore& store_;
  std::vector<std::function<bool()>> undo_;
};

// Where a write goes, and what it replaces there.
struct Target {
  std::string location;  // As the user names it.
  std::string path;      // With symbolic links resolved.
  SaveMode mode = SaveMode::kErrorIfExists;
  bool dynamic = false;       // An overwrite replaces only the folders that get rows.
  std::string static_folder;  // Otherwise it replaces this one, which is empty for the whole target.
};

class FileWrite : public PendingWrite {
 public:
  FileWrite(WriteJob job, const FileFormat& format, StagingPlan plan, Target target, const EvalContext& context)
      : job_(std::move(job)),
        format_(format),
        plan_(std::move(plan)),
        target_(std::move(target)),
        context_(context),
        store_(plan_.layout.options) {}
  ~FileWrite() override { DropStaging(); }

  const WriteJob& job() const override { return job_; }
  std::vector<std::string> Locations() const override { return {target_.location}; }
  bool retriable() const override { return true; }

  Status Commit(const std::vector<std::string>& receipts) override {
    const Status status = WhileWriting(Guarded([&] { return Publish(receipts); }), target_.location);
    ++CommitCount();
    DropStaging();
    return status;
  }

 private:
  std::string Staged(std::string_view name) const { return JoinPath(plan_.staging_folder, name); }

  void DropStaging() {
    if (std::exchange(owns_staging_, false)) Guarded([&] { return store_.Delete(plan_.staging_folder); }).IgnoreError();
  }

  Status Publish(const std::vector<std::string>& receipts) {
    HEARTH_ASSIGN_OR_RETURN(std::vector<StagedFile> files, UnpackReceipts(receipts));
    const std::set<std::string> replaced = ReplacedFolders(files);
    HEARTH_RETURN_IF_ERROR(AddMarkers(files));
    Journal journal(store_);
    const std::lock_guard lock(CommitMutex());
    const Status status = Guarded([&] { return MoveIntoPlace(files, replaced, journal); });
    if (status.ok() || journal.Undo()) return status;
    owns_staging_ = false;
    return AppendToMessage(status, absl::StrCat(" The write could not be undone; old files are in ", Staged(""), "."));
  }

  std::set<std::string> ReplacedFolders(std::span<const StagedFile> files) const {
    if (target_.mode != SaveMode::kOverwrite) return {};
    if (!target_.dynamic) return {target_.static_folder};
    std::set<std::string> folders;
    for (const StagedFile& file : files) folders.insert(file.folder);
    return folders;
  }

  // A file without rows keeps the schema of an empty result.
  Status AddMarkers(std::vector<StagedFile>& files) const {
    if (files.empty() && plan_.partition_fields.empty()) {
      files.push_back({absl::StrCat("part-00000-", UniqueName(), "-c000", plan_.name_ending)});
      HEARTH_ASSIGN_OR_RETURN(const OutputFile output, store_.Create(Staged(files[0].name)));
      HEARTH_ASSIGN_OR_RETURN(const auto writer, format_.OpenWriter(output, plan_.layout, context_));
      HEARTH_RETURN_IF_ERROR(writer->Finish());
      HEARTH_RETURN_IF_ERROR(FromArrow(output->Close()));
    }
    files.push_back({std::string(kSuccessMarker)});
    HEARTH_ASSIGN_OR_RETURN(const OutputFile marker, store_.Create(Staged(kSuccessMarker)));
    return FromArrow(marker->Close());
  }

  Status MoveIntoPlace(std::span<const StagedFile> files, std::set<std::string> replaced, Journal& journal) const {
    HEARTH_ASSIGN_OR_RETURN(const std::optional<FileInfo> existing, store_.Find(target_.path));
    if (!IsLocalPath(target_.path)) return MoveObjects(files, replaced, journal);
    // Another write may have got there first.
    if (existing && target_.mode == SaveMode::kErrorIfExists) return PathExists(target_.location);
    if (existing && target_.mode == SaveMode::kIgnore) return OkStatus();
    if (!existing) replaced = {""};
    const std::string ready = Staged("ready");
    for (const StagedFile& file : files) {
      const bool swapped = replaced.contains("") || (!replaced.empty() && file.name != kSuccessMarker);
      HEARTH_RETURN_IF_ERROR(MoveFile(file, swapped ? ready : target_.path, journal));
    }
    for (const std::string& folder : replaced) {
      HEARTH_RETURN_IF_ERROR(store_.CreateFolder(JoinPath(ready, folder)));
      HEARTH_RETURN_IF_ERROR(journal.Replace(JoinPath(ready, folder), JoinPath(target_.path, folder)));
      if (!folder.empty() && files.size() == 1) HEARTH_RETURN_IF_ERROR(store_.Delete(JoinPath(target_.path, folder)));
    }
    return OkStatus();
  }

  Status MoveFile(const StagedFile& file, std::string_view root, Journal& journal) const {
    return journal.Move(Staged(file.name), JoinPath(JoinPath(root, file.folder), file.name));
  }

  // S3 cannot rename a folder, so new objects arrive one by one, and only then do the old ones go.
  Status MoveObjects(std::span<const StagedFile> files, const std::set<std::string>& replaced, Journal& journal) const {
    std::vector<std::string> old, folders;
    for (const std::string& folder : replaced) folders.push_back(JoinPath(target_.path, folder));
    while (!folders.empty()) {
      HEARTH_ASSIGN_OR_RETURN(const std::vector<FileInfo> entries, store_.List(folders.back()));
      folders.pop_back();
      for (const FileInfo& entry : entries) {
        if (entry.path == plan_.staging_folder || FileNameOf(entry.path) == kSuccessMarker) continue;
        (entry.is_folder ? folders : old).push_back(entry.path);
      }
    }
    for (const StagedFile& file : files) HEARTH_RETURN_IF_ERROR(MoveFile(file, target_.path, journal));
    for (const std::string& path : old) HEARTH_RETURN_IF_ERROR(journal.Move(path, Staged("old-" + UniqueName())));
    return OkStatus();
  }

  const WriteJob job_;
  const FileFormat& format_;
  const StagingPlan plan_;
  const Target target_;
  const EvalContext context_;
  const FileStore store_;
  bool owns_staging_ = true;
};

// Divides the columns between the files and the names of their folders.
Status AssignFields(const SourceSpec& spec, StagingPlan& plan) {
  const Schema& schema = *spec.schema;
  if (schema.empty()) return SqlError(kEmptySchema, "Rows without columns cannot be written as {}.", spec.format);
  HEARTH_RETURN_IF_ERROR(CheckDistinctNames(schema, plan.layout.case_sensitive));
  for (const std::string& name : spec.partition_columns) {
    const std::optional<size_t> field = FindField(schema, name, plan.layout.case_sensitive);
    if (!field) return SqlError(kNoPartitionColumn, "There is no column `{}` to partition by.", name);
    if (const Type& type = schema[*field].type; type.IsNested()) {
      return SqlError(kBadPartitionType, "Cannot partition by the column `{}` of the type {}.", name, type.ToSql());
    }
    plan.partition_fields.push_back(*field);
  }
  for (int field = 0; field < std::ssize(schema); ++field) {
    if (std::ranges::contains(plan.partition_fields, field)) continue;
    plan.data_fields.push_back(field);
    plan.layout.schema.push_back(schema[field]);
  }
  if (plan.data_fields.empty()) return SqlError(kOnlyPartitions, "Cannot use all columns for partition columns.");
  plan.layout.schema = AsNullable(std::move(plan.layout.schema));
  return OkStatus();
}

StatusOr<std::string> StaticFolder(const WriteRequest& request, const StagingPlan& plan, const absl::TimeZone& zone) {
  std::string folder;
  for (size_t i = 0; i < request.static_partition.size(); ++i) {
    const Field* field =
        i < plan.partition_fields.size() ? &(*request.target.schema)[plan.partition_fields[i]] : nullptr;
    const auto given = std::ranges::find_if(request.static_partition, [&](const auto& entry) {
      return field && absl::EqualsIgnoreCase(entry.first, field->name);
    });
    if (given == request.static_partition.end()) {
      return SqlError(kInvalidTarget, "The partition columns that are given values must be the table's first ones.");
    }
    std::optional<std::string> text;
    if (!given->second.is_null()) text = ValueToString(given->second, field->type, zone, TextStyle::kCast);
    folder = JoinPath(folder, PartitionFolderName(field->name, text));
  }
  return folder;
}

StatusOr<Target> ChooseTarget(const WriteRequest& request, const StagingPlan& plan, const SourceContext& context) {
  HEARTH_ASSIGN_OR_RETURN(const std::vector<std::string> paths, GatherPaths(request.target));
  if (paths.size() != 1) return SqlError(kInvalidTarget, "A write takes one path, not {}.", paths.size());
  Target target{.location = paths[0], .path = paths[0], .mode = request.mode};
  if (IsLocalPath(target.path)) target.path = std::filesystem::weakly_canonical(target.path);
  OptionReader options(plan.layout.options);
  static constexpr std::string_view kModes[] = {"static", "dynamic"};
  const bool dynamic = options.Find("partitionOverwriteMode")
                           ? options.Choice("partitionOverwriteMode", kModes) == 1
                           : absl::EqualsIgnoreCase(context.settings.partition_overwrite_mode, "dynamic");
  target.dynamic = dynamic && request.static_partition.size() < plan.partition_fields.size();
  options.Count("maxRecordsPerFile", 0);
  HEARTH_RETURN_IF_ERROR(options.status());
  HEARTH_ASSIGN_OR_RETURN(target.static_folder, StaticFolder(request, plan, context.eval.time_zone));
  return target;
}

// A local folder that is made or replaced whole is staged beside its place, and all else within it.
std::string StagingFolder(const Target& target, bool exists) {
  const bool whole =
      !exists || (target.mode == SaveMode::kOverwrite && !target.dynamic && target.static_folder.empty());
  return JoinPath(whole && IsLocalPath(target.path) ? ParentOf(target.path) : target.path, ".hearth-" + UniqueName());
}

}  // namespace

StatusOr<std::unique_ptr<PendingWrite>> BeginFileWrite(const WriteRequest& request, const SourceContext& context) {
  const SourceSpec& spec = request.target;
  HEARTH_ASSIGN_OR_RETURN(const FileFormat* format, FileFormatNamed(spec.format));
  StagingPlan plan{.layout = {.case_sensitive = context.settings.case_sensitive}};
  HEARTH_ASSIGN_OR_RETURN(plan.layout.options, GatherFileOptions(spec, context.settings));
  HEARTH_RETURN_IF_ERROR(AssignFields(spec, plan));
  HEARTH_ASSIGN_OR_RETURN(plan.name_ending, format->PrepareWrite(plan.layout, context.eval));
  HEARTH_ASSIGN_OR_RETURN(Target target, ChooseTarget(request, plan, context));
  const FileStore store(plan.layout.options);
  HEARTH_ASSIGN_OR_RETURN(const std::optional<FileInfo> existing, store.Find(target.path));
  if (existing && request.mode == SaveMode::kIgnore) return nullptr;
  if (existing && request.mode == SaveMode::kErrorIfExists) return PathExists(target.location);
  if (existing && !existing->is_folder && (request.mode == SaveMode::kAppend || !IsLocalPath(target.path))) {
    return SqlError(kInvalidTarget, "{} is a file, and rows are written to folders.", target.location);
  }
  plan.staging_folder = StagingFolder(target, existing.has_value());
  HEARTH_RETURN_IF_ERROR(WhileWriting(store.CreateFolder(plan.staging_folder), target.location));
  WriteJob job{spec.format, plan.Pack(), *spec.schema};
  return std::make_unique<FileWrite>(std::move(job), *format, std::move(plan), std::move(target), context.eval);
}

}  // namespace hearth
