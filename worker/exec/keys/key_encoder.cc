#include "worker/exec/keys/key_encoder.h"

#include <algorithm>
#include <functional>

#include "common/column/builder.h"
#include "common/column/compare.h"
#include "common/column/ordered.h"
#include "common/column/reshape.h"
#include "common/simd/kernels.h"

namespace hearth {
namespace {

// Writes the number of each row of a flat text column, and returns the range of such numbers.
using Numberer = std::function<Range(const Column& text, RowIndex* ids)>;

ColumnPtr NestedAsText(const Column& column) {
  ColumnBuilder text(TypeId::kBinary);
  std::string key;
  for (size_t row = 0; row < column.size; ++row) {
    key.clear();
    AppendOrderedKey(column, row, key);
    text.AppendText(key);
  }
  return text.Finish();
}

ColumnPtr NumberRows(const ColumnPtr& column, const Numberer& number) {
  const ColumnPtr text = column->storage == Storage::kText ? Flatten(column) : NestedAsText(*column);
  Array<RowIndex> ids(text->size);
  const Range range = number(*text, ids.data());
  return MakeIntegers(text->size, sizeof(RowIndex), range, ids.Release());
}

// Looks up only the entries that these rows use and that have not been met.
ColumnPtr NumberUsedEntries(const Column& column, DictionaryIds& memo, const Numberer& number) {
  constexpr RowIndex kUnknown = kNotFound - 1;
  memo.ids.Resize(memo.base->size, kUnknown);
  const ColumnPtr wide_codes = WithWidth(column.codes, sizeof(RowIndex));
  const Rows codes(wide_codes->data.data<RowIndex>(), column.size);
  Array<RowIndex> fresh, ids(codes.size());
  for (const RowIndex code : codes) {
    if (memo.ids[code] != kUnknown) continue;
    memo.ids[code] = kNotFound;
    fresh.Push(code);
  }
  const ColumnPtr found = NumberRows(Take(memo.base, fresh), number);
  for (size_t i = 0; i < fresh.size(); ++i) memo.ids[fresh[i]] = found->data.data<RowIndex>()[i];
  for (size_t i = 0; i < codes.size(); ++i) ids[i] = memo.ids[codes[i]];
  return MakeIntegers(codes.size(), sizeof(RowIndex), found->range, ids.Release());
}

ColumnPtr NumberValues(const ColumnPtr& column, DictionaryIds& memo, const Numberer& number) {
  if (column->is_flat()) return NumberRows(column, number);
  if (column->is_constant()) return RepeatRow(NumberRows(column->base, number), 0, column->size);
  if (memo.base != column->base) memo = {.base = column->base};
  const size_t entries = memo.base->size;
  memo.rows_seen += column->size;
  // A note for each entry pays only once the rows are not far fewer than the entries.
  if (16 * memo.rows_seen < entries) return NumberRows(column, number);
  if (entries > column->size && !memo.all_ids) return NumberUsedEntries(*column, memo, number);
  if (!memo.all_ids) {
    const ColumnPtr ids = NumberRows(memo.base, number);
    size_t same = 0;
    while (same < entries && ids->data.data<RowIndex>()[same] == same) ++same;
    memo.same_as_codes = same == entries;
    memo.all_ids = ids;
  }
  return memo.same_as_codes ? column->codes : MakeDictionary(memo.all_ids, column->codes);
}

template <typename Function>
ColumnPtr MapToInt64(const Column& column, const Function& function) {
  Array<int64_t> values(column.size);
  for (size_t i = 0; i < column.size; ++i) values[i] = function(i);
  return MakeNarrowIntegers(column.size, sizeof(int64_t), values.Release(), column.nulls);
}

ColumnPtr FillNullSlots(const ColumnPtr& column, const Buffer& nulls, int64_t value) {
  const Range range = column->range.Union({value, value});
  const ColumnPtr wide = WithWidth(column, range.Width());
  Buffer data = Buffer::Allocate(wide->size * wide->width);
  Simd().fill_masked(wide->data.data(), wide->width, nulls.data(), wide->size, value, data.data());
  return MakeIntegers(wide->size, wide->width, range, std::move(data));
}

}  // namespace

template <typename Self>
KeyParts KeyEncoder::Encode(Self& self, std::span<const ColumnPtr> keys, KeyMemo& memo) {
  constexpr bool kInserting = !std::is_const_v<Self>;
  KeyParts parts;
  parts.reserve(kPartsPerKey * keys.size());
  memo.resize(keys.size());
  for (size_t i = 0; i < keys.size(); ++i) {
    auto& key = self.keys_[i];
    const Buffer nulls = CombinedNulls(keys.subspan(i, 1));
    ColumnPtr high, low;
    if (keys[i]->storage >= Storage::kText) {
      low = NumberValues(keys[i], memo[i], [&](const Column& text, RowIndex* ids) -> Range {
        if constexpr (kInserting) {
          (key.strings ? *key.strings : key.strings.emplace()).Insert(text, ids);
        } else {
          key.strings ? key.strings->Find(text, ids) : static_cast<void>(std::fill_n(ids, text.size, kNotFound));
        }
        return {kInserting ? 0 : -1, key.strings ? std::max<Int128>(key.strings->size(), 1) - 1 : 0};
      });
    } else if (const ColumnPtr flat = Flatten(keys[i]); flat->storage == Storage::kReal) {
      low = MakeNarrowIntegers(flat->size, sizeof(int64_t), OrderedIntegers(flat)->data, flat->nulls);
    } else if (flat->range.FitsIn<int64_t>()) {
      low = WithWidth(flat, std::min<int>(flat->width, sizeof(int64_t)));
    } else {
      // The high half is 0 for whatever fits 64 bits, so that it agrees with batches that are narrow.
      const UInt128* values = flat->data.data<UInt128>();
      low = MapToInt64(*flat, [&](size_t row) { return values[row]; });
      high = MapToInt64(*flat, [&](size_t row) { return (values[row] - static_cast<int64_t>(values[row])) >> 64; });
    }
    if (nulls) {
      if constexpr (kInserting) key.null_value = key.null_value.value_or(low->range.min);
      low = FillNullSlots(low, nulls, key.null_value.value_or(low->range.min));
      if (high) high = FillNullSlots(high, nulls, 0);
    }
    parts.push_back(nulls ? MakeBooleans(low->size, nulls) : nullptr);
    parts.push_back(std::move(high));
    parts.push_back(low->range == Range{} ? nullptr : Flatten(low));
  }
  return parts;
}

KeyParts KeyEncoder::Insert(std::span<const ColumnPtr> keys) { return Encode(*this, keys, own_memo_); }

KeyParts KeyEncoder::Find(std::span<const ColumnPtr> keys, KeyMemo& memo) const { return Encode(*this, keys, memo); }

}  // namespace hearth
