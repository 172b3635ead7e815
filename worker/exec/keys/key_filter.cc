#include "worker/exec/keys/key_filter.h"

#include <algorithm>
#include <bit>

#include "common/column/reshape.h"
#include "common/simd/widest.h"

namespace hearth {
namespace {

// A key sets four bits of one word, so that a test reads memory once.
struct BloomProbe {
  BloomProbe(uint64_t key, size_t words) {
    const uint64_t mixed = (key ^ key >> 32) * 0x9e3779b97f4a7c15, hash = (mixed ^ mixed >> 32) * 0xd6e8feb86659fd93;
    word = (hash >> 32) * words >> 32;
#pragma GCC unroll 4
    for (int shift = 8; shift < 32; shift += 6) bits |= uint64_t{1} << (hash >> shift & 63);
  }
  size_t word;
  uint64_t bits = 0;
};

}  // namespace

bool SuitsBitmap(Range range, size_t count) {
  constexpr size_t kBitsForEachValue = 1024;
  return range.FitsIn<int64_t>() &&
         range.Span() <= std::min<UInt128>(kBitsForEachValue * count, IntegerBitmap::kMaxSpan);
}

std::shared_ptr<const KeyFilter> KeyFilter::Make(const ColumnPtr& keys) {
  if (keys->storage != Storage::kInteger || !keys->range.FitsIn<int64_t>()) return nullptr;
  const ColumnPtr flat = Flatten(keys);
  return std::make_shared<KeyFilter>(MakeNarrowIntegers(flat->size, flat->width, flat->data, flat->nulls));
}

bool KeyFilter::exact() const {
  // A bitmap for so many keys is cleared in a fraction of a millisecond, which the scan of a few batches repays.
  constexpr size_t kFewestKeys = 1 << 16;
  return SuitsBitmap(keys_->range, std::max(build_rows(), kFewestKeys));
}

bool KeyFilter::MayMatch(Range values) const {
  if (!values.Overlaps(keys_->range)) return false;
  std::call_once(built_, [this] { Build(); });
  return !bitmap_ || bitmap_->MayHaveAnyIn(values);
}

void KeyFilter::Build() const {
  if (exact()) {
    bitmap_.emplace(*keys_);
    return;
  }
  constexpr size_t kKeysInWord = 4;
  bloom_ = Array<uint64_t>(keys_->size / kKeysInWord + 1, 0);
  const ColumnPtr keys = WithWidth(keys_, sizeof(int64_t));
  for (const uint64_t key : std::span(keys->data.data<uint64_t>(), keys->size)) {
    const BloomProbe probe(key, bloom_.size());
    bloom_[probe.word] |= probe.bits;
  }
}

Selection KeyFilter::Test(const ColumnPtr& column) const {
  std::call_once(built_, [this] { Build(); });
  const ColumnPtr flat = Flatten(column);
  const Buffer mask = bitmap_ ? bitmap_->Contains(flat) : Buffer::Allocate(flat->size);
  if (!bitmap_) {
    VisitWidth(flat->width, [&]<typename T>(T) {
      const T* values = flat->data.data<T>();
      FillWith(mask.data(), flat->size, [values, words = bloom_.data(), count = bloom_.size()](size_t i) {
        const BloomProbe probe(values[i], count);
        return (words[probe.word] & probe.bits) == probe.bits;
      });
    });
  }
  return Selection::Where(*MakeBooleans(flat->size, mask, flat->nulls));
}

}  // namespace hearth
