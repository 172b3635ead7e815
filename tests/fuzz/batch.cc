// Serialized batches, given a right checksum so that the decoder looks further, and the cache's encodings.

#include "common/base/bytes.h"
#include "common/column/builder.h"
#include "common/column/hash.h"
#include "common/encoding/batch_codec.h"
#include "common/encoding/column_encoder.h"
#include "tests/fuzz/fuzz.h"

namespace hearth {
namespace {

// A few bytes can describe a constant of any length.
bool IsSmall(const Column& column) {
  constexpr size_t kMostRows = 200;
  return column.size <= kMostRows && (!column.base || IsSmall(*column.base)) &&
         std::ranges::all_of(column.children, [&](const ColumnPtr& child) { return IsSmall(*child); });
}

void FuzzDecoder(std::string_view input) {
  std::string bytes;
  AppendBytes(HashText(input), bytes);
  const StatusOr<Batch> batch = DeserializeBatch(bytes.append(input));
  CheckNotInternal(batch.status());
  if (!batch.ok() || !std::ranges::all_of(batch->columns, [](const ColumnPtr& column) { return IsSmall(*column); })) {
    return;
  }
  const StatusOr<Batch> again = DeserializeBatch(SerializeBatch(*batch));
  CHECK_OK(again.status());
  for (size_t i = 0; i < batch->columns.size(); ++i) {
    for (size_t row = 0; row < batch->rows; ++row) {
      CHECK(batch->columns[i]->ValueAt(row) == again->columns[i]->ValueAt(row));
    }
  }
}

// Each line is a value, and an empty one NULL.
Value ValueOf(std::string_view line, const Type& type) {
  if (line.empty()) return {};
  if (type.Is(TypeId::kString)) return Value::Text(line);
  Int128 number = 0;
  std::memcpy(&number, line.data(), std::min(line.size(), sizeof(number)));
  if (type.Is(TypeId::kDecimal)) return Value::Integer(number % type.range().max);
  const auto narrow = static_cast<int64_t>(number);
  if (!type.IsReal()) return Value::Integer(narrow);
  return Value::Real(line.size() < sizeof(double) ? narrow / 100.0 : std::bit_cast<double>(narrow));
}

void FuzzEncodings(std::string_view input, const Type& type) {
  std::vector<Value> values;
  while (!input.empty()) values.push_back(ValueOf(TakeLine(input), type));
  if (values.empty()) return;
  ColumnEncoder encoder(type, /*compressed=*/true);
  ByteWriter out;
  const EncodedPtr encoded = encoder.Encode(ColumnFromValues(type, values), out);
  encoder.Finish();
  for (const size_t step : {1, 2, 17}) {
    const Buffer mask = Buffer::Allocate(values.size());
    for (size_t row = 0; row < values.size(); ++row) mask.data()[row] = row % step == 0;
    const ColumnPtr decoded = encoded->Decode({out.Finish()}, Selection::FromMask(mask, values.size()));
    for (size_t row = 0; row < values.size(); row += step) {
      CHECK(decoded->ValueAt(row / step) == values[row]) << encoded->name();
    }
  }
}

}  // namespace

void Fuzz(std::string_view input) {
  const std::string_view kind = TakeLine(input);
  if (kind.empty()) return FuzzDecoder(input);
  static const Type types[] = {TypeId::kLong, TypeId::kDouble, TypeId::kString, Type::Decimal(38, 0)};
  FuzzEncodings(input, types[static_cast<uint8_t>(kind[0]) % std::size(types)]);
}

}  // namespace hearth
