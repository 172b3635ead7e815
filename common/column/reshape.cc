#include "common/column/reshape.h"

#include <algorithm>
#include <numeric>

#include "common/column/selection.h"
#include "common/simd/widest.h"

namespace hearth {
namespace {

bool IsNumber(const Column& column) { return column.storage == Storage::kInteger || column.storage == Storage::kReal; }

Buffer GatherBuffer(const Buffer& values, int width, Rows rows) {
  if (!values) return {};
  Buffer result = Buffer::Allocate(rows.size() * width);
  Simd().gather(values.data(), width, rows.data(), rows.size(), result.data());
  return result;
}

// The offsets of the given rows of a text or list column once they lie end to end.
Buffer GatherOffsets(const Column& flat, Rows rows) {
  Buffer result = Buffer::Allocate((rows.size() + 1) * sizeof(Offset));
  const Offset* in = flat.offsets.data<Offset>();
  Offset* out = result.data<Offset>();
  Offset end = out[0] = 0;
  for (size_t i = 0; i < rows.size(); ++i) out[i + 1] = end += in[rows[i] + 1] - in[rows[i]];
  return result;
}

Buffer GatherCharacters(const Column& flat, Rows rows, const Offset* ends) {
  constexpr size_t kShort = 32;
  Buffer result = Buffer::Allocate(ends[rows.size()]);
  const Offset* starts = flat.offsets.data<Offset>();
  const char* in = flat.data.data<char>();
  char* out = result.data<char>();
  for (size_t i = 0; i < rows.size(); ++i) {
    // A copy of fixed length is two instructions, and the padding makes it safe.
    const size_t length = ends[i + 1] - ends[i];
    std::memcpy(out + ends[i], in + starts[rows[i]], kShort);
    if (length > kShort) std::memcpy(out + ends[i] + kShort, in + starts[rows[i]] + kShort, length - kShort);
  }
  return result;
}

ColumnPtr GatherFlat(const Column& flat, Rows rows, Buffer nulls) {
  auto result = std::make_shared<Column>();
  result->storage = flat.storage;
  result->width = flat.width;
  result->range = flat.range;
  result->size = rows.size();
  result->nulls = std::move(nulls);
  if (flat.offsets) result->offsets = GatherOffsets(flat, rows);
  if (IsNumber(flat)) {
    result->data = GatherBuffer(flat.data, flat.width, rows);
  } else if (flat.storage == Storage::kText) {
    result->data = GatherCharacters(flat, rows, result->offsets.data<Offset>());
  } else if (flat.storage == Storage::kList) {
    const Offset* ends = result->offsets.data<Offset>();
    Array<RowIndex> elements(ends[rows.size()]);
    for (size_t i = 0; i < rows.size(); ++i) {
      std::iota(elements.data() + ends[i], elements.data() + ends[i + 1], flat.offsets.data<Offset>()[rows[i]]);
    }
    result->children = {Take(flat.children[0], elements)};
  } else {
    for (const ColumnPtr& child : flat.children) result->children.push_back(Take(child, rows));
  }
  return result;
}

ColumnPtr WithCodes(const ColumnPtr& base, ColumnPtr codes, Buffer nulls) {
  auto result = std::make_shared<Column>();
  result->storage = base->storage;
  result->layout = Layout::kDictionary;
  result->size = codes->size;
  result->nulls = std::move(nulls);
  result->base = base;
  result->codes = std::move(codes);
  return result;
}

ColumnPtr RepeatNumber(const Column& constant, int width) {
  Buffer data = Buffer::Allocate(constant.size * width);
  Buffer nulls = constant.may_have_nulls() ? Buffer::Filled(constant.size, 1) : Buffer();
  if (constant.storage == Storage::kReal) {
    FillWith(data.data<double>(), constant.size, [value = constant.RealAt(0)](size_t) { return value; });
    return MakeReals(constant.size, std::move(data), std::move(nulls));
  }
  VisitWidth(width, [&]<typename T>(T) {
    FillWith(data.data<T>(), constant.size, [value = T(constant.range.min)](size_t) { return value; });
  });
  return MakeIntegers(constant.size, width, constant.range, std::move(data), std::move(nulls));
}

template <typename Function>
Batch MapColumns(const Batch& batch, size_t rows, const Function& function) {
  Batch result{.rows = rows};
  result.columns.reserve(batch.columns.size());
  for (const ColumnPtr& column : batch.columns) result.columns.push_back(function(column));
  return result;
}

}  // namespace

ColumnPtr Flatten(const ColumnPtr& column) {
  if (column->is_flat()) return column;
  if (column->is_dictionary()) {
    const ColumnPtr codes = WithWidth(column->codes, sizeof(RowIndex));
    return GatherFlat(*column->base, Rows(codes->data.data<RowIndex>(), codes->size), column->nulls);
  }
  if (IsNumber(*column)) return RepeatNumber(*column, column->storage == Storage::kReal ? 8 : column->range.Width());
  const Array<RowIndex> zeros(column->size, 0);
  return GatherFlat(*column->base, zeros, column->may_have_nulls() ? Buffer::Filled(column->size, 1) : Buffer());
}

ColumnPtr WithWidth(const ColumnPtr& column, int width) {
  if (column->is_constant()) return RepeatNumber(*column, width);
  if (column->width == width) return column;
  Buffer data = Buffer::Allocate(column->size * width);
  Simd().convert(column->data.data(), column->width, column->size, data.data(), width);
  return MakeIntegers(column->size, width, column->range, std::move(data), column->nulls);
}

ColumnPtr AddNulls(const ColumnPtr& column, const Buffer& nulls) {
  if (!nulls || (column->is_constant() && column->may_have_nulls())) return column;
  if (column->is_constant() && !IsNumber(*column)) {
    return WithCodes(column->base, MakeIntegers(column->size, 1, {}, Buffer::Filled(column->size, 0)), nulls);
  }
  auto result = std::make_shared<Column>(column->is_constant() ? *Flatten(column) : *column);
  if (column->nulls) {
    result->nulls = Buffer::Allocate(column->size);
    Simd().combine_masks(MaskOp::kOr, column->nulls.data(), nulls.data(), column->size, result->nulls.data());
  } else {
    result->nulls = nulls;
  }
  return result;
}

Buffer CombinedNulls(std::span<const ColumnPtr> columns) {
  Buffer combined;
  for (const ColumnPtr& column : columns) {
    if (!column->may_have_nulls()) continue;
    if (column->is_constant()) return Buffer::Filled(column->size, 1);
    if (!combined) {
      combined = column->nulls;
      continue;
    }
    Buffer both = Buffer::Allocate(column->size);
    Simd().combine_masks(MaskOp::kOr, combined.data(), column->nulls.data(), column->size, both.data());
    combined = std::move(both);
  }
  return combined;
}

ColumnPtr ZeroUnderNulls(const Column& column) {
  Buffer data = Buffer::Allocate(column.size * column.width);
  Simd().fill_masked(column.data.data(), column.width, column.nulls.data(), column.size, 0, data.data());
  return MakeIntegers(column.size, column.width, column.range.Union({}), std::move(data), column.nulls);
}

ColumnPtr BlankRowLike(const Column& column) {
  const Buffer zeros = Buffer::Filled(2 * sizeof(Offset), 0);
  Columns fields;
  switch (column.storage) {
    case Storage::kInteger:
      return MakeIntegers(1, 1, {}, zeros);
    case Storage::kReal:
      return MakeReals(1, zeros);
    case Storage::kText:
      return MakeText(1, zeros, zeros);
    case Storage::kList:
      return MakeList(1, zeros, Slice(column.flat().children[0], 0, 0));
    case Storage::kStruct:
      for (const ColumnPtr& child : column.flat().children) fields.push_back(BlankRowLike(*child));
  }
  return MakeStruct(1, std::move(fields));
}

ColumnPtr Take(const ColumnPtr& column, Rows rows) {
  if (column->is_constant()) return RepeatRow(column, 0, rows.size());
  Buffer nulls = GatherBuffer(column->nulls, 1, rows);
  if (column->is_dictionary()) return WithCodes(column->base, Take(column->codes, rows), std::move(nulls));
  if (IsNumber(*column) || rows.empty()) return GatherFlat(*column, rows, std::move(nulls));
  const Range range{0, static_cast<Int128>(column->size - 1)};
  return WithCodes(column,
                   MakeIntegers(rows.size(), sizeof(RowIndex), range, Buffer::CopyOf(rows.data(), rows.size_bytes())),
                   std::move(nulls));
}

Batch Take(const Batch& batch, Rows rows) {
  return MapColumns(batch, rows.size(), [&](const ColumnPtr& column) { return Take(column, rows); });
}

ColumnPtr Slice(const ColumnPtr& column, size_t begin, size_t count) {
  if (count == column->size) return column;
  auto result = std::make_shared<Column>(*column);
  result->size = count;
  if (column->nulls) result->nulls = column->nulls.Slice(begin, count);
  if (column->codes) result->codes = Slice(column->codes, begin, count);
  if (column->offsets) {
    result->offsets = column->offsets.Slice(begin * sizeof(Offset), (count + 1) * sizeof(Offset));
  } else if (column->data) {
    result->data = column->data.Slice(begin * column->width, count * column->width);
  } else {
    for (ColumnPtr& child : result->children) child = Slice(child, begin, count);
  }
  return result;
}

Batch Slice(const Batch& batch, size_t begin, size_t count) {
  return MapColumns(batch, count, [&](const ColumnPtr& column) { return Slice(column, begin, count); });
}

Batch Compact(const Batch& batch) {
  return MapColumns(batch, batch.rows, [](const ColumnPtr& column) { return Compact(column); });
}

ColumnPtr Compact(const ColumnPtr& column) {
  if (IsNumber(*column)) return column;
  if (column->is_constant()) {
    const ColumnPtr value = Compact(column->base);
    return value == column->base ? column : RepeatRow(value, 0, column->size);
  }
  if (column->is_dictionary()) {
    constexpr size_t kTrifle = 4096;
    const bool worth_keeping = column->base->size <= column->size || FlatBytes(*column->base) <= kTrifle;
    return worth_keeping && column->storage == Storage::kText &&
                   column->base->data.size() <= 2 * FlatBytes(*column->base) + kTrifle
               ? column
               : Compact(Flatten(column));
  }
  const bool is_tight = column->storage == Storage::kText && column->data.size() <= 2 * FlatBytes(*column);
  if (is_tight) return column;
  auto result = std::make_shared<Column>(*column);
  if (column->offsets) {
    const Offset* in = column->offsets.data<Offset>();
    const size_t length = in[column->size] - in[0];
    result->offsets = Buffer::Allocate((column->size + 1) * sizeof(Offset));
    std::transform(in, in + column->size + 1, result->offsets.data<Offset>(), [&](Offset end) { return end - in[0]; });
    if (column->storage == Storage::kText) {
      result->data = Buffer::CopyOf(column->data.data() + in[0], length);
    } else {
      result->children[0] = Slice(column->children[0], in[0], length);
    }
  }
  for (ColumnPtr& child : result->children) child = Compact(child);
  return result;
}

Array<RowIndex> TrueRows(const Column& condition) {
  const Selection selection = Selection::Where(condition);
  Array<RowIndex> rows;
  rows.Append(selection.rows().data(), selection.count());
  return rows;
}

size_t FlatBytes(const Column& column) {
  if (column.size == 0) return 0;
  if (IsNumber(column)) return column.size * column.width;
  if (!column.is_flat()) return FlatBytes(*column.base) / column.base->size * column.size;
  if (column.storage == Storage::kStruct) return FlatBytes(Batch{column.children});
  const size_t length = column.offsets.data<Offset>()[column.size] - column.offsets.data<Offset>()[0];
  const size_t offset_bytes = column.size * sizeof(Offset);
  if (column.storage == Storage::kText || length == 0) return offset_bytes + length;
  return offset_bytes + FlatBytes(*column.children[0]) / column.children[0]->size * length;
}

size_t FlatBytes(const Batch& batch) {
  size_t bytes = 0;
  for (const ColumnPtr& column : batch.columns) bytes += FlatBytes(*column);
  return bytes;
}

}  // namespace hearth
