#pragma once

#include <cstddef>
#include <cstdint>

#include "common/base/int128.h"

namespace hearth {

enum class ArithmeticOp : uint8_t { kAdd, kSubtract, kMultiply };
enum class MaskOp : uint8_t { kAnd, kOr, kAndNot, kXor };

// 32 bits of a bitmap, and how many bits are set before them.
struct RankedWord {
  uint32_t bits;
  uint32_t rank;
};

// Loops over signed integers of `width` bytes, over doubles, and over masks, whose bytes are 0 or 1.
// They may read and write up to Buffer::kPadding bytes past the end of an array. Integer arithmetic wraps.
struct SimdKernels {
  size_t vector_bytes;

  void (*convert)(const void* in, int in_width, size_t n, void* out, int out_width);
  void (*to_reals)(const void* in, int width, size_t n, double divisor, double* out);
  // `n` must not be 0.
  Range (*min_max)(const void* in, int width, size_t n);
  void (*gather)(const void* in, int width, const uint32_t* rows, size_t n, void* out);
  // Keeps the values where `mask` is set.
  void (*compress)(const void* in, int width, const uint8_t* mask, size_t n, void* out);

  // Replaces the values where `mask` is set.
  void (*fill_masked)(const void* in, int width, const uint8_t* mask, size_t n, Int128 filler, void* out);

  void (*arithmetic)(ArithmeticOp op, const void* a, const void* b, int width, size_t n, void* out);
  void (*multiply_add)(const void* in, int width, size_t n, Int128 factor, Int128 addend, void* out);
  void (*real_arithmetic)(ArithmeticOp op, const double* a, const double* b, size_t n, double* out);

  // Whether a < b, or else a == b; the opposite if `negate`. NaN is the largest double, and equals itself.
  void (*compare)(bool less, bool negate, const void* a, const void* b, int width, size_t n, uint8_t* out);
  void (*compare_reals)(bool less, bool negate, const double* a, const double* b, size_t n, uint8_t* out);
  // `range` must fit the width.
  void (*in_range)(const void* in, int width, size_t n, Range range, bool negate, uint8_t* out);
  // Whether bit value - base is set. Values that are not below base + `last` read bit `last`.
  void (*test_bits)(const void* in, int width, size_t n, int64_t base, const uint64_t* bits, uint32_t last,
                    uint8_t* out);

  void (*combine_masks)(MaskOp op, const uint8_t* a, const uint8_t* b, size_t n, uint8_t* out);
  size_t (*count_mask)(const uint8_t* mask, size_t n);
  // Writes the positions of the `count` set bytes.
  void (*mask_to_rows)(const uint8_t* mask, size_t n, size_t count, uint32_t* out);

  // These take widths up to 8, and the sums must fit.
  int64_t (*sum)(const void* in, int width, size_t n);
  // sums[groups[i]] += in[i], for groups below kFewGroups. A null `in` counts rows.
  void (*sum_few_groups)(const void* in, int width, Range range, const uint32_t* groups, size_t n, int group_count,
                         int64_t* sums);
  // out[i] |= (in[i] - base) << shift, or = if `first`, into words of 4 or 8 bytes.
  void (*pack_key)(const void* in, int width, size_t n, int64_t base, int shift, bool first, void* out, int out_width);

  // Fills in the ranks, and returns how many bits are set in all.
  size_t (*rank_words)(RankedWord* words, size_t count);
  // Replaces each bit number, modulo the bitmap's size, with its rank, or with ~0 if it is clear. `count` is a power
  // of two.
  void (*look_up_ranks)(const RankedWord* words, size_t count, uint32_t* bits, size_t n);

  // Bit-packing in lanes of `width` bytes, up to 8: value i continues the bits of lane i % (kPackedRowBytes / width).
  // `pack` stores in[i] - base into zeroed memory, and `unpack` yields base + step * what was stored.
  void (*pack)(const void* in, int width, size_t n, int64_t base, int bits, void* out);
  void (*unpack)(const void* packed, ptrdiff_t prefetch_ahead, int width, size_t n, int64_t base, int64_t step,
                 int bits, void* out);
};

inline constexpr int kFewGroups = 8;
inline constexpr size_t kPackedRowBytes = 64;

// The best for this processor: AVX-512, AVX2 or the baseline. HEARTH_SIMD=avx2 or baseline sets a ceiling.
const SimdKernels& Simd();

}  // namespace hearth
