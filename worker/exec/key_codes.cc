#include "worker/exec/key_codes.h"

#include "common/column/builder.h"
#include "common/column/compare.h"
#include "common/column/ordered.h"
#include "common/column/reshape.h"
#include "common/simd/widest.h"

namespace hearth {
namespace {

// Turns kNotFound into -1.
ColumnPtr AsCodes(Array<RowIndex> numbers, Buffer nulls = {}) {
  const size_t size = numbers.size();
  return MakeNarrowIntegers(size, sizeof(RowIndex), numbers.Release(), std::move(nulls));
}

// A word for each row, which is the same for equal values in any layout and width.
Buffer WordsOf(const ColumnPtr& column) {
  constexpr int64_t kForNull = 0x5851f42d4c957f2d;
  if (column->storage >= Storage::kText) return HashRows({&column, 1}, column->size).Release();
  if (HasOrderedIntegers(*column)) return OrderedIntegersOr(column, kForNull);
  const ColumnPtr wide = Flatten(column);
  Buffer low = Buffer::Allocate(wide->size * sizeof(int64_t));
  Simd().convert(wide->data.data(), wide->width, wide->size, low.data(), sizeof(int64_t));
  return OrderedIntegersOr(MakeNarrowIntegers(wide->size, sizeof(int64_t), std::move(low), wide->nulls), kForNull);
}

}  // namespace

KeyCodes::KeyCodes(const Batch& sample, size_t keys, size_t most_bytes) : keys_(keys) {
  constexpr size_t kEntriesForEachRow = 4, kCopies = 4;
  for (size_t key = 0; key < keys; ++key) {
    const Column& column = *sample.columns[key];
    if (column.storage != Storage::kText || !column.is_dictionary()) continue;
    const size_t bytes = kCopies * FlatBytes(*column.base);
    if (column.base->size > kEntriesForEachRow * sample.rows || bytes > most_bytes) continue;
    most_bytes -= bytes;
    Coded& coded = coded_.emplace_back(key, column.base);
    Array<RowIndex> codes(column.base->size);
    coded.table.Insert(*column.base, codes.data());
    coded.codes = AsCodes(std::move(codes));
    coded.texts = coded.table.ToColumn();
    nothing_ = RepeatRow(BlankRowLike(column), 0, 1);
  }
}

Batch KeyCodes::Encode(Batch batch) const {
  Columns spares;
  for (const Coded& coded : coded_) {
    ColumnPtr& key = batch.columns[coded.key];
    ColumnPtr& spare = spares.emplace_back(RepeatRow(nothing_, 0, batch.rows));
    if (key->is_dictionary() && key->base == coded.dictionary) {
      key = AddNulls(MakeDictionary(coded.codes, key->codes), key->nulls);
      continue;
    }
    const ColumnPtr text = Flatten(key);
    Array<RowIndex> codes(batch.rows);
    coded.table.Find(*text, codes.data());
    key = AsCodes(std::move(codes), text->nulls);
    if (key->range.min >= 0) continue;
    ColumnBuilder rest(TypeId::kBinary);
    for (size_t row = 0; row < batch.rows; ++row)
      rest.AppendText(key->IsNull(row) || key->Int64At(row) >= 0 ? "" : text->FlatTextAt(row));
    spare = rest.Finish();
  }
  batch.columns.insert_range(batch.columns.begin() + keys_, spares);
  return batch;
}

Batch KeyCodes::Decode(Batch batch) const {
  for (size_t i = 0; i < coded_.size(); ++i) {
    ColumnPtr& key = batch.columns[coded_[i].key];
    if (key->range.min >= 0) {
      key = MakeDictionary(coded_[i].texts, Flatten(key));
      continue;
    }
    const Column &texts = *coded_[i].texts, &spare = *batch.columns[keys_ + i];
    ColumnBuilder out(TypeId::kBinary);
    for (size_t row = 0; row < batch.rows; ++row) {
      const int64_t code = key->Int64At(row);
      key->IsNull(row) ? out.AppendNull() : out.AppendText(code < 0 ? spare.TextAt(row) : texts.FlatTextAt(code));
    }
    key = out.Finish();
  }
  batch.columns.erase(batch.columns.begin() + keys_, batch.columns.begin() + keys());
  return batch;
}

Array<uint64_t> KeyCodes::Hash(const Batch& encoded) const {
  Array<uint64_t> hashes(encoded.rows, 0);
  uint64_t* out = hashes.data();
  const auto mix = [](uint64_t word) { return (word ^ word >> 29) * 0xbf58476d1ce4e5b9; };
  for (const ColumnPtr& key : std::span(encoded.columns).first(keys_)) {
    const Buffer words = WordsOf(key);
    FillWith(out, encoded.rows, [=, in = words.data<uint64_t>()](size_t row) { return mix(mix(out[row] + in[row])); });
  }
  // An empty spare key adds nothing, so that batches in which all are empty need no look at it.
  for (const ColumnPtr& spare : std::span(encoded.columns).subspan(keys_, coded_.size())) {
    if (spare->is_constant()) continue;
    const Buffer words = WordsOf(spare);
    for (size_t row = 0; row < encoded.rows; ++row)
      out[row] += spare->TextAt(row).empty() ? 0 : words.data<uint64_t>()[row];
  }
  return hashes;
}

}  // namespace hearth
