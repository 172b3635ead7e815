#include "common/column/ordered.h"

#include "common/column/builder.h"
#include "common/column/compare.h"
#include "common/column/hash.h"
#include "common/column/reshape.h"
#include "common/simd/widest.h"

namespace hearth {

ColumnPtr OrderedIntegers(const ColumnPtr& numbers) {
  if (numbers->storage == Storage::kInteger) return WithWidth(numbers, sizeof(int64_t));
  const ColumnPtr flat = Flatten(numbers);
  const double* in = flat->data.data<double>();
  Buffer bits = Buffer::Allocate(flat->size * sizeof(int64_t));
  FillWith(bits.data<int64_t>(), flat->size, [in](size_t row) { return OrderedBits(in[row]); });
  return MakeIntegers(flat->size, sizeof(int64_t), {INT64_MIN, INT64_MAX}, std::move(bits), flat->nulls);
}

Buffer OrderedIntegersOr(const ColumnPtr& numbers, int64_t for_null) {
  const ColumnPtr words = OrderedIntegers(numbers);
  if (!words->nulls) return words->data;
  Buffer filled = Buffer::Allocate(words->size * sizeof(int64_t));
  Simd().fill_masked(words->data.data(), sizeof(int64_t), words->nulls.data(), words->size, for_null, filled.data());
  return filled;
}

ColumnPtr OrderedText(const ColumnPtr& column) {
  if (column->storage == Storage::kText) return Flatten(column);
  ColumnBuilder out(TypeId::kBinary);
  std::string key;
  for (size_t row = 0; row < column->size; ++row) {
    key.clear();
    AppendOrderedKey(*column, row, key);
    column->IsNull(row) ? out.AppendNull() : out.AppendText(key);
  }
  return out.Finish();
}

}  // namespace hearth
