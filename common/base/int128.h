#pragma once

#include <cstdint>

namespace hearth {

using Int128 = __int128;
using UInt128 = unsigned __int128;

inline constexpr Int128 kMaxInt128 = static_cast<Int128>(~UInt128{0} >> 1);
inline constexpr Int128 kMinInt128 = -kMaxInt128 - 1;

// For exponents from 0 to 38.
constexpr Int128 PowerOfTen(int exponent) {
  Int128 power = 1;
  while (exponent-- > 0) power *= 10;
  return power;
}

// The bounds of some integers, both included. They need not be tight.
struct Range {
  Int128 min = 0;
  Int128 max = 0;

  template <typename T>
  constexpr bool FitsIn() const {
    constexpr Int128 kLimit = Int128{1} << (8 * sizeof(T) - 1);
    return min >= -kLimit && max < kLimit;
  }
  // The bytes of the narrowest signed integer that holds the range: 1, 2, 4, 8 or 16.
  constexpr int Width() const {
    return FitsIn<int8_t>() ? 1 : FitsIn<int16_t>() ? 2 : FitsIn<int32_t>() ? 4 : FitsIn<int64_t>() ? 8 : 16;
  }
  constexpr UInt128 Span() const { return static_cast<UInt128>(max) - static_cast<UInt128>(min); }
  constexpr bool Contains(const Range& other) const { return min <= other.min && other.max <= max; }
  constexpr bool Overlaps(const Range& other) const { return min <= other.max && other.min <= max; }
  constexpr Range Union(const Range& other) const {
    return {min < other.min ? min : other.min, max > other.max ? max : other.max};
  }
  // The ranges must overlap.
  constexpr Range Intersection(const Range& other) const {
    return {min > other.min ? min : other.min, max < other.max ? max : other.max};
  }
  bool operator==(const Range&) const = default;
};

// Calls `visit(T{})` with the signed integer type of `width` bytes.
template <typename Visitor>
decltype(auto) VisitWidth(int width, Visitor&& visit) {
  switch (width) {
    case 1:
      return visit(int8_t{});
    case 2:
      return visit(int16_t{});
    case 4:
      return visit(int32_t{});
    case 8:
      return visit(int64_t{});
    default:
      return visit(Int128{});
  }
}

}  // namespace hearth
