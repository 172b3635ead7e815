#pragma once

#include "common/column/column.h"

namespace hearth {

// Builds a flat column row by row. Not thread-safe.
class ColumnBuilder {
 public:
  explicit ColumnBuilder(const Type& type);

  size_t size() const { return size_; }
  void AppendNull();
  void AppendInteger(Int128 value) {
    if (wide_) {
      wide_integers_.Push(value);
    } else {
      integers_.Push(static_cast<int64_t>(value));
    }
    ++size_;
  }
  void AppendReal(double value) {
    reals_.Push(value);
    ++size_;
  }
  void AppendText(std::string_view value) {
    characters_.Append(value.data(), value.size());
    offsets_.Push(characters_.size());
    ++size_;
  }
  void Append(const Value& value);
  void AppendFrom(const Column& column, size_t row);

  // A list row is what was appended to child(0) since the last; a struct row is one value in each child.
  ColumnBuilder& child(size_t index) { return children_[index]; }
  void CloseNested();

  // Integers come out narrow. The builder is empty afterwards, and can be used again.
  ColumnPtr Finish();

 private:
  Storage storage_;
  bool wide_;
  size_t size_ = 0;
  Array<uint8_t> nulls_;  // Ends at the last NULL.
  Array<int64_t> integers_;
  Array<Int128> wide_integers_;
  Array<double> reals_;
  Array<char> characters_;
  Array<Offset> offsets_;
  std::vector<ColumnBuilder> children_;
};

ColumnPtr ColumnFromValues(const Type& type, std::span<const Value> values);
Batch BatchFromRows(const Schema& schema, std::span<const std::vector<Value>> rows);

}  // namespace hearth
