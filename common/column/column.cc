#include "common/column/column.h"

#include "common/column/builder.h"
#include "common/column/reshape.h"
#include "common/simd/kernels.h"

namespace hearth {
namespace {

std::shared_ptr<Column> NewColumn(Storage storage, size_t size, Buffer nulls) {
  auto column = std::make_shared<Column>();
  column->storage = storage;
  column->size = size;
  column->nulls = std::move(nulls);
  return column;
}

// A copy of `data` in which NULL rows repeat a real value, so that they do not widen the range.
Buffer FillNullSlots(size_t size, int width, const Buffer& data, const uint8_t* nulls) {
  Buffer filled = Buffer::Allocate(size * width);
  const auto* first = static_cast<const uint8_t*>(std::memchr(nulls, 0, size));
  const Int128 filler =
      first ? VisitWidth(width, [&]<typename T>(T) -> Int128 { return data.data<T>()[first - nulls]; }) : 0;
  Simd().fill_masked(data.data(), width, nulls, size, filler, filled.data());
  return filled;
}

}  // namespace

Value Column::ValueAt(size_t row) const {
  if (IsNull(row)) return {};
  if (!is_flat()) return base->ValueAt(FlatRow(row));
  std::vector<Value> items;
  switch (storage) {
    case Storage::kInteger:
      return Value::Integer(IntegerAt(row));
    case Storage::kReal:
      return Value::Real(RealAt(row));
    case Storage::kText:
      return Value::Text(FlatTextAt(row));
    case Storage::kList:
      for (Offset i = offsets.data<Offset>()[row]; i < offsets.data<Offset>()[row + 1]; ++i) {
        items.push_back(children[0]->ValueAt(i));
      }
      break;
    case Storage::kStruct:
      for (const ColumnPtr& child : children) items.push_back(child->ValueAt(row));
      break;
  }
  return Value::List(std::move(items));
}

ColumnPtr MakeIntegers(size_t size, int width, Range range, Buffer data, Buffer nulls) {
  auto column = NewColumn(Storage::kInteger, size, std::move(nulls));
  column->width = width;
  column->range = range;
  column->data = std::move(data);
  return column;
}

ColumnPtr MakeNarrowIntegers(size_t size, int width, Buffer data, Buffer nulls) {
  if (nulls && std::memchr(nulls.data(), 1, size) == nullptr) nulls = {};
  if (nulls) data = FillNullSlots(size, width, data, nulls.data());
  const Range range = size > 0 ? Simd().min_max(data.data(), width, size) : Range{};
  return WithWidth(MakeIntegers(size, width, range, std::move(data), std::move(nulls)), range.Width());
}

ColumnPtr MakeBooleans(size_t size, Buffer data, Buffer nulls) {
  return MakeIntegers(size, 1, {0, 1}, std::move(data), std::move(nulls));
}

ColumnPtr MakeReals(size_t size, Buffer data, Buffer nulls) {
  auto column = NewColumn(Storage::kReal, size, std::move(nulls));
  column->width = sizeof(double);
  column->data = std::move(data);
  return column;
}

ColumnPtr MakeText(size_t size, Buffer offsets, Buffer characters, Buffer nulls) {
  auto column = NewColumn(Storage::kText, size, std::move(nulls));
  column->offsets = std::move(offsets);
  column->data = std::move(characters);
  return column;
}

ColumnPtr MakeList(size_t size, Buffer offsets, ColumnPtr elements, Buffer nulls) {
  auto column = NewColumn(Storage::kList, size, std::move(nulls));
  column->offsets = std::move(offsets);
  column->children = {std::move(elements)};
  return column;
}

ColumnPtr MakeStruct(size_t size, Columns fields, Buffer nulls) {
  auto column = NewColumn(Storage::kStruct, size, std::move(nulls));
  column->children = std::move(fields);
  return column;
}

ColumnPtr MakeDictionary(const ColumnPtr& base, const ColumnPtr& codes) {
  if (base->size == 0) return AddNulls(RepeatRow(BlankRowLike(*base), 0, codes->size), Buffer::Filled(codes->size, 1));
  if (codes->is_constant()) {
    const ColumnPtr repeated = RepeatRow(base, codes->IsNull(0) ? 0 : codes->Int64At(0), codes->size);
    return codes->IsNull(0) ? AddNulls(repeated, Buffer::Filled(codes->size, 1)) : repeated;
  }
  const Range valid{0, static_cast<Int128>(base->size - 1)};
  const bool is_number = base->storage == Storage::kInteger || base->storage == Storage::kReal;
  const ColumnPtr safe = codes->nulls && !valid.Contains(codes->range) ? ZeroUnderNulls(*codes) : codes;
  if (is_number || !base->is_flat() || base->nulls) {
    const ColumnPtr rows = WithWidth(safe, sizeof(RowIndex));
    return AddNulls(Take(base, Rows(rows->data.data<RowIndex>(), rows->size)), codes->nulls);
  }
  auto column = NewColumn(base->storage, codes->size, codes->nulls);
  column->layout = Layout::kDictionary;
  column->base = base;
  column->codes = !safe->nulls && valid.Contains(safe->range)
                      ? safe
                      : MakeIntegers(safe->size, safe->width, valid.Intersection(safe->range), safe->data);
  return column;
}

ColumnPtr MakeConstant(const Type& type, const Value& value, size_t size) {
  return RepeatRow(ColumnFromValues(type, {&value, 1}), 0, size);
}

ColumnPtr RepeatRow(const ColumnPtr& column, size_t row, size_t size) {
  auto constant = NewColumn(column->storage, size, {});
  constant->layout = Layout::kConstant;
  if (column->is_constant()) {
    constant->base = column->base;
  } else {
    auto single = std::make_shared<Column>(*Flatten(Slice(column, row, 1)));
    if (!single->IsNull(0)) single->nulls = {};
    if (single->storage == Storage::kInteger) single->range = {single->IntegerAt(0), single->IntegerAt(0)};
    constant->base = std::move(single);
  }
  constant->range = constant->base->range;
  constant->width = constant->base->width;
  return constant;
}

}  // namespace hearth
