#include <algorithm>
#include <cmath>
#include <numeric>
#include <ranges>

#include "common/column/compare.h"
#include "common/column/ordered.h"
#include "common/expr/predicates.h"
#include "common/functions/elements.h"
#include "common/functions/families.h"
#include "common/functions/loops.h"
#include "common/functions/scalar/maps.h"

namespace hearth {
namespace {

using enum Param;

// One or two arrays for each row, with the elements of both in one column. Where either is NULL, both are.
struct Operands {
  std::vector<DenseLists> lists;
  ColumnPtr elements;
  Array<int64_t> identities;

  explicit Operands(Args args) {
    const Buffer nulls = CombinedNulls(args);
    Columns parts;
    for (const ColumnPtr& arg : args) parts.push_back(lists.emplace_back(Densify(AddNulls(arg, nulls))).elements);
    elements = Concatenate(parts);
    identities = IdentitiesOf(elements);
    if (elements->storage != Storage::kReal) return;
    // Spark's sets tell -0.0 from 0.0, though its comparisons do not. No other double has the identity -1.
    for (size_t i = 0; i < elements->size; ++i)
      identities[i] -= identities[i] == 0 && std::signbit(elements->RealAt(i));
  }

  auto Of(size_t arg, size_t row) const {
    const size_t first = arg * lists[0].elements->size;
    return std::views::iota(first + lists[arg].begin(row), first + lists[arg].end(row));
  }
  void Collect(size_t arg, size_t row, IdentitySet& set) const {
    set.Clear();
    for (const size_t i : Of(arg, row)) set.Add(identities[i]);
  }
};

enum class SetOp : uint8_t { kUnion, kIntersect, kExcept };

template <SetOp kOp>
ColumnPtr Combine(Args args) {
  const Operands operands(args);
  IdentitySet seen, second;
  Array<Offset> offsets(1, 0);
  Array<RowIndex> kept;
  for (size_t row = 0; row < args[0]->size; ++row) {
    seen.Clear();
    if (kOp != SetOp::kUnion) operands.Collect(1, row, kOp == SetOp::kExcept ? seen : second);
    for (size_t arg = 0; arg < (kOp == SetOp::kUnion ? args.size() : 1); ++arg) {
      for (const size_t i : operands.Of(arg, row)) {
        const int64_t identity = operands.identities[i];
        if ((kOp != SetOp::kIntersect || second.Contains(identity)) && seen.Add(identity)) kept.Push(i);
      }
    }
    offsets.Push(kept.size());
  }
  return MakeList(args[0]->size, offsets.Release(), Take(operands.elements, kept), operands.lists[0].nulls);
}

ColumnPtr Overlap(Args args) {
  const Operands operands(args);
  const auto is_null = [&](size_t i) { return operands.elements->IsNull(i); };
  IdentitySet second;
  ColumnBuilder out(TypeId::kBoolean);
  for (size_t row = 0; row < args[0]->size; ++row) {
    const auto a = operands.Of(0, row), b = operands.Of(1, row);
    operands.Collect(1, row, second);
    const bool found =
        std::ranges::any_of(a, [&](size_t i) { return !is_null(i) && second.Contains(operands.identities[i]); });
    const bool unknown =
        !found && !a.empty() && !b.empty() && (std::ranges::any_of(a, is_null) || std::ranges::any_of(b, is_null));
    unknown ? out.AppendNull() : out.AppendInteger(found);
  }
  return AddNulls(out.Finish(), operands.lists[0].nulls);
}

StatusOr<ExprPtr> BindTwoArrays(Call& call) {
  HEARTH_ASSIGN_OR_RETURN(const Type type, call.Unify());
  return call.Make(call.name() == "arrays_overlap" ? TypeId::kBoolean : type);
}

StatusOr<ExprPtr> BindSearch(Call& call) {
  if (call.Is(1, TypeId::kVoid) && call.name() != "array_remove") return call.Mismatch(1, "a typed value");
  HEARTH_RETURN_IF_ERROR(UnifyWithElements(call, 1));
  return call.Make(call.name() == "array_contains"   ? TypeId::kBoolean
                   : call.name() == "array_position" ? TypeId::kLong
                                                     : call.type(0));
}

ColumnPtr Contains(Args args) {
  const DenseLists lists = Densify(args[0]);
  const Array<int64_t> found = FindInEach(lists, lists.elements, args[1]);
  ColumnPtr results = ColumnOf(lists.rows, CombinedNulls(args), [&](size_t row) { return found[row] != kNoRow; });
  if (!lists.elements->may_have_nulls()) return results;
  Array<uint8_t> unknown(lists.rows);
  for (size_t row = 0; row < lists.rows; ++row)
    unknown[row] = found[row] == kNoRow && Elements{*lists.elements, lists.begin(row), lists.end(row)}.HasNull();
  return AddNulls(results, unknown.Release());
}

ColumnPtr Position(Args args) {
  const DenseLists lists = Densify(args[0]);
  const Array<int64_t> found = FindInEach(lists, lists.elements, args[1]);
  return ColumnOf(lists.rows, CombinedNulls(args),
                  [&](size_t row) { return found[row] == kNoRow ? 0 : found[row] - lists.begin(row) + 1; });
}

ColumnPtr Remove(Args args) {
  const DenseLists lists = Densify(AddNulls(args[0], NullsOf(args[1])));
  if (lists.elements->size == 0) return lists.With(lists.elements);
  const ColumnPtr equal = CompareColumns(Comparison::kEqual, lists.elements, Take(args[1], lists.Owners()));
  return KeepElements(lists, Selection::Where(*equal).Complement());
}

// Calls `use` with a function that orders two elements, which are not NULL.
template <typename Use>
ColumnPtr WithOrder(const ColumnPtr& elements, bool descending, const Use& use) {
  if (!HasOrderedIntegers(*elements)) {
    return use([&](size_t a, size_t b) {
      return CompareRows(*elements, descending ? b : a, *elements, descending ? a : b) < 0;
    });
  }
  const ColumnPtr keys = OrderedIntegers(elements);
  return use([in = keys->data.data<int64_t>(), flip = descending ? -1 : 0](size_t a, size_t b) {
    return (in[a] ^ flip) < (in[b] ^ flip);
  });
}

template <bool kLargest>
ColumnPtr Extreme(Args args) {
  DenseLists lists = Densify(args[0]);
  if (const Buffer nulls = NullsOf(lists.elements))
    lists = Densify(KeepElements(lists, Selection::FromMask(nulls, lists.elements->size).Complement()));
  return WithOrder(lists.elements, kLargest, [&](const auto& comes_before) {
    Array<int64_t> picked(lists.rows);
    for (size_t row = 0; row < lists.rows; ++row) {
      size_t best = lists.begin(row);
      for (size_t i = best + 1; i < lists.end(row); ++i) best = comes_before(i, best) ? i : best;
      picked[row] = best < lists.end(row) ? static_cast<int64_t>(best) : kNoRow;
    }
    return TakeOrNull(lists.elements, picked);
  });
}

StatusOr<ExprPtr> BindExtreme(Call& call) { return call.Make(call.type(0).element()); }

ColumnPtr SortEach(const ColumnPtr& arrays, bool descending, bool nulls_last) {
  constexpr size_t kFewElements = 24;
  const DenseLists lists = Densify(arrays);
  const Buffer nulls = NullsOf(lists.elements);
  return WithOrder(lists.elements, descending, [&](const auto& comes_before) {
    const auto less = [&, is_null = nulls.data()](size_t a, size_t b) {
      return is_null && (is_null[a] | is_null[b]) ? is_null[a] != is_null[b] && is_null[b] == nulls_last
                                                  : comes_before(a, b);
    };
    Array<RowIndex> order(lists.elements->size);
    std::iota(order.begin(), order.end(), 0);
    for (size_t row = 0; row < lists.rows; ++row) {
      const size_t begin = lists.begin(row), end = lists.end(row);
      if (end - begin > kFewElements || !HasOrderedIntegers(*lists.elements)) {
        std::sort(order.data() + begin, order.data() + end,
                  [&](size_t a, size_t b) { return a < b ? !less(b, a) : less(a, b); });
        continue;
      }
      // Counting what comes before each element takes no branch that depends on the values.
      for (size_t i = begin; i < end; ++i) {
        size_t place = begin;
        for (size_t other = begin; other < end; ++other) place += less(other, i) | ((other < i) & !less(i, other));
        order[place] = i;
      }
    }
    return lists.With(Take(lists.elements, order));
  });
}

ColumnPtr Sort(Args args) {
  if (args.size() == 1) return SortEach(args[0], false, false);
  const Selection ascending = Selection::Where(*args[1]);
  if (ascending.all() || ascending.count() == 0)
    return AddNulls(SortEach(args[0], !ascending.all(), !ascending.all()), NullsOf(args[1]));
  const size_t rows = ascending.total();
  Array<RowIndex> picked(rows);
  for (size_t row = 0; row < rows; ++row) picked[row] = row + rows * ascending.mask().data()[row];
  const Columns both{SortEach(args[0], true, true), SortEach(args[0], false, false)};
  return AddNulls(Take(Concatenate(both), picked), NullsOf(args[1]));
}

ColumnPtr SortNullsLast(Args args) { return SortEach(args[0], false, true); }

constexpr Definition kTwoArrays = Takes(kOrderableArray, kOrderableArray).BoundBy(BindTwoArrays);
constexpr Definition kSearch = Takes(kOrderableArray, kAny).BoundBy(BindSearch);
constexpr Definition kExtreme = Takes(kOrderableArray).OrNull().BoundBy(BindExtreme);

StatusOr<ExprPtr> BindSortArray(Call& call) {
  if (call.count() == 2 && !call.Is(1, TypeId::kBoolean)) return call.Mismatch(1, "BOOLEAN");
  return call.Make(call.type(0));
}

constexpr Builtin kFunctions[] = {
    {"sort_nulls_last", kInternal.ByKernel(OnColumns<SortNullsLast>)},
    {"array_contains",
     kSearch.ByKernel(OnColumns<Contains>).OrNull(),
     {"Whether an array has a value.", "array_contains(array(1, 2), 2)", "true"}},
    {"array_position",
     kSearch.ByKernel(OnColumns<Position>),
     {"Where a value first occurs, from 1; 0 if nowhere.", "array_position(array(5, 7), 7)", "2"}},
    {"array_remove",
     kSearch.ByKernel(OnColumns<Remove>),
     {"Without the elements that equal a value.", "array_remove(array(1, 2, 1), 1)", "[2]"}},
    {"array_distinct",
     Takes(kOrderableArray).ByKernel(OnColumns<Combine<SetOp::kUnion>>),
     {"Without repeats.", "array_distinct(array(2, 1, 2))", "[2, 1]"}},
    {"array_union",
     kTwoArrays.ByKernel(OnColumns<Combine<SetOp::kUnion>>),
     {"The distinct elements of either array.", "array_union(array(1, 2), array(2, 3))", "[1, 2, 3]"}},
    {"array_intersect",
     kTwoArrays.ByKernel(OnColumns<Combine<SetOp::kIntersect>>),
     {"The distinct elements of both arrays.", "array_intersect(array(1, 2), array(2, 3))", "[2]"}},
    {"array_except",
     kTwoArrays.ByKernel(OnColumns<Combine<SetOp::kExcept>>),
     {"The distinct elements of the first array only.", "array_except(array(1, 2), array(2, 3))", "[1]"}},
    {"arrays_overlap",
     kTwoArrays.ByKernel(OnColumns<Overlap>).OrNull(),
     {"Whether two arrays share an element.", "arrays_overlap(array(1), array(2))", "false"}},
    {"array_max",
     kExtreme.ByKernel(OnColumns<Extreme<true>>),
     {"The largest element.", "array_max(array(1, NULL, 3))", "3"}},
    {"array_min",
     kExtreme.ByKernel(OnColumns<Extreme<false>>),
     {"The smallest element.", "array_min(array(1, NULL, 3))", "1"}},
    {"sort_array",
     Takes(kOrderableArray, kAny).Optional(1).BoundBy(BindSortArray).ByKernel(OnColumns<Sort>),
     {"Ascending with NULLs first, or the reverse if the second argument is false.", "sort_array(array(2, NULL, 1))",
      "[null, 1, 2]"}},
};

}  // namespace

Family ArraySetFunctions() { return {"Searching and sorting arrays", kFunctions}; }

}  // namespace hearth
