#pragma once

#include "common/arrow/errors.h"
#include "common/sources/files/condition.h"
#include "common/sources/files/store.h"

namespace hearth {

// The records of a file that belong to a range of its bytes. Ranges that tile a file yield each record once.
struct FilePiece {
  FileInfo file;
  int64_t begin = 0;
  int64_t end = 0;
};

// How the files of one table are to be understood.
struct FileLayout {
  Options options;
  Schema schema;  // Without partition columns.
  bool inferred = false;
  bool case_sensitive = false;
};

struct FileScan {
  FileLayout layout;
  std::vector<int> fields;            // Positions in the layout's schema.
  std::vector<Condition> conditions;  // On positions in the layout's schema.
};

// Writes one file. Used by one thread at a time.
class FileWriter {
 public:
  virtual ~FileWriter() = default;
  virtual Status Write(const Batch& batch) = 0;
  virtual Status Finish() = 0;
};

// One kind of file. Stateless, so any thread may call it. Its methods may throw what their libraries do.
class FileFormat {
 public:
  virtual ~FileFormat() = default;

  // Checks the options, adds those that the files reveal, and fills in the schema if it is to be inferred.
  virtual Status Inspect(std::span<const FileInfo> files, const EvalContext& context, FileLayout& layout) const = 0;
  virtual StatusOr<Statistics> Estimate(std::span<const FileInfo> files, const FileLayout& layout) const = 0;
  virtual bool IsSplittable(const FileInfo& file, const Options& options) const = 0;
  // Ascending offsets within a piece of a splittable file, at which to cut it so that threads can share it.
  virtual StatusOr<std::vector<int64_t>> CutPoints(const FilePiece& piece, const Options& options) const = 0;
  virtual bool UsesConditions() const { return false; }
  // Returns the bytes read.
  virtual StatusOr<int64_t> Read(const FilePiece& piece, const FileScan& scan, const EvalContext& context,
                                 const BatchConsumer& consume) const = 0;

  // Checks that such rows can be written, and returns the ending of the files' names: ".snappy.parquet".
  virtual StatusOr<std::string> PrepareWrite(const FileLayout& layout, const EvalContext& context) const = 0;
  virtual StatusOr<std::unique_ptr<FileWriter>> OpenWriter(OutputFile output, const FileLayout& layout,
                                                           const EvalContext& context) const = 0;
};

const FileFormat& ParquetFormat();
const FileFormat& OrcFormat();
const FileFormat& CsvFormat();
const FileFormat& JsonFormat();
const FileFormat& PlainTextFormat();
StatusOr<const FileFormat*> FileFormatNamed(std::string_view name);

// A thread is given at least about so many bytes of a file at a time.
inline constexpr int64_t kMinSplitBytes = 1 << 20;
// Batches of long rows end at about so many bytes.
inline constexpr int64_t kMaxBatchBytes = 16 << 20;

// Keeps those of the ascending `offsets` that cut `piece` into parts of at least kMinSplitBytes.
std::vector<int64_t> ThinCutPoints(const FilePiece& piece, std::span<const int64_t> offsets);

// Names the file in an error about its contents. Other errors stay as they are.
Status InFile(const Status& status, std::string_view path);
// Runs `work` for each file in parallel, and names the file in its error.
Status ForEachFile(std::span<const FileInfo> files, const std::function<Status(size_t index)>& work);

// FileFormat::Inspect for files that state their schemas: the first file's, or with `mergeSchema` the union of all.
Status InferFromFooters(std::span<const FileInfo> files, FileLayout& layout,
                        const std::function<StatusOr<Schema>(const FileInfo&)>& schema_of);

// Fails with UNSUPPORTED_DATA_TYPE_FOR_DATASOURCE if a type in `schema`, at any depth, is not `supported`.
Status CheckTypes(const Schema& schema, std::string_view format, bool (*supported)(const Type&));

// The checked options of `spec`, with the session's S3 settings if its paths need them.
StatusOr<Options> GatherFileOptions(const SourceSpec& spec, const Settings& settings);
// The normalized paths of `spec`, or of its `path` option. There is at least one.
StatusOr<std::vector<std::string>> GatherPaths(const SourceSpec& spec);

void AddLayout(const FileLayout& layout, PayloadWriter& payload);
FileLayout ReadLayout(PayloadReader& payload);

}  // namespace hearth
