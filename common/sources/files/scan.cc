#include "common/sources/files/scan.h"

#include "absl/strings/ascii.h"
#include "absl/strings/str_format.h"
#include "common/column/reshape.h"
#include "common/sources/files/files.h"
#include "common/sources/files/options.h"

namespace hearth {
namespace {

constexpr ErrorClass kFileGone{"FAILED_READ_FILE.FILE_NOT_EXIST", "KD001", ErrorKind::kExecution};

std::string ToUri(std::string_view path) {
  static constexpr std::string_view kUnescaped = "/-_.~!$&'()*+,;=:@";
  std::string uri = IsLocalPath(path) ? "file:" : "";
  for (const unsigned char c : path) {
    const bool plain = absl::ascii_isalnum(c) || c >= 0x80 || kUnescaped.contains(c);
    uri += plain ? std::string(1, c) : absl::StrFormat("%%%02X", c);
  }
  return uri;
}

Value MetadataOf(const FilePiece& piece) {
  const std::string uri = ToUri(piece.file.path);
  return Value::List({Value::Text(uri), Value::Text(FileNameOf(uri)), Value::Integer(piece.file.size),
                      Value::Integer(piece.begin), Value::Integer(piece.end - piece.begin),
                      Value::Integer(piece.file.modified_nanos / 1'000'000 * 1000)});
}

ScanPiece UnpackPiece(PayloadReader& payload) {
  return {{{payload.ReadText(), payload.ReadInt(), payload.ReadInt()}, payload.ReadInt(), payload.ReadInt()},
          payload.ReadValue().items()};
}

// Reads the pieces of one split, and joins the batches of small files into full ones.
class SplitReader {
 public:
  SplitReader(const ScanJob& job, const EvalContext& context, const Cancellation& cancellation,
              const BatchConsumer& consume)
      : job_(job), context_(context), cancellation_(cancellation), consume_(consume) {}

  StatusOr<int64_t> Read(const Split& split) {
    HEARTH_RETURN_IF_ERROR(UnpackJob());
    PayloadReader payload(split.payload);
    const size_t pieces = payload.ReadCount();
    joins_batches_ = pieces > 1;
    for (size_t i = 0; i < pieces && wants_more_; ++i) {
      ScanPiece next = UnpackPiece(payload);
      HEARTH_RETURN_IF_ERROR(payload.status());
      HEARTH_RETURN_IF_ERROR(ReadPiece(next));
    }
    HEARTH_RETURN_IF_ERROR(Flush());
    return bytes_read_;
  }

 private:
  Status UnpackJob() {
    HEARTH_ASSIGN_OR_RETURN(format_, FileFormatNamed(job_.format));
    PayloadReader payload(job_.payload);
    scan_.layout = ReadLayout(payload);
    scan_.fields.resize(payload.ReadCount());
    for (int& field : scan_.fields) field = payload.ReadInt();
    scan_.conditions = ReadConditions(payload);
    columns_.resize(payload.ReadCount());
    for (ScanColumn& column : columns_) {
      column = {static_cast<ScanColumn::Origin>(payload.ReadInt()), static_cast<int>(payload.ReadInt())};
    }
    return payload.status();
  }

  Status ReadPiece(const ScanPiece& next) {
    HEARTH_RETURN_IF_ERROR(cancellation_.Check());
    // Kept apart, as it is not the file's fault.
    Status downstream;
    const StatusOr<int64_t> bytes = Guarded([&] {
      return format_->Read(next.piece, scan_, context_, [&](Batch batch) -> StatusOr<bool> {
        downstream = Guarded([&] { return Accept(next, batch); });
        return downstream.ok() && wants_more_;
      });
    });
    bytes_read_ += bytes.value_or(0);
    return bytes.ok() ? downstream : Explain(bytes.status(), next.piece.file.path);
  }

  Status Explain(const Status& failure, const std::string& path) const {
    const auto found = FileStore(scan_.layout.options).Find(path);
    if (!found.ok() || found->has_value()) return InFile(failure, path);
    if (OptionReader(scan_.layout.options).Flag("ignoreMissingFiles")) return OkStatus();
    return SqlError(kFileGone, "The file {} was removed while the query ran.", path);
  }

  Status Accept(const ScanPiece& origin, const Batch& read) {
    HEARTH_RETURN_IF_ERROR(cancellation_.Check());
    if (read.rows == 0) return OkStatus();
    Batch& batch = waiting_.emplace_back(Batch{.rows = read.rows});
    for (size_t i = 0; i < columns_.size(); ++i) {
      const auto [source, index] = columns_[i];
      if (source == ScanColumn::kFile) {
        batch.columns.push_back(read.columns[index]);
      } else {
        const Value value =
            source == ScanColumn::kPartition ? origin.partition_values[index] : MetadataOf(origin.piece);
        batch.columns.push_back(MakeConstant(job_.schema[i].type, value, read.rows));
      }
    }
    if (!joins_batches_) return Flush();
    waiting_rows_ += batch.rows;
    waiting_bytes_ += FlatBytes(batch);
    return waiting_rows_ >= kBatchRows || waiting_bytes_ >= kMaxBatchBytes ? Flush() : OkStatus();
  }

  Status Flush() {
    if (waiting_.empty()) return OkStatus();
    Batch batch = waiting_.size() == 1 ? std::move(waiting_[0]) : Concatenate(waiting_);
    waiting_.clear();
    waiting_rows_ = waiting_bytes_ = 0;
    HEARTH_ASSIGN_OR_RETURN(wants_more_, consume_(std::move(batch)));
    return OkStatus();
  }

  const ScanJob& job_;
  const EvalContext& context_;
  const Cancellation& cancellation_;
  const BatchConsumer& consume_;
  const FileFormat* format_ = nullptr;
  FileScan scan_;
  std::vector<ScanColumn> columns_;
  bool joins_batches_ = false;
  bool wants_more_ = true;
  int64_t bytes_read_ = 0;
  std::vector<Batch> waiting_;
  size_t waiting_rows_ = 0;
  size_t waiting_bytes_ = 0;
};

}  // namespace

Field MetadataField() {
  return {"_metadata",
          Type::Struct({{"file_path", TypeId::kString, false},
                        {"file_name", TypeId::kString, false},
                        {"file_size", TypeId::kLong, false},
                        {"file_block_start", TypeId::kLong, false},
                        {"file_block_length", TypeId::kLong, false},
                        {"file_modification_time", TypeId::kTimestamp, false}}),
          false};
}

std::string PackScanJob(const FileScan& scan, std::span<const ScanColumn> columns) {
  PayloadWriter payload;
  AddLayout(scan.layout, payload);
  payload.AddInt(scan.fields.size());
  for (const int field : scan.fields) payload.AddInt(field);
  AddConditions(scan.conditions, payload);
  payload.AddInt(columns.size());
  for (const ScanColumn& column : columns) payload.AddInt(column.origin).AddInt(column.index);
  return payload.Finish();
}

std::string PackSplit(std::span<const ScanPiece> pieces) {
  PayloadWriter payload;
  payload.AddInt(pieces.size());
  for (const auto& [piece, values] : pieces) {
    payload.AddText(piece.file.path).AddInt(piece.file.size).AddInt(piece.file.modified_nanos);
    payload.AddInt(piece.begin).AddInt(piece.end).AddValue(Value::List(values));
  }
  return payload.Finish();
}

int64_t PiecesIn(const Split& split) { return PayloadReader(split.payload).ReadInt(); }

std::vector<std::string> FilesIn(const Split& split) {
  PayloadReader payload(split.payload);
  std::vector<std::string> files(payload.ReadCount());
  for (std::string& uri : files) {
    uri = ToUri(UnpackPiece(payload).piece.file.path);
    if (uri.starts_with("file:")) uri.insert(uri.find('/'), "//");
  }
  return files;
}

StatusOr<int64_t> ReadFileSplit(const ScanJob& job, const Split& split, const EvalContext& context,
                                const Cancellation& cancellation, const BatchConsumer& consume) {
  return SplitReader(job, context, cancellation, consume).Read(split);
}

}  // namespace hearth
