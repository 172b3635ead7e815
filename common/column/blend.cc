#include "common/column/blend.h"

#include "common/column/reshape.h"
#include "common/simd/widest.h"

namespace hearth {
namespace {

Buffer BlendBuffers(const Selection& selection, const Buffer& inside, const Buffer& outside, int width) {
  Buffer result = Buffer::Allocate(selection.total() * width);
  VisitWidth(width, [&]<typename T>(T) {
    const uint8_t* mask = selection.mask().data();
    const T *a = inside.data<T>(), *b = outside.data<T>();
    FillWith(result.data<T>(), selection.total(), [=](size_t i) { return b[i] ^ ((a[i] ^ b[i]) & -T(mask[i])); });
  });
  return result;
}

bool IsAllNull(const Column& column) { return column.is_constant() && column.may_have_nulls(); }

}  // namespace

ColumnPtr Blend(const Selection& selection, const ColumnPtr& inside, const ColumnPtr& outside) {
  if (selection.all() || selection.count() == 0) return selection.all() ? inside : outside;
  if (IsAllNull(*inside)) return AddNulls(outside, selection.mask());
  if (IsAllNull(*outside)) return AddNulls(inside, selection.Complement().mask());
  const size_t rows = selection.total();
  Buffer nulls;
  if (inside->nulls || outside->nulls) {
    const Buffer none = Buffer::Filled(rows, 0);
    nulls = BlendBuffers(selection, inside->nulls ? inside->nulls : none, outside->nulls ? outside->nulls : none, 1);
    if (!std::memchr(nulls.data(), 1, rows)) nulls = {};
  }
  if (inside->storage == Storage::kReal)
    return MakeReals(rows, BlendBuffers(selection, Flatten(inside)->data, Flatten(outside)->data, sizeof(double)),
                     nulls);
  const Range range = inside->range.Union(outside->range);
  const int width = range.Width();
  return MakeIntegers(rows, width, range,
                      BlendBuffers(selection, WithWidth(inside, width)->data, WithWidth(outside, width)->data, width),
                      nulls);
}

}  // namespace hearth
