#pragma once

#include <memory>
#include <span>
#include <string_view>
#include <vector>

#include "common/memory/buffer.h"
#include "common/types/type.h"
#include "common/types/value.h"

namespace hearth {

enum class Layout : uint8_t {
  kFlat,
  kConstant,    // Every row is the one row of `base`.
  kDictionary,  // Row i is row codes[i] of `base`. Never used for integers or reals.
};

struct Column;
using ColumnPtr = std::shared_ptr<const Column>;
using Columns = std::vector<ColumnPtr>;
using RowIndex = uint32_t;
using Rows = std::span<const RowIndex>;
using Offset = uint64_t;

// Some rows of one column, without their SQL type. Immutable, so threads may share it. Made by the functions below.
// The slot of a NULL row holds a readable value of no meaning: an integer within `range`, a valid code.
struct Column {
  Storage storage = Storage::kInteger;
  Layout layout = Layout::kFlat;
  uint8_t width = 0;  // Bytes in each flat integer. At least range.Width().
  size_t size = 0;
  Range range;       // Bounds the integers, flat or constant.
  Buffer nulls;      // A byte for each row, 1 for NULL; absent if none is. A constant keeps its own in `base`.
  Buffer data;       // Flat integers, doubles or characters.
  Buffer offsets;    // Flat text and lists: size + 1 Offsets into `data` or children[0]. The first need not be 0.
  Columns children;  // A flat list's elements, or a flat struct's fields, in any layout.
  ColumnPtr base;    // Flat. Its entries may repeat or go unused, and its address is the dictionary's identity.
  ColumnPtr codes;   // Flat integers without NULLs.

  bool is_flat() const { return layout == Layout::kFlat; }
  bool is_constant() const { return layout == Layout::kConstant; }
  bool is_dictionary() const { return layout == Layout::kDictionary; }
  bool may_have_nulls() const { return static_cast<bool>(is_constant() ? base->nulls : nulls); }

  // These work in every layout. Hot loops flatten first and read the buffers.
  bool IsNull(size_t row) const { return is_constant() ? base->IsNull(0) : nulls && nulls.data()[row]; }
  Int128 IntegerAt(size_t row) const {
    if (is_constant()) return range.min;
    return VisitWidth(width, [&]<typename T>(T) -> Int128 { return data.data<T>()[row]; });
  }
  int64_t Int64At(size_t row) const { return static_cast<int64_t>(IntegerAt(row)); }
  double RealAt(size_t row) const { return is_constant() ? base->data.data<double>()[0] : data.data<double>()[row]; }
  std::string_view TextAt(size_t row) const { return flat().FlatTextAt(FlatRow(row)); }
  Value ValueAt(size_t row) const;

  // Row `row` of this column is row FlatRow(row) of flat(), unless it is NULL.
  const Column& flat() const { return is_flat() ? *this : *base; }
  size_t FlatRow(size_t row) const { return is_flat() ? row : is_constant() ? 0 : codes->Int64At(row); }
  std::string_view FlatTextAt(size_t row) const {
    const Offset* ends = offsets.data<Offset>();
    return {data.data<char>() + ends[row], ends[row + 1] - ends[row]};
  }
};

// Flat integers of `width` bytes, all within `range`.
ColumnPtr MakeIntegers(size_t size, int width, Range range, Buffer data, Buffer nulls = {});
// Finds the range of the values that are not NULL, and stores them at the narrowest width.
ColumnPtr MakeNarrowIntegers(size_t size, int width, Buffer data, Buffer nulls = {});
// Bytes that are 0 or 1.
ColumnPtr MakeBooleans(size_t size, Buffer data, Buffer nulls = {});
ColumnPtr MakeReals(size_t size, Buffer data, Buffer nulls = {});
ColumnPtr MakeText(size_t size, Buffer offsets, Buffer characters, Buffer nulls = {});
ColumnPtr MakeList(size_t size, Buffer offsets, ColumnPtr elements, Buffer nulls = {});
ColumnPtr MakeStruct(size_t size, Columns fields, Buffer nulls = {});
// Row i is row codes[i] of `base`, and NULL if either is. Both may have any storage and layout that fits; numbers
// are gathered into a flat column.
ColumnPtr MakeDictionary(const ColumnPtr& base, const ColumnPtr& codes);
ColumnPtr MakeConstant(const Type& type, const Value& value, size_t size);
// Row `row` of `column`, `size` times.
ColumnPtr RepeatRow(const ColumnPtr& column, size_t row, size_t size);

// Rows of several columns. It may have rows and no columns.
struct Batch {
  Columns columns;
  size_t rows = 0;
};

// Operators aim at batches of this many rows, and accept any number.
inline constexpr size_t kBatchRows = 8192;

}  // namespace hearth
