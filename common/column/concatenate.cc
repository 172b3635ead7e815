#include <algorithm>
#include <limits>
#include <stdexcept>

#include "common/column/reshape.h"
#include "common/simd/kernels.h"

namespace hearth {
namespace {

using Parts = std::span<const ColumnPtr>;

Buffer ConcatenateNulls(Parts parts, size_t size) {
  if (std::ranges::none_of(parts, &Column::may_have_nulls)) return {};
  Buffer nulls = Buffer::Allocate(size);
  uint8_t* out = nulls.data();
  for (const ColumnPtr& part : parts) {
    if (part->nulls) {
      std::memcpy(out, part->nulls.data(), part->size);
    } else {
      std::memset(out, part->may_have_nulls(), part->size);
    }
    out += part->size;
  }
  return nulls;
}

ColumnPtr ConcatenateNumbers(Parts parts, size_t size, Buffer nulls) {
  const auto all_null = [](const ColumnPtr& part) { return part->is_constant() && part->may_have_nulls(); };
  const auto first_with_values = std::ranges::find_if_not(parts, all_null);
  Range range = first_with_values == parts.end() ? Range{} : (*first_with_values)->range;
  for (const ColumnPtr& part : parts) {
    if (!all_null(part)) range = range.Union(part->range);
  }
  const bool real = parts[0]->storage == Storage::kReal;
  const int width = real ? sizeof(double) : range.Width();
  Buffer data = Buffer::Allocate(size * width);
  uint8_t* out = data.data();
  for (const ColumnPtr& part : parts) {
    if (all_null(part)) {
      VisitWidth(width, [&]<typename T>(T) { std::fill_n(reinterpret_cast<T*>(out), part->size, T(range.min)); });
    } else {
      const ColumnPtr flat = Flatten(part);
      Simd().convert(flat->data.data(), flat->width, flat->size, out, width);
    }
    out += part->size * width;
  }
  if (real) return MakeReals(size, std::move(data), std::move(nulls));
  return MakeIntegers(size, width, range, std::move(data), std::move(nulls));
}

// Keeps the dictionaries, one after the other, if that is smaller than spelling out the rows. Null otherwise.
ColumnPtr ConcatenateDictionaries(Parts parts, size_t size) {
  Columns bases;
  size_t entries = 0;
  for (const ColumnPtr& part : parts) {
    const ColumnPtr& base = part->is_flat() ? part : part->base;
    if (!bases.empty() && bases.back() == base && !part->is_flat()) continue;
    bases.push_back(base);
    entries += base->size;
  }
  const bool one_dictionary = bases.size() == 1 && parts[0]->is_dictionary();
  if (!one_dictionary && entries > size / 2) return nullptr;
  Array<RowIndex> codes(size);
  RowIndex* out = codes.data();
  size_t current = 0, first_code = 0;
  for (size_t i = 0; i < parts.size(); out += parts[i++]->size) {
    const Column& part = *parts[i];
    if (i > 0 && (part.is_flat() || part.base != bases[current])) first_code += bases[current++]->size;
    if (part.is_dictionary()) {
      Simd().pack_key(part.codes->data.data(), part.codes->width, part.size, -first_code, 0, true, out,
                      sizeof(RowIndex));
    } else {
      for (size_t row = 0; row < part.size; ++row) out[row] = first_code + part.FlatRow(row);
    }
  }
  const Range range{0, static_cast<Int128>(entries - 1)};
  return MakeDictionary(Flatten(Concatenate(bases)),
                        WithWidth(MakeIntegers(size, sizeof(RowIndex), range, codes.Release()), range.Width()));
}

ColumnPtr ConcatenateSequences(Parts flat, size_t size, Buffer nulls) {
  Buffer offsets = Buffer::Allocate((size + 1) * sizeof(Offset));
  Offset* out = offsets.data<Offset>();
  *out = 0;
  for (const ColumnPtr& part : flat) {
    const Offset* in = part->offsets.data<Offset>();
    const Offset shift = *out - in[0];
    for (size_t row = 1; row <= part->size; ++row) *++out = in[row] + shift;
  }
  const bool is_text = flat[0]->storage == Storage::kText;
  Array<char> characters;
  Columns elements;
  if (is_text) characters.Reserve(*out);
  for (const ColumnPtr& part : flat) {
    const Offset begin = part->offsets.data<Offset>()[0], end = part->offsets.data<Offset>()[part->size];
    if (is_text) {
      characters.Append(part->data.data<char>() + begin, end - begin);
    } else {
      elements.push_back(Slice(part->children[0], begin, end - begin));
    }
  }
  if (is_text) return MakeText(size, std::move(offsets), characters.Release(), std::move(nulls));
  return MakeList(size, std::move(offsets), Concatenate(elements), std::move(nulls));
}

}  // namespace

ColumnPtr Concatenate(Parts all) {
  Columns parts;
  size_t size = 0;
  for (const ColumnPtr& part : all) {
    if (part->size > 0) parts.push_back(part);
    size += part->size;
  }
  if (parts.size() <= 1) return parts.empty() ? all[0] : parts[0];
  if (size > std::numeric_limits<int32_t>::max()) throw std::length_error("A column cannot hold over 2^31 rows.");
  const auto repeats_first = [&](const ColumnPtr& part) { return part->is_constant() && part->base == parts[0]->base; };
  if (std::ranges::all_of(parts, repeats_first)) return RepeatRow(parts[0], 0, size);
  Buffer nulls = ConcatenateNulls(parts, size);
  const Storage storage = parts[0]->storage;
  if (storage == Storage::kInteger || storage == Storage::kReal)
    return ConcatenateNumbers(parts, size, std::move(nulls));
  if (const ColumnPtr shared = ConcatenateDictionaries(parts, size)) return AddNulls(shared, nulls);
  for (ColumnPtr& part : parts) part = Flatten(part);
  if (storage != Storage::kStruct) return ConcatenateSequences(parts, size, std::move(nulls));
  std::vector<Batch> fields;
  for (const ColumnPtr& part : parts) fields.push_back({part->children, part->size});
  return MakeStruct(size, Concatenate(fields).columns, std::move(nulls));
}

Batch Concatenate(std::span<const Batch> parts) {
  Batch result;
  for (const Batch& part : parts) result.rows += part.rows;
  Columns pieces(parts.size());
  for (size_t column = 0; column < parts[0].columns.size(); ++column) {
    for (size_t i = 0; i < parts.size(); ++i) pieces[i] = parts[i].columns[column];
    result.columns.push_back(Concatenate(pieces));
  }
  return result;
}

}  // namespace hearth
