#include "common/sources/parquet/reader.h"

#include "arrow/record_batch.h"
#include "common/arrow/convert.h"
#include "common/arrow/library.h"
#include "common/sources/files/schemas.h"
#include "common/sources/files/stored_field.h"
#include "common/sources/parquet/chunk_decoder.h"
#include "common/sources/parquet/footer.h"
#include "common/sources/parquet/writer_calendar.h"
#include "parquet/arrow/reader.h"
#include "parquet/column_reader.h"

namespace hearth {
namespace {

constexpr int64_t kMaxWholeGroupBytes = 64 << 20;

// Some old writers misstate the sizes or the compression of pages, for which only the library's own reader allows.
bool HasWriterQuirks(const parquet::FileMetaData& file) {
  return file.writer_version().VersionLt(parquet::ApplicationVersion::PARQUET_816_FIXED_VERSION()) ||
         file.writer_version().VersionLt(parquet::ApplicationVersion::PARQUET_CPP_10353_FIXED_VERSION());
}

// One wanted column of one row group. With neither reader, the file lacks it.
struct ColumnReader {
  const Field* wanted = nullptr;
  Type stored;
  FileCalendar calendar;
  std::unique_ptr<ChunkDecoder> decoder;
  std::unique_ptr<arrow::RecordBatchReader> arrow;

  StatusOr<ColumnPtr> Read(size_t rows) {
    if (decoder) return decoder->Read(rows);
    if (!arrow) return MakeConstant(stored, Value(), rows);
    HEARTH_ASSIGN_OR_RETURN(const auto next, FromArrow(arrow->Next()));
    if (!next || next->num_rows() != rows) return SqlError(kDataError, "The column `{}` is cut short.", wanted->name);
    HEARTH_RETURN_IF_ERROR(FromArrow(next->Validate()));
    HEARTH_ASSIGN_OR_RETURN(const Batch batch, FromArrowBatch(*next));
    return batch.columns[0];
  }
};

class PieceReader {
 public:
  PieceReader(const FilePiece& piece, const FileScan& scan, const ParquetFooter& footer, const FileStore& store,
              absl::TimeZone zone)
      : piece_(piece), scan_(scan), footer_(footer), store_(store), zone_(zone) {}

  StatusOr<int64_t> Read(const BatchConsumer& consume) {
    for (int index = 0; index < footer_.metadata->num_row_groups(); ++index) {
      const auto group = footer_.metadata->RowGroup(index);
      const auto [begin, size] = ExtentOf(*group);
      const int64_t middle = std::clamp<Int128>(Int128{begin} + size / 2, 0, piece_.file.size - 1);
      if (middle < piece_.begin || middle >= piece_.end || group->num_rows() == 0 || !MayMatch(*group)) continue;
      HEARTH_ASSIGN_OR_RETURN(const bool more, ReadGroup(index, *group, consume));
      if (!more) break;
    }
    return bytes_read_;
  }

 private:
  std::optional<size_t> Find(int field) const { return FindStoredField(footer_.schema, scan_.layout, field); }

  bool MayMatch(const parquet::RowGroupMetaData& group) const {
    return std::ranges::all_of(scan_.conditions, [&](const Condition& condition) {
      const std::optional<size_t> found = Find(condition.field);
      if (!found) return condition.admits_null;
      const Type& type = footer_.schema[*found].type;
      if (!footer_.columns[*found].direct || type != scan_.layout.schema[condition.field].type) return true;
      return condition.MayHold(BoundsOf(*group.ColumnChunk(footer_.columns[*found].leaves[0]), type));
    });
  }

  // Counts the bytes of the wanted columns, and returns how many rows a batch should have.
  size_t MeasureGroup(const parquet::RowGroupMetaData& group) {
    double bytes = 1;
    for (const int field : scan_.fields) {
      const std::optional<size_t> found = Find(field);
      if (!found) continue;
      for (const int leaf : footer_.columns[*found].leaves) {
        const auto chunk = group.ColumnChunk(leaf);
        bytes += chunk->total_uncompressed_size();
        bytes_read_ += chunk->total_compressed_size();
      }
    }
    return std::clamp<double>(kMaxBatchBytes / bytes * group.num_rows(), 1, kBatchRows);
  }

  StatusOr<ColumnReader> OpenColumn(int field, int group, size_t batch_rows) {
    ColumnReader reader{.wanted = &scan_.layout.schema[field]};
    const std::optional<size_t> found = Find(field);
    if (!found) return reader;
    const ParquetFooter::Column& column = footer_.columns[*found];
    HEARTH_RETURN_IF_ERROR(column.unreadable);
    reader.stored = footer_.schema[*found].type;
    HEARTH_ASSIGN_OR_RETURN(reader.calendar, CalendarOf(*footer_.metadata, column, scan_.layout.options, zone_));
    const auto metadata = footer_.metadata->RowGroup(group);
    if (!input_) {
      HEARTH_ASSIGN_OR_RETURN(input_, store_.Open(piece_.file));
      properties_ = ReadingProperties(/*streaming=*/ExtentOf(*metadata).second > kMaxWholeGroupBytes);
    }
    const auto chunk = metadata->ColumnChunk(column.leaves[0]);
    if (column.direct && ChunkDecoder::Supports(*chunk) && !HasWriterQuirks(*footer_.metadata)) {
      HEARTH_ASSIGN_OR_RETURN(reader.decoder, OpenDecoder(*chunk, *metadata->schema()->Column(column.leaves[0])));
      return reader;
    }
    if (!arrow_file_) HEARTH_RETURN_IF_ERROR(OpenArrow());
    arrow_file_->set_batch_size(batch_rows);
    HEARTH_ASSIGN_OR_RETURN(reader.arrow, FromArrow(arrow_file_->GetRecordBatchReader({group}, column.leaves)));
    return reader;
  }

  StatusOr<std::unique_ptr<ChunkDecoder>> OpenDecoder(const parquet::ColumnChunkMetaData& chunk,
                                                      const parquet::ColumnDescriptor& leaf) {
    const int64_t begin = StartOf(chunk), size = chunk.total_compressed_size();
    if (begin < 0 || size < 0 || size > piece_.file.size - begin) {
      return SqlError(kDataError, "The column `{}` lies past its end.", leaf.name());
    }
    const bool snappy = chunk.compression() == arrow::Compression::SNAPPY;
    auto pages =
        parquet::PageReader::Open(properties_.GetStream(input_, begin, size), chunk.num_values(),
                                  snappy ? arrow::Compression::UNCOMPRESSED : chunk.compression(), properties_, leaf);
    return ChunkDecoder::Open(std::move(pages), leaf, snappy);
  }

  Status OpenArrow() {
    parquet::ArrowReaderProperties properties(/*use_threads=*/false);
    properties.set_pre_buffer(false);
    properties.set_arrow_extensions_enabled(false);
    properties.set_coerce_int96_timestamp_unit(arrow::TimeUnit::MICRO);
    auto file = parquet::ParquetFileReader::Open(input_, properties_, footer_.metadata);
    HEARTH_ASSIGN_OR_RETURN(arrow_file_,
                            FromArrow(parquet::arrow::FileReader::Make(CountedPool(), std::move(file), properties)));
    return OkStatus();
  }

  StatusOr<bool> ReadGroup(int index, const parquet::RowGroupMetaData& group, const BatchConsumer& consume) {
    const size_t batch_rows = MeasureGroup(group);
    std::vector<ColumnReader> readers;
    for (const int field : scan_.fields) {
      HEARTH_ASSIGN_OR_RETURN(readers.emplace_back(), OpenColumn(field, index, batch_rows));
    }
    for (int64_t left = group.num_rows(); left > 0; left -= batch_rows) {
      Batch batch{.rows = std::min<size_t>(left, batch_rows)};
      for (ColumnReader& reader : readers) {
        HEARTH_ASSIGN_OR_RETURN(ColumnPtr column, reader.Read(batch.rows));
        HEARTH_ASSIGN_OR_RETURN(column, ToProleptic(column, reader.stored, reader.wanted->name, reader.calendar));
        HEARTH_ASSIGN_OR_RETURN(batch.columns.emplace_back(),
                                AdaptColumn(column, reader.stored, *reader.wanted, scan_.layout.case_sensitive));
      }
      HEARTH_ASSIGN_OR_RETURN(const bool more, consume(std::move(batch)));
      if (!more) return false;
    }
    return true;
  }

  const FilePiece& piece_;
  const FileScan& scan_;
  const ParquetFooter& footer_;
  const FileStore& store_;
  const absl::TimeZone zone_;
  int64_t bytes_read_ = 0;
  // These are opened when a column first needs them.
  InputFile input_;
  parquet::ReaderProperties properties_;
  std::unique_ptr<parquet::arrow::FileReader> arrow_file_;
};

}  // namespace

StatusOr<int64_t> ReadParquet(const FilePiece& piece, const FileScan& scan, const EvalContext& context,
                              const BatchConsumer& consume) {
  const FileStore store(scan.layout.options);
  HEARTH_ASSIGN_OR_RETURN(const ParquetFooterPtr footer, ReadParquetFooter(piece.file, store));
  return PieceReader(piece, scan, *footer, store, context.time_zone).Read(consume);
}

}  // namespace hearth
