#include "common/functions/text/find.h"

#include <cstring>

#if defined(__x86_64__)
#define HWY_DISABLED_TARGETS (~(HWY_AVX3 | HWY_AVX2 | HWY_SSE2))
#else
#define HWY_DISABLED_TARGETS (HWY_ALL_SVE | HWY_RVV)
#endif
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "common/functions/text/find.cc"
#include <hwy/foreach_target.h>  // NOLINT
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace hearth::HWY_NAMESPACE {
namespace hn = hwy::HWY_NAMESPACE;

// Tests the needle's first, middle and last byte at a whole vector of positions, which leaves few to compare in full.
const char* Find(const char* begin, const char* end, std::string_view needle) {
  const hn::CappedTag<uint8_t, 64> tag;
  const auto matches = [&](const char* text, size_t offset) HWY_ATTR {
    return hn::Eq(hn::LoadU(tag, reinterpret_cast<const uint8_t*>(text + offset)), hn::Set(tag, needle[offset]));
  };
  const size_t last = needle.size() - 1;
  for (const char* text = begin; end - text > static_cast<ptrdiff_t>(last); text += hn::Lanes(tag)) {
    const auto mask = hn::And(hn::And(matches(text, 0), matches(text, last / 2)), matches(text, last));
    for (uint64_t bits = hn::BitsFromMask(tag, mask); bits != 0; bits &= bits - 1) {
      const char* candidate = text + hwy::Num0BitsBelowLS1Bit_Nonzero64(bits);
      if (end - candidate <= static_cast<ptrdiff_t>(last)) return end;
      if (last <= 2 || std::memcmp(candidate, needle.data(), last) == 0) return candidate;
    }
  }
  return end;
}

}  // namespace hearth::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace hearth {

HWY_EXPORT(Find);

const char* FindInBuffer(const char* begin, const char* end, std::string_view needle) {
  return HWY_DYNAMIC_DISPATCH(Find)(begin, end, needle);
}

}  // namespace hearth
#endif
