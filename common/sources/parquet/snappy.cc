#include "common/sources/parquet/snappy.h"

#include <algorithm>
#include <array>
#include <utility>

#include "hwy/highway.h"

namespace hearth {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

// The low two bits of an element's first byte, its tag.
enum Kind : uint8_t { kLiteral, kCopyNear, kCopyFar, kCopyVeryFar };

constexpr size_t kMaxCopy = 64;
constexpr size_t kMaxShort = 32;
constexpr size_t kWindow = 1024;
// What a short element may read past its tag, and a vector past the window.
constexpr size_t kInputSlack = kMaxShort + 1;
static_assert(kMaxCopy <= Buffer::kPadding);

// What a tag says about a short element. A literal has the offset 0. Other elements have an offset below their minimum.
struct Tag {
  uint16_t offset_mask = 0;
  uint16_t offset_high = 0;
  uint16_t min_offset = 1;
  uint16_t length = 0;
};

constexpr std::array<Tag, 256> kTags = [] {
  std::array<Tag, 256> tags;
  for (int tag = 0; tag < 256; ++tag) {
    const uint16_t length = (tag & 3) == kCopyNear ? (tag >> 2 & 7) + 4 : (tag >> 2) + 1;
    if (length > kMaxShort) continue;
    if ((tag & 3) == kLiteral) tags[tag] = {0, 0, 0, length};
    if ((tag & 3) == kCopyNear) tags[tag] = {0xff, static_cast<uint16_t>(tag >> 5 << 8), length, length};
    if ((tag & 3) == kCopyFar) tags[tag] = {0xffff, 0, length, length};
  }
  return tags;
}();

// The ranges may overlap.
template <size_t kBytes>
void CopyFixed(uint8_t* to, const uint8_t* from) {
  uint8_t bytes[kBytes];
  std::memcpy(bytes, from, kBytes);
  std::memcpy(to, bytes, kBytes);
}

// How long an element would be if it started at each byte. Knowing that ahead shortens the chain from tag to tag.
void MeasureElements(const uint8_t* in, size_t count, uint8_t* sizes) {
  const hn::CappedTag<uint8_t, 16> d;
  for (size_t i = 0; i < count; i += hn::Lanes(d)) {
    const auto tags = hn::LoadU(d, in + i);
    const auto kinds = hn::And(tags, hn::Set(d, 3));
    const auto literal = hn::Add(hn::ShiftRight<2>(tags), hn::Set(d, 1));
    hn::StoreU(hn::Add(hn::IfThenElse(hn::Eq(kinds, hn::Zero(d)), literal, kinds), hn::Set(d, 1)), d, sizes + i);
  }
}

class Decompressor {
 public:
  Decompressor(std::string_view in, Array<char>& out)
      : in_(reinterpret_cast<const uint8_t*>(in.data())),
        in_end_(in_ + in.size()),
        out_begin_(reinterpret_cast<uint8_t*>(out.data())),
        out_(out_begin_),
        out_end_(out_ + out.size()) {}

  bool Run() {
    while (in_end_ - in_ > kInputSlack && out_ < out_end_) {
      if (!DecodeWindow()) return false;
    }
    while (in_ < in_end_ && out_ < out_end_) {
      if (!DecodeAny()) return false;
    }
    return in_ == in_end_ && out_ == out_end_;
  }

 private:
  bool DecodeWindow() {
    uint8_t sizes[kWindow];
    const uint8_t* const window = in_;
    const size_t count = std::min(kWindow, in_end_ - in_ - kInputSlack);
    MeasureElements(window, count, sizes);
    uint8_t* out = out_;
    const uint8_t* const out_begin = out_begin_;
    const uint8_t* const out_end = out_end_;
    size_t at = 0;
    while (at < count && out < out_end) {
      const Tag tag = kTags[window[at]];
      const uint8_t* literal = window + at + 1;
      uint16_t following;
      std::memcpy(&following, literal, sizeof following);
      const size_t offset = (following & tag.offset_mask) + tag.offset_high;
      if (offset < tag.min_offset || offset > out - out_begin) [[unlikely]] {
        in_ = window + at;
        out_ = out;
        if (!DecodeAny()) return false;
        at = in_ - window;
        out = out_;
        continue;
      }
      const uint8_t* earlier = out - offset;
      // With both addresses in registers the compiler selects one, where a branch would often be mispredicted.
      asm("" : "+r"(earlier), "+r"(literal));
      const uint8_t* const from = offset != 0 ? earlier : literal;
      CopyFixed<kMaxShort / 2>(out, from);
      if (tag.length > kMaxShort / 2) [[unlikely]]
        CopyFixed<kMaxShort / 2>(out + kMaxShort / 2, from + kMaxShort / 2);
      out += tag.length;
      at += sizes[at];
    }
    in_ = window + at;
    out_ = out;
    return true;
  }

  bool ReadNumber(size_t bytes, size_t& number) {
    if (bytes > in_end_ - in_) return false;
    number = 0;
    for (size_t i = 0; i < bytes; ++i) number |= size_t{*in_++} << 8 * i;
    return true;
  }

  [[gnu::noinline]] bool DecodeAny() {
    constexpr size_t kLongLiteral = 60;
    const uint8_t tag = *in_++;
    const auto kind = static_cast<Kind>(tag & 3);
    size_t length = tag >> 2, offset = 0;
    if (kind != kLiteral) {
      if (!ReadNumber(kind == kCopyVeryFar ? 4 : kind, offset)) return false;
      return kind == kCopyNear ? Repeat(offset + kTags[tag].offset_high, kTags[tag].length)
                               : Repeat(offset, length + 1);
    }
    if (length >= kLongLiteral && !ReadNumber(length - kLongLiteral + 1, length)) return false;
    if (++length > in_end_ - in_ || length > out_end_ - out_) return false;
    out_ = std::copy_n(std::exchange(in_, in_ + length), length, out_);
    return true;
  }

  bool Repeat(size_t offset, size_t length) {
    if (offset == 0 || offset > out_ - out_begin_ || length > out_end_ - out_) return false;
    uint8_t* const out = std::exchange(out_, out_ + length);
    const uint8_t* const from = out - offset;
    if (offset >= 16) {
      for (size_t i = 0; i < length; i += 16) CopyFixed<16>(out + i, from + i);
    } else if (offset == 8) {
      for (size_t i = 0; i < kMaxCopy; i += 8) CopyFixed<8>(out + i, from);
    } else if (offset == 4) {
      for (size_t i = 0; i < length; i += 4) CopyFixed<4>(out + i, from);
    } else {
      for (size_t i = 0; i < length; ++i) out[i] = from[i];
    }
    return true;
  }

  const uint8_t* in_;
  const uint8_t* const in_end_;
  uint8_t* const out_begin_;
  uint8_t* out_;
  uint8_t* const out_end_;
};

}  // namespace

bool DecompressSnappy(std::string_view compressed, Array<char>& out) {
  size_t size = 0;
  for (int shift = 0;; shift += 7) {
    if (compressed.empty() || shift > 28) return false;
    const uint8_t byte = compressed[0];
    compressed.remove_prefix(1);
    size |= size_t{byte & 0x7fu} << shift;
    if (byte < 0x80) break;
  }
  // No element yields more than its longest copy for three bytes.
  if (size > compressed.size() * kMaxCopy / 3) return false;
  out.Clear();
  out.Resize(size);
  return Decompressor(compressed, out).Run();
}

}  // namespace hearth
