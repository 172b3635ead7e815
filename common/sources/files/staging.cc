#include "common/sources/files/staging.h"

#include <filesystem>
#include <map>

#include "absl/random/random.h"
#include "absl/strings/str_format.h"
#include "arrow/io/interfaces.h"
#include "common/arrow/library.h"
#include "common/column/compare.h"
#include "common/column/reshape.h"
#include "common/functions/text/values.h"
#include "common/sources/files/durable.h"
#include "common/sources/files/files.h"
#include "common/sources/files/listing.h"
#include "common/sources/files/options.h"

namespace hearth {
namespace {

constexpr ErrorClass kWriteFailed{"TASK_WRITE_FAILED", "58030", ErrorKind::kExecution};
constexpr size_t kMaxOpenFiles = 16;
constexpr size_t kSyncsPerThread = 4;
// Rows wait until there are so many bytes, so that each partition folder gets long runs of them.
constexpr size_t kGroupingBytes = 32 << 20;

class StagingWriter : public PartitionWriter {
 public:
  StagingWriter(const FileFormat& format, StagingPlan plan, Schema schema, int32_t partition,
                const EvalContext& context)
      : format_(format),
        plan_(std::move(plan)),
        schema_(std::move(schema)),
        context_(context),
        store_(plan_.layout.options),
        name_start_(absl::StrFormat("part-%05d-%s", partition, UniqueName())) {
    const int64_t limit = OptionReader(plan_.layout.options).Count("maxRecordsPerFile", 0);
    rows_per_file_ = limit > 0 ? limit : INT64_MAX;
  }

  Status Write(const Batch& batch) override {
    return Run([&] {
      if (plan_.partition_fields.empty()) return WriteTo("", DataOf(batch));
      waiting_bytes_ += FlatBytes(waiting_.emplace_back(Compact(batch)));
      return waiting_bytes_ < kGroupingBytes ? OkStatus() : WriteWaiting();
    });
  }

  StatusOr<std::string> Finish() override {
    HEARTH_RETURN_IF_ERROR(Run([&] { return WriteWaiting(); }));
    while (!open_.empty()) HEARTH_RETURN_IF_ERROR(Run([&] { return Close(open_.begin()->first); }));
    HEARTH_RETURN_IF_ERROR(Run([&] {
      return ForEachInParallel(files_.size(), kSyncsPerThread,
                               [&](size_t i) { return Sync(JoinPath(plan_.staging_folder, files_[i].name)); });
    }));
    return PackReceipt(files_);
  }

 private:
  struct OpenFile {
    OutputFile output;
    std::unique_ptr<FileWriter> writer;
    size_t rows = 0;
  };

  Status Run(const std::function<Status()>& work) const {
    const Status status = WhileWriting(Guarded(work), plan_.staging_folder);
    if (std::error_code error; HasClass(status, kWriteFailed) && IsLocalPath(plan_.staging_folder) &&
                               !std::filesystem::exists(plan_.staging_folder, error)) {
      return SqlError(kWriteFailed,
                      "A worker does not see {}, which the master made. All nodes must share that folder.",
                      plan_.staging_folder);
    }
    return status;
  }

  Batch DataOf(const Batch& batch) const {
    Batch data{.rows = batch.rows};
    for (const int field : plan_.data_fields) data.columns.push_back(batch.columns[field]);
    return data;
  }

  std::string FolderOf(const Batch& batch, size_t row) const {
    std::string folder;
    for (const int field : plan_.partition_fields) {
      const Column& column = *batch.columns[field];
      std::optional<std::string> text;
      if (!column.IsNull(row)) {
        AppendValueText(column, row, schema_[field].type, context_.time_zone, TextStyle::kCast, text.emplace());
      }
      folder = JoinPath(folder, PartitionFolderName(schema_[field].name, text));
    }
    return folder;
  }

  Status WriteWaiting() {
    if (waiting_.empty()) return OkStatus();
    const Batch all = Concatenate(std::exchange(waiting_, {}));
    waiting_bytes_ = 0;
    std::map<std::string, std::vector<RowIndex>> groups;
    std::string key;
    for (size_t row = 0; row < all.rows; ++row) {
      key.clear();
      for (const int field : plan_.partition_fields) AppendOrderedKey(*all.columns[field], row, key);
      groups[key].push_back(row);
    }
    for (const auto& [unused, rows] : groups) {
      const std::string folder = FolderOf(all, rows[0]);
      HEARTH_RETURN_IF_ERROR(WriteTo(folder, Take(DataOf(all), rows)));
      if (open_.size() > kMaxOpenFiles) HEARTH_RETURN_IF_ERROR(Close(folder));
    }
    return OkStatus();
  }

  Status WriteTo(const std::string& folder, const Batch& data) {
    for (size_t done = 0; done < data.rows;) {
      if (!open_.contains(folder)) HEARTH_RETURN_IF_ERROR(Open(folder));
      OpenFile& file = open_[folder];
      const size_t rows = std::min({data.rows - done, rows_per_file_ - file.rows, 2 * kBatchRows});
      HEARTH_RETURN_IF_ERROR(file.writer->Write(rows == data.rows ? data : Slice(data, done, rows)));
      done += rows;
      file.rows += rows;
      if (file.rows == rows_per_file_) HEARTH_RETURN_IF_ERROR(Close(folder));
    }
    return OkStatus();
  }

  Status Open(const std::string& folder) {
    const std::string name = absl::StrFormat("%s-c%03d%s", name_start_, files_.size(), plan_.name_ending);
    OpenFile file;
    HEARTH_ASSIGN_OR_RETURN(file.output, store_.Create(JoinPath(plan_.staging_folder, name)));
    HEARTH_ASSIGN_OR_RETURN(file.writer, format_.OpenWriter(file.output, plan_.layout, context_));
    open_[folder] = std::move(file);
    files_.push_back({name, folder});
    return OkStatus();
  }

  Status Close(const std::string& folder) {
    const auto entry = open_.extract(folder);
    if (entry.empty()) return OkStatus();
    HEARTH_RETURN_IF_ERROR(entry.mapped().writer->Finish());
    return FromArrow(entry.mapped().output->Close());
  }

  const FileFormat& format_;
  const StagingPlan plan_;
  const Schema schema_;
  const EvalContext context_;
  const FileStore store_;
  const std::string name_start_;
  size_t rows_per_file_;
  std::vector<Batch> waiting_;
  size_t waiting_bytes_ = 0;
  std::map<std::string, OpenFile> open_;
  std::vector<StagedFile> files_;
};

}  // namespace

std::string StagingPlan::Pack() const {
  PayloadWriter payload;
  AddLayout(layout, payload.AddText(staging_folder).AddText(name_ending));
  for (const std::vector<int>* fields : {&data_fields, &partition_fields}) {
    payload.AddInt(fields->size());
    for (const int field : *fields) payload.AddInt(field);
  }
  return payload.Finish();
}

StatusOr<StagingPlan> StagingPlan::Unpack(std::string_view bytes) {
  PayloadReader payload(bytes);
  StagingPlan plan{payload.ReadText(), payload.ReadText(), ReadLayout(payload)};
  for (std::vector<int>* fields : {&plan.data_fields, &plan.partition_fields}) {
    fields->resize(payload.ReadCount());
    for (int& field : *fields) field = payload.ReadInt();
  }
  HEARTH_RETURN_IF_ERROR(payload.status());
  return plan;
}

std::string PackReceipt(std::span<const StagedFile> files) {
  PayloadWriter payload;
  payload.AddInt(files.size());
  for (const StagedFile& file : files) payload.AddText(file.name).AddText(file.folder);
  return payload.Finish();
}

StatusOr<std::vector<StagedFile>> UnpackReceipts(std::span<const std::string> receipts) {
  std::vector<StagedFile> files;
  for (const std::string& receipt : receipts) {
    PayloadReader payload(receipt);
    for (size_t left = payload.ReadCount(); left > 0; --left) files.push_back({payload.ReadText(), payload.ReadText()});
    HEARTH_RETURN_IF_ERROR(payload.status());
  }
  return files;
}

std::string UniqueName() {
  absl::BitGen random;
  return absl::StrFormat("%016x%016x", random(), random());
}

Status WhileWriting(const Status& status, std::string_view path) {
  if (status.ok() || (!HasClass(status, kDataError) && !HasClass(status, kInternalError))) return status;
  return SqlError(kWriteFailed, "Cannot write to {}. {}", path, DetailsOf(status).message);
}

StatusOr<std::unique_ptr<PartitionWriter>> OpenFilePartitionWriter(const WriteJob& job, int32_t partition,
                                                                   const EvalContext& context) {
  HEARTH_ASSIGN_OR_RETURN(const FileFormat* format, FileFormatNamed(job.format));
  HEARTH_ASSIGN_OR_RETURN(StagingPlan plan, StagingPlan::Unpack(job.payload));
  return std::make_unique<StagingWriter>(*format, std::move(plan), job.schema, partition, context);
}

}  // namespace hearth
