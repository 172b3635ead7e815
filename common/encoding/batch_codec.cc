#include "common/encoding/batch_codec.h"

#include "common/base/bytes.h"
#include "common/column/hash.h"
#include "common/column/lengths.h"
#include "common/column/reshape.h"

namespace hearth {
namespace {

constexpr ErrorClass kCorruptBatch{"CORRUPT_BATCH", "XX001", ErrorKind::kExecution};

struct ColumnHeader {
  uint64_t size;
  Storage storage;
  Layout layout;
  uint8_t width;
  uint8_t has_nulls;
  uint32_t children;
};

void AppendBuffer(const Buffer& buffer, size_t begin, size_t bytes, std::string& out) {
  out.append(buffer.data<char>() + begin, bytes);
}

Buffer ReadBuffer(ByteReader& in, size_t bytes) { return Buffer::CopyOf(in.Take(bytes).data(), bytes); }

void WriteColumn(const Column& column, std::string& out) {
  AppendBytes(ColumnHeader{column.size, column.storage, column.layout, column.width, static_cast<bool>(column.nulls),
                           static_cast<uint32_t>(column.children.size())},
              out);
  if (column.nulls) AppendBuffer(column.nulls, 0, column.size, out);
  if (column.base) WriteColumn(*column.base, out);
  if (column.codes) WriteColumn(*column.codes, out);
  if (!column.is_flat()) return;
  if (column.storage == Storage::kInteger) AppendBytes(column.range, out);
  if (column.offsets) WriteColumn(*LengthsOf(column), out);
  if (column.storage == Storage::kText) {
    const Offset* ends = column.offsets.data<Offset>();
    AppendBuffer(column.data, ends[0], ends[column.size] - ends[0], out);
  } else if (column.data) {
    AppendBuffer(column.data, 0, column.size * column.width, out);
  }
  for (const ColumnPtr& child : column.children) WriteColumn(*child, out);
}

ColumnPtr ReadColumn(ByteReader& in) {
  const auto header = in.Read<ColumnHeader>();
  if (header.layout == Layout::kConstant) return RepeatRow(ReadColumn(in), 0, header.size);
  auto column = std::make_shared<Column>(Column{header.storage, header.layout, header.width, header.size});
  if (header.has_nulls) column->nulls = ReadBuffer(in, header.size);
  if (header.layout == Layout::kDictionary) {
    column->base = ReadColumn(in);
    column->codes = ReadColumn(in);
    return column;
  }
  if (header.storage == Storage::kInteger) column->range = in.Read<Range>();
  if (header.storage == Storage::kText || header.storage == Storage::kList) {
    column->offsets = OffsetsFromLengths(ReadColumn(in));
    if (header.storage == Storage::kText) column->data = ReadBuffer(in, column->offsets.data<Offset>()[header.size]);
  } else if (header.storage != Storage::kStruct) {
    column->data = ReadBuffer(in, header.size * header.width);
  }
  for (size_t i = 0; i < header.children; ++i) column->children.push_back(ReadColumn(in));
  return column;
}

}  // namespace

std::string SerializeBatch(const Batch& batch) {
  std::string out(sizeof(uint64_t), '\0');
  const Batch tight = Compact(batch);
  size_t expected_bytes = 0;
  for (const ColumnPtr& column : tight.columns) expected_bytes += FlatBytes(column->flat()) + 2 * column->size;
  out.reserve(expected_bytes);
  AppendBytes<uint64_t>(batch.rows, out);
  AppendBytes<uint64_t>(batch.columns.size(), out);
  for (const ColumnPtr& column : tight.columns) WriteColumn(*column, out);
  const uint64_t checksum = HashText(std::string_view(out).substr(sizeof(checksum)));
  std::memcpy(out.data(), &checksum, sizeof(checksum));
  return out;
}

StatusOr<Batch> DeserializeBatch(std::string_view bytes) {
  try {
    ByteReader in(bytes);
    if (const auto checksum = in.Read<uint64_t>(); checksum != HashText(in.rest())) {
      return SqlError(kCorruptBatch, "A batch was damaged on the network or on disk: its checksum is wrong.");
    }
    Batch batch{.rows = in.Read<uint64_t>()};
    for (auto left = in.Read<uint64_t>(); left > 0; --left) batch.columns.push_back(ReadColumn(in));
    return batch;
  } catch (const std::out_of_range&) {
    return SqlError(kCorruptBatch, "A batch was cut short on the network or on disk.");
  } catch (...) {
    return CurrentExceptionToStatus();
  }
}

}  // namespace hearth
