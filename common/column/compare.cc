#include "common/column/compare.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

#include <algorithm>

#include "common/column/hash.h"
#include "common/column/reshape.h"

namespace hearth {
namespace {

constexpr uint64_t kNullHash = 0x5851f42d4c957f2d;

template <typename Unsigned>
void AppendBigEndian(Unsigned value, std::string& key) {
  value = std::byteswap(value ^ Unsigned{1} << (8 * sizeof(value) - 1));
  key.append(reinterpret_cast<const char*>(&value), sizeof(value));
}

void HashFlat(const Column& column, uint64_t* out) {
  const size_t rows = column.size;
  if (column.storage == Storage::kInteger) {
    VisitWidth(column.width, [&]<typename T>(T) {
      const T* values = column.data.data<T>();
      for (size_t i = 0; i < rows; ++i) {
        // The second term is 0 for whatever fits 64 bits, so that the width makes no difference.
        const auto low = static_cast<int64_t>(values[i]);
        const auto high = static_cast<uint64_t>((static_cast<UInt128>(values[i]) - low) >> 64);
        out[i] = HashWord(low + high * kNullHash);
      }
    });
  } else if (column.storage == Storage::kReal) {
    for (size_t i = 0; i < rows; ++i) out[i] = HashWord(OrderedBits(column.data.data<double>()[i]));
  } else if (column.storage == Storage::kText) {
    for (size_t i = 0; i < rows; ++i) out[i] = HashText(column.FlatTextAt(i));
  } else {
    std::string key;
    for (size_t i = 0; i < rows; ++i) {
      key.clear();
      AppendOrderedKey(column, i, key);
      out[i] = HashText(key);
    }
  }
}

Array<uint64_t> HashColumn(const ColumnPtr& column) {
  Array<uint64_t> hashes(column->size);
  if (column->is_flat() || column->base->size > column->size) {
    HashFlat(*Flatten(column), hashes.data());
  } else {
    const Array<uint64_t> entries = HashColumn(column->base);
    for (size_t i = 0; i < column->size; ++i) hashes[i] = entries[column->FlatRow(i)];
  }
  if (const uint8_t* nulls = column->nulls.data()) {
    for (size_t i = 0; i < column->size; ++i) hashes[i] = nulls[i] ? kNullHash : hashes[i];
  }
  return hashes;
}

}  // namespace

uint64_t HashText(std::string_view text) { return XXH3_64bits(text.data(), text.size()); }

int CompareRows(const Column& a, size_t a_row, const Column& b, size_t b_row) {
  const bool a_null = a.IsNull(a_row), b_null = b.IsNull(b_row);
  if (a_null || b_null) return b_null - a_null;
  if (a.storage == Storage::kInteger) {
    const Int128 x = a.IntegerAt(a_row), y = b.IntegerAt(b_row);
    return (x > y) - (x < y);
  }
  if (a.storage == Storage::kReal) return CompareReals(a.RealAt(a_row), b.RealAt(b_row));
  if (a.storage == Storage::kText) return a.TextAt(a_row).compare(b.TextAt(b_row));
  const Column &left = a.flat(), &right = b.flat();
  a_row = a.FlatRow(a_row);
  b_row = b.FlatRow(b_row);
  if (a.storage == Storage::kStruct) {
    for (size_t i = 0; i < left.children.size(); ++i) {
      if (const int order = CompareRows(*left.children[i], a_row, *right.children[i], b_row)) return order;
    }
    return 0;
  }
  const Offset *x = left.offsets.data<Offset>() + a_row, *y = right.offsets.data<Offset>() + b_row;
  const size_t x_length = x[1] - x[0], y_length = y[1] - y[0];
  for (size_t i = 0; i < std::min(x_length, y_length); ++i) {
    if (const int order = CompareRows(*left.children[0], x[0] + i, *right.children[0], y[0] + i)) return order;
  }
  return (x_length > y_length) - (x_length < y_length);
}

void AppendOrderedKey(const Column& column, size_t row, std::string& key) {
  // A zero byte ends text and lists, so it sorts before both markers.
  constexpr char kNull = 1, kPresent = 2;
  key += column.IsNull(row) ? kNull : kPresent;
  if (column.IsNull(row)) return;
  const Column& flat = column.flat();
  row = column.FlatRow(row);
  switch (column.storage) {
    case Storage::kInteger:
      return AppendBigEndian<UInt128>(flat.IntegerAt(row), key);
    case Storage::kReal:
      return AppendBigEndian<uint64_t>(OrderedBits(flat.RealAt(row)), key);
    case Storage::kText:
      for (const char byte : flat.FlatTextAt(row)) {
        key += byte;
        if (byte == 0) key += '\xff';
      }
      key.append(2, '\0');
      return;
    case Storage::kList:
      for (Offset i = flat.offsets.data<Offset>()[row]; i < flat.offsets.data<Offset>()[row + 1]; ++i) {
        AppendOrderedKey(*flat.children[0], i, key);
      }
      key += '\0';
      return;
    case Storage::kStruct:
      for (const ColumnPtr& child : flat.children) AppendOrderedKey(*child, row, key);
  }
}

Array<uint64_t> HashRows(std::span<const ColumnPtr> columns, size_t rows) {
  if (columns.empty()) return {rows, 0};
  Array<uint64_t> hashes = HashColumn(columns[0]);
  for (const ColumnPtr& column : columns.subspan(1)) {
    const Array<uint64_t> next = HashColumn(column);
    for (size_t i = 0; i < rows; ++i) hashes[i] = CombineHashes(hashes[i], next[i]);
  }
  return hashes;
}

}  // namespace hearth
