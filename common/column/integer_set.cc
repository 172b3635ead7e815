#include "common/column/integer_set.h"

#include <bit>

#include "common/simd/kernels.h"

namespace hearth {

IntegerBitmap::IntegerBitmap(const Column& values) : range_(values.range), words_((range_.Span() + 1) / 64 + 1, 0) {
  VisitWidth(values.width, [&]<typename T>(T) {
    const T* in = values.data.data<T>();
    const uint8_t* nulls = values.nulls.data();
    const auto base = static_cast<uint64_t>(range_.min);
    uint64_t* words = words_.data();
    for (size_t i = 0, n = values.size; i < n; ++i) {
      const uint64_t bit = static_cast<uint64_t>(in[i]) - base;
      words[bit / 64] |= uint64_t{!nulls || !nulls[i]} << bit % 64;
    }
  });
  size_t first = 0, last = 0;
  for (size_t i = 0; i < words_.size(); ++i) {
    if (words_[i] == 0) continue;
    if (count_ == 0) first = 64 * i + std::countr_zero(words_[i]);
    last = 64 * i + 63 - std::countl_zero(words_[i]);
    count_ += std::popcount(words_[i]);
  }
  occupied_ = {range_.min + first, range_.min + last};
}

Buffer IntegerBitmap::Contains(const ColumnPtr& column) const {
  if (count_ == occupied_.Span() + 1) return MaskInRange(*column, occupied_);
  Buffer mask = Buffer::Allocate(column->size);
  Buffer values = column->data;
  const int width = std::min<int>(column->width, sizeof(int64_t));
  if (width != column->width) {
    values = Buffer::Allocate(column->size * width);
    Simd().convert(column->data.data(), column->width, column->size, values.data(), width);
  }
  Simd().test_bits(values.data(), width, column->size, range_.min, words_.data(), range_.Span() + 1, mask.data());
  if (width != column->width) {
    Simd().combine_masks(MaskOp::kAnd, mask.data(), MaskInRange(*column, range_).data(), column->size, mask.data());
  }
  return mask;
}

Buffer MaskInRange(const Column& column, Range range, bool negate) {
  if (range.min > range.max || !range.Overlaps(column.range)) return Buffer::Filled(column.size, negate);
  Buffer mask = Buffer::Allocate(column.size);
  Simd().in_range(column.data.data(), column.width, column.size, range.Intersection(column.range), negate, mask.data());
  return mask;
}

}  // namespace hearth
