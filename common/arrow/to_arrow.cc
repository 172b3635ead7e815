#include <map>

#include "arrow/array/data.h"
#include "arrow/buffer.h"
#include "arrow/record_batch.h"
#include "arrow/type.h"
#include "arrow/type_traits.h"
#include "common/arrow/convert.h"
#include "common/column/reshape.h"
#include "common/simd/kernels.h"

namespace hearth {
namespace {

using ArrowType = std::shared_ptr<arrow::DataType>;
using ArrowBuffer = std::shared_ptr<arrow::Buffer>;
using ArrowData = std::shared_ptr<arrow::ArrayData>;

ArrowType ToArrowType(const Type& type, const IpcOptions& options);

arrow::FieldVector ToArrowFields(const Schema& schema, const IpcOptions& options) {
  arrow::FieldVector fields;
  for (const Field& field : schema) {
    const bool nullable = field.nullable || field.type.Is(TypeId::kVoid);
    fields.push_back(arrow::field(field.name, ToArrowType(field.type, options), nullable));
  }
  return fields;
}

// Clients turn structs into dictionaries, so Spark numbers the names that repeat.
Schema WithDistinctNames(Schema fields) {
  std::map<std::string, int> uses, next;
  for (const Field& field : fields) ++uses[field.name];
  for (Field& field : fields) {
    if (uses[field.name] > 1) absl::StrAppend(&field.name, "_", next[field.name]++);
  }
  return fields;
}

ArrowType ToArrowType(const Type& type, const IpcOptions& options) {
  switch (type.id()) {
    case TypeId::kVoid:
      return arrow::null();
    case TypeId::kBoolean:
      return arrow::boolean();
    case TypeId::kByte:
      return arrow::int8();
    case TypeId::kShort:
      return arrow::int16();
    case TypeId::kInt:
      return arrow::int32();
    case TypeId::kLong:
      return arrow::int64();
    case TypeId::kFloat:
      return arrow::float32();
    case TypeId::kDouble:
      return arrow::float64();
    case TypeId::kDecimal:
      return arrow::decimal128(type.precision(), type.scale());
    case TypeId::kString:
      return options.large_var_types ? arrow::large_utf8() : arrow::utf8();
    case TypeId::kBinary:
      return options.large_var_types ? arrow::large_binary() : arrow::binary();
    case TypeId::kDate:
      return arrow::date32();
    case TypeId::kTimestamp:
      return arrow::timestamp(arrow::TimeUnit::MICRO, options.time_zone);
    case TypeId::kTimestampNtz:
      return arrow::timestamp(arrow::TimeUnit::MICRO);
    case TypeId::kYearMonthInterval:
      return arrow::month_interval();
    case TypeId::kDayTimeInterval:
      return arrow::duration(arrow::TimeUnit::MICRO);
    case TypeId::kCalendarInterval:
      return arrow::month_day_nano_interval();
    case TypeId::kArray:
      return arrow::list(ToArrowFields(type.fields(), options)[0]);
    case TypeId::kMap: {
      const arrow::FieldVector fields = ToArrowFields(type.fields(), options);
      return std::make_shared<arrow::MapType>(fields[0]->WithNullable(false), fields[1]);
    }
    case TypeId::kStruct:
      return arrow::struct_(ToArrowFields(WithDistinctNames(type.fields()), options));
  }
  return nullptr;
}

class SharedBuffer : public arrow::Buffer {
 public:
  explicit SharedBuffer(hearth::Buffer bytes) : arrow::Buffer(bytes.data(), bytes.size()), bytes_(std::move(bytes)) {}

 private:
  hearth::Buffer bytes_;
};

ArrowBuffer Share(Buffer bytes) { return std::make_shared<SharedBuffer>(std::move(bytes)); }

template <typename T, typename Generator>
ArrowBuffer Generate(size_t size, Generator value_at) {
  Buffer bytes = Buffer::Allocate(size * sizeof(T));
  T* values = bytes.data<T>();
  for (size_t i = 0; i < size; ++i) values[i] = static_cast<T>(value_at(i));
  return Share(std::move(bytes));
}

// From bytes that are 0 or 1. A multiplication gathers eight of them.
ArrowBuffer PackBits(const uint8_t* bytes, size_t size, bool inverted) {
  return Generate<uint8_t>((size + 7) / 8, [=](size_t i) {
    uint64_t word;
    std::memcpy(&word, bytes + 8 * i, sizeof(word));
    const uint64_t bits = ((inverted ? ~word : word) & 0x0101010101010101) * 0x0102040810204080 >> 56;
    return bits & ((1U << std::min<size_t>(size - 8 * i, 8)) - 1);
  });
}

ArrowBuffer IntegerBuffer(const Column& column, int width) {
  if (column.width == width) return Share(column.data.Slice(0, column.size * width));
  Buffer data = Buffer::Allocate(column.size * width);
  Simd().convert(column.data.data(), column.width, column.size, data.data(), width);
  return Share(std::move(data));
}

StatusOr<ArrowBuffer> CalendarIntervalBuffer(const Column& column) {
  bool overflow = false;
  ArrowBuffer buffer = Generate<arrow::MonthDayNanoIntervalType::MonthDayNanos>(column.size, [&](size_t row) {
    const CalendarInterval interval = CalendarInterval::Unpack(column.IsNull(row) ? 0 : column.IntegerAt(row));
    int64_t nanos = 0;
    overflow |= __builtin_mul_overflow(interval.micros, 1000, &nanos);
    return arrow::MonthDayNanoIntervalType::MonthDayNanos{interval.months, interval.days, nanos};
  });
  if (overflow) return SqlError(kArithmeticOverflow, "An interval is too long to be counted in nanoseconds.");
  return buffer;
}

StatusOr<ArrowBuffer> ValueBuffer(const Column& column, const arrow::DataType& type) {
  switch (type.id()) {
    case arrow::Type::BOOL:
      return PackBits(IntegerBuffer(column, 1)->data(), column.size, /*inverted=*/false);
    case arrow::Type::FLOAT:
      return Generate<float>(column.size, [&](size_t row) { return column.data.data<double>()[row]; });
    case arrow::Type::DOUBLE:
      return Share(column.data.Slice(0, column.size * sizeof(double)));
    case arrow::Type::INTERVAL_MONTH_DAY_NANO:
      return CalendarIntervalBuffer(column);
    default:
      return IntegerBuffer(column, type.byte_width());
  }
}

StatusOr<ArrowBuffer> OffsetBuffer(const Offset* offsets, size_t rows, bool large) {
  const auto from_zero = [offsets](size_t i) { return offsets[i] - offsets[0]; };
  if (large) return Generate<int64_t>(rows + 1, from_zero);
  if (from_zero(rows) > INT32_MAX) return SqlError(kLimitExceeded, "A column holds over 2 GB in one Arrow batch.");
  return Generate<int32_t>(rows + 1, from_zero);
}

// The same flat list, in which NULL rows have no elements, as Parquet requires.
ColumnPtr WithEmptyNulls(const Column& list) {
  const Offset* offsets = list.offsets.data<Offset>();
  Array<Offset> ends(1, 0);
  Array<RowIndex> kept;
  for (size_t row = 0; row < list.size; ++row) {
    for (Offset i = offsets[row]; i < offsets[row + 1] && !list.IsNull(row); ++i) kept.Push(i);
    ends.Push(kept.size());
  }
  return MakeList(list.size, ends.Release(), Take(list.children[0], Rows(kept.data(), kept.size())), list.nulls);
}

StatusOr<ArrowData> ToArrowData(const ColumnPtr& input, const ArrowType& type) {
  if (type->id() == arrow::Type::NA) return arrow::ArrayData::Make(type, input->size, {nullptr}, input->size);
  ColumnPtr column = Flatten(input);
  if (column->storage == Storage::kList && column->nulls) column = WithEmptyNulls(*column);
  const size_t rows = column->size;
  const uint8_t* nulls = column->nulls.data();
  ArrowBuffer validity = nulls ? PackBits(nulls, rows, /*inverted=*/true) : nullptr;
  ArrowData data = arrow::ArrayData::Make(type, rows, {std::move(validity)});
  Columns children = column->children;
  if (column->storage == Storage::kText || column->storage == Storage::kList) {
    const Offset* offsets = column->offsets.data<Offset>();
    const size_t length = offsets[rows] - offsets[0];
    HEARTH_ASSIGN_OR_RETURN(data->buffers.emplace_back(),
                            OffsetBuffer(offsets, rows, arrow::is_large_binary_like(type->id())));
    if (column->storage == Storage::kText) {
      data->buffers.push_back(Share(column->data.Slice(offsets[0], length)));
    } else {
      children[0] = Slice(children[0], offsets[0], length);
    }
  } else if (column->storage != Storage::kStruct) {
    HEARTH_ASSIGN_OR_RETURN(data->buffers.emplace_back(), ValueBuffer(*column, *type));
  }
  for (size_t i = 0; i < children.size(); ++i) {
    HEARTH_ASSIGN_OR_RETURN(data->child_data.emplace_back(), ToArrowData(children[i], type->field(i)->type()));
  }
  return data;
}

}  // namespace

std::shared_ptr<arrow::Schema> ToArrowSchema(const Schema& schema, const IpcOptions& options) {
  return arrow::schema(ToArrowFields(schema, options));
}

StatusOr<std::shared_ptr<arrow::RecordBatch>> ToArrowBatch(const std::shared_ptr<arrow::Schema>& schema,
                                                           const Batch& batch) {
  arrow::ArrayDataVector arrays(batch.columns.size());
  for (size_t i = 0; i < arrays.size(); ++i) {
    HEARTH_ASSIGN_OR_RETURN(arrays[i], ToArrowData(batch.columns[i], schema->field(i)->type()));
  }
  return arrow::RecordBatch::Make(schema, batch.rows, std::move(arrays));
}

}  // namespace hearth
