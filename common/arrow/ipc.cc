#include "common/arrow/ipc.h"

#include "arrow/buffer.h"
#include "arrow/io/memory.h"
#include "arrow/ipc/reader.h"
#include "arrow/ipc/writer.h"
#include "arrow/record_batch.h"
#include "arrow/type.h"
#include "arrow/util/byte_size.h"
#include "common/arrow/convert.h"
#include "common/arrow/library.h"
#include "common/column/builder.h"

namespace hearth {
namespace {

constexpr int kMaxNesting = 256;
constexpr size_t kHeaderBytesPerColumn = 1024;

// Arrow's own sink would have to be copied into a string.
struct StringSink final : arrow::io::OutputStream {
  std::string bytes;

  using OutputStream::Write;
  arrow::Status Write(const void* data, int64_t size) override {
    bytes.append(static_cast<const char*>(data), size);
    return {};
  }
  arrow::Result<int64_t> Tell() const override { return static_cast<int64_t>(bytes.size()); }
  arrow::Status Close() override { return {}; }
  bool closed() const override { return false; }
};

StatusOr<std::string> Encode(const Schema& schema, const Batch& batch, const IpcOptions& options) {
  const auto arrow_schema = ToArrowSchema(schema, options);
  HEARTH_ASSIGN_OR_RETURN(auto rows, ToArrowBatch(arrow_schema, batch.rows > 0 ? batch : BatchFromRows(schema, {})));
  arrow::ipc::IpcWriteOptions ipc;
  ipc.max_recursion_depth = kMaxNesting;
  ipc.memory_pool = CountedPool();
  ipc.use_threads = false;
  StringSink sink;
  const int64_t row_bytes = arrow::util::TotalBufferSize(*rows);
  sink.bytes.reserve(row_bytes + (schema.size() + 1) * kHeaderBytesPerColumn);
  HEARTH_ASSIGN_OR_RETURN(auto writer, FromArrow(arrow::ipc::MakeStreamWriter(&sink, arrow_schema, ipc)));
  HEARTH_RETURN_IF_ERROR(FromArrow(writer->WriteRecordBatch(*rows)));
  HEARTH_RETURN_IF_ERROR(FromArrow(writer->Close()));
  return std::move(sink.bytes);
}

std::string TimeZoneOf(const arrow::FieldVector& fields) {
  for (const auto& field : fields) {
    const arrow::DataType& type = *field->type();
    std::string zone = type.id() == arrow::Type::TIMESTAMP ? static_cast<const arrow::TimestampType&>(type).timezone()
                                                           : TimeZoneOf(type.fields());
    if (!zone.empty()) return zone;
  }
  return "";
}

StatusOr<IpcTable> Decode(std::string_view bytes) {
  arrow::io::BufferReader input(std::make_shared<arrow::Buffer>(bytes));
  arrow::ipc::IpcReadOptions ipc;
  ipc.memory_pool = CountedPool();
  ipc.use_threads = false;
  HEARTH_ASSIGN_OR_RETURN(auto reader, FromArrow(arrow::ipc::RecordBatchStreamReader::Open(&input, ipc)));
  IpcTable table;
  HEARTH_ASSIGN_OR_RETURN(table.schema, FromArrowSchema(*reader->schema()));
  table.time_zone = TimeZoneOf(reader->schema()->fields());
  while (true) {
    HEARTH_ASSIGN_OR_RETURN(auto batch, FromArrow(reader->Next()));
    if (!batch) return table;
    HEARTH_RETURN_IF_ERROR(FromArrow(batch->ValidateFull()));
    HEARTH_ASSIGN_OR_RETURN(table.batches.emplace_back(), FromArrowBatch(*batch));
  }
}

}  // namespace

StatusOr<std::string> EncodeIpcStream(const Schema& schema, const Batch& batch, const IpcOptions& options) {
  return Guarded([&] { return Encode(schema, batch, options); });
}

StatusOr<IpcTable> DecodeIpcStream(std::string_view bytes) {
  return Guarded([&] { return Decode(bytes); });
}

}  // namespace hearth
