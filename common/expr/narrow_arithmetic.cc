#include "common/expr/narrow_arithmetic.h"

#include <algorithm>
#include <optional>

#include "common/column/reshape.h"
#include "common/simd/kernels.h"

namespace hearth {
namespace {

using Args = std::span<const ColumnPtr>;

std::optional<Range> ResultRange(ArithmeticOp op, Range a, Range b) {
  Range result{kMaxInt128, kMinInt128};
  for (const Int128 x : {a.min, a.max}) {
    for (const Int128 y : {b.min, b.max}) {
      Int128 corner;
      const bool overflows = op == ArithmeticOp::kAdd        ? __builtin_add_overflow(x, y, &corner)
                             : op == ArithmeticOp::kSubtract ? __builtin_sub_overflow(x, y, &corner)
                                                             : __builtin_mul_overflow(x, y, &corner);
      if (overflows) return std::nullopt;
      result = result.Union({corner, corner});
    }
  }
  return result;
}

// column * factor + addend, which is known to lie in `range`.
ColumnPtr MultiplyAdd(const ColumnPtr& column, Int128 factor, Int128 addend, Range range) {
  const int width = std::max(range.Width(), column->range.Width());
  const ColumnPtr input = WithWidth(column->is_constant() ? Slice(column, 0, 1) : column, width);
  Buffer data = Buffer::Allocate(input->size * width);
  Simd().multiply_add(input->data.data(), width, input->size, factor, addend, data.data());
  const ColumnPtr result = MakeIntegers(input->size, width, range, std::move(data), input->nulls);
  return column->is_constant() ? RepeatRow(result, 0, column->size) : result;
}

// Null if it may overflow.
ColumnPtr Rescale(const ColumnPtr& column, Int128 factor) {
  if (factor == 1) return column;
  const std::optional<Range> range = ResultRange(ArithmeticOp::kMultiply, column->range, {factor, factor});
  return range ? MultiplyAdd(column, factor, 0, *range) : nullptr;
}

ColumnPtr ExactArithmetic(ArithmeticOp op, const ColumnPtr& a, const ColumnPtr& b, Range allowed) {
  const std::optional<Range> range = ResultRange(op, a->range, b->range);
  if (!range || !allowed.Contains(*range)) return nullptr;
  const auto is_value = [](const ColumnPtr& column) { return column->is_constant() && !column->may_have_nulls(); };
  if (is_value(a) || is_value(b)) {
    const bool left = is_value(a);
    const Int128 constant = (left ? a : b)->range.min;
    const ColumnPtr& other = left ? b : a;
    if (op == ArithmeticOp::kMultiply) return MultiplyAdd(other, constant, 0, *range);
    if (op == ArithmeticOp::kAdd) return MultiplyAdd(other, 1, constant, *range);
    return left ? MultiplyAdd(other, -1, constant, *range) : MultiplyAdd(other, 1, -constant, *range);
  }
  const int width = std::max({range->Width(), a->range.Width(), b->range.Width()});
  const ColumnPtr operands[] = {WithWidth(a, width), WithWidth(b, width)};
  Buffer data = Buffer::Allocate(a->size * width);
  Simd().arithmetic(op, operands[0]->data.data(), operands[1]->data.data(), width, a->size, data.data());
  return MakeIntegers(a->size, width, *range, std::move(data), CombinedNulls(operands));
}

NarrowKernel MakeArithmetic(ArithmeticOp op, const Expr& call) {
  const Type &left = call.args[0]->type, &right = call.args[1]->type;
  if (call.type.Is(TypeId::kDouble) && left.IsReal() && right.IsReal()) {
    return [op](Args args) {
      const size_t rows = args[0]->size;
      Buffer data = Buffer::Allocate(rows * sizeof(double));
      Simd().real_arithmetic(op, Flatten(args[0])->data.data<double>(), Flatten(args[1])->data.data<double>(), rows,
                             data.data<double>());
      return MakeReals(rows, std::move(data), CombinedNulls(args));
    };
  }
  if (!call.type.IsExactNumeric() || !left.IsExactNumeric() || !right.IsExactNumeric()) return nullptr;
  const bool product = op == ArithmeticOp::kMultiply;
  const int left_shift = call.type.scale() - left.scale() - (product ? right.scale() : 0);
  const int right_shift = product ? 0 : call.type.scale() - right.scale();
  if (left_shift < 0 || right_shift < 0) return nullptr;
  return [op, allowed = call.type.range(), left_factor = PowerOfTen(left_shift),
          right_factor = PowerOfTen(right_shift)](Args args) -> ColumnPtr {
    const ColumnPtr a = Rescale(args[0], left_factor), b = Rescale(args[1], right_factor);
    return a && b ? ExactArithmetic(op, a, b, allowed) : nullptr;
  };
}

NarrowKernel MakeNumberCast(const Type& from, const Type& to) {
  if (from.IsReal() && to.Is(TypeId::kDouble)) return [](Args args) { return args[0]; };
  if (!from.IsExactNumeric()) return nullptr;
  if (to.IsExactNumeric() && to.scale() >= from.scale()) {
    return [allowed = to.range(), factor = PowerOfTen(to.scale() - from.scale())](Args args) {
      const ColumnPtr scaled = Rescale(args[0], factor);
      return scaled && allowed.Contains(scaled->range) ? scaled : nullptr;
    };
  }
  // One division rounds correctly when both of its operands are exact.
  constexpr int kLargestExactPower = 22;
  constexpr Range kExactInDouble{-(Int128{1} << 53), Int128{1} << 53};
  if (!to.Is(TypeId::kDouble) || from.scale() > kLargestExactPower) return nullptr;
  return [=, divisor = static_cast<double>(PowerOfTen(from.scale()))](Args args) -> ColumnPtr {
    if (divisor != 1 && !kExactInDouble.Contains(args[0]->range)) return nullptr;
    const ColumnPtr input = Flatten(args[0]);
    Buffer data = Buffer::Allocate(input->size * sizeof(double));
    Simd().to_reals(input->data.data(), input->width, input->size, divisor, data.data<double>());
    return MakeReals(input->size, std::move(data), input->nulls);
  };
}

}  // namespace

NarrowKernel MakeNarrowKernel(const Expr& call) {
  if (call.name == "add") return MakeArithmetic(ArithmeticOp::kAdd, call);
  if (call.name == "subtract") return MakeArithmetic(ArithmeticOp::kSubtract, call);
  if (call.name == "multiply") return MakeArithmetic(ArithmeticOp::kMultiply, call);
  if (call.name == "cast") return MakeNumberCast(call.args[0]->type, call.type);
  return nullptr;
}

}  // namespace hearth
