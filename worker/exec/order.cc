#include "worker/exec/order.h"

#include <hwy/contrib/sort/vqsort.h>

#include <algorithm>
#include <bit>

#include "common/column/compare.h"
#include "common/column/hash.h"
#include "common/column/reshape.h"

namespace hearth {
namespace {

// An entry's `lo` is its row, which breaks ties, and its `hi` the digit in hand.
using Entry = hwy::uint128_t;
constexpr size_t kTextDigit = 7;

Array<Entry> EntriesFor(size_t rows) {
  Array<Entry> entries(rows);
  for (size_t row = 0; row < rows; ++row) entries[row] = {.lo = row, .hi = 0};
  return entries;
}

bool HasDigits(Storage storage, Range range) {
  return storage == Storage::kInteger ? range.Span() < UINT64_MAX - 1 : storage <= Storage::kText;
}

// Seven bytes, and then how many are left, where 8 stands for more than these.
uint64_t TextDigit(std::string_view text, size_t depth) {
  const size_t left = text.size() - depth;
  uint64_t word;
  std::memcpy(&word, text.data() + depth, sizeof(word));
  word &= (uint64_t{1} << 8 * std::min(left, kTextDigit)) - 1;
  return std::byteswap(word) + std::min(left, kTextDigit + 1) + 1;
}

// Digits avoid 0 and the largest value, which stand for NULL. Integers count from the start of `range`.
// Returns whether any is out of order.
bool FillDigits(std::span<Entry> entries, const SortKey& key, const Column& column, Range range, size_t depth) {
  const uint64_t flip = key.descending ? UINT64_MAX : 0, null_digit = key.nulls_first ? 0 : UINT64_MAX;
  const uint8_t* nulls = column.nulls.data();
  bool disordered = false;
  const auto fill = [&](const auto& digit_of) {
    uint64_t previous = 0;
    for (Entry& entry : entries) {
      entry.hi = nulls && nulls[entry.lo] ? null_digit : digit_of(entry.lo) ^ flip;
      disordered |= entry.hi < previous;
      previous = entry.hi;
    }
  };
  if (column.storage == Storage::kText) {
    fill([&](size_t row) { return TextDigit(column.TextAt(row), depth); });
  } else if (column.storage == Storage::kReal) {
    fill([values = column.data.data<double>()](size_t row) { return OrderedBits(values[row]) ^ uint64_t { 1 } << 63; });
  } else {
    VisitWidth(column.width, [&]<typename T>(T) {
      fill([values = column.data.data<T>(), base = static_cast<uint64_t>(range.min) - 1](size_t row) {
        return static_cast<uint64_t>(values[row]) - base;
      });
    });
  }
  return disordered;
}

// Sorts by one 64-bit digit of the keys at a time, and goes on to the next digit only among rows that tie.
class Sorter {
 public:
  Sorter(std::span<const SortKey> keys, std::span<const ColumnPtr> columns) : keys_(keys) {
    for (const ColumnPtr& column : columns) columns_.push_back(AsSortable(column));
  }

  void Sort(std::span<Entry> entries, size_t limit, size_t key = 0, size_t depth = 0) const {
    constexpr size_t kFewRows = 8, kDeepestText = 128;
    if (key == keys_.size()) return;
    const Column& column = *columns_[key];
    if (entries.size() <= kFewRows || !HasDigits(column.storage, column.range) || depth > kDeepestText)
      return SortByComparing(entries, key);
    if (FillDigits(entries, keys_[key], column, column.range, depth))
      hwy::VQSort(entries.data(), entries.size(), hwy::SortAscending());
    if (key + 1 == keys_.size() && column.storage != Storage::kText) return;
    for (size_t begin = 0, end; begin < std::min(limit, entries.size()); begin = end) {
      for (end = begin + 1; end < entries.size() && entries[end].hi == entries[begin].hi;) ++end;
      if (end - begin == 1) continue;
      const size_t row = entries[begin].lo;
      const bool text_goes_on =
          column.storage == Storage::kText && !column.IsNull(row) && column.TextAt(row).size() > depth + kTextDigit;
      Sort(entries.subspan(begin, end - begin), limit - begin, text_goes_on ? key : key + 1,
           text_goes_on ? depth + kTextDigit : 0);
    }
  }

 private:
  // Text with a small dictionary sorts faster as the ranks of its entries.
  static ColumnPtr AsSortable(const ColumnPtr& column) {
    if (!column->is_dictionary()) return Flatten(column);
    const Column& base = *column->base;
    if (4 * base.size > column->size) return column;
    const SortKey ascending;
    const Array<RowIndex> order = SortedRows({&ascending, 1}, {&column->base, 1}, base.size);
    Array<RowIndex> ranks(base.size);
    for (size_t i = 0; i < base.size; ++i) {
      ranks[order[i]] = i > 0 && CompareRows(base, order[i - 1], base, order[i]) == 0 ? ranks[order[i - 1]] : i;
    }
    return AddNulls(MakeDictionary(MakeNarrowIntegers(base.size, sizeof(RowIndex), ranks.Release()), column->codes),
                    column->nulls);
  }

  void SortByComparing(std::span<Entry> entries, size_t key) const {
    const auto rest = std::span(columns_).subspan(key);
    std::ranges::sort(entries, [&](const Entry& a, const Entry& b) {
      const int order = CompareByKeys(keys_.subspan(key), rest, a.lo, rest, b.lo);
      return order != 0 ? order < 0 : a.lo < b.lo;
    });
  }

  std::span<const SortKey> keys_;
  Columns columns_;
};

}  // namespace

int CompareByKeys(std::span<const SortKey> keys, std::span<const ColumnPtr> a, size_t a_row,
                  std::span<const ColumnPtr> b, size_t b_row) {
  for (size_t i = 0; i < keys.size(); ++i) {
    const int order = CompareRows(*a[i], a_row, *b[i], b_row);
    if (order == 0) continue;
    const bool reversed = a[i]->IsNull(a_row) || b[i]->IsNull(b_row) ? !keys[i].nulls_first : keys[i].descending;
    return (order < 0) != reversed ? -1 : 1;
  }
  return 0;
}

Array<RowIndex> SortedRows(std::span<const SortKey> keys, std::span<const ColumnPtr> columns, size_t rows,
                           size_t limit) {
  Array<Entry> entries = EntriesFor(rows);
  if (rows > 1) Sorter(keys, columns.first(keys.size())).Sort(entries, limit);
  Array<RowIndex> order(std::min(rows, limit));
  for (size_t i = 0; i < order.size(); ++i) order[i] = entries[i].lo;
  return order;
}

Array<RowIndex> BoundsUpToEachRow(std::span<const SortKey> keys, const Batch& bounds,
                                  std::span<const ColumnPtr> columns, size_t rows) {
  Array<RowIndex> counts(rows, 0);
  if (bounds.rows == 0) return counts;
  // First digits settle most rows. Where there are none they are all 0, and settle nothing.
  Array<Entry> own = EntriesFor(rows), limits = EntriesFor(bounds.rows);
  if (const Range range = columns[0]->range.Union(bounds.columns[0]->range); HasDigits(columns[0]->storage, range)) {
    FillDigits(own, keys[0], *Flatten(columns[0]), range, 0);
    FillDigits(limits, keys[0], *Flatten(bounds.columns[0]), range, 0);
  }
  for (size_t row = 0; row < rows; ++row) {
    const uint64_t digit = own[row].hi;
    const Entry* first = limits.data();
    for (size_t left = bounds.rows; left > 1; left -= left / 2) first += (first[left / 2 - 1].hi < digit) * (left / 2);
    first += first->hi < digit;
    if (first != limits.end() && first->hi == digit) {
      first = std::partition_point<const Entry*>(first, limits.end(), [&](const Entry& limit) {
        return limit.hi == digit && CompareByKeys(keys, bounds.columns, limit.lo, columns, row) <= 0;
      });
    }
    counts[row] = first - limits.data();
  }
  return counts;
}

}  // namespace hearth
