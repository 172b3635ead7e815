#include "common/sources/files/file_format.h"

#include "absl/strings/ascii.h"
#include "absl/strings/strip.h"
#include "common/base/shared_errors.h"
#include "common/functions/text/utf8.h"
#include "common/settings/settings.h"
#include "common/sources/files/files.h"
#include "common/sources/files/options.h"
#include "common/sources/files/schemas.h"
#include "common/sources/format.h"
#include "common/sources/text/xml_format.h"

namespace hearth {
namespace {

constexpr ErrorClass kNoSuchFormat{"DATA_SOURCE_NOT_FOUND", "42K02", ErrorKind::kAnalysis};
constexpr ErrorClass kFailedRead{"FAILED_READ_FILE.NO_HINT", "KD001", ErrorKind::kExecution};
constexpr ErrorClass kNoPath{"PATH_NOT_SPECIFIED", "42K03", ErrorKind::kIllegalArgument};

bool IsSupported(const Type& type, bool (*supported)(const Type&)) {
  if (!supported(type)) return false;
  return !type.IsNested() ||
         std::ranges::all_of(type.fields(), [&](const Field& field) { return IsSupported(field.type, supported); });
}

class Files : public Format {
 public:
  StatusOr<SourcePtr> OpenSource(const SourceSpec& spec, const SourceContext& context) const override {
    return OpenFileSource(spec, context);
  }
  StatusOr<int64_t> ReadSplit(const ScanJob& job, const Split& split, const EvalContext& context,
                              const Cancellation& cancellation, const BatchConsumer& consume) const override {
    return ReadFileSplit(job, split, context, cancellation, consume);
  }
  StatusOr<std::unique_ptr<PendingWrite>> BeginWrite(const WriteRequest& request,
                                                     const SourceContext& context) const override {
    return BeginFileWrite(request, context);
  }
  StatusOr<std::unique_ptr<PartitionWriter>> OpenPartitionWriter(const WriteJob& job, int32_t partition,
                                                                 const EvalContext& context) const override {
    return OpenFilePartitionWriter(job, partition, context);
  }
};

// A setting, after "spark.sql.", that gives an option of some formats, or of all, its default.
struct SessionOption {
  std::string_view key;
  std::string_view formats;
  std::string_view option;
};

constexpr SessionOption kSessionOptions[] = {
    {"columnNameOfCorruptRecord", "csv json", "columnnameofcorruptrecord"},
    {"files.ignoreMissingFiles", "", "ignoremissingfiles"},
    {"files.maxRecordsPerFile", "", "maxrecordsperfile"},
    {"jsonGenerator.ignoreNullFields", "json", "ignorenullfields"},
    {"orc.compression.codec", "orc", "compression"},
    {"orc.mergeSchema", "orc", "mergeschema"},
    {"parquet.compression.codec", "parquet", "compression"},
    {"parquet.datetimeRebaseModeInRead", "parquet", "datetimerebasemode"},
    {"parquet.int96RebaseModeInRead", "parquet", "int96rebasemode"},
    {"parquet.mergeSchema", "parquet", "mergeschema"},
    {"legacy.parquet.datetimeRebaseModeInRead", "parquet", "datetimerebasemode"},
    {"legacy.parquet.int96RebaseModeInRead", "parquet", "int96rebasemode"},
};

}  // namespace

const Format& FilesFormat() {
  static const Files format;
  return format;
}

StatusOr<const FileFormat*> FileFormatNamed(std::string_view name) {
  if (name == "parquet") return &ParquetFormat();
  if (name == "orc") return &OrcFormat();
  if (name == "xml") return &XmlFormat();
  if (name == "csv") return &CsvFormat();
  if (name == "json") return &JsonFormat();
  if (name == "text") return &PlainTextFormat();
  return SqlError(kNoSuchFormat, "There is no data source `{}`. Use parquet, orc, csv, json, xml, text or jdbc.", name);
}

std::vector<int64_t> ThinCutPoints(const FilePiece& piece, std::span<const int64_t> offsets) {
  std::vector<int64_t> cuts;
  for (const int64_t offset : offsets) {
    const int64_t last = cuts.empty() ? piece.begin : cuts.back();
    if (offset >= last + kMinSplitBytes && offset < piece.end) cuts.push_back(offset);
  }
  return cuts;
}

Status InFile(const Status& status, std::string_view path) {
  if (status.ok() || (!HasClass(status, kDataError) && !HasClass(status, kInternalError))) return status;
  return SqlError(kFailedRead, "Cannot read the file {}. {}", path, DetailsOf(status).message);
}

Status ForEachFile(std::span<const FileInfo> files, const std::function<Status(size_t index)>& work) {
  constexpr size_t kFilesPerThread = 4;
  return ForEachInParallel(files.size(), kFilesPerThread, [&](size_t i) {
    const Status status = Guarded([&] { return work(i); });
    return status.ok() ? status : InFile(status, files[i].path);
  });
}

Status InferFromFooters(std::span<const FileInfo> files, FileLayout& layout,
                        const std::function<StatusOr<Schema>(const FileInfo&)>& schema_of) {
  OptionReader options(layout.options);
  const bool merge = options.Flag("mergeSchema");
  if (!options.status().ok() || !layout.inferred || files.empty()) return options.status();
  std::vector<Schema> schemas(merge ? files.size() : 1);
  HEARTH_RETURN_IF_ERROR(ForEachFile(files.first(schemas.size()), [&](size_t i) -> Status {
    HEARTH_ASSIGN_OR_RETURN(schemas[i], schema_of(files[i]));
    return IsValidUtf8(Type::Struct(schemas[i]).ToString())
               ? OkStatus()
               : SqlError(kDataError, "The name of a column is not UTF-8.");
  }));
  layout.schema = schemas[0];
  for (size_t i = 1; i < schemas.size(); ++i) {
    StatusOr<Schema> merged = MergeSchemas(std::move(layout.schema), schemas[i], layout.case_sensitive);
    if (!merged.ok()) return AppendToMessage(merged.status(), absl::StrCat(" The latter is ", files[i].path, "."));
    layout.schema = *std::move(merged);
  }
  return OkStatus();
}

Status CheckTypes(const Schema& schema, std::string_view format, bool (*supported)(const Type&)) {
  for (const Field& field : schema) {
    if (IsSupported(field.type, supported)) continue;
    return SqlError(kTypeNotStorable, "The {} data source does not support the column `{}` of the type \"{}\".", format,
                    field.name, field.type.ToSql());
  }
  return OkStatus();
}

StatusOr<Options> GatherFileOptions(const SourceSpec& spec, const Settings& settings) {
  HEARTH_RETURN_IF_ERROR(CheckFileOptionNames(spec.options));
  HEARTH_ASSIGN_OR_RETURN(const std::vector<std::string> paths, GatherPaths(spec));
  Options options = spec.options;
  options.erase("path");
  for (const auto& [key, formats, option] : kSessionOptions) {
    const auto value = settings.others.find(absl::StrCat("spark.sql.", key));
    if (value != settings.others.end() && (formats.empty() || formats.contains(spec.format))) {
      options.emplace(option, value->second);
    }
  }
  if (std::ranges::all_of(paths, IsLocalPath)) return options;
  for (const auto& [key, value] : settings.others) {
    const std::string_view name = absl::StripPrefix(key, "spark.hadoop.");
    if (name.starts_with("fs.s3a.")) options.emplace(absl::AsciiStrToLower(name), value);
  }
  return options;
}

StatusOr<std::vector<std::string>> GatherPaths(const SourceSpec& spec) {
  std::vector<std::string> paths = spec.paths;
  if (const auto option = spec.options.find("path"); paths.empty() && option != spec.options.end()) {
    paths.push_back(option->second);
  }
  if (paths.empty()) return SqlError(kNoPath, "The {} data source needs a path.", spec.format);
  for (std::string& path : paths) {
    HEARTH_ASSIGN_OR_RETURN(path, NormalizePath(path));
  }
  return paths;
}

void AddLayout(const FileLayout& layout, PayloadWriter& payload) {
  payload.AddOptions(layout.options).AddSchema(layout.schema).AddInt(layout.inferred).AddInt(layout.case_sensitive);
}

FileLayout ReadLayout(PayloadReader& payload) {
  return {payload.ReadOptions(), payload.ReadSchema(), payload.ReadInt() != 0, payload.ReadInt() != 0};
}

}  // namespace hearth
