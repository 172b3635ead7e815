#include "common/expr/predicates.h"

#include <algorithm>

#include "absl/container/flat_hash_set.h"
#include "common/column/builder.h"
#include "common/column/compare.h"
#include "common/column/integer_set.h"
#include "common/column/ordered.h"
#include "common/column/reshape.h"
#include "common/simd/kernels.h"

namespace hearth {
namespace {

using enum Comparison;

ColumnPtr ConstantBoolean(bool value, size_t rows) {
  // One for each thread, as sharing them would make threads fight over their reference counts.
  thread_local const ColumnPtr kBoth[] = {MakeConstant(TypeId::kBoolean, Value::Integer(0), 1),
                                          MakeConstant(TypeId::kBoolean, Value::Integer(1), 1)};
  return RepeatRow(kBoth[value], 0, rows);
}

template <typename Test>
Buffer MaskOf(size_t rows, const Test& test) {
  Buffer mask = Buffer::Allocate(rows);
  uint8_t* out = mask.data();
  for (size_t i = 0; i < rows; ++i) out[i] = test(i);
  return mask;
}

ColumnPtr CompareWithInteger(Comparison comparison, const Column& column, Int128 value) {
  // Each comparison is a test for being in a closed range, or the opposite of one.
  const bool negate = comparison == kNotEqual || comparison == kLess || comparison == kGreater;
  const Range wanted{comparison == kLessOrEqual || comparison == kGreater ? kMinInt128 : value,
                     comparison == kGreaterOrEqual || comparison == kLess ? kMaxInt128 : value};
  const bool all_inside = wanted.Contains(column.range);
  if (all_inside || !wanted.Overlaps(column.range)) {
    return AddNulls(ConstantBoolean(all_inside != negate, column.size), column.nulls);
  }
  return MakeBooleans(column.size, MaskInRange(column, wanted, negate), column.nulls);
}

Buffer CompareNumbers(Comparison comparison, ColumnPtr a, ColumnPtr b) {
  if (comparison == kGreater || comparison == kLessOrEqual) std::swap(a, b);
  const bool less = comparison != kEqual && comparison != kNotEqual;
  const bool negate = comparison == kNotEqual || comparison == kLessOrEqual || comparison == kGreaterOrEqual;
  Buffer mask = Buffer::Allocate(a->size);
  if (a->storage == Storage::kReal) {
    Simd().compare_reals(less, negate, Flatten(a)->data.data<double>(), Flatten(b)->data.data<double>(), a->size,
                         mask.data());
  } else {
    const int width = std::max(a->width, b->width);
    Simd().compare(less, negate, WithWidth(a, width)->data.data(), WithWidth(b, width)->data.data(), width, a->size,
                   mask.data());
  }
  return mask;
}

Buffer CompareText(Comparison comparison, const Column& a, const Column& b) {
  if (a.is_dictionary() && b.is_constant() && a.base->size < a.size / 2) {
    const ColumnPtr entries = MakeBooleans(a.base->size, CompareText(comparison, *a.base, b));
    return Flatten(MakeDictionary(entries, a.codes))->data;
  }
  if (comparison != kEqual && comparison != kNotEqual) {
    return MaskOf(a.size, [&](size_t i) { return Holds(comparison, a.TextAt(i).compare(b.TextAt(i))); });
  }
  const bool negate = comparison == kNotEqual;
  if (a.is_flat() && b.is_constant()) {
    return MaskOf(a.size, [&, text = b.TextAt(0)](size_t i) { return (a.FlatTextAt(i) == text) != negate; });
  }
  return MaskOf(a.size, [&](size_t i) { return (a.TextAt(i) == b.TextAt(i)) != negate; });
}

ColumnPtr NullSafeEqual(const ColumnPtr& a, const ColumnPtr& b) {
  ColumnPtr equal = CompareColumns(kEqual, a, b);
  if (!equal->may_have_nulls()) return equal;
  return MakeBooleans(a->size, MaskOf(a->size, [&](size_t i) {
                        return equal->IsNull(i) ? a->IsNull(i) && b->IsNull(i) : equal->IntegerAt(i) != 0;
                      }));
}

ColumnPtr TestForNull(const Column& column, bool wanted) {
  if (!column.nulls) return ConstantBoolean(column.may_have_nulls() == wanted, column.size);
  const ColumnPtr is_null = MakeBooleans(column.size, column.nulls);
  return wanted ? is_null : CompareWithInteger(kEqual, *is_null, 0);
}

// Says which rows of a flat column are among some values, none of which is NULL.
using MembershipTest = std::function<Buffer(const ColumnPtr&)>;

// A byte for each hash rules out most rows, without a branch that is hard to predict.
MembershipTest MakeWordTest(const ColumnPtr& members) {
  constexpr size_t kSlotsForEach = 64, kMostSlots = 1 << 20;
  const std::span words(members->data.data<int64_t>(), members->size);
  const size_t slots = std::min(std::bit_ceil(kSlotsForEach * (words.size() + 1)), kMostSlots);
  const Buffer used = Buffer::Filled(slots, 0);
  const auto slot_of = [shift = 64 - std::countr_zero(slots)](uint64_t word) {
    return word * 0x9e3779b97f4a7c15 >> shift;
  };
  for (const int64_t word : words) used.data()[slot_of(word)] = 1;
  return
      [=, set = std::make_shared<absl::flat_hash_set<int64_t>>(words.begin(), words.end())](const ColumnPtr& column) {
        const ColumnPtr keys = OrderedIntegers(column);
        return MaskOf(column->size, [&, in = keys->data.data<int64_t>(), maybe = used.data()](size_t i) {
          return maybe[slot_of(in[i])] && set->contains(in[i]);
        });
      };
}

MembershipTest MakeMembershipTest(const Type& type, const ColumnPtr& members) {
  constexpr size_t kLargestBitmap = 1 << 20;
  if (members->storage == Storage::kInteger && members->width <= 8 && members->range.Span() < kLargestBitmap) {
    return [bitmap = std::make_shared<IntegerBitmap>(*members)](const ColumnPtr& column) {
      return bitmap->Contains(column);
    };
  }
  if (type.IsReal() || (members->storage == Storage::kInteger && type.range().FitsIn<int64_t>()))
    return MakeWordTest(OrderedIntegers(members));
  const auto key_of = [](const Column& column, size_t row, std::string& scratch) -> std::string_view {
    if (column.storage == Storage::kText) return column.FlatTextAt(row);
    scratch.clear();
    AppendOrderedKey(column, row, scratch);
    return scratch;
  };
  auto keys = std::make_shared<absl::flat_hash_set<std::string>>();
  std::string scratch;
  for (size_t i = 0; i < members->size; ++i) keys->emplace(key_of(*members, i, scratch));
  return [=](const ColumnPtr& column) mutable {
    return MaskOf(column->size, [&](size_t i) { return keys->contains(key_of(*column, i, scratch)); });
  };
}

Kernel MakeInList(const Expr& call) {
  ColumnBuilder members(call.args[0]->type);
  for (const ExprPtr& item : std::span(call.args).subspan(1)) {
    if (!item->is_literal()) return nullptr;
    if (!item->value.is_null()) members.Append(item->value);
  }
  const bool lists_null = members.size() + 1 < call.args.size();
  return [lists_null, test = MakeMembershipTest(call.args[0]->type, members.Finish())](const KernelInput& input) {
    const ColumnPtr column = Flatten(input.args[0]);
    const ColumnPtr found = MakeBooleans(input.rows, test(column), column->nulls);
    return lists_null ? AddNulls(found, MaskInRange(*found, {0, 0})) : found;
  };
}

}  // namespace

std::optional<Comparison> ComparisonNamed(std::string_view name) {
  static constexpr std::string_view kNames[] = {"=", "<>", "<", "<=", ">", ">="};
  const auto* found = std::ranges::find(kNames, name);
  if (found == std::end(kNames)) return std::nullopt;
  return static_cast<Comparison>(found - kNames);
}

Comparison Mirror(Comparison comparison) {
  static constexpr Comparison kMirrored[] = {kEqual, kNotEqual, kGreater, kGreaterOrEqual, kLess, kLessOrEqual};
  return kMirrored[static_cast<int>(comparison)];
}

bool Holds(Comparison comparison, int order) {
  if (order == 0) return comparison == kEqual || comparison == kLessOrEqual || comparison == kGreaterOrEqual;
  if (order < 0) return comparison == kNotEqual || comparison == kLess || comparison == kLessOrEqual;
  return comparison == kNotEqual || comparison == kGreater || comparison == kGreaterOrEqual;
}

ColumnPtr CompareColumns(Comparison comparison, const ColumnPtr& a, const ColumnPtr& b) {
  if (a->is_constant() && !b->is_constant()) return CompareColumns(Mirror(comparison), b, a);
  if (b->is_constant() && b->may_have_nulls()) return MakeConstant(TypeId::kBoolean, {}, a->size);
  if (a->storage == Storage::kInteger && b->is_constant())
    return CompareWithInteger(comparison, *Flatten(a), b->range.min);
  Buffer mask;
  if (a->storage == Storage::kInteger || a->storage == Storage::kReal) {
    mask = CompareNumbers(comparison, a, b);
  } else if (a->storage == Storage::kText) {
    mask = CompareText(comparison, *a, *b);
  } else {
    mask = MaskOf(a->size, [&](size_t i) { return Holds(comparison, CompareRows(*a, i, *b, i)); });
  }
  const ColumnPtr both[] = {a, b};
  return MakeBooleans(a->size, std::move(mask), CombinedNulls(both));
}

Kernel MakePredicateKernel(const Expr& call) {
  if (const std::optional<Comparison> comparison = ComparisonNamed(call.name)) {
    return [comparison](const KernelInput& input) { return CompareColumns(*comparison, input.args[0], input.args[1]); };
  }
  if (call.name == "<=>") return [](const KernelInput& input) { return NullSafeEqual(input.args[0], input.args[1]); };
  if (call.name == "not")
    return [](const KernelInput& input) { return CompareWithInteger(kEqual, *Flatten(input.args[0]), 0); };
  if (call.name == "isnull" || call.name == "isnotnull") {
    return [wanted = call.name == "isnull"](const KernelInput& input) { return TestForNull(*input.args[0], wanted); };
  }
  return call.name == "in" ? MakeInList(call) : nullptr;
}

}  // namespace hearth
