#pragma once

#include "common/simd/kernels.h"

namespace hearth {

#if defined(__x86_64__)
template <typename Loop>
[[gnu::target("avx512f,avx512vl,avx512dq,avx512bw,avx2,bmi,bmi2,popcnt"), gnu::flatten]] auto WithAvx512(Loop loop) {
  return loop();
}

template <typename Loop>
[[gnu::target("avx2,bmi,bmi2,popcnt"), gnu::flatten]] auto WithAvx2(Loop loop) {
  return loop();
}
#endif

// Runs a plain loop as compiled for the vectors that Simd() chose. All that it calls is compiled once for each choice,
// so it should be small. It should capture by value, or its stores may seem to change what it reads.
template <typename Loop>
auto InWidestVectors(Loop loop) {
#if defined(__x86_64__)
  const size_t bytes = Simd().vector_bytes;
  if (bytes == 64) return WithAvx512(loop);
  if (bytes == 32) return WithAvx2(loop);
#endif
  return loop();
}

// Sets out[i] to at(i), which must not read `out` elsewhere, for each i below `count`.
template <typename T, typename At>
void FillWith(T* out, size_t count, At at) {
  InWidestVectors([=] {
#pragma GCC ivdep
    for (size_t i = 0; i < count; ++i) out[i] = at(i);
  });
}

}  // namespace hearth
