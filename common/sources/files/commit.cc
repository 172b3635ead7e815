#include <sys/stat.h>
#include <unistd.h>

#include <filesystem>
#include <mutex>
#include <set>

#include "absl/strings/match.h"
#include "arrow/io/interfaces.h"
#include "common/arrow/library.h"
#include "common/base/shared_errors.h"
#include "common/functions/text/values.h"
#include "common/settings/settings.h"
#include "common/sources/files/access.h"
#include "common/sources/files/durable.h"
#include "common/sources/files/files.h"
#include "common/sources/files/journal.h"
#include "common/sources/files/listing.h"
#include "common/sources/files/options.h"
#include "common/sources/files/schemas.h"
#include "common/sources/files/staging.h"
#include "common/sources/files/write_log.h"

namespace hearth {
namespace {

constexpr ErrorClass kPathExists{"PATH_ALREADY_EXISTS", "42K04", ErrorKind::kAnalysis};
constexpr ErrorClass kInvalidTarget{"INVALID_WRITE_TARGET", "42K03", ErrorKind::kAnalysis};
constexpr ErrorClass kBadPartitionType{"INVALID_PARTITION_COLUMN_DATA_TYPE", "0A000", ErrorKind::kAnalysis};
constexpr ErrorClass kEmptySchema{"EMPTY_SCHEMA_NOT_SUPPORTED_FOR_DATASOURCE", "0A000", ErrorKind::kAnalysis};

Status PathExists(std::string_view path) {
  return SqlError(kPathExists, "Path {} already exists. Set mode as \"overwrite\" to overwrite the existing path.",
                  path);
}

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
  FileWrite(const WriteRequest& request, const FileFormat& format, StagingPlan plan, Target target, WriteRecord record,
            const EvalContext& context)
      : job_{request.target.format, plan.Pack(), *request.target.schema},
        record_table_(request.record_table),
        format_(format),
        plan_(std::move(plan)),
        target_(std::move(target)),
        context_(context),
        write_(std::move(record)) {}
  ~FileWrite() override { DropStaging(); }

  Status Begin() {
    HEARTH_ASSIGN_OR_RETURN(logged_, LoggedWrite::Begin(write_));
    ReachStep();
    return OkStatus();
  }

  const WriteJob& job() const override { return job_; }
  std::vector<std::string> Locations() const override { return {target_.location}; }
  bool retriable() const override { return true; }

  Status Commit(const std::vector<std::string>& receipts) override {
    const Status status = WhileWriting(Guarded([&] { return Publish(receipts); }), target_.location);
    DropStaging();
    return status;
  }

 private:
  // What cannot be removed now stays in the log.
  void DropStaging() {
    if (const std::unique_ptr<LoggedWrite> logged = std::move(logged_)) logged->Remove(write_).IgnoreError();
  }

  Status LeaveToRecovery(const Status& status, std::string_view outcome) {
    logged_.reset();
    return AppendToMessage(status, absl::StrCat(" ", outcome, " The master tries again when it next starts."));
  }

  Status Publish(const std::vector<std::string>& receipts) {
    HEARTH_ASSIGN_OR_RETURN(std::vector<StagedFile> files, UnpackReceipts(receipts));
    if (files.empty() && plan_.partition_fields.empty()) {
      HEARTH_ASSIGN_OR_RETURN(files.emplace_back(), StageEmptyFile());
    }
    const std::lock_guard lock(CommitMutex());
    ++CommitCount();
    HEARTH_ASSIGN_OR_RETURN(const std::optional<FileInfo> existing, write_.store().Find(target_.path));
    // Another write may have got there first.
    if (existing && write_.record().is_staged_beside()) {
      if (target_.mode == SaveMode::kErrorIfExists) return PathExists(target_.location);
      if (target_.mode == SaveMode::kIgnore) return OkStatus();
    }
    Status status = Guarded([&] { return Prepare(files, existing.has_value()); });
    if (status.ok() && record_table_) status = record_table_(true);
    if (status.ok()) {
      status = Guarded([&] { return write_.TakeEffect(); });
      if (!status.ok() && !TakeBack()) return LeaveToRecovery(status, "The write could not be undone.");
    }
    if (status.ok()) write_.MarkSuccess();
    const Status deleted = Guarded([&] { return write_.DeleteListedFiles(); });
    if (deleted.ok()) return status;
    return status.ok()
               ? LeaveToRecovery(deleted, "The write took effect, but the files that it replaces are still there.")
               : LeaveToRecovery(status, "The write does not count, but some of its files may still be there.");
  }

  bool TakeBack() {
    return Guarded([&] { return write_.TakeBack(); }).ok() && (!record_table_ || record_table_(false).ok());
  }

  // A folder is swapped where that will do, as then other programs too see the write whole.
  Status Prepare(std::span<const StagedFile> files, bool exists) {
    const bool beside = write_.record().is_staged_beside();
    if (beside && !exists) return write_.PrepareSwap(files, "");
    if (target_.mode != SaveMode::kOverwrite) return write_.PrepareJournal(files, {});
    if (!target_.dynamic) {
      const bool can_swap = target_.static_folder.empty() ? beside : IsLocalPath(target_.path);
      return can_swap ? write_.PrepareSwap(files, target_.static_folder)
                      : write_.PrepareJournal(files, {target_.static_folder});
    }
    std::set<std::string> folders;
    for (const StagedFile& file : files) folders.insert(file.folder);
    return write_.PrepareJournal(files, folders);
  }

  // A file without rows keeps the schema of an empty result.
  StatusOr<StagedFile> StageEmptyFile() const {
    StagedFile file{absl::StrCat("part-00000-", UniqueName(), "-c000", plan_.name_ending)};
    HEARTH_ASSIGN_OR_RETURN(const OutputFile output, write_.store().Create(write_.Staged(file.name)));
    HEARTH_ASSIGN_OR_RETURN(const auto writer, format_.OpenWriter(output, plan_.layout, context_));
    HEARTH_RETURN_IF_ERROR(writer->Finish());
    HEARTH_RETURN_IF_ERROR(FromArrow(output->Close()));
    HEARTH_RETURN_IF_ERROR(Sync(write_.Staged(file.name)));
    return file;
  }

  const WriteJob job_;
  const std::function<Status(bool)> record_table_;
  const FileFormat& format_;
  const StagingPlan plan_;
  const Target target_;
  const EvalContext context_;
  StagedWrite write_;
  std::unique_ptr<LoggedWrite> logged_;  // Null once the staging folder is no longer this object's to remove.
};

// Divides the columns between the files and the names of their folders.
Status AssignFields(const SourceSpec& spec, StagingPlan& plan) {
  const Schema& schema = *spec.schema;
  if (schema.empty()) return SqlError(kEmptySchema, "Rows without columns cannot be written as {}.", spec.format);
  HEARTH_RETURN_IF_ERROR(CheckDistinctNames(schema, plan.layout.case_sensitive));
  for (const std::string& name : spec.partition_columns) {
    const std::optional<size_t> field = FindField(schema, name, plan.layout.case_sensitive);
    if (!field) return SqlError(kUnknownPartitionField, "There is no column `{}` to partition by.", name);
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
  if (plan.data_fields.empty()) return SqlError(kOnlyPartitionColumns, "Cannot use all columns for partition columns.");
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

// A local folder that is made or replaced whole is staged beside its place, if that is allowed, and all else within it.
bool StagesBeside(const Target& target, bool exists) {
  const std::string parent(ParentOf(target.path));
  if (!IsLocalPath(target.path) || !CheckFileAccess(parent).ok()) return false;
  if (!exists) return true;
  if (target.mode != SaveMode::kOverwrite || target.dynamic || !target.static_folder.empty()) return false;
  // A mount point cannot be renamed.
  struct stat outer, inner;
  return access(parent.c_str(), W_OK) == 0 && stat(parent.c_str(), &outer) == 0 &&
         stat(target.path.c_str(), &inner) == 0 && outer.st_dev == inner.st_dev;
}

WriteRecord NewRecord(const Target& target, bool exists, const Options& options, int64_t table_micros) {
  WriteRecord record{.id = UniqueName(), .target = target.path, .target_existed = exists, .table_micros = table_micros};
  record.staging_folder = JoinPath(StagesBeside(target, exists) ? ParentOf(target.path) : target.path,
                                   absl::StrCat(kWritePrefix, record.id));
  if (!target.dynamic) record.static_folder = target.static_folder;
  for (const auto& option : options) {
    if (!IsLocalPath(target.path) && option.first.starts_with("fs.s3a.")) record.s3_options.insert(option);
  }
  return record;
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
  if (IsLocalPath(target.path)) {
    SettleAbandonedWrites(std::string(ParentOf(target.path)));
    SettleAbandonedWrites(target.path);
  }
  const FileStore store(plan.layout.options);
  HEARTH_ASSIGN_OR_RETURN(const std::optional<FileInfo> existing, store.Find(target.path));
  if (existing && request.mode == SaveMode::kIgnore) return nullptr;
  if (existing && request.mode == SaveMode::kErrorIfExists) return PathExists(target.location);
  if (existing && !existing->is_folder && (request.mode == SaveMode::kAppend || !IsLocalPath(target.path))) {
    return SqlError(kInvalidTarget, "{} is a file, and rows are written to folders.", target.location);
  }
  if (request.mode == SaveMode::kOverwrite) HEARTH_RETURN_IF_ERROR(CheckFileRemoval(target.path));
  WriteRecord record = NewRecord(target, existing.has_value(), plan.layout.options, request.table_micros);
  plan.staging_folder = record.staging_folder;
  auto write = std::make_unique<FileWrite>(request, *format, std::move(plan), target, std::move(record), context.eval);
  HEARTH_RETURN_IF_ERROR(WhileWriting(write->Begin(), target.location));
  return write;
}

}  // namespace hearth
