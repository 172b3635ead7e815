#include "common/sources/orc/columns.h"

#include "common/column/builder.h"
#include "common/column/reshape.h"
#include "common/functions/calendar.h"
#include "common/sources/files/nesting.h"
#include "common/sources/parquet/spark_schema.h"
#include "orc/Type.hh"
#include "orc/Vector.hh"

namespace hearth {
namespace {

// Where Spark names the types that ORC lacks.
constexpr char kSparkTypeKey[] = "spark.sql.catalyst.type";
constexpr int kMaxNarrowPrecision = 18;

// The first entry for a kind is what it is read as, and the first for a type is what it is written as.
constexpr std::pair<orc::TypeKind, TypeId> kPlainTypes[] = {
    {orc::BOOLEAN, TypeId::kBoolean},
    {orc::BYTE, TypeId::kByte},
    {orc::SHORT, TypeId::kShort},
    {orc::INT, TypeId::kInt},
    {orc::LONG, TypeId::kLong},
    {orc::FLOAT, TypeId::kFloat},
    {orc::DOUBLE, TypeId::kDouble},
    {orc::STRING, TypeId::kString},
    {orc::VARCHAR, TypeId::kString},
    {orc::CHAR, TypeId::kString},
    {orc::BINARY, TypeId::kBinary},
    {orc::DATE, TypeId::kDate},
    {orc::TIMESTAMP, TypeId::kTimestamp},
    {orc::TIMESTAMP_INSTANT, TypeId::kTimestamp},
    {orc::LONG, TypeId::kTimestampNtz},
    {orc::INT, TypeId::kYearMonthInterval},
    {orc::LONG, TypeId::kDayTimeInterval},
};

template <typename Vector>
Vector& As(orc::ColumnVectorBatch& vector) {
  return dynamic_cast<Vector&>(vector);
}

bool IsNullAt(const orc::ColumnVectorBatch& vector, size_t row) { return vector.hasNulls && !vector.notNull[row]; }

Buffer NullBytes(const orc::ColumnVectorBatch& vector, size_t rows) {
  if (!vector.hasNulls) return {};
  Buffer nulls = Buffer::Allocate(rows);
  for (size_t row = 0; row < rows; ++row) nulls.data()[row] = IsNullAt(vector, row);
  return nulls;
}

template <typename Append>
ColumnPtr Build(const orc::ColumnVectorBatch& vector, size_t rows, const Type& type, Append append) {
  ColumnBuilder builder(type);
  for (size_t row = 0; row < rows; ++row) IsNullAt(vector, row) ? builder.AppendNull() : append(builder, row);
  return builder.Finish();
}

ColumnPtr FromOrcNested(orc::ColumnVectorBatch& vector, size_t rows, const Type& type) {
  const bool is_array = type.Is(TypeId::kArray);
  std::vector<orc::ColumnVectorBatch*> children;
  const int64_t* offsets = nullptr;
  if (is_array) {
    children = {As<orc::ListVectorBatch>(vector).elements.get()};
    offsets = As<orc::ListVectorBatch>(vector).offsets.data();
  } else if (type.Is(TypeId::kMap)) {
    children = {As<orc::MapVectorBatch>(vector).keys.get(), As<orc::MapVectorBatch>(vector).elements.get()};
    offsets = As<orc::MapVectorBatch>(vector).offsets.data();
  } else {
    children = As<orc::StructVectorBatch>(vector).fields;
  }
  const size_t child_rows = offsets ? offsets[rows] : rows;
  Columns columns;
  for (size_t i = 0; i < children.size(); ++i) {
    columns.push_back(FromOrcVector(*children[i], child_rows, type.fields()[i].type));
  }
  if (offsets == nullptr) return MakeStruct(rows, std::move(columns), NullBytes(vector, rows));
  return MakeList(rows, Buffer::CopyOf(offsets, (rows + 1) * sizeof(Offset)),
                  is_array ? columns[0] : MakeStruct(child_rows, columns), NullBytes(vector, rows));
}

void FillList(const Column& list, const Type& type, orc::ColumnVectorBatch& vector, Columns& owners) {
  const bool is_array = type.Is(TypeId::kArray);
  auto& ends = is_array ? As<orc::ListVectorBatch>(vector).offsets : As<orc::MapVectorBatch>(vector).offsets;
  const Offset* offsets = list.offsets.data<Offset>();
  std::vector<RowIndex> kept;
  ends[0] = 0;
  for (size_t row = 0; row < list.size; ++row) {
    for (Offset i = offsets[row]; i < offsets[row + 1] && !list.IsNull(row); ++i) kept.push_back(i);
    ends[row + 1] = kept.size();
  }
  const ColumnPtr elements = Flatten(Take(list.children[0], kept));
  if (is_array) return FillOrcVector(elements, type.element(), *As<orc::ListVectorBatch>(vector).elements, owners);
  FillOrcVector(elements->children[0], type.fields()[0].type, *As<orc::MapVectorBatch>(vector).keys, owners);
  FillOrcVector(elements->children[1], type.fields()[1].type, *As<orc::MapVectorBatch>(vector).elements, owners);
}

void FillIntegers(const Column& column, const Type& type, orc::ColumnVectorBatch& vector) {
  if (type.Is(TypeId::kTimestamp)) {
    auto& times = As<orc::TimestampVectorBatch>(vector);
    for (size_t row = 0; row < column.size; ++row) {
      times.data[row] = FloorDivide(column.Int64At(row), kMicrosPerSecond);
      times.nanoseconds[row] = FloorModulo(column.Int64At(row), kMicrosPerSecond) * 1000;
    }
  } else if (type.Is(TypeId::kDecimal) && type.precision() > kMaxNarrowPrecision) {
    auto& values = As<orc::Decimal128VectorBatch>(vector).values;
    for (size_t row = 0; row < column.size; ++row) {
      values[row] = orc::Int128(static_cast<int64_t>(column.IntegerAt(row) >> 64), column.Int64At(row));
    }
  } else {
    auto& values = type.Is(TypeId::kDecimal) ? As<orc::Decimal64VectorBatch>(vector).values
                                             : As<orc::LongVectorBatch>(vector).data;
    for (size_t row = 0; row < column.size; ++row) values[row] = column.Int64At(row);
  }
}

}  // namespace

StatusOr<Type> FromOrcType(const orc::Type& type, int depth) {
  HEARTH_RETURN_IF_ERROR(CheckNesting(depth));
  const orc::TypeKind kind = type.getKind();
  if ((kind == orc::INT || kind == orc::LONG) && type.hasAttributeKey(kSparkTypeKey)) {
    const std::string name = type.getAttributeValue(kSparkTypeKey);
    if (name == "timestamp_ntz") return Type(TypeId::kTimestampNtz);
    if (const std::optional<Type> interval = IntervalNamed(name)) return *interval;
  }
  for (const auto& [theirs, ours] : kPlainTypes) {
    if (kind == theirs) return Type(ours);
  }
  if (kind == orc::DECIMAL && type.getPrecision() - 1 < Type::kMaxPrecision && type.getScale() <= type.getPrecision()) {
    return Type::Decimal(type.getPrecision(), type.getScale());
  }
  Schema fields;
  for (size_t i = 0; i < type.getSubtypeCount(); ++i) {
    HEARTH_ASSIGN_OR_RETURN(Type child, FromOrcType(*type.getSubtype(i), depth + 1));
    fields.push_back({kind == orc::STRUCT ? type.getFieldName(i) : "", std::move(child)});
  }
  if (kind == orc::STRUCT) return Type::Struct(std::move(fields));
  if (kind == orc::LIST && fields.size() == 1) return Type::Array(fields[0].type);
  if (kind == orc::MAP && fields.size() == 2) return Type::Map(fields[0].type, fields[1].type);
  return SqlError(kUnsupportedFeature, "The ORC type {} is not supported.", type.toString());
}

std::unique_ptr<orc::Type> ToOrcType(const Type& type) {
  if (type.Is(TypeId::kDecimal)) return orc::createDecimalType(type.precision(), type.scale());
  if (type.Is(TypeId::kArray)) return orc::createListType(ToOrcType(type.element()));
  if (type.Is(TypeId::kMap)) {
    return orc::createMapType(ToOrcType(type.fields()[0].type), ToOrcType(type.fields()[1].type));
  }
  for (const auto& [theirs, ours] : kPlainTypes) {
    if (!type.Is(ours)) continue;
    auto plain = orc::createPrimitiveType(theirs);
    if (ours > TypeId::kTimestamp) plain->setAttribute(kSparkTypeKey, type.ToString());
    return plain;
  }
  auto result = orc::createStructType();
  for (const Field& field : type.fields()) result->addStructField(field.name, ToOrcType(field.type));
  return result;
}

ColumnPtr FromOrcVector(orc::ColumnVectorBatch& vector, size_t rows, const Type& type) {
  if (rows == 0) return ColumnBuilder(type).Finish();
  if (type.IsNested()) return FromOrcNested(vector, rows, type);
  if (type.storage() == Storage::kText) {
    return Build(vector, rows, type, [&texts = As<orc::StringVectorBatch>(vector)](ColumnBuilder& out, size_t row) {
      out.AppendText({texts.data[row], static_cast<size_t>(texts.length[row])});
    });
  }
  if (type.IsReal()) {
    return Build(vector, rows, type, [&reals = As<orc::DoubleVectorBatch>(vector)](ColumnBuilder& out, size_t row) {
      out.AppendReal(reals.data[row]);
    });
  }
  if (type.Is(TypeId::kTimestamp)) {
    return Build(vector, rows, type, [&times = As<orc::TimestampVectorBatch>(vector)](ColumnBuilder& out, size_t row) {
      out.AppendInteger(Int128{times.data[row]} * kMicrosPerSecond + times.nanoseconds[row] / 1000);
    });
  }
  if (type.Is(TypeId::kDecimal) && type.precision() > kMaxNarrowPrecision) {
    return Build(vector, rows, type, [&wide = As<orc::Decimal128VectorBatch>(vector)](ColumnBuilder& out, size_t row) {
      out.AppendInteger(Int128{wide.values[row].getHighBits()} << 64 | wide.values[row].getLowBits());
    });
  }
  const auto& values =
      type.Is(TypeId::kDecimal) ? As<orc::Decimal64VectorBatch>(vector).values : As<orc::LongVectorBatch>(vector).data;
  return MakeNarrowIntegers(rows, sizeof(int64_t), Buffer::CopyOf(values.data(), rows * sizeof(int64_t)),
                            NullBytes(vector, rows));
}

void FillOrcVector(const ColumnPtr& input, const Type& type, orc::ColumnVectorBatch& vector, Columns& owners) {
  const ColumnPtr column = owners.emplace_back(Flatten(input));
  const size_t rows = column->size;
  vector.resize(rows);
  vector.numElements = rows;
  vector.hasNulls = column->may_have_nulls();
  for (size_t row = 0; row < rows; ++row) vector.notNull[row] = !column->IsNull(row);
  switch (column->storage) {
    case Storage::kInteger:
      return FillIntegers(*column, type, vector);
    case Storage::kReal:
      std::copy_n(column->data.data<double>(), rows, As<orc::DoubleVectorBatch>(vector).data.data());
      return;
    case Storage::kText: {
      auto& texts = As<orc::StringVectorBatch>(vector);
      for (size_t row = 0; row < rows; ++row) {
        texts.data[row] = const_cast<char*>(column->FlatTextAt(row).data());
        texts.length[row] = column->FlatTextAt(row).size();
      }
      return;
    }
    case Storage::kList:
      return FillList(*column, type, vector, owners);
    case Storage::kStruct:
      for (size_t i = 0; i < column->children.size(); ++i) {
        FillOrcVector(AddNulls(column->children[i], column->nulls), type.fields()[i].type,
                      *As<orc::StructVectorBatch>(vector).fields[i], owners);
      }
  }
}

}  // namespace hearth
