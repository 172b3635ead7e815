#pragma once

#include "common/expr/accumulator.h"
#include "common/expr/function.h"

namespace hearth {

// COUNT, SUM, MIN, MAX, FIRST and LAST of numbers are the executor's own; the others come from the registry.
StatusOr<std::unique_ptr<Accumulator>> MakeAccumulator(const Expr& call, const EvalContext& context);

std::unique_ptr<Accumulator> MakeCount();
std::unique_ptr<Accumulator> MakeSum(const Expr& call);
std::unique_ptr<Accumulator> MakeMin(const Type& type);
std::unique_ptr<Accumulator> MakeMax(const Type& type);

inline bool FitsOneWord(const Type& type) {
  return type.storage() == Storage::kInteger && type.range().FitsIn<int64_t>();
}

// A sum that may pass 128 bits on the way and come back.
struct WideSum {
  Int128 low = 0;
  int64_t wraps = 0;

  void Add(Int128 value) {
    if (__builtin_add_overflow(low, value, &low)) wraps += value < 0 ? -1 : 1;
  }
  // Outside every type's range if the sum does not fit.
  Int128 Saturated() const { return wraps == 0 ? low : kMaxInt128; }
};

// Exact sums as a column of `call`'s type, with its mode's answer to those that do not fit. `nulls` is updated.
StatusOr<ColumnPtr> FinishExactSums(const Expr& call, Array<Int128> sums, Buffer nulls);

}  // namespace hearth
