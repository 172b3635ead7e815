#pragma once

#include <optional>
#include <span>

#include "common/column/reshape.h"
#include "common/functions/row.h"
#include "common/simd/widest.h"

namespace hearth {

// Tight loops over columns of numbers, for shortcuts.

using Args = std::span<const ColumnPtr>;

// The kernel of a function of whole columns that cannot fail.
template <ColumnPtr (*kFunction)(Args args)>
StatusOr<Kernel> OnColumns(const Expr&, const EvalContext&) {
  return [](const KernelInput& input) { return kFunction(input.args); };
}

// As flat doubles or int64_t. Null for integers that may not fit.
template <typename T>
ColumnPtr Widened(const ColumnPtr& numbers) {
  if (std::is_same_v<T, double>) return Flatten(numbers);
  return numbers->range.FitsIn<int64_t>() ? WithWidth(numbers, sizeof(int64_t)) : nullptr;
}

// The column of `at(row)`: a double, an integer, or an optional of either. Null if a row that is not NULL gives
// nothing.
template <typename At>
ColumnPtr ColumnOf(size_t rows, const Buffer& nulls, At at) {
  using Given = decltype(at(0));
  using Result = std::conditional_t<kIsOptional<Given>, Given, std::optional<Given>>::value_type;
  using Stored = std::conditional_t<std::is_same_v<Result, double>, double, int64_t>;
  Buffer data = Buffer::Allocate(rows * sizeof(Stored));
  Stored* out = data.data<Stored>();
  if constexpr (kIsOptional<Given>) {
    const Buffer failed = Buffer::Allocate(rows);
    InWidestVectors([=, failed = failed.data()] {
#pragma GCC ivdep
      for (size_t row = 0; row < rows; ++row) {
        Given result = at(row);  // GCC would keep a const struct in memory, which takes ten times as long.
        failed[row] = !result;
        out[row] = result.value_or(0);
      }
    });
    if (nulls) Simd().combine_masks(MaskOp::kAndNot, failed.data(), nulls.data(), rows, failed.data());
    if (Simd().count_mask(failed.data(), rows) > 0) return nullptr;
  } else {
    FillWith(out, rows, at);
  }
  if (std::is_same_v<Stored, double>) return MakeReals(rows, std::move(data), nulls);
  return AddNulls(MakeNarrowIntegers(rows, sizeof(Stored), std::move(data)), nulls);
}

// Applies `function` to one or two columns of T. It also sees what lies in the slots of NULLs.
template <typename T, typename Function>
ColumnPtr MapNumbers(const ColumnPtr& a, Function function) {
  const ColumnPtr x = Widened<T>(a);
  if (!x) return nullptr;
  return ColumnOf(x->size, x->nulls, [function, in = x->data.template data<T>()](size_t i) { return function(in[i]); });
}

template <typename T, typename Function>
ColumnPtr MapNumbers(const ColumnPtr& a, const ColumnPtr& b, Function function) {
  const ColumnPtr both[] = {Widened<T>(a), Widened<T>(b)};
  if (!both[0] || !both[1]) return nullptr;
  return ColumnOf(a->size, CombinedNulls(both),
                  [function, x = both[0]->data.template data<T>(), y = both[1]->data.template data<T>()](size_t i) {
                    return function(x[i], y[i]);
                  });
}

// Null unless `integers` is given, and all its values suit `type`.
inline ColumnPtr IfWithin(const Type& type, ColumnPtr integers) {
  return integers && type.range().Contains(integers->range) ? integers : nullptr;
}

// The value of a constant integer that is not NULL, and that fits.
inline std::optional<int64_t> ConstantInteger(const Column& column) {
  if (!column.is_constant() || column.may_have_nulls() || !column.range.FitsIn<int64_t>()) return std::nullopt;
  return column.Int64At(0);
}

// Whether values of this type are what the session's clocks show.
inline bool ShowsWallClock(const Type& type, const EvalContext& context) {
  return !type.Is(TypeId::kTimestamp) || context.time_zone == absl::UTCTimeZone();
}

// Each integer, divided by a positive number.
ColumnPtr DivideAll(const ColumnPtr& integers, Int128 divisor, Rounding rounding);

// The integer nearest to value * 10^scale, unless that is huge or so near a tie that the product's error could matter.
inline std::optional<int64_t> ClearlyNearest(double value, double power_of_ten) {
  const double scaled = value * power_of_ten;
  if (!(__builtin_fabs(scaled) < 1e12)) return std::nullopt;
  const auto nearest = static_cast<int64_t>(scaled + __builtin_copysign(0.5, scaled));
  return __builtin_fabs(scaled - static_cast<double>(nearest)) < 0.499 ? std::optional(nearest) : std::nullopt;
}

}  // namespace hearth
