#include <algorithm>

#include "arrow/io/interfaces.h"
#include "common/arrow/library.h"
#include "common/sources/files/file_format.h"
#include "common/sources/files/nesting.h"
#include "common/sources/files/old_calendar.h"
#include "common/sources/files/options.h"
#include "common/sources/files/schemas.h"
#include "common/sources/files/stored_field.h"
#include "common/sources/orc/calendar_mark.h"
#include "common/sources/orc/columns.h"
#include "common/sources/orc/orc_pool.h"
#include "orc/Exceptions.hh"
#include "orc/OrcFile.hh"

namespace hearth {
namespace {

constexpr uint64_t kBlockBytes = 256 << 10;
constexpr uint64_t kStripeBytes = 16 << 20;
constexpr uint64_t kFirstBufferBytes = 8 << 10;
constexpr std::string_view kCodecNames[] = {"zstd", "none", "uncompressed", "snappy", "zlib", "lz4"};
constexpr orc::CompressionKind kCodecs[] = {orc::CompressionKind_ZSTD, orc::CompressionKind_NONE,
                                            orc::CompressionKind_NONE, orc::CompressionKind_SNAPPY,
                                            orc::CompressionKind_ZLIB, orc::CompressionKind_LZ4};

// The library expects its streams to throw.
void ThrowUnlessOk(const arrow::Status& status) {
  if (!status.ok()) throw orc::ParseError(status.message());
}

class OrcInput : public orc::InputStream {
 public:
  OrcInput(InputFile input, FileInfo file, int64_t* bytes_read)
      : input_(std::move(input)), file_(std::move(file)), bytes_read_(bytes_read) {}
  uint64_t getLength() const override { return file_.size; }
  uint64_t getNaturalReadSize() const override { return kBlockBytes; }
  const std::string& getName() const override { return file_.path; }
  void read(void* buffer, uint64_t length, uint64_t offset) override {
    const arrow::Result<int64_t> count = input_->ReadAt(offset, length, buffer);
    ThrowUnlessOk(count.status());
    if (*count != length) throw orc::ParseError("The file is cut short.");
    if (bytes_read_ != nullptr) *bytes_read_ += *count;
  }

 private:
  const InputFile input_;
  const FileInfo file_;
  int64_t* const bytes_read_;
};

class OrcOutput : public orc::OutputStream {
 public:
  explicit OrcOutput(OutputFile output) : output_(std::move(output)) {}
  uint64_t getLength() const override { return length_; }
  uint64_t getNaturalWriteSize() const override { return kBlockBytes; }
  const std::string& getName() const override { return name_; }
  void write(const void* buffer, size_t length) override {
    if (ending_) {
      ending_->append(static_cast<const char*>(buffer), length);
    } else {
      ThrowUnlessOk(output_->Write(buffer, length));
    }
    length_ += length;
  }
  // The owner of the output closes it.
  void close() override {}

  // Without the mark, Spark would take dates before 1582 for Julian ones.
  Status CloseWithMark(orc::Writer& writer, bool compressed) {
    ending_.emplace();
    writer.close();
    MarkProleptic(*ending_, compressed);
    return FromArrow(output_->Write(ending_->data(), ending_->size()));
  }

 private:
  const OutputFile output_;
  const std::string name_ = "output";
  uint64_t length_ = 0;
  std::optional<std::string> ending_;
};

struct OrcFile {
  std::unique_ptr<orc::Reader> reader;
  Schema schema;
  FileCalendar calendar;
};

FileCalendar CalendarOf(const orc::Reader& reader) {
  if (reader.getWriterId() != orc::ORC_JAVA_WRITER || IsMarkedProleptic(reader.getSerializedFileTail())) return {};
  return {Calendar::kHybrid, Calendar::kHybrid};
}

StatusOr<OrcFile> OpenOrc(const FileInfo& file, const Options& options, int64_t* bytes_read = nullptr) {
  HEARTH_ASSIGN_OR_RETURN(InputFile input, FileStore(options).Open(file));
  OrcFile opened;
  HEARTH_RETURN_IF_ERROR(RunOnDeepStack([&] {
    auto reader = orc::createReader(std::make_unique<OrcInput>(std::move(input), file, bytes_read),
                                    orc::ReaderOptions().setMemoryPool(CountedOrcPool()));
    HEARTH_ASSIGN_OR_RETURN(const Type type, FromOrcType(reader->getType()));
    if (!type.Is(TypeId::kStruct)) return SqlError(kDataError, "Its rows are {}, not structs.", type.ToSql());
    const FileCalendar calendar = CalendarOf(*reader);
    opened = {std::move(reader), type.fields(), calendar};
    return OkStatus();
  }));
  return opened;
}

template <typename Kind>
void TakeIntegerBounds(const orc::ColumnStatistics& statistics, const Type& type, ValueBounds& bounds) {
  const auto* typed = dynamic_cast<const Kind*>(&statistics);
  if (typed == nullptr || !typed->hasMinimum() || !typed->hasMaximum()) return;
  if (!DependsOnCalendar(typed->getMinimum(), type)) bounds.min = Value::Integer(typed->getMinimum());
  if (!DependsOnCalendar(typed->getMaximum(), type)) bounds.max = Value::Integer(typed->getMaximum());
}

bool StripeMayMatch(const OrcFile& file, uint64_t stripe, const FileScan& scan) {
  if (scan.conditions.empty() || stripe >= file.reader->getNumberOfStripeStatistics()) return true;
  const auto statistics = file.reader->getStripeStatistics(stripe, /*includeRowIndex=*/false);
  return std::ranges::all_of(scan.conditions, [&](const Condition& condition) {
    const Field& field = scan.layout.schema[condition.field];
    const std::optional<size_t> found = FindStoredField(file.schema, scan.layout, condition.field);
    if (!found || file.schema[*found].type != field.type) return true;
    const uint64_t column = file.reader->getType().getSubtype(*found)->getColumnId();
    if (column >= statistics->getNumberOfColumns()) return true;
    ValueBounds bounds;
    TakeIntegerBounds<orc::IntegerColumnStatistics>(*statistics->getColumnStatistics(column), field.type, bounds);
    TakeIntegerBounds<orc::DateColumnStatistics>(*statistics->getColumnStatistics(column), field.type, bounds);
    return condition.MayHold(bounds);
  });
}

StatusOr<bool> ReadStripe(const OrcFile& file, const orc::StripeInformation& stripe, const FileScan& scan,
                          const BatchConsumer& consume) {
  std::vector<std::optional<size_t>> positions;
  std::list<uint64_t> included;
  for (const int field : scan.fields) {
    positions.push_back(FindStoredField(file.schema, scan.layout, field));
    if (positions.back()) included.push_back(*positions.back());
  }
  included.sort();
  included.unique();
  const auto rows =
      file.reader->createRowReader(orc::RowReaderOptions().include(included).range(stripe.getOffset(), 1));
  const double row_bytes = (stripe.getDataLength() + 1.0) / (stripe.getNumberOfRows() + 1);
  const auto vector = rows->createRowBatch(std::clamp<double>(kMaxBatchBytes / row_bytes, 1, kBatchRows));
  while (rows->next(*vector)) {
    Batch batch{.rows = vector->numElements};
    for (size_t i = 0; i < positions.size(); ++i) {
      const Type stored = positions[i] ? file.schema[*positions[i]].type : Type();
      const size_t child = std::distance(included.begin(), std::ranges::find(included, positions[i]));
      const Field& wanted = scan.layout.schema[scan.fields[i]];
      ColumnPtr column = positions[i] ? FromOrcVector(*dynamic_cast<orc::StructVectorBatch&>(*vector).fields[child],
                                                      batch.rows, stored)
                                      : MakeConstant(stored, Value(), batch.rows);
      HEARTH_ASSIGN_OR_RETURN(column, ToProleptic(column, stored, wanted.name, file.calendar));
      HEARTH_ASSIGN_OR_RETURN(batch.columns.emplace_back(),
                              AdaptColumn(column, stored, wanted, scan.layout.case_sensitive));
    }
    HEARTH_ASSIGN_OR_RETURN(const bool more, consume(std::move(batch)));
    if (!more) return false;
  }
  return true;
}

class OrcWriter : public FileWriter {
 public:
  OrcWriter(OutputFile output, const FileLayout& layout)
      : type_(Type::Struct(layout.schema)), orc_type_(ToOrcType(type_)), output_(std::move(output)) {
    orc::WriterOptions options;
    options.setCompression(kCodecs[OptionReader(layout.options).Choice("compression", kCodecNames)]);
    compressed_ = options.getCompression() != orc::CompressionKind_NONE;
    options.setMemoryPool(&CountedOrcPool());
    options.setStripeSize(kStripeBytes);
    // Each column has several buffers, which grow as needed, but by default start at a megabyte.
    options.setOutputBufferCapacity(kFirstBufferBytes);
    options.setMemoryBlockSize(kFirstBufferBytes);
    writer_ = orc::createWriter(*orc_type_, &output_, options);
  }

  Status Write(const Batch& batch) override {
    if (!vector_ || vector_->capacity < batch.rows) vector_ = writer_->createRowBatch(batch.rows);
    Columns owners;
    FillOrcVector(MakeStruct(batch.rows, batch.columns), type_, *vector_, owners);
    writer_->add(*vector_);
    return OkStatus();
  }
  Status Finish() override { return output_.CloseWithMark(*writer_, compressed_); }

 private:
  const Type type_;
  const std::unique_ptr<orc::Type> orc_type_;
  OrcOutput output_;
  bool compressed_ = false;
  std::unique_ptr<orc::Writer> writer_;
  std::unique_ptr<orc::ColumnVectorBatch> vector_;
};

class Orc : public FileFormat {
 public:
  Status Inspect(std::span<const FileInfo> files, const EvalContext&, FileLayout& layout) const override {
    return InferFromFooters(files, layout, [&](const FileInfo& file) -> StatusOr<Schema> {
      HEARTH_ASSIGN_OR_RETURN(OrcFile opened, OpenOrc(file, layout.options));
      return std::move(opened.schema);
    });
  }

  // Takes the largest file to be typical.
  StatusOr<Statistics> Estimate(std::span<const FileInfo> files, const FileLayout& layout) const override {
    if (files.empty()) return Statistics{.rows = 0, .exact_rows = true};
    const FileInfo& largest = *std::ranges::max_element(files, {}, &FileInfo::size);
    HEARTH_ASSIGN_OR_RETURN(const OrcFile file, OpenOrc(largest, layout.options));
    const double rows = file.reader->getNumberOfRows();
    Statistics result{.rows = 0, .exact_rows = files.size() == 1};
    for (const FileInfo& other : files) *result.rows += rows * other.size / largest.size;
    for (const Field& field : layout.schema) {
      ColumnStatistics& column =
          result.columns.emplace_back(ColumnStatistics{.average_bytes = TypicalBytes(field.type)});
      const std::optional<size_t> found = FindStoredField(file.schema, layout, result.columns.size() - 1);
      if (!found || rows == 0) continue;
      const auto statistics =
          file.reader->getColumnStatistics(file.reader->getType().getSubtype(*found)->getColumnId());
      const auto* texts = dynamic_cast<const orc::StringColumnStatistics*>(statistics.get());
      if (texts != nullptr && texts->hasTotalLength()) column.average_bytes = texts->getTotalLength() / rows;
    }
    return result;
  }

  bool IsSplittable(const FileInfo&, const Options&) const override { return true; }

  StatusOr<std::vector<int64_t>> CutPoints(const FilePiece& piece, const Options& options) const override {
    HEARTH_ASSIGN_OR_RETURN(const OrcFile file, OpenOrc(piece.file, options));
    std::vector<int64_t> starts(file.reader->getNumberOfStripes());
    for (size_t i = 0; i < starts.size(); ++i) starts[i] = file.reader->getStripe(i)->getOffset();
    return ThinCutPoints(piece, starts);
  }

  bool UsesConditions() const override { return true; }

  StatusOr<int64_t> Read(const FilePiece& piece, const FileScan& scan, const EvalContext&,
                         const BatchConsumer& consume) const override {
    int64_t bytes_read = 0;
    HEARTH_ASSIGN_OR_RETURN(const OrcFile file, OpenOrc(piece.file, scan.layout.options, &bytes_read));
    for (uint64_t i = 0; i < file.reader->getNumberOfStripes(); ++i) {
      const auto stripe = file.reader->getStripe(i);
      if (stripe->getOffset() >= piece.file.size) return SqlError(kDataError, "A stripe lies past its end.");
      if (stripe->getOffset() < piece.begin || stripe->getOffset() >= piece.end) continue;
      HEARTH_ASSIGN_OR_RETURN(const bool more,
                              StripeMayMatch(file, i, scan) ? ReadStripe(file, *stripe, scan, consume) : true);
      if (!more) break;
    }
    return bytes_read;
  }

  StatusOr<std::string> PrepareWrite(const FileLayout& layout, const EvalContext&) const override {
    HEARTH_RETURN_IF_ERROR(CheckTypes(layout.schema, "ORC", [](const Type& type) {
      return !type.Is(TypeId::kCalendarInterval) && !type.Is(TypeId::kVoid);
    }));
    OptionReader options(layout.options);
    const size_t codec = options.Choice("compression", kCodecNames);
    HEARTH_RETURN_IF_ERROR(options.status());
    return kCodecs[codec] == orc::CompressionKind_NONE ? ".orc" : absl::StrCat(".", kCodecNames[codec], ".orc");
  }

  StatusOr<std::unique_ptr<FileWriter>> OpenWriter(OutputFile output, const FileLayout& layout,
                                                   const EvalContext&) const override {
    return std::make_unique<OrcWriter>(std::move(output), layout);
  }
};

}  // namespace

const FileFormat& OrcFormat() {
  static const Orc format;
  return format;
}

}  // namespace hearth
