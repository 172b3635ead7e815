#include "common/simd/kernels.h"

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <string_view>
#include <type_traits>

#if defined(__x86_64__)
#define HWY_DISABLED_TARGETS (~(HWY_AVX3 | HWY_AVX2 | HWY_SSE2))
#else
#define HWY_DISABLED_TARGETS (HWY_ALL_SVE | HWY_RVV)
#endif
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "common/simd/kernels.cc"
#include <hwy/foreach_target.h>  // NOLINT
#include <hwy/highway.h>

// This part is compiled once for each instruction set. Loops that the compiler vectorizes well are left plain.
HWY_BEFORE_NAMESPACE();
namespace hearth::HWY_NAMESPACE {
namespace hn = hwy::HWY_NAMESPACE;

// As VisitWidth, but compiled for this target, and with unsigned types so that arithmetic wraps.
template <bool kWide = true, typename Visitor>
HWY_INLINE decltype(auto) ForWidth(int width, const Visitor& visit) {
  if (width == 1) return visit(int8_t{}, uint8_t{});
  if (width == 2) return visit(int16_t{}, uint16_t{});
  if (width == 4) return visit(int32_t{}, uint32_t{});
  if constexpr (kWide) {
    if (width == 16) return visit(Int128{}, UInt128{});
  }
  return visit(int64_t{}, uint64_t{});
}

template <typename In, typename Out, typename Function>
HWY_INLINE void Map(const void* in, size_t n, Out* HWY_RESTRICT out, Function function) {
  const In* HWY_RESTRICT values = static_cast<const In*>(in);
  for (size_t i = 0; i < n; ++i) out[i] = static_cast<Out>(function(values[i]));
}

// `out` may be one of the inputs.
template <typename In, typename Out, typename Function>
HWY_INLINE void Zip(const void* a, const void* b, size_t n, Out* out, Function function) {
  const In* left = static_cast<const In*>(a);
  const In* right = static_cast<const In*>(b);
#pragma GCC ivdep
  for (size_t i = 0; i < n; ++i) out[i] = static_cast<Out>(function(left[i], right[i]));
}

void Convert(const void* in, int in_width, size_t n, void* out, int out_width) {
  ForWidth(in_width, [&]<typename In>(In, auto) {
    ForWidth(out_width,
             [&]<typename Out>(Out, auto) { Map<In>(in, n, static_cast<Out*>(out), [](In v) { return v; }); });
  });
}

void ToReals(const void* in, int width, size_t n, double divisor, double* out) {
  ForWidth(width,
           [&]<typename T>(T, auto) { Map<T>(in, n, out, [=](T v) { return static_cast<double>(v) / divisor; }); });
}

Range MinMax(const void* in, int width, size_t n) {
  return ForWidth(width, [&]<typename T>(T, auto) {
    const T* values = static_cast<const T*>(in);
    T low = values[0], high = values[0];
    for (size_t i = 0; i < n; ++i) {
      low = values[i] < low ? values[i] : low;
      high = values[i] > high ? values[i] : high;
    }
    return Range{low, high};
  });
}

void Gather(const void* in, int width, const uint32_t* rows, size_t n, void* out) {
  ForWidth(width, [&]<typename T>(T, auto) {
    const T* HWY_RESTRICT values = static_cast<const T*>(in);
    T* HWY_RESTRICT result = static_cast<T*>(out);
    const uint32_t* HWY_RESTRICT picked = rows;
    const size_t count = n;
#pragma GCC unroll 4
    for (size_t i = 0; i < count; ++i) result[i] = values[picked[i]];
  });
}

// Loads as many values as `d` has lanes, widening them.
template <typename D, typename T>
HWY_INLINE auto LoadAs(D d, const T* values) {
  if constexpr (sizeof(T) == sizeof(hn::TFromD<D>)) {
    return hn::BitCast(d, hn::LoadU(hn::Rebind<T, D>(), values));
  } else {
    return hn::PromoteTo(d, hn::LoadU(hn::Rebind<T, D>(), values));
  }
}

template <typename D, typename T>
HWY_INLINE void StoreAs(D, hn::Vec<D> vector, T* out) {
  const hn::Rebind<T, D> narrow;
  if constexpr (sizeof(T) == sizeof(hn::TFromD<D>)) {
    hn::StoreU(vector, narrow, out);
  } else {
    hn::StoreU(hn::TruncateTo(narrow, vector), narrow, out);
  }
}

// Stores load(d, i) where the mask is set. Lanes have at least 32 bits, which every target can compress.
template <typename T, typename Load>
HWY_INLINE void CompressLoaded(const uint8_t* mask, size_t n, T* out, Load load) {
  const hn::ScalableTag<std::conditional_t<sizeof(T) == 8, uint64_t, uint32_t>> d;
  for (size_t i = 0; i < n; i += hn::Lanes(d)) {
    auto keep = hn::Ne(LoadAs(d, mask + i), hn::Zero(d));
    if (HWY_UNLIKELY(n - i < hn::Lanes(d))) keep = hn::And(keep, hn::FirstN(d, n - i));
    StoreAs(d, hn::Compress(load(d, i), keep), out);
    out += hn::CountTrue(d, keep);
  }
}

void Compress(const void* in, int width, const uint8_t* mask, size_t n, void* out) {
  ForWidth(width, [&]<typename U>(auto, U) {
    const U* values = static_cast<const U*>(in);
    U* result = static_cast<U*>(out);
    if constexpr (sizeof(U) == 16) {
      for (size_t i = 0; i < n; result += mask[i++]) *result = values[i];
    } else {
      CompressLoaded(mask, n, result, [values](auto d, size_t i) { return LoadAs(d, values + i); });
    }
  });
}

void FillMasked(const void* in, int width, const uint8_t* mask, size_t n, Int128 filler, void* out) {
  ForWidth(width, [&]<typename U>(auto, U) {
    const U* HWY_RESTRICT values = static_cast<const U*>(in);
    U* HWY_RESTRICT result = static_cast<U*>(out);
    const uint8_t* HWY_RESTRICT marks = mask;
    const U fill = static_cast<U>(filler);
    for (size_t i = 0, count = n; i < count; ++i) result[i] = values[i] ^ ((values[i] ^ fill) & U(-U{marks[i]}));
  });
}

void MaskToRows(const uint8_t* mask, size_t n, size_t count, uint32_t* out) {
#if HWY_TARGET <= HWY_AVX2 && HWY_ARCH_X86
  // Where few are set, walking the bits is faster. Steps of four rarely repeat, and so are rarely mispredicted.
  if (count * 24 < n) {
    const hn::ScalableTag<uint8_t> d;
    for (size_t i = 0; i < n; i += 64) {
      uint64_t bits = 0;
      for (size_t at = 0; at < 64; at += hn::Lanes(d))
        bits |= hn::BitsFromMask(d, hn::Ne(hn::LoadU(d, mask + i + at), hn::Zero(d))) << at;
      if (n - i < 64) bits &= (uint64_t{1} << (n - i)) - 1;
      uint32_t* next = out + __builtin_popcountll(bits);
      do {
        for (int step = 0; step < 4; ++step, bits &= bits - 1) *out++ = i + _tzcnt_u64(bits);
      } while (bits != 0);
      out = next;
    }
    return;
  }
#endif
  CompressLoaded(mask, n, out, [](auto d, size_t i) { return hn::Iota(d, static_cast<uint32_t>(i)); });
}

template <typename T>
HWY_INLINE void ApplyOp(ArithmeticOp op, const void* a, const void* b, size_t n, T* out) {
  if (op == ArithmeticOp::kAdd) return Zip<T>(a, b, n, out, [](T x, T y) { return x + y; });
  if (op == ArithmeticOp::kSubtract) return Zip<T>(a, b, n, out, [](T x, T y) { return x - y; });
  Zip<T>(a, b, n, out, [](T x, T y) { return 1U * x * y; });
}

void Arithmetic(ArithmeticOp op, const void* a, const void* b, int width, size_t n, void* out) {
  ForWidth(width, [&]<typename U>(auto, U) { ApplyOp(op, a, b, n, static_cast<U*>(out)); });
}

void RealArithmetic(ArithmeticOp op, const double* a, const double* b, size_t n, double* out) {
  ApplyOp(op, a, b, n, out);
}

void MultiplyAdd(const void* in, int width, size_t n, Int128 factor, Int128 addend, void* out) {
  ForWidth(width, [&]<typename U>(auto, U) {
    Map<U>(in, n, static_cast<U*>(out), [m = U(factor), c = U(addend)](U v) { return 1U * v * m + c; });
  });
}

void Compare(bool less, bool negate, const void* a, const void* b, int width, size_t n, uint8_t* out) {
  const uint8_t flip = negate;
  ForWidth(width, [&]<typename T>(T, auto) {
    if (less) return Zip<T>(a, b, n, out, [=](T x, T y) { return uint8_t{x < y} ^ flip; });
    Zip<T>(a, b, n, out, [=](T x, T y) { return uint8_t{x == y} ^ flip; });
  });
}

void CompareReals(bool less, bool negate, const double* a, const double* b, size_t n, uint8_t* out) {
  const uint8_t flip = negate;
  if (less) return Zip<double>(a, b, n, out, [=](double x, double y) { return ((x == x) & !(y <= x)) ^ flip; });
  Zip<double>(a, b, n, out, [=](double x, double y) { return ((x == y) | ((x != x) & (y != y))) ^ flip; });
}

void InRange(const void* in, int width, size_t n, Range range, bool negate, uint8_t* out) {
  ForWidth(width, [&]<typename U>(auto, U) {
    Map<U>(in, n, out, [low = U(range.min), span = U(range.Span()), flip = uint8_t{negate}](U v) {
      return uint8_t{static_cast<U>(v - low) <= span} ^ flip;
    });
  });
}

void TestBits(const void* in, int width, size_t n, int64_t base, const uint64_t* bits, uint32_t last, uint8_t* out) {
  ForWidth<false>(width, [&]<typename T>(T, auto) {
    const T* values = static_cast<const T*>(in);
    if constexpr (sizeof(T) <= 4 && HWY_TARGET <= HWY_AVX2) {
      // Differences of 32-bit values that wrap must still land outside the bitmap.
      if (Range{base, Int128{base} + last}.FitsIn<int32_t>()) {
        const hn::ScalableTag<int32_t> d;
        const hn::ScalableTag<uint32_t> du;
        const auto low = hn::Set(d, static_cast<int32_t>(base));
        const auto* words = reinterpret_cast<const uint32_t*>(bits);
        for (size_t i = 0; i < n; i += hn::Lanes(d)) {
          const auto bit = hn::Min(hn::BitCast(du, hn::Sub(LoadAs(d, values + i), low)), hn::Set(du, last));
          // Where keys are clustered or few, one vector holds all the words wanted, and no gather is needed.
          const auto index = hn::ShiftRight<5>(bit);
          const uint32_t first = last / 32 < hn::Lanes(d) ? 0 : hn::GetLane(index);
          const auto nearby = hn::Sub(index, hn::Set(du, first));
          const auto word = hn::AllTrue(du, hn::Lt(nearby, hn::Set(du, hn::Lanes(d))))
                                ? hn::TableLookupLanes(hn::LoadU(du, words + first), hn::IndicesFromVec(du, nearby))
                                : hn::GatherIndex(du, words, hn::BitCast(d, index));
          StoreAs(du, hn::And(hn::Shr(word, hn::And(bit, hn::Set(du, 31))), hn::Set(du, 1)), out + i);
        }
        return;
      }
    }
    Map<T>(in, n, out, [=](T v) {
      const uint64_t bit = std::min<uint64_t>(static_cast<uint64_t>(v) - base, last);
      return bits[bit / 64] >> bit % 64 & 1;
    });
  });
}

void CombineMasks(MaskOp op, const uint8_t* a, const uint8_t* b, size_t n, uint8_t* out) {
  using Byte = uint8_t;
  if (op == MaskOp::kAnd) return Zip<Byte>(a, b, n, out, [](Byte x, Byte y) { return x & y; });
  if (op == MaskOp::kOr) return Zip<Byte>(a, b, n, out, [](Byte x, Byte y) { return x | y; });
  if (op == MaskOp::kXor) return Zip<Byte>(a, b, n, out, [](Byte x, Byte y) { return x ^ y; });
  Zip<Byte>(a, b, n, out, [](Byte x, Byte y) { return x & ~y; });
}

size_t CountMask(const uint8_t* mask, size_t n) {
  const hn::ScalableTag<uint8_t> d;
  const hn::ScalableTag<uint64_t> wide;
  auto total = hn::Zero(wide);
  size_t i = 0;
  for (; i + hn::Lanes(d) <= n; i += hn::Lanes(d)) total = hn::Add(total, hn::SumsOf8(hn::LoadU(d, mask + i)));
  total = hn::Add(total, hn::SumsOf8(hn::LoadN(d, mask + i, n - i)));
  return hn::ReduceSum(wide, total);
}

int64_t Sum(const void* in, int width, size_t n) {
  return ForWidth<false>(width, [&]<typename T>(T, auto) {
    const T* values = static_cast<const T*>(in);
    int64_t total = 0;
    for (size_t i = 0; i < n; ++i) total += values[i];
    return total;
  });
}

// One masked addition for each group keeps all sums in registers. Lanes are emptied after `run` rows.
template <int kGroups, typename Lane, typename Load>
HWY_INLINE void SumMasked(const uint32_t* groups, size_t n, size_t run, int group_count, int64_t* sums, Load load) {
  const hn::ScalableTag<Lane> d;
  const size_t lanes = hn::Lanes(d);
  for (size_t begin = 0; begin < n; begin += run) {
    const size_t end = std::min(n, begin + run);
    hn::Vec<decltype(d)> totals[kGroups];
    for (auto& total : totals) total = hn::Zero(d);
    for (size_t i = begin; i < end; i += lanes) {
      auto value = load(d, i);
      if (HWY_UNLIKELY(end - i < lanes)) value = hn::IfThenElseZero(hn::FirstN(d, end - i), value);
      const auto group = LoadAs(d, reinterpret_cast<const int32_t*>(groups) + i);
      for (int g = 0; g < kGroups; ++g)
        totals[g] = hn::MaskedAddOr(totals[g], hn::Eq(group, hn::Set(d, g)), totals[g], value);
    }
    for (int g = 0; g < kGroups; ++g) {
      if (g >= group_count) break;
      Lane parts[hn::MaxLanes(d)];
      hn::StoreU(totals[g], d, parts);
      int64_t total = 0;
      for (const Lane part : parts) total += part;
      sums[g] += total;
    }
  }
}

void SumFewGroups(const void* in, int width, Range range, const uint32_t* groups, size_t n, int group_count,
                  int64_t* sums) {
  const auto sum = [&]<typename Lane>(Lane, size_t run, auto load) {
    if (group_count <= 4) return SumMasked<4, Lane>(groups, n, run, group_count, sums, load);
    SumMasked<kFewGroups, Lane>(groups, n, run, group_count, sums, load);
  };
  if (in == nullptr) return sum(int32_t{}, size_t{1} << 30, [](auto d, size_t) { return hn::Set(d, 1); });
  ForWidth<false>(width, [&]<typename T>(T, auto) {
    const auto load = [values = static_cast<const T*>(in)](auto d, size_t i) { return LoadAs(d, values + i); };
    if constexpr (sizeof(T) <= 4) {
      const size_t additions = INT32_MAX / std::max<int64_t>({int64_t(-range.min), int64_t(range.max), 1});
      if (additions >= 64) return sum(int32_t{}, additions * hn::Lanes(hn::ScalableTag<int32_t>()), load);
    }
    if constexpr (sizeof(T) >= 4) sum(int64_t{}, n, load);
  });
}

void PackKey(const void* in, int width, size_t n, int64_t base, int shift, bool first, void* out, int out_width) {
  const auto pack = [&]<typename T, typename Word>(const T* HWY_RESTRICT values, Word* HWY_RESTRICT words) {
    const Word low = base, keep = first ? 0 : ~Word{0};
    const Word distance = shift;
    const size_t count = n;
    for (size_t i = 0; i < count; ++i) words[i] = (words[i] & keep) | (static_cast<Word>(values[i]) - low) << distance;
  };
  ForWidth<false>(width, [&]<typename T>(T, auto) {
    if (out_width == 4) return pack(static_cast<const T*>(in), static_cast<uint32_t*>(out));
    pack(static_cast<const T*>(in), static_cast<uint64_t*>(out));
  });
}

size_t RankWords(RankedWord* words, size_t count) {
  uint32_t rank = 0;
  for (size_t i = 0; i < count; ++i) {
    words[i].rank = rank;
    rank += __builtin_popcount(words[i].bits);
  }
  return rank;
}

void LookUpRanks(const RankedWord* words, size_t count, uint32_t* bits, size_t n) {
  for (size_t i = 0; i < n; ++i) {
    const RankedWord word = words[bits[i] / 32 & (count - 1)];
    const uint32_t up_to_it = word.bits << (31 - bits[i] % 32);
    bits[i] = (word.rank + __builtin_popcount(up_to_it) - 1) | ((up_to_it >> 31) - 1);
  }
}

// Calls visit(d, first value, first packed lane, shift) for each vector's worth of `n` values.
template <typename U, typename Visitor>
HWY_INLINE void ForEachPackedVector(size_t n, int bits, Visitor visit) {
  constexpr size_t kLanes = kPackedRowBytes / sizeof(U), kLaneBits = 8 * sizeof(U);
  const hn::CappedTag<U, kLanes> d;
  for (size_t i = 0, bit = 0; i < n; i += kLanes, bit += bits) {
    for (size_t lane = 0; lane < kLanes; lane += hn::Lanes(d)) {
      visit(d, i + lane, bit / kLaneBits * kLanes + lane, static_cast<int>(bit % kLaneBits));
    }
  }
}

void Pack(const void* in, int width, size_t n, int64_t base, int bits, void* out) {
  ForWidth<false>(width, [&]<typename U>(auto, U) {
    const U* values = static_cast<const U*>(in);
    U* low = static_cast<U*>(out);
    U* high = low + kPackedRowBytes / sizeof(U);
    const U mask = static_cast<U>((UInt128{1} << bits) - 1);
    ForEachPackedVector<U>(n, bits, [=](auto d, size_t i, size_t word, int shift) {
      const auto value = hn::And(hn::Sub(hn::LoadU(d, values + i), hn::Set(d, U(base))), hn::Set(d, mask));
      hn::StoreU(hn::Or(hn::LoadU(d, low + word), hn::ShiftLeftSame(value, shift)), d, low + word);
      if (shift + bits > 8 * sizeof(U)) hn::StoreU(hn::ShiftRightSame(value, 8 * sizeof(U) - shift), d, high + word);
    });
  });
}

void Unpack(const void* packed, ptrdiff_t prefetch_ahead, int width, size_t n, int64_t base, int64_t step, int bits,
            void* out) {
  ForWidth<false>(width, [&]<typename U>(auto, U) {
    const U* low = static_cast<const U*>(packed);
    const U* high = low + kPackedRowBytes / sizeof(U);
    U* values = static_cast<U*>(out);
    const U mask = static_cast<U>((UInt128{1} << bits) - 1);
    ForEachPackedVector<U>(n, bits, [=](auto d, size_t i, size_t word, int shift) {
      __builtin_prefetch(reinterpret_cast<const char*>(low + word) + prefetch_ahead, 0, 2);
      // Two shifts, as one by the lane's whole width is undefined.
      const auto next = hn::LoadU(d, high + word);
      const auto carried = hn::ShiftLeftSame(hn::Add(next, next), 8 * sizeof(U) - 1 - shift);
      auto value = hn::And(hn::Or(hn::ShiftRightSame(hn::LoadU(d, low + word), shift), carried), hn::Set(d, mask));
      if (step != 1) value = hn::Mul(value, hn::Set(d, U(step)));
      hn::StoreU(hn::Add(value, hn::Set(d, U(base))), d, values + i);
    });
  });
}

SimdKernels MakeKernels() {
  return {.vector_bytes = hn::Lanes(hn::ScalableTag<uint8_t>()),
          .convert = Convert,
          .to_reals = ToReals,
          .min_max = MinMax,
          .gather = Gather,
          .compress = Compress,
          .fill_masked = FillMasked,
          .arithmetic = Arithmetic,
          .multiply_add = MultiplyAdd,
          .real_arithmetic = RealArithmetic,
          .compare = Compare,
          .compare_reals = CompareReals,
          .in_range = InRange,
          .test_bits = TestBits,
          .combine_masks = CombineMasks,
          .count_mask = CountMask,
          .mask_to_rows = MaskToRows,
          .sum = Sum,
          .sum_few_groups = SumFewGroups,
          .pack_key = PackKey,
          .rank_words = RankWords,
          .look_up_ranks = LookUpRanks,
          .pack = Pack,
          .unpack = Unpack};
}

}  // namespace hearth::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace hearth {

HWY_EXPORT(MakeKernels);

const SimdKernels& Simd() {
  static const SimdKernels kernels = [] {
    if (const char* ceiling = std::getenv("HEARTH_SIMD")) {
      if (std::string_view(ceiling) == "avx2") hwy::DisableTargets(HWY_AVX3);
      if (std::string_view(ceiling) == "baseline") hwy::DisableTargets(HWY_AVX3 | HWY_AVX2);
    }
    return HWY_DYNAMIC_DISPATCH(MakeKernels)();
  }();
  return kernels;
}

}  // namespace hearth
#endif
