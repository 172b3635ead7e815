#include "common/arrow/ipc.h"

#include "arrow/buffer.h"
#include "arrow/io/memory.h"
#include "arrow/ipc/reader.h"
#include "arrow/ipc/writer.h"
#include "arrow/record_batch.h"
#include "arrow/type.h"
#include "common/arrow/convert.h"
#include "common/arrow/library.h"
#include "common/column/builder.h"
#include "common/column/reshape.h"

namespace hearth {
namespace {

constexpr int kMaxNesting = 256;
constexpr size_t kHeaderBytesPerColumn = 256;

StatusOr<std::string> Encode(const Schema& schema, const Batch& batch, const IpcOptions& options) {
  const auto arrow_schema = ToArrowSchema(schema, options);
  HEARTH_ASSIGN_OR_RETURN(auto rows, ToArrowBatch(arrow_schema, batch.rows > 0 ? batch : BatchFromRows(schema, {})));
  const size_t expected_bytes = FlatBytes(batch) + (schema.size() + 1) * kHeaderBytesPerColumn;
  HEARTH_ASSIGN_OR_RETURN(auto sink, FromArrow(arrow::io::BufferOutputStream::Create(expected_bytes, CountedPool())));
  arrow::ipc::IpcWriteOptions ipc;
  ipc.max_recursion_depth = kMaxNesting;
  ipc.memory_pool = CountedPool();
  ipc.use_threads = false;
  HEARTH_ASSIGN_OR_RETURN(auto writer, FromArrow(arrow::ipc::MakeStreamWriter(sink, arrow_schema, ipc)));
  HEARTH_RETURN_IF_ERROR(FromArrow(writer->WriteRecordBatch(*rows)));
  HEARTH_RETURN_IF_ERROR(FromArrow(writer->Close()));
  HEARTH_ASSIGN_OR_RETURN(auto bytes, FromArrow(sink->Finish()));
  return bytes->ToString();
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
