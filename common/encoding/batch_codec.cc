#include "common/encoding/batch_codec.h"

#include "common/base/bytes.h"
#include "common/base/lost_rows.h"
#include "common/column/hash.h"
#include "common/column/lengths.h"
#include "common/column/reshape.h"
#include "common/simd/kernels.h"

namespace hearth {
namespace {

// So that no sum of lengths overflows.
constexpr size_t kMaxSize = size_t{1} << 32;
// Far more than the deepest type needs.
constexpr int kMaxDepth = 2000;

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
  if (column.offsets) WriteColumn(*LengthsOf(column), out);
  if (column.storage == Storage::kText) {
    const Offset* ends = column.offsets.data<Offset>();
    AppendBuffer(column.data, ends[0], ends[column.size] - ends[0], out);
  } else if (column.data) {
    AppendBuffer(column.data, 0, column.size * column.width, out);
  }
  for (const ColumnPtr& child : column.children) WriteColumn(*child, out);
}

void Require(bool condition) {
  if (!condition) throw std::out_of_range("The data is no batch.");
}

Range RangeOf(const Buffer& data, int width, size_t size) {
  return size > 0 ? Simd().min_max(data.data(), width, size) : Range{};
}

ColumnPtr ReadColumn(ByteReader& in, int depth);

// Codes or lengths, all below `limit`.
ColumnPtr ReadCounts(ByteReader& in, size_t size, size_t limit, int depth) {
  ColumnPtr counts = ReadColumn(in, depth);
  Require(counts->storage == Storage::kInteger && counts->is_flat() && !counts->nulls && counts->size == size);
  Require(size == 0 || (counts->range.min >= 0 && counts->range.max < limit));
  return counts;
}

void ReadFlatValues(ByteReader& in, size_t children, int depth, Column& column) {
  size_t child_size = column.size;
  if (column.storage == Storage::kText || column.storage == Storage::kList) {
    column.offsets = OffsetsFromLengths(ReadCounts(in, column.size, kMaxSize, depth));
    child_size = column.offsets.data<Offset>()[column.size];
    if (column.storage == Storage::kText) column.data = ReadBuffer(in, child_size);
  } else if (column.storage == Storage::kInteger) {
    Require(std::has_single_bit(column.width) && column.width <= sizeof(Int128));
    column.data = ReadBuffer(in, column.size * column.width);
    column.range = RangeOf(column.data, column.width, column.size);
  } else if (column.storage == Storage::kReal) {
    Require(column.width == sizeof(double));
    column.data = ReadBuffer(in, column.size * column.width);
  }
  Require(column.storage == Storage::kStruct || children == (column.storage == Storage::kList));
  for (; children > 0; --children) Require(column.children.emplace_back(ReadColumn(in, depth))->size == child_size);
}

// Kernels index by what a column says of itself, so nothing is taken on trust.
ColumnPtr ReadColumn(ByteReader& in, int depth) {
  const auto header = in.Read<ColumnHeader>();
  Require(++depth <= kMaxDepth && header.size < kMaxSize && header.storage <= Storage::kStruct &&
          header.layout <= Layout::kDictionary);
  auto column = std::make_shared<Column>(Column{header.storage, header.layout, header.width, header.size});
  if (header.has_nulls) {
    column->nulls = ReadBuffer(in, header.size);
    Require(Range{0, 1}.Contains(RangeOf(column->nulls, 1, header.size)));
  }
  if (column->is_flat()) {
    ReadFlatValues(in, header.children, depth, *column);
    return column;
  }
  column->base = ReadColumn(in, depth);
  Require(column->base->is_flat() && column->base->storage == header.storage);
  if (column->is_constant()) {
    Require(column->base->size == 1);
    return RepeatRow(column->base, 0, header.size);
  }
  Require(header.storage >= Storage::kText);
  column->codes = ReadCounts(in, header.size, column->base->size, depth);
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
    for (auto left = in.Read<uint64_t>(); left > 0; --left) {
      Require(batch.columns.emplace_back(ReadColumn(in, 0))->size == batch.rows);
    }
    return batch;
  } catch (const std::out_of_range&) {
    return SqlError(kCorruptBatch, "A batch was cut short or malformed on the network or on disk.");
  } catch (...) {
    return CurrentExceptionToStatus();
  }
}

}  // namespace hearth
