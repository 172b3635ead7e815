#include <algorithm>
#include <numeric>

#include "absl/container/flat_hash_set.h"
#include "common/column/compare.h"
#include "common/functions/families.h"
#include "common/functions/scalar/maps.h"

namespace hearth {
namespace {

using enum Param;

// The values of some elements, NULL among them.
class ElementSet {
 public:
  // Whether it is new.
  bool Add(const Column& column, size_t row) { return keys_.insert(KeyOf(column, row)).second; }
  bool Contains(const Column& column, size_t row) const { return keys_.contains(KeyOf(column, row)); }
  void AddAll(const Elements& elements) {
    for (size_t i = elements.begin; i < elements.end; ++i) Add(elements.column, i);
  }

 private:
  static std::string KeyOf(const Column& column, size_t row) {
    std::string key;
    AppendOrderedKey(column, row, key);
    return key;
  }

  absl::flat_hash_set<std::string> keys_;
};

void AppendUnseen(const Elements& elements, ElementSet& seen, ColumnBuilder& lists,
                  const ElementSet* allowed = nullptr) {
  for (size_t i = elements.begin; i < elements.end; ++i) {
    if ((!allowed || allowed->Contains(elements.column, i)) && seen.Add(elements.column, i))
      lists.child(0).AppendFrom(elements.column, i);
  }
}

void Union(const Row& row, ColumnBuilder& out) {
  ElementSet seen;
  for (size_t arg = 0; arg < row.count(); ++arg) AppendUnseen(row.List(arg), seen, out);
  out.CloseNested();
}

template <bool kIntersect>
void IntersectOrExcept(const Row& row, ColumnBuilder& out) {
  ElementSet second, seen;
  second.AddAll(row.List(1));
  kIntersect ? AppendUnseen(row.List(0), seen, out, &second) : AppendUnseen(row.List(0), second, out);
  out.CloseNested();
}

std::optional<bool> Overlap(const Row& row) {
  const Elements a = row.List(0), b = row.List(1);
  ElementSet second;
  second.AddAll(b);
  for (size_t i = a.begin; i < a.end; ++i) {
    if (!a.column.IsNull(i) && second.Contains(a.column, i)) return true;
  }
  return a.size() > 0 && b.size() > 0 && (a.HasNull() || b.HasNull()) ? std::nullopt : std::optional(false);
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

std::optional<bool> Contains(const Row& row) {
  if (row.List(0).Find(row.column(1), row.index())) return true;
  return row.List(0).HasNull() ? std::nullopt : std::optional(false);
}

int64_t Position(const Row& row) {
  const std::optional<size_t> found = row.List(0).Find(row.column(1), row.index());
  return found ? static_cast<int64_t>(*found - row.List(0).begin + 1) : 0;
}

void Remove(const Row& row, ColumnBuilder& out) {
  const Elements elements = row.List(0);
  for (size_t i = elements.begin; i < elements.end; ++i) {
    if (CompareRows(elements.column, i, row.column(1), row.index()) != 0) out.child(0).AppendFrom(elements.column, i);
  }
  out.CloseNested();
}

template <int kSign>
void Extreme(const Row& row, ColumnBuilder& out) {
  const Elements elements = row.List(0);
  std::optional<size_t> best;
  for (size_t i = elements.begin; i < elements.end; ++i) {
    if (!elements.column.IsNull(i) && (!best || kSign * CompareRows(elements.column, i, elements.column, *best) > 0))
      best = i;
  }
  best ? out.AppendFrom(elements.column, *best) : out.AppendNull();
}

StatusOr<ExprPtr> BindExtreme(Call& call) { return call.Make(call.type(0).element()); }

void AppendSorted(const Elements& elements, int sign, bool nulls_last, ColumnBuilder& out) {
  const Column& column = elements.column;
  std::vector<size_t> order(elements.size());
  std::iota(order.begin(), order.end(), elements.begin);
  std::stable_sort(order.begin(), order.end(), [&](size_t a, size_t b) {
    return nulls_last && column.IsNull(a) != column.IsNull(b) ? column.IsNull(b)
                                                              : sign * CompareRows(column, a, column, b) < 0;
  });
  for (const size_t i : order) out.child(0).AppendFrom(column, i);
  out.CloseNested();
}

void Sort(const Row& row, ColumnBuilder& out) {
  AppendSorted(row.List(0), row.count() == 1 || row.Int(1) ? 1 : -1, false, out);
}
void SortNullsLast(const Row& row, ColumnBuilder& out) { AppendSorted(row.List(0), 1, true, out); }

constexpr Definition kTwoArrays = Takes(kOrderableArray, kOrderableArray).BoundBy(BindTwoArrays);
constexpr Definition kSearch = Takes(kOrderableArray, kAny).BoundBy(BindSearch);
constexpr Definition kExtreme = Takes(kOrderableArray).OrNull().BoundBy(BindExtreme);

constexpr Builtin kFunctions[] = {
    {"sort_nulls_last", kInternal.ByRow<SortNullsLast>()},
    {"array_contains",
     kSearch.ByRow<Contains>(),
     {"Whether an array has a value.", "array_contains(array(1, 2), 2)", "true"}},
    {"array_position",
     kSearch.ByRow<Position>(),
     {"Where a value first occurs, from 1; 0 if nowhere.", "array_position(array(5, 7), 7)", "2"}},
    {"array_remove",
     kSearch.ByRow<Remove>(),
     {"Without the elements that equal a value.", "array_remove(array(1, 2, 1), 1)", "[2]"}},
    {"array_distinct",
     Takes(kOrderableArray).ByRow<Union>(),
     {"Without repeats.", "array_distinct(array(2, 1, 2))", "[2, 1]"}},
    {"array_union",
     kTwoArrays.ByRow<Union>(),
     {"The distinct elements of either array.", "array_union(array(1, 2), array(2, 3))", "[1, 2, 3]"}},
    {"array_intersect",
     kTwoArrays.ByRow<IntersectOrExcept<true>>(),
     {"The distinct elements of both arrays.", "array_intersect(array(1, 2), array(2, 3))", "[2]"}},
    {"array_except",
     kTwoArrays.ByRow<IntersectOrExcept<false>>(),
     {"The distinct elements of the first array only.", "array_except(array(1, 2), array(2, 3))", "[1]"}},
    {"arrays_overlap",
     kTwoArrays.ByRow<Overlap>(),
     {"Whether two arrays share an element.", "arrays_overlap(array(1), array(2))", "false"}},
    {"array_max", kExtreme.ByRow<Extreme<1>>(), {"The largest element.", "array_max(array(1, NULL, 3))", "3"}},
    {"array_min", kExtreme.ByRow<Extreme<-1>>(), {"The smallest element.", "array_min(array(1, NULL, 3))", "1"}},
    {"sort_array",
     Takes(kOrderableArray, kBoolean).Optional(1).ByRow<Sort>(),
     {"Ascending with NULLs first, or the reverse if the second argument is false.", "sort_array(array(2, NULL, 1))",
      "[null, 1, 2]"}},
};

}  // namespace

Family ArraySetFunctions() { return {"Searching and sorting arrays", kFunctions}; }

}  // namespace hearth
