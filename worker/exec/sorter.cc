// SortedRows. Keys become strings of bits. As many of those as fit beside a row's number are sorted as one integer, and
// the next ones only among rows that tie.

#include <hwy/contrib/sort/vqsort.h>

#include <algorithm>
#include <bit>
#include <numeric>
#include <utility>

#include "common/column/builder.h"
#include "common/column/compare.h"
#include "common/column/ordered.h"
#include "common/column/reshape.h"
#include "common/simd/kernels.h"
#include "worker/exec/order.h"
#include "worker/exec/thread_pool.h"

namespace hearth {
namespace {

// Bits of the keys, above the row's number, which breaks ties.
using Entry = uint64_t;

// Some keys, or a part of one: either a word for each row, or text.
struct Part {
  Array<uint64_t> words;
  int bits = 0;
  ColumnPtr text;  // Flat, and empty where it is NULL.
  bool descending = false;
};

// Text with a small dictionary sorts faster as the ranks of its entries.
ColumnPtr AsRanks(const Column& dictionary) {
  const Column& base = *dictionary.base;
  const SortKey ascending;
  const Array<RowIndex> order = SortedRows({&ascending, 1}, {&dictionary.base, 1}, base.size);
  Array<RowIndex> ranks(base.size);
  for (size_t i = 0; i < base.size; ++i) {
    ranks[order[i]] = i > 0 && CompareRows(base, order[i - 1], base, order[i]) == 0 ? ranks[order[i - 1]] : i;
  }
  return AddNulls(MakeDictionary(MakeNarrowIntegers(base.size, sizeof(RowIndex), ranks.Release()), dictionary.codes),
                  dictionary.nulls);
}

// NULLs must tie, whatever their slots hold.
ColumnPtr EmptyUnderNulls(const ColumnPtr& text) {
  if (!text->nulls) return text;
  ColumnBuilder out(TypeId::kBinary);
  for (size_t row = 0; row < text->size; ++row) out.AppendText(text->IsNull(row) ? "" : text->FlatTextAt(row));
  return out.Finish();
}

void SortEntries(std::span<Entry> entries) {
  constexpr size_t kFewRows = 8;
  if (entries.size() > kFewRows) return hwy::VQSort(entries.data(), entries.size(), hwy::SortAscending());
  // An insertion sort without branches that depend on the values.
  for (size_t end = 1; end < entries.size(); ++end) {
    Entry carried = entries[end];
    for (size_t i = 0; i < end; ++i)
      carried = std::max(carried, std::exchange(entries[i], std::min(carried, entries[i])));
    entries[end] = carried;
  }
}

class Sorter {
 public:
  explicit Sorter(size_t rows) : rows_(rows), row_bits_(std::bit_width(rows - 1)), digit_bits_(64 - row_bits_) {}

  RowIndex RowOf(Entry entry) const { return entry & ((Entry{1} << row_bits_) - 1); }

  void AddKey(const SortKey& key, const ColumnPtr& given) {
    if (given->is_constant()) return;
    const ColumnPtr column =
        given->is_dictionary() && 4 * given->base->size <= given->size ? AsRanks(*given) : Flatten(given);
    if (const uint8_t* nulls = column->nulls.data())
      AddWords(1, key.nulls_first, nullptr, [nulls](size_t row) { return nulls[row]; });
    if (column->storage == Storage::kInteger) return AddIntegers(*column, key.descending);
    if (column->storage == Storage::kReal) return AddIntegers(*OrderedIntegers(column), key.descending);
    parts_.push_back({.text = EmptyUnderNulls(OrderedText(column)), .descending = key.descending});
  }

  // `done` counts the bits of the part, or its bytes if it is text, that these rows are known to share.
  void Sort(std::span<Entry> entries, size_t limit, size_t part = 0, size_t done = 0) const {
    while (part < parts_.size()) {
      if (entries.size() > kBatchRows) ThreadPool::Checkpoint();
      const bool is_text = parts_[part].text != nullptr;
      if (is_text ? FillFromText(entries, parts_[part], done) : FillFromWords(entries, part, done))
        SortEntries(entries);
      if (part == parts_.size()) return;
      const auto next_for = [&](Entry entry) {
        return is_text && parts_[part].text->FlatTextAt(RowOf(entry)).size() <= done ? std::pair(part + 1, size_t{0})
                                                                                     : std::pair(part, done);
      };
      // A run of most of the rows waits for the next round, so that the recursion stays shallow.
      size_t major_begin = 0, major_end = 0;
      for (size_t begin = 0, end; begin < std::min(limit, entries.size()); begin = end) {
        for (end = begin + 1; end < entries.size() && (entries[end] ^ entries[begin]) >> row_bits_ == 0;) ++end;
        if (end - begin == 1) continue;
        if (2 * (end - begin) > entries.size()) {
          std::tie(major_begin, major_end) = std::pair(begin, end);
          continue;
        }
        const auto [next_part, next_done] = next_for(entries[begin]);
        Sort(entries.subspan(begin, end - begin), limit - begin, next_part, next_done);
      }
      if (major_end == 0) return;
      entries = entries.subspan(major_begin, major_end - major_begin);
      limit -= major_begin;
      std::tie(part, done) = next_for(entries[0]);
    }
  }

 private:
  static uint64_t LowBits(int count) { return count == 64 ? UINT64_MAX : (uint64_t{1} << count) - 1; }

  // Words join those before them if there is room. NULL rows all get 0.
  template <typename WordOf>
  void AddWords(int bits, bool descending, const uint8_t* nulls, const WordOf& word_of) {
    if (bits == 0) return;
    if (parts_.empty() || parts_.back().text || parts_.back().bits + bits > 64) parts_.push_back({{rows_, 0}});
    parts_.back().bits += bits;
    uint64_t* words = parts_.back().words.data();
    const uint64_t flip = descending ? LowBits(bits) : 0;
    for (size_t row = 0, rows = rows_; row < rows; ++row) {
      const uint64_t kept = nulls ? nulls[row] - uint64_t{1} : UINT64_MAX;
      words[row] = words[row] << (bits - 1) << 1 | ((word_of(row) ^ flip) & kept);
    }
  }

  void AddIntegers(const Column& column, bool descending) {
    const Range range = Simd().min_max(column.data.data(), column.width, rows_);
    const int high_bits = std::bit_width(static_cast<uint64_t>(range.Span() >> 64));
    const auto base = static_cast<UInt128>(range.min);
    AddWords(high_bits, descending, column.nulls.data(),
             [&](size_t row) { return static_cast<uint64_t>((column.data.data<UInt128>()[row] - base) >> 64); });
    VisitWidth(column.width, [&]<typename T>(T) {
      AddWords(
          high_bits > 0 ? 64 : std::bit_width(static_cast<uint64_t>(range.Span())), descending, column.nulls.data(),
          [values = column.data.data<T>(), base](size_t row) { return static_cast<uint64_t>(values[row] - base); });
    });
  }

  // Returns whether any entry is out of order.
  template <typename DigitOf>
  bool Fill(std::span<Entry> entries, const DigitOf& digit_of) const {
    const int row_bits = row_bits_;
    const Entry row_mask = LowBits(row_bits);
    bool disordered = false;
    for (Entry previous = 0; Entry& entry : entries) {
      entry = digit_of(entry & row_mask) << row_bits | (entry & row_mask);
      disordered |= entry < std::exchange(previous, entry);
    }
    return disordered;
  }

  // These two move on past what they take.
  bool FillFromWords(std::span<Entry> entries, size_t& part, size_t& done) const {
    const uint64_t* words = parts_[part].words.data();
    const int left = parts_[part].bits - static_cast<int>(done);
    if (left > digit_bits_) {
      done += digit_bits_;
      return Fill(entries, [words, shift = left - digit_bits_](size_t row) { return words[row] >> shift; });
    }
    // The bits that are done are the same in all these rows, so they may stay.
    done = ++part < parts_.size() ? std::min(digit_bits_ - left, parts_[part].bits) : 0;
    if (done == 0) return Fill(entries, [words](size_t row) { return words[row]; });
    const Part& next = parts_[part];
    const bool disordered = Fill(entries, [words, taken = done, more = next.words.data(), shift = next.bits - done](
                                              size_t row) { return words[row] << taken | more[row] >> shift; });
    if (done == next.bits) std::tie(part, done) = std::pair(part + 1, 0);
    return disordered;
  }

  // A digit is some bytes, and then how many are left, where one more stands for any more.
  bool FillFromText(std::span<Entry> entries, const Part& part, size_t& done) const {
    constexpr int kLengthBits = 3;
    const size_t bytes = std::min((digit_bits_ - kLengthBits) / 8, 6);
    const size_t start = done + SharedBytes(entries, *part.text, done);
    done = start + bytes;
    return Fill(entries, [bytes, start, offsets = part.text->offsets.data<Offset>(),
                          characters = part.text->data.data(), flip = part.descending ? UINT64_MAX : 0](size_t row) {
      const size_t left = offsets[row + 1] - offsets[row] - start;
      uint64_t word;
      std::memcpy(&word, characters + offsets[row] + start, sizeof(word));
      word = std::byteswap(word & ((uint64_t{1} << 8 * std::min(left, bytes)) - 1)) >> (64 - 8 * bytes);
      return (word << kLengthBits | std::min(left, bytes + 1)) ^ flip;
    });
  }

  // How many bytes after the first `done` all the rows have in common.
  size_t SharedBytes(std::span<const Entry> entries, const Column& text, size_t done) const {
    constexpr size_t kMostAtOnce = 256;
    std::string_view shared = text.FlatTextAt(RowOf(entries.back())).substr(done, kMostAtOnce);
    for (size_t i = 0; i + 1 < entries.size() && !shared.empty(); ++i) {
      const std::string_view other = text.FlatTextAt(RowOf(entries[i])).substr(done);
      if (!other.starts_with(shared)) shared = {shared.begin(), std::ranges::mismatch(shared, other).in1};
    }
    return shared.size();
  }

  const size_t rows_;
  const int row_bits_;
  const int digit_bits_;
  std::vector<Part> parts_;
};

}  // namespace

Array<RowIndex> SortedRows(std::span<const SortKey> keys, std::span<const ColumnPtr> columns, size_t rows,
                           size_t limit) {
  if (rows <= 1) return {std::min(rows, limit), 0};
  Sorter sorter(rows);
  for (size_t i = 0; i < keys.size(); ++i) sorter.AddKey(keys[i], columns[i]);
  Array<Entry> entries(rows);
  std::iota(entries.begin(), entries.end(), 0);
  sorter.Sort(entries, limit);
  Array<RowIndex> order(std::min(rows, limit));
  for (size_t i = 0; i < order.size(); ++i) order[i] = sorter.RowOf(entries[i]);
  return order;
}

}  // namespace hearth
