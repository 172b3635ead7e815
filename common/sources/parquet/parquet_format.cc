#include "arrow/record_batch.h"
#include "arrow/util/key_value_metadata.h"
#include "common/arrow/convert.h"
#include "common/arrow/library.h"
#include "common/column/reshape.h"
#include "common/sources/files/options.h"
#include "common/sources/files/schemas.h"
#include "common/sources/parquet/footer.h"
#include "common/sources/parquet/reader.h"
#include "common/sources/parquet/spark_schema.h"
#include "parquet/arrow/writer.h"

namespace hearth {
namespace {

// Small enough that the threads of a reader can share a file, and that a writer holds little.
constexpr int64_t kGroupRows = 32 * kBatchRows;
constexpr size_t kGroupBytes = 64 << 20;
// A larger dictionary leaves the processor's cache, and saves little in a group of that size.
constexpr int64_t kDictionaryBytes = 128 << 10;
// Those of a wide file share this, since their hash tables take many times as much.
constexpr int64_t kBytesOfAllDictionaries = 8 << 20, kSmallestDictionaryBytes = 4 << 10;

constexpr std::string_view kCodecNames[] = {"snappy", "none", "uncompressed", "gzip",
                                            "zstd",   "lz4",  "lz4_raw",      "brotli"};
constexpr std::pair<arrow::Compression::type, std::string_view> kCodecs[] = {
    {arrow::Compression::SNAPPY, ".snappy"}, {arrow::Compression::UNCOMPRESSED, ""},
    {arrow::Compression::UNCOMPRESSED, ""},  {arrow::Compression::GZIP, ".gz"},
    {arrow::Compression::ZSTD, ".zstd"},     {arrow::Compression::LZ4_HADOOP, ".lz4hadoop"},
    {arrow::Compression::LZ4, ".lz4raw"},    {arrow::Compression::BROTLI, ".br"}};

Type StoredType(const Type& type) {
  if (type.Is(TypeId::kYearMonthInterval)) return TypeId::kInt;
  return type.Is(TypeId::kDayTimeInterval) ? TypeId::kLong : type;
}

class ParquetWriter : public FileWriter {
 public:
  explicit ParquetWriter(std::unique_ptr<parquet::arrow::FileWriter> writer) : writer_(std::move(writer)) {}

  Status Write(const Batch& batch) override {
    if (group_bytes_ >= kGroupBytes || group_rows_ >= kGroupRows) {
      HEARTH_RETURN_IF_ERROR(FromArrow(writer_->NewBufferedRowGroup()));
      group_bytes_ = group_rows_ = 0;
    }
    group_bytes_ += FlatBytes(batch);
    group_rows_ += batch.rows;
    HEARTH_ASSIGN_OR_RETURN(const auto rows, ToArrowBatch(writer_->schema(), batch));
    return FromArrow(writer_->WriteRecordBatch(*rows));
  }
  Status Finish() override { return FromArrow(writer_->Close()); }

 private:
  const std::unique_ptr<parquet::arrow::FileWriter> writer_;
  size_t group_bytes_ = 0;
  size_t group_rows_ = 0;
};

class Parquet : public FileFormat {
 public:
  Status Inspect(std::span<const FileInfo> files, const EvalContext&, FileLayout& layout) const override {
    const FileStore store(layout.options);
    return InferFromFooters(files, layout, [&](const FileInfo& file) -> StatusOr<Schema> {
      HEARTH_ASSIGN_OR_RETURN(const ParquetFooterPtr footer, ReadParquetFooter(file, store));
      for (const ParquetFooter::Column& column : footer->columns) HEARTH_RETURN_IF_ERROR(column.unreadable);
      return footer->schema;
    });
  }

  StatusOr<Statistics> Estimate(std::span<const FileInfo> files, const FileLayout& layout) const override {
    return EstimateParquet(files, layout);
  }

  bool IsSplittable(const FileInfo&, const Options&) const override { return true; }

  StatusOr<std::vector<int64_t>> CutPoints(const FilePiece& piece, const Options& options) const override {
    HEARTH_ASSIGN_OR_RETURN(const ParquetFooterPtr footer, ReadParquetFooter(piece.file, FileStore(options)));
    std::vector<int64_t> starts;
    for (int i = 0; i < footer->metadata->num_row_groups(); ++i) {
      starts.push_back(ExtentOf(*footer->metadata->RowGroup(i)).first);
    }
    return ThinCutPoints(piece, starts);
  }

  bool UsesConditions() const override { return true; }

  StatusOr<int64_t> Read(const FilePiece& piece, const FileScan& scan, const EvalContext& context,
                         const BatchConsumer& consume) const override {
    return ReadParquet(piece, scan, context, consume);
  }

  StatusOr<std::string> PrepareWrite(const FileLayout& layout, const EvalContext&) const override {
    HEARTH_RETURN_IF_ERROR(CheckTypes(layout.schema, "Parquet", [](const Type& type) {
      return !type.Is(TypeId::kCalendarInterval) && !(type.IsNested() && type.fields().empty());
    }));
    OptionReader options(layout.options);
    const std::string_view ending = kCodecs[options.Choice("compression", kCodecNames)].second;
    HEARTH_RETURN_IF_ERROR(options.status());
    return absl::StrCat(ending, ".parquet");
  }

  StatusOr<std::unique_ptr<FileWriter>> OpenWriter(OutputFile output, const FileLayout& layout,
                                                   const EvalContext&) const override {
    const int64_t dictionary_share = kBytesOfAllDictionaries / std::max<int64_t>(layout.schema.size(), 1);
    parquet::WriterProperties::Builder properties;
    properties.memory_pool(CountedPool())
        ->compression(kCodecs[OptionReader(layout.options).Choice("compression", kCodecNames)].first)
        ->enable_store_decimal_as_integer()
        ->dictionary_pagesize_limit(std::clamp(dictionary_share, kSmallestDictionaryBytes, kDictionaryBytes))
        ->enable_page_checksum();
    const auto schema = ToArrowSchema(MapLeaves(layout.schema, StoredType), {});
    HEARTH_ASSIGN_OR_RETURN(auto writer, FromArrow(parquet::arrow::FileWriter::Open(
                                             *schema, CountedPool(), std::move(output), properties.build())));
    HEARTH_RETURN_IF_ERROR(FromArrow(
        writer->AddKeyValueMetadata(arrow::key_value_metadata({kSparkSchemaKey}, {ToSparkSchema(layout.schema)}))));
    return std::make_unique<ParquetWriter>(std::move(writer));
  }
};

}  // namespace

const FileFormat& ParquetFormat() {
  static const Parquet format;
  return format;
}

}  // namespace hearth
