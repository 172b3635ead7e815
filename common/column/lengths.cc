#include "common/column/lengths.h"

#include "common/column/reshape.h"

namespace hearth {

ColumnPtr LengthsOf(const Column& column) {
  Array<Offset> lengths(column.size);
  const Offset* ends = column.offsets.data<Offset>();
  for (size_t i = 0; i < column.size; ++i) lengths[i] = ends[i + 1] - ends[i];
  return MakeNarrowIntegers(column.size, sizeof(Offset), lengths.Release());
}

Buffer OffsetsFromLengths(const ColumnPtr& lengths) {
  const ColumnPtr flat = Flatten(lengths);
  Buffer offsets = Buffer::Allocate((flat->size + 1) * sizeof(Offset));
  VisitWidth(flat->width, [&]<typename T>(T) {
    const T* in = flat->data.data<T>();
    Offset* out = offsets.data<Offset>();
    Offset end = out[0] = 0;
    for (size_t i = 0, n = flat->size; i < n; ++i) out[i + 1] = end += in[i];
  });
  return offsets;
}

}  // namespace hearth
