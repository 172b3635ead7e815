#include "worker/exec/keys/key_layout.h"

#include <algorithm>
#include <bit>

#include "common/column/integer_set.h"
#include "common/simd/kernels.h"

namespace hearth {
namespace {

// A range of 2^bits values around `range`, from 0 if that fits, since so many keys start there.
Range Widen(Range range, int bits) {
  const Int128 span = (Int128{1} << bits) - 1;
  Int128 min = range.min - (span - static_cast<Int128>(range.Span())) / 2;
  if (range.min >= 0 && range.max <= span) min = 0;
  min = std::clamp<Int128>(min, INT64_MIN, INT64_MAX - span);
  return {min, min + span};
}

}  // namespace

KeyLayout::KeyLayout(std::span<const Range> ranges, bool roomy) : slots_(ranges.size()) {
  std::vector<int> used{0}, sharers{0};
  for (size_t i = ranges.size(); i-- > 0;) {
    const int bits = std::bit_width(static_cast<uint64_t>(ranges[i].Span()));
    if (used.back() + bits > 64) {
      used.push_back(0);
      sharers.push_back(0);
    }
    slots_[i] = {.bits = bits, .word = used.size() - 1};
    used.back() += bits;
    sharers.back() += bits > 0;
  }
  words_ = used.size();
  std::vector<int> next_shift(words_);
  for (size_t i = ranges.size(); i-- > 0;) {
    Slot& slot = slots_[i];
    if (roomy && slot.bits > 0) slot.bits += (64 - used[slot.word]) / sharers[slot.word];
    slot.range = Widen(ranges[i], slot.bits);
    slot.shift = next_shift[slot.word];
    next_shift[slot.word] += slot.bits;
    bits_ += slot.bits;
  }
}

bool KeyLayout::Covers(const KeyParts& parts) const {
  return std::ranges::equal(
      slots_, parts, [](const Slot& slot, const ColumnPtr& part) { return slot.range.Contains(RangeOfPart(part)); });
}

Buffer KeyLayout::CoveredRows(const KeyParts& parts, size_t rows) const {
  Buffer covered;
  for (size_t i = 0; i < parts.size(); ++i) {
    if (slots_[i].range.Contains(RangeOfPart(parts[i]))) continue;
    const Buffer inside = parts[i] ? MaskInRange(*parts[i], slots_[i].range) : Buffer::Filled(rows, 0);
    if (covered) Simd().combine_masks(MaskOp::kAnd, covered.data(), inside.data(), rows, inside.data());
    covered = inside;
  }
  return covered;
}

void KeyLayout::PackWord(const KeyParts& parts, size_t rows, size_t word, void* out, int width) const {
  bool first = true;
  for (size_t i = 0; i < parts.size(); ++i) {
    const Slot& slot = slots_[i];
    if (slot.word != word || slot.bits == 0 || (!parts[i] && slot.range.min == 0)) continue;
    const Buffer values = parts[i] ? parts[i]->data : Buffer::Filled(rows, 0);
    Simd().pack_key(values.data(), parts[i] ? parts[i]->width : 1, rows, slot.range.min, slot.shift, first, out, width);
    first = false;
  }
  if (first && rows > 0) std::memset(out, 0, rows * width);
}

KeyWords KeyLayout::Pack(const KeyParts& parts, size_t rows) const {
  KeyWords words;
  for (size_t word = 0; word < words_; ++word)
    PackWord(parts, rows, word, words.emplace_back(rows).data(), sizeof(uint64_t));
  return words;
}

Array<RowIndex> KeyLayout::PackNarrow(const KeyParts& parts, size_t rows) const {
  Array<RowIndex> words(rows);
  PackWord(parts, rows, 0, words.data(), sizeof(RowIndex));
  return words;
}

KeyParts KeyLayout::Unpack(const KeyWords& words) const {
  KeyParts parts;
  for (const Slot& slot : slots_) {
    if (slot.range == Range{}) {
      parts.emplace_back();
      continue;
    }
    const Array<uint64_t>& packed = words[slot.word];
    Array<uint64_t> values(packed.size());
    const uint64_t mask = slot.range.Span(), base = slot.range.min, shift = slot.shift % 64;
    std::ranges::transform(packed, values.begin(), [=](uint64_t word) { return (word >> shift & mask) + base; });
    parts.push_back(MakeIntegers(packed.size(), sizeof(uint64_t), slot.range, values.Release()));
  }
  return parts;
}

}  // namespace hearth
