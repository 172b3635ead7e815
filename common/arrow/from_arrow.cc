#include "arrow/array/data.h"
#include "arrow/buffer.h"
#include "arrow/extension_type.h"
#include "arrow/record_batch.h"
#include "arrow/type.h"
#include "arrow/type_traits.h"
#include "arrow/util/binary_view_util.h"
#include "common/arrow/convert.h"
#include "common/arrow/errors.h"
#include "common/column/builder.h"
#include "common/column/reshape.h"

namespace hearth {
namespace {

constexpr ErrorClass kUnsupportedArrowType{"UNSUPPORTED_ARROWTYPE", "0A000", ErrorKind::kUnsupported};
constexpr int64_t kMillisPerDay = 86'400'000;

using Id = arrow::Type;

template <typename T>
const T& As(const arrow::DataType& type) {
  return static_cast<const T&>(type);
}

Status Unsupported(const arrow::DataType& type) {
  return SqlError(kUnsupportedArrowType, "The Arrow type {} is not supported.", type.ToString());
}

StatusOr<Type> FromArrowType(const arrow::DataType& type);

StatusOr<Schema> FromArrowFields(const arrow::FieldVector& fields) {
  Schema schema;
  for (const auto& field : fields) {
    HEARTH_ASSIGN_OR_RETURN(Type type, FromArrowType(*field->type()));
    schema.push_back({field->name(), std::move(type), field->nullable()});
  }
  return schema;
}

StatusOr<Type> FromNestedType(const arrow::DataType& type) {
  HEARTH_ASSIGN_OR_RETURN(Schema fields, FromArrowFields(type.fields()));
  if (type.id() == Id::STRUCT) return Type::Struct(std::move(fields));
  if (type.id() != Id::MAP) return Type::Array(fields[0].type, fields[0].nullable);
  const Schema& entry = fields[0].type.fields();
  return Type::Map(entry[0].type, entry[1].type, entry[1].nullable);
}

StatusOr<Type> FromArrowType(const arrow::DataType& type) {
  static constexpr std::pair<Id::type, TypeId> kPlainTypes[] = {
      {Id::NA, TypeId::kVoid},
      {Id::BOOL, TypeId::kBoolean},
      {Id::INT8, TypeId::kByte},
      {Id::UINT8, TypeId::kShort},
      {Id::INT16, TypeId::kShort},
      {Id::UINT16, TypeId::kInt},
      {Id::INT32, TypeId::kInt},
      {Id::UINT32, TypeId::kLong},
      {Id::INT64, TypeId::kLong},
      {Id::FLOAT, TypeId::kFloat},
      {Id::DOUBLE, TypeId::kDouble},
      {Id::STRING, TypeId::kString},
      {Id::LARGE_STRING, TypeId::kString},
      {Id::STRING_VIEW, TypeId::kString},
      {Id::BINARY, TypeId::kBinary},
      {Id::LARGE_BINARY, TypeId::kBinary},
      {Id::BINARY_VIEW, TypeId::kBinary},
      {Id::FIXED_SIZE_BINARY, TypeId::kBinary},
      {Id::DATE32, TypeId::kDate},
      {Id::DATE64, TypeId::kDate},
      {Id::DURATION, TypeId::kDayTimeInterval},
      {Id::INTERVAL_MONTHS, TypeId::kYearMonthInterval},
      {Id::INTERVAL_MONTH_DAY_NANO, TypeId::kCalendarInterval},
  };
  for (const auto& [theirs, ours] : kPlainTypes) {
    if (type.id() == theirs) return Type(ours);
  }
  if (arrow::is_decimal(type.id())) {
    const int precision = As<arrow::DecimalType>(type).precision();
    const int scale = As<arrow::DecimalType>(type).scale();
    if (precision > Type::kMaxPrecision || scale < 0 || scale > precision) return Unsupported(type);
    return Type::Decimal(precision, scale);
  }
  if (arrow::is_list_like(type.id()) || type.id() == Id::STRUCT) return FromNestedType(type);
  switch (type.id()) {
    case Id::UINT64:
      return Type::Decimal(20, 0);
    case Id::TIMESTAMP:
      return Type(As<arrow::TimestampType>(type).timezone().empty() ? TypeId::kTimestampNtz : TypeId::kTimestamp);
    case Id::DICTIONARY:
      return FromArrowType(*As<arrow::DictionaryType>(type).value_type());
    case Id::EXTENSION:
      return FromArrowType(*As<arrow::ExtensionType>(type).storage_type());
    default:
      return Unsupported(type);
  }
}

bool BitAt(const arrow::ArrayData& array, int buffer, int64_t row) {
  return arrow::bit_util::GetBit(array.buffers[buffer]->data(), array.offset + row);
}

// The bytes of a row of a fixed-width array, which need not be aligned.
const uint8_t* BytesAt(const arrow::ArrayData& array, int64_t row, int width) {
  return array.buffers[1]->data() + (array.offset + row) * width;
}

template <typename T>
T Load(const arrow::ArrayData& array, int64_t row, int width = sizeof(T)) {
  T value;
  std::memcpy(&value, BytesAt(array, row, width), sizeof value);
  return value;
}

Buffer NullBytes(const arrow::ArrayData& array) {
  if (!array.MayHaveNulls()) return {};
  Buffer nulls = Buffer::Allocate(array.length);
  for (int64_t row = 0; row < array.length; ++row) nulls.data()[row] = !BitAt(array, 0, row);
  return nulls;
}

// `value_at` sees only rows that are not NULL.
template <typename T, typename Reader>
ColumnPtr ReadNumbers(const arrow::ArrayData& array, Reader value_at) {
  Buffer nulls = NullBytes(array);
  Array<T> values(array.length);
  for (int64_t row = 0; row < array.length; ++row) values[row] = nulls && nulls.data()[row] ? 0 : value_at(row);
  if (std::is_floating_point_v<T>) return MakeReals(array.length, values.Release(), std::move(nulls));
  return MakeNarrowIntegers(array.length, sizeof(T), values.Release(), std::move(nulls));
}

template <typename From, typename To>
ColumnPtr Widen(const arrow::ArrayData& array) {
  return ReadNumbers<To>(array, [&](int64_t row) { return Load<From>(array, row); });
}

ColumnPtr CopyIntegers(const arrow::ArrayData& array, int width) {
  return MakeNarrowIntegers(array.length, width, Buffer::CopyOf(BytesAt(array, 0, width), array.length * width),
                            NullBytes(array));
}

StatusOr<ColumnPtr> ReadMicros(const arrow::ArrayData& array, arrow::TimeUnit::type unit) {
  if (unit == arrow::TimeUnit::MICRO) return CopyIntegers(array, sizeof(int64_t));
  bool lossy = false;
  ColumnPtr column = ReadNumbers<int64_t>(array, [&](int64_t row) {
    int64_t value = Load<int64_t>(array, row);
    if (unit == arrow::TimeUnit::NANO) {
      lossy |= value % 1000 != 0;
      return value / 1000;
    }
    lossy |= __builtin_mul_overflow(value, unit == arrow::TimeUnit::MILLI ? 1000 : 1'000'000, &value);
    return value;
  });
  if (lossy) return SqlError(kDataError, "A {} value cannot be held exactly in microseconds.", array.type->ToString());
  return column;
}

// Where row `row` starts among the characters or elements.
int64_t StartOf(const arrow::ArrayData& array, const arrow::DataType& type, int64_t row) {
  if (type.id() == Id::FIXED_SIZE_BINARY) return (array.offset + row) * type.byte_width();
  if (type.id() == Id::FIXED_SIZE_LIST) return (array.offset + row) * As<arrow::FixedSizeListType>(type).list_size();
  return arrow::offset_bit_width(type.id()) == 64 ? Load<int64_t>(array, row) : Load<int32_t>(array, row);
}

StatusOr<ColumnPtr> FromArrowData(const arrow::ArrayData& array, const arrow::DataType& type);

StatusOr<ColumnPtr> ReadChild(const arrow::ArrayData& child, int64_t begin, int64_t size) {
  return FromArrowData(*child.Slice(begin, size), *child.type);
}

StatusOr<ColumnPtr> ReadTextOrList(const arrow::ArrayData& array, const arrow::DataType& type) {
  const int64_t begin = StartOf(array, type, 0);
  Array<Offset> offsets(array.length + 1);
  for (int64_t row = 0; row <= array.length; ++row) offsets[row] = StartOf(array, type, row) - begin;
  const int64_t size = offsets[array.length];
  if (array.child_data.empty()) {
    Buffer text = size > 0 ? Buffer::CopyOf(array.buffers.back()->data() + begin, size) : Buffer::Allocate(0);
    return MakeText(array.length, offsets.Release(), std::move(text), NullBytes(array));
  }
  HEARTH_ASSIGN_OR_RETURN(ColumnPtr elements, ReadChild(*array.child_data[0], begin, size));
  return MakeList(array.length, offsets.Release(), std::move(elements), NullBytes(array));
}

ColumnPtr ReadViews(const arrow::ArrayData& array) {
  ColumnBuilder builder(TypeId::kBinary);
  for (int64_t row = 0; row < array.length; ++row) {
    if (array.IsNull(row)) {
      builder.AppendNull();
    } else {
      const auto view = Load<arrow::BinaryViewType::c_type>(array, row);
      builder.AppendText(arrow::util::FromBinaryView(view, array.buffers.data() + 2));
    }
  }
  return builder.Finish();
}

StatusOr<ColumnPtr> ReadStruct(const arrow::ArrayData& array) {
  Columns fields;
  for (const auto& child : array.child_data) {
    HEARTH_ASSIGN_OR_RETURN(fields.emplace_back(), ReadChild(*child, array.offset, array.length));
  }
  return MakeStruct(array.length, std::move(fields), NullBytes(array));
}

StatusOr<ColumnPtr> AllNull(const arrow::DataType& type, size_t rows) {
  HEARTH_ASSIGN_OR_RETURN(const Type ours, FromArrowType(type));
  return rows == 0 ? ColumnBuilder(ours).Finish() : MakeConstant(ours, Value(), rows);
}

StatusOr<ColumnPtr> ReadDictionary(const arrow::ArrayData& array, const arrow::DictionaryType& type) {
  if (array.dictionary->length == 0) return AllNull(type, array.length);
  HEARTH_ASSIGN_OR_RETURN(ColumnPtr base, FromArrowData(*array.dictionary, *type.value_type()));
  HEARTH_ASSIGN_OR_RETURN(ColumnPtr codes, FromArrowData(array, *type.index_type()));
  return MakeDictionary(base, codes);
}

StatusOr<ColumnPtr> FromArrowData(const arrow::ArrayData& array, const arrow::DataType& type) {
  if (array.length == 0 || type.id() == Id::NA) return AllNull(type, array.length);
  switch (type.id()) {
    case Id::BOOL:
      return ReadNumbers<int8_t>(array, [&](int64_t row) { return BitAt(array, 1, row); });
    case Id::INT8:
    case Id::INT16:
    case Id::INT32:
    case Id::INT64:
    case Id::DATE32:
    case Id::INTERVAL_MONTHS:
    case Id::DECIMAL32:
    case Id::DECIMAL64:
    case Id::DECIMAL128:
      return CopyIntegers(array, type.byte_width());
    case Id::DECIMAL256:
      return ReadNumbers<Int128>(array, [&](int64_t row) { return Load<Int128>(array, row, type.byte_width()); });
    case Id::UINT8:
      return Widen<uint8_t, int16_t>(array);
    case Id::UINT16:
      return Widen<uint16_t, int32_t>(array);
    case Id::UINT32:
      return Widen<uint32_t, int64_t>(array);
    case Id::UINT64:
      return Widen<uint64_t, Int128>(array);
    case Id::FLOAT:
      return Widen<float, double>(array);
    case Id::DOUBLE:
      return Widen<double, double>(array);
    case Id::DATE64:
      return ReadNumbers<int32_t>(array, [&](int64_t row) { return Load<int64_t>(array, row) / kMillisPerDay; });
    case Id::TIMESTAMP:
      return ReadMicros(array, As<arrow::TimestampType>(type).unit());
    case Id::DURATION:
      return ReadMicros(array, As<arrow::DurationType>(type).unit());
    case Id::INTERVAL_MONTH_DAY_NANO:
      return ReadNumbers<Int128>(array, [&](int64_t row) {
        const auto value = Load<arrow::MonthDayNanoIntervalType::MonthDayNanos>(array, row);
        return CalendarInterval{value.months, value.days, value.nanoseconds / 1000}.Pack();
      });
    case Id::STRING_VIEW:
    case Id::BINARY_VIEW:
      return ReadViews(array);
    case Id::STRUCT:
      return ReadStruct(array);
    case Id::DICTIONARY:
      return ReadDictionary(array, As<arrow::DictionaryType>(type));
    case Id::EXTENSION:
      return FromArrowData(array, *As<arrow::ExtensionType>(type).storage_type());
    default:
      HEARTH_RETURN_IF_ERROR(FromArrowType(type).status());
      return ReadTextOrList(array, type);
  }
}

}  // namespace

StatusOr<Schema> FromArrowSchema(const arrow::Schema& schema) { return FromArrowFields(schema.fields()); }

StatusOr<Batch> FromArrowBatch(const arrow::RecordBatch& batch) {
  Batch result{.rows = static_cast<size_t>(batch.num_rows())};
  for (const auto& array : batch.column_data()) {
    HEARTH_ASSIGN_OR_RETURN(result.columns.emplace_back(), FromArrowData(*array, *array->type));
  }
  return result;
}

}  // namespace hearth
