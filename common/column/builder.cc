#include "common/column/builder.h"

#include <utility>

namespace hearth {

ColumnBuilder::ColumnBuilder(const Type& type)
    : storage_(type.storage()), wide_(storage_ == Storage::kInteger && !type.range().FitsIn<int64_t>()) {
  if (storage_ == Storage::kText || storage_ == Storage::kList) offsets_.Push(0);
  if (storage_ == Storage::kList) children_.emplace_back(type.element());
  if (storage_ == Storage::kStruct) {
    for (const Field& field : type.fields()) children_.emplace_back(field.type);
  }
}

void ColumnBuilder::AppendNull() {
  nulls_.Resize(size_, 0);
  nulls_.Push(1);
  switch (storage_) {
    case Storage::kInteger:
      return AppendInteger(0);
    case Storage::kReal:
      return AppendReal(0);
    case Storage::kText:
      return AppendText({});
    case Storage::kStruct:
      for (ColumnBuilder& child : children_) child.AppendNull();
      [[fallthrough]];
    case Storage::kList:
      return CloseNested();
  }
}

void ColumnBuilder::Append(const Value& value) {
  if (value.is_null()) return AppendNull();
  switch (storage_) {
    case Storage::kInteger:
      return AppendInteger(value.integer());
    case Storage::kReal:
      return AppendReal(value.real());
    case Storage::kText:
      return AppendText(value.text());
    case Storage::kList:
    case Storage::kStruct:
      for (size_t i = 0; i < value.items().size(); ++i) {
        children_[storage_ == Storage::kList ? 0 : i].Append(value.items()[i]);
      }
      return CloseNested();
  }
}

void ColumnBuilder::AppendFrom(const Column& column, size_t row) {
  if (column.IsNull(row)) return AppendNull();
  const Column& flat = column.flat();
  row = column.FlatRow(row);
  switch (storage_) {
    case Storage::kInteger:
      return AppendInteger(flat.IntegerAt(row));
    case Storage::kReal:
      return AppendReal(flat.RealAt(row));
    case Storage::kText:
      return AppendText(flat.FlatTextAt(row));
    case Storage::kList:
      for (Offset i = flat.offsets.data<Offset>()[row]; i < flat.offsets.data<Offset>()[row + 1]; ++i) {
        children_[0].AppendFrom(*flat.children[0], i);
      }
      return CloseNested();
    case Storage::kStruct:
      for (size_t i = 0; i < children_.size(); ++i) children_[i].AppendFrom(*flat.children[i], row);
      return CloseNested();
  }
}

void ColumnBuilder::CloseNested() {
  if (storage_ == Storage::kList) offsets_.Push(children_[0].size());
  ++size_;
}

ColumnPtr ColumnBuilder::Finish() {
  const size_t size = std::exchange(size_, 0);
  Buffer nulls, offsets;
  if (!nulls_.empty()) {
    nulls_.Resize(size, 0);
    nulls = nulls_.Release();
  }
  if (!offsets_.empty()) {
    offsets = offsets_.Release();
    offsets_.Push(0);
  }
  switch (storage_) {
    case Storage::kInteger:
      return MakeNarrowIntegers(size, wide_ ? 16 : 8, wide_ ? wide_integers_.Release() : integers_.Release(), nulls);
    case Storage::kReal:
      return MakeReals(size, reals_.Release(), nulls);
    case Storage::kText:
      return MakeText(size, offsets, characters_.Release(), nulls);
    case Storage::kList:
      return MakeList(size, offsets, children_[0].Finish(), nulls);
    case Storage::kStruct:
      break;
  }
  Columns fields;
  for (ColumnBuilder& child : children_) fields.push_back(child.Finish());
  return MakeStruct(size, std::move(fields), nulls);
}

ColumnPtr ColumnFromValues(const Type& type, std::span<const Value> values) {
  ColumnBuilder builder(type);
  for (const Value& value : values) builder.Append(value);
  return builder.Finish();
}

Batch BatchFromRows(const Schema& schema, std::span<const std::vector<Value>> rows) {
  Batch batch{.rows = rows.size()};
  for (size_t i = 0; i < schema.size(); ++i) {
    ColumnBuilder builder(schema[i].type);
    for (const std::vector<Value>& row : rows) builder.Append(row[i]);
    batch.columns.push_back(builder.Finish());
  }
  return batch;
}

}  // namespace hearth
