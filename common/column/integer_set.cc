#include "common/column/integer_set.h"

#include <algorithm>
#include <functional>

#include "common/simd/kernels.h"

namespace hearth {

IntegerBitmap::IntegerBitmap(const Column& values) : range_(values.range), words_((range_.Span() + 1) / 64 + 1) {
  std::memset(words_.data(), 0, words_.size() * sizeof(uint64_t));
  VisitWidth(values.width, [&]<typename T>(T) {
    const T* in = values.data.data<T>();
    const uint8_t* nulls = values.nulls.data();
    const auto base = static_cast<uint64_t>(range_.min);
    uint64_t* words = words_.data();
    uint64_t first = UINT64_MAX, last = 0;
    size_t count = 0;
    for (size_t i = 0, n = values.size; i < n; ++i) {
      if (nulls && nulls[i]) continue;
      const uint64_t bit = static_cast<uint64_t>(in[i]) - base;
      count += ~words[bit / 64] >> bit % 64 & 1;
      words[bit / 64] |= uint64_t{1} << bit % 64;
      first = std::min(first, bit);
      last = std::max(last, bit);
    }
    count_ = count;
    if (count > 0) occupied_ = {range_.min + first, range_.min + last};
  });
}

bool IntegerBitmap::MayHaveAnyIn(Range range) const {
  constexpr size_t kMostWords = 4096;
  if (count_ == 0 || !range.Overlaps(occupied_)) return false;
  range = range.Intersection(occupied_);
  const size_t first = (range.min - range_.min) / 64, last = (range.max - range_.min) / 64;
  return last - first > kMostWords || std::any_of(&words_[first], &words_[last] + 1, std::identity());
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
