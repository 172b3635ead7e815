#include <algorithm>
#include <numeric>

#include "absl/container/flat_hash_map.h"
#include "common/column/compare.h"
#include "common/column/reshape.h"
#include "common/expr/evaluator.h"
#include "common/functions/coercion.h"
#include "common/functions/elements.h"
#include "common/functions/families.h"
#include "common/functions/lists.h"
#include "common/functions/scalar/maps.h"

namespace hearth {
namespace {

using enum Param;
using Types = std::vector<Type>;

constexpr ErrorClass kWrongParameterCount{"INVALID_LAMBDA_FUNCTION_CALL.NUM_ARGS_MISMATCH", "42K0D",
                                          ErrorKind::kAnalysis};
constexpr ErrorClass kComparatorGaveNull{"COMPARATOR_RETURNS_NULL", "22004", ErrorKind::kRuntime};

// Computes the body of a lambda for many sets of parameters at once.
class Lambda {
 public:
  static StatusOr<Lambda> Make(const Expr& lambda, const EvalContext& context) {
    std::vector<ColumnId> input;
    for (const Attribute& parameter : lambda.parameters) input.push_back(parameter.id);
    for (const Attribute& column : FreeColumns(lambda)) input.push_back(column.id);
    Lambda result;
    result.parameter_count_ = lambda.parameters.size();
    HEARTH_ASSIGN_OR_RETURN(result.body_, Evaluator::Make(lambda.args, input, context));
    return result;
  }

  size_t parameter_count() const { return parameter_count_; }

  // Set i belongs to row owners[i] of the input, in which the lambda is argument `arg`.
  StatusOr<ColumnPtr> Apply(Columns parameters, const KernelInput& input, size_t arg, Rows owners) const {
    parameters.resize(parameter_count_);
    const ColumnPtr& captured = input.args[arg];
    for (size_t i = 0; i < captured->flat().children.size(); ++i)
      parameters.push_back(Take(FieldOf(captured, i), owners));
    HEARTH_ASSIGN_OR_RETURN(const Columns results,
                            body_->Evaluate({std::move(parameters), owners.size()}, input.position));
    return results[0];
  }

 private:
  size_t parameter_count_ = 0;
  std::shared_ptr<Evaluator> body_;
};

using HigherOrder = StatusOr<ColumnPtr> (*)(const std::vector<Lambda>& lambdas, const KernelInput& input);

StatusOr<Kernel> MakeHigherOrderKernel(HigherOrder function, const Expr& call, const EvalContext& context) {
  std::vector<Lambda> lambdas;
  for (const ExprPtr& arg : call.args) {
    if (arg->kind != ExprKind::kLambda) continue;
    HEARTH_ASSIGN_OR_RETURN(lambdas.emplace_back(), Lambda::Make(*arg, context));
  }
  return [function, lambdas](const KernelInput& input) { return function(lambdas, input); };
}

template <HigherOrder kFunction>
StatusOr<Kernel> KernelOf(const Expr& call, const EvalContext& context) {
  return MakeHigherOrderKernel(kFunction, call, context);
}

bool IsTrue(const Column& column, size_t row) { return !column.IsNull(row) && column.Int64At(row) != 0; }

// The lambda's result for each element and its index, or for each key and its value.
template <bool kMaps>
StatusOr<ColumnPtr> ApplyToEach(const Lambda& lambda, const KernelInput& input, const DenseLists& lists) {
  const Array<RowIndex> owners = lists.Owners();
  if (kMaps) return lambda.Apply({FieldOf(lists.elements, 0), FieldOf(lists.elements, 1)}, input, 1, owners);
  if (lambda.parameter_count() < 2) return lambda.Apply({lists.elements}, input, 1, owners);
  Array<int32_t> indexes(owners.size());
  for (size_t i = 0; i < owners.size(); ++i) indexes[i] = static_cast<int32_t>(i - lists.begin(owners[i]));
  return lambda.Apply({lists.elements, MakeNarrowIntegers(owners.size(), sizeof(int32_t), indexes.Release())}, input, 1,
                      owners);
}

// The lambda's result for the first argument.
StatusOr<ColumnPtr> Let(const std::vector<Lambda>& lambdas, const KernelInput& input) {
  Array<RowIndex> rows(input.rows);
  std::iota(rows.begin(), rows.end(), 0);
  return lambdas[0].Apply({input.args[0]}, input, 1, rows);
}

StatusOr<ColumnPtr> TransformElements(const std::vector<Lambda>& lambdas, const KernelInput& input) {
  const DenseLists lists = Densify(input.args[0]);
  HEARTH_ASSIGN_OR_RETURN(ColumnPtr results, ApplyToEach<false>(lambdas[0], input, lists));
  return lists.With(std::move(results));
}

template <size_t kPart>
StatusOr<ColumnPtr> TransformEntries(const std::vector<Lambda>& lambdas, const KernelInput& input) {
  const DenseLists maps = Densify(input.args[0]);
  Columns parts = {FieldOf(maps.elements, 0), FieldOf(maps.elements, 1)};
  HEARTH_ASSIGN_OR_RETURN(parts[kPart], ApplyToEach<true>(lambdas[0], input, maps));
  return maps.With(MakeStruct(maps.elements->size, std::move(parts)));
}

template <bool kMaps>
StatusOr<ColumnPtr> Filter(const std::vector<Lambda>& lambdas, const KernelInput& input) {
  const DenseLists lists = Densify(input.args[0]);
  HEARTH_ASSIGN_OR_RETURN(const ColumnPtr verdicts, ApplyToEach<kMaps>(lambdas[0], input, lists));
  return KeepElements(lists, Selection::Where(*verdicts));
}

// EXISTS and FORALL. If all elements at once will not do, then one at a time, as the first that gives `kDecisive` must
// spare the rest from failing.
template <bool kDecisive>
StatusOr<ColumnPtr> Quantify(const std::vector<Lambda>& lambdas, const KernelInput& input) {
  const DenseLists lists = Densify(input.args[0]);
  const Buffer results = Buffer::Filled(lists.rows, !kDecisive), unknown = Buffer::Filled(lists.rows, 0);
  const Array<RowIndex> owners = lists.Owners();
  if (const auto all = lambdas[0].Apply({lists.elements}, input, 1, owners); all.ok() && !(*all)->may_have_nulls()) {
    const Selection decisive = kDecisive ? Selection::Where(**all) : Selection::Where(**all).Complement();
    for (const RowIndex element : decisive.rows()) results.data()[owners[element]] = kDecisive;
    return MakeBooleans(lists.rows, results, lists.nulls);
  }
  std::vector<RowIndex> open(lists.rows), elements;
  std::iota(open.begin(), open.end(), 0);
  for (size_t step = 0;; ++step) {
    std::erase_if(open, [&](RowIndex row) {
      return results.data()[row] == kDecisive || lists.begin(row) + step >= lists.end(row);
    });
    if (open.empty()) return AddNulls(MakeBooleans(lists.rows, results, unknown), lists.nulls);
    elements.clear();
    for (const RowIndex row : open) elements.push_back(lists.begin(row) + step);
    HEARTH_ASSIGN_OR_RETURN(const ColumnPtr verdicts,
                            lambdas[0].Apply({Take(lists.elements, elements)}, input, 1, open));
    for (size_t i = 0; i < open.size(); ++i) {
      if (!verdicts->IsNull(i) && IsTrue(*verdicts, i) != kDecisive) continue;
      unknown.data()[open[i]] = verdicts->IsNull(i);
      if (!verdicts->IsNull(i)) results.data()[open[i]] = kDecisive;
    }
  }
}

// All rows take their first element together, then those that have one their second, and so on.
StatusOr<ColumnPtr> Reduce(const std::vector<Lambda>& lambdas, const KernelInput& input) {
  const DenseLists lists = Densify(input.args[0]);
  std::vector<RowIndex> open, done;
  for (size_t row = 0; row < lists.rows; ++row) {
    if (!lists.IsNull(row)) open.push_back(row);
  }
  ColumnPtr states = Take(input.args[1], open);
  Columns finished;
  for (size_t step = 0; finished.empty() || !open.empty(); ++step) {
    Array<RowIndex> going(open.size()), ending(open.size()), elements(open.size());
    size_t goes = 0, ends = 0;
    // Each row is noted on both sides, and counts on one.
    for (size_t i = 0; i < open.size(); ++i) {
      going[goes] = ending[ends] = i;
      elements[goes] = lists.begin(open[i]) + step;
      goes += elements[goes] < lists.end(open[i]);
      ends = i + 1 - goes;
    }
    going.Resize(goes);
    elements.Resize(goes);
    ending.Resize(ends);
    for (const RowIndex i : ending) done.push_back(open[i]);
    for (size_t i = 0; i < goes; ++i) open[i] = open[going[i]];
    if (!ending.empty() || finished.empty()) finished.push_back(Compact(Take(states, ending)));
    open.resize(goes);
    HEARTH_ASSIGN_OR_RETURN(states,
                            lambdas[0].Apply({Take(states, going), Take(lists.elements, elements)}, input, 2, open));
  }
  ColumnPtr results = Concatenate(finished);
  if (lambdas.size() == 2) {
    HEARTH_ASSIGN_OR_RETURN(results, lambdas[1].Apply({results}, input, 3, done));
  }
  std::vector<int64_t> sources(lists.rows, kNoRow);
  for (size_t i = 0; i < done.size(); ++i) sources[done[i]] = static_cast<int64_t>(i);
  return TakeOrNull(results, sources);
}

// Elements of two lists side by side. Either may be kNoRow.
struct Pairs {
  std::vector<int64_t> left;
  std::vector<int64_t> right;
  Array<RowIndex> owners;
  Array<Offset> offsets{1, 0};

  void Add(size_t row, int64_t a, int64_t b) {
    owners.Push(row);
    left.push_back(a);
    right.push_back(b);
  }
};

StatusOr<ColumnPtr> ZipWith(const std::vector<Lambda>& lambdas, const KernelInput& input) {
  const Buffer nulls = CombinedNulls(input.args.first(2));
  const DenseLists a = Densify(AddNulls(input.args[0], nulls)), b = Densify(AddNulls(input.args[1], nulls));
  Pairs pairs;
  for (size_t row = 0; row < input.rows; ++row) {
    for (size_t i = a.begin(row), j = b.begin(row); i < a.end(row) || j < b.end(row); ++i, ++j) {
      pairs.Add(row, i < a.end(row) ? i : kNoRow, j < b.end(row) ? j : kNoRow);
    }
    pairs.offsets.Push(pairs.owners.size());
  }
  HEARTH_ASSIGN_OR_RETURN(ColumnPtr results,
                          lambdas[0].Apply({TakeOrNull(a.elements, pairs.left), TakeOrNull(b.elements, pairs.right)},
                                           input, 2, pairs.owners));
  return MakeList(input.rows, pairs.offsets.Release(), std::move(results), nulls);
}

StatusOr<ColumnPtr> MapZipWith(const std::vector<Lambda>& lambdas, const KernelInput& input) {
  const Buffer nulls = CombinedNulls(input.args.first(2));
  const DenseLists a = Densify(AddNulls(input.args[0], nulls)), b = Densify(AddNulls(input.args[1], nulls));
  const ColumnPtr all_keys = Concatenate(Columns{FieldOf(a.elements, 0), FieldOf(b.elements, 0)});
  Pairs pairs;
  Array<RowIndex> key_rows;
  for (size_t row = 0; row < input.rows; ++row) {
    absl::flat_hash_map<std::string, size_t> places;
    const auto place_of = [&](size_t key_row) {
      std::string key;
      AppendOrderedKey(*all_keys, key_row, key);
      const auto [place, is_new] = places.emplace(std::move(key), key_rows.size());
      if (is_new) {
        key_rows.Push(key_row);
        pairs.Add(row, kNoRow, kNoRow);
      }
      return place->second;
    };
    for (size_t i = a.begin(row); i < a.end(row); ++i) pairs.left[place_of(i)] = i;
    for (size_t i = b.begin(row); i < b.end(row); ++i) pairs.right[place_of(a.elements->size + i)] = i;
    pairs.offsets.Push(key_rows.size());
  }
  const ColumnPtr keys = Take(all_keys, key_rows);
  const Columns parameters = {keys, TakeOrNull(FieldOf(a.elements, 1), pairs.left),
                              TakeOrNull(FieldOf(b.elements, 1), pairs.right)};
  HEARTH_ASSIGN_OR_RETURN(ColumnPtr values, lambdas[0].Apply(parameters, input, 2, pairs.owners));
  return MakeList(input.rows, pairs.offsets.Release(), MakeStruct(keys->size, {keys, std::move(values)}), nulls);
}

// Two sorted runs that are being merged: [left, middle) and [right, end).
struct Merge {
  size_t left, middle, right, end, out;
  RowIndex owner;
};

// Advances all the merges together, so that the comparator is computed for many pairs at once.
Status RunMerges(const Lambda& comparator, const KernelInput& input, const ColumnPtr& elements,
                 std::vector<Merge> merges, std::vector<RowIndex>& order) {
  const std::vector<RowIndex> before = order;
  while (!merges.empty()) {
    std::vector<RowIndex> lefts, rights, owners;
    for (const Merge& merge : merges) {
      lefts.push_back(before[merge.left]);
      rights.push_back(before[merge.right]);
      owners.push_back(merge.owner);
    }
    HEARTH_ASSIGN_OR_RETURN(const ColumnPtr signs,
                            comparator.Apply({Take(elements, rights), Take(elements, lefts)}, input, 1, owners));
    for (size_t i = 0; i < merges.size(); ++i) {
      if (signs->IsNull(i)) return SqlError(kComparatorGaveNull, "The comparator of `array_sort` gave NULL.");
      Merge& merge = merges[i];
      order[merge.out++] = before[signs->Int64At(i) < 0 ? merge.right++ : merge.left++];
      // What remains of the right run is already in its place.
      while (merge.right == merge.end && merge.left < merge.middle) order[merge.out++] = before[merge.left++];
    }
    std::erase_if(merges, [](const Merge& merge) { return merge.left == merge.middle; });
  }
  return OkStatus();
}

StatusOr<ColumnPtr> SortWith(const std::vector<Lambda>& lambdas, const KernelInput& input) {
  const DenseLists lists = Densify(input.args[0]);
  std::vector<RowIndex> order(lists.elements->size);
  std::iota(order.begin(), order.end(), 0);
  for (size_t run = 1;; run *= 2) {
    std::vector<Merge> merges;
    for (RowIndex row = 0; row < lists.rows; ++row) {
      for (size_t at = lists.begin(row); at + run < lists.end(row); at += 2 * run) {
        merges.push_back({at, at + run, at + run, std::min(at + 2 * run, lists.end(row)), at, row});
      }
    }
    if (merges.empty()) return lists.With(Take(lists.elements, order));
    HEARTH_RETURN_IF_ERROR(RunMerges(lambdas[0], input, lists.elements, std::move(merges), order));
  }
}

// Field `part` of the collection in argument `arg`, which must be of `kind`.
StatusOr<Type> PartOf(const Exprs& args, size_t arg, TypeId kind, size_t part = 0) {
  if (arg < args.size() && args[arg]->type.Is(TypeId::kVoid)) return Type();
  if (arg < args.size() && args[arg]->type.Is(kind)) return args[arg]->type.fields()[part].type;
  return SqlError(kUnexpectedInputType, "Argument {}, before the lambda, must be {}.", arg + 1,
                  kind == TypeId::kMap ? "a MAP" : "an ARRAY");
}

// The last `optional` parameters may be left out.
StatusOr<Types> Offer(std::initializer_list<StatusOr<Type>> offered, size_t count, size_t optional = 0) {
  Types types;
  for (const StatusOr<Type>& type : offered) {
    HEARTH_ASSIGN_OR_RETURN(types.emplace_back(), type);
  }
  if (count > types.size() || count + optional < types.size()) {
    return SqlError(kWrongParameterCount, "The lambda has {} parameters, where {} are expected.", count,
                    types.size() - optional);
  }
  types.resize(count);
  return types;
}

StatusOr<Type> ElementOf(const Exprs& args, size_t arg = 0) { return PartOf(args, arg, TypeId::kArray); }
StatusOr<Type> ValueOf(const Exprs& args, size_t arg = 0) { return PartOf(args, arg, TypeId::kMap, 1); }

StatusOr<Type> CommonKeyOf(const Exprs& args) {
  HEARTH_ASSIGN_OR_RETURN(const Type a, PartOf(args, 0, TypeId::kMap));
  HEARTH_ASSIGN_OR_RETURN(const Type b, PartOf(args, 1, TypeId::kMap));
  const std::optional<Type> common = CommonType(a, b, /*ansi=*/true);
  if (common && (a.Is(TypeId::kString) == b.Is(TypeId::kString) || common->Is(TypeId::kString))) return *common;
  return SqlError(kDifferentTypes, "The keys of the two maps are {} and {}.", a.ToSql(), b.ToSql());
}

StatusOr<Types> OfferElement(const Exprs& args, size_t count) { return Offer({ElementOf(args)}, count); }
StatusOr<Types> OfferIndexed(const Exprs& args, size_t count) {
  return Offer({ElementOf(args), Type(TypeId::kInt)}, count, 1);
}
StatusOr<Types> OfferEntry(const Exprs& args, size_t count) {
  return Offer({PartOf(args, 0, TypeId::kMap), ValueOf(args)}, count);
}
StatusOr<Types> OfferTwoElements(const Exprs& args, size_t count) {
  return Offer({ElementOf(args), ElementOf(args, args.size() > 1)}, count);
}
StatusOr<Types> OfferTwoValues(const Exprs& args, size_t count) {
  return Offer({CommonKeyOf(args), ValueOf(args), ValueOf(args, 1)}, count);
}

StatusOr<Types> OfferState(const Exprs& args, size_t count) {
  if (args.size() < 2)
    return SqlError(kWrongArgumentCount, "The lambda of `aggregate` must follow an array and a start value.");
  const Type state = WithNullableFields(args[1]->type);
  return args.size() == 2 ? Offer({state, ElementOf(args)}, count) : Offer({state}, count);
}

// Makes argument `arg` a lambda, of `type` if one is given. A plain value counts as a lambda that ignores its
// parameters.
Status ExpectLambda(Call& call, size_t arg, const std::optional<Type>& type = std::nullopt) {
  const ExprPtr lambda = call.args[arg]->kind == ExprKind::kLambda ? call.args[arg] : MakeLambda({}, call.args[arg]);
  if (type && WithNamesOf(*type, lambda->type) != *type && !lambda->type.Is(TypeId::kVoid))
    return call.Mismatch(arg, type->ToSql());
  call.args[arg] = type ? MakeLambda(lambda->parameters, ImplicitCast(lambda->args[0], *type, call.ansi())) : lambda;
  return OkStatus();
}

StatusOr<ExprPtr> BindToElements(Call& call) {
  HEARTH_RETURN_IF_ERROR(ExpectLambda(call, call.count() - 1));
  return call.Make(Type::Array(call.args.back()->type, call.args.back()->nullable));
}

StatusOr<ExprPtr> BindToEntries(Call& call) {
  HEARTH_RETURN_IF_ERROR(ExpectLambda(call, call.count() - 1));
  if (call.count() == 3) {
    HEARTH_ASSIGN_OR_RETURN(const Type key, CommonKeyOf(call.args));
    for (size_t arg = 0; arg < 2; ++arg) ConvertElements(call, arg, key);
  }
  const Schema fields = call.type(0).fields();
  const Type result = call.args.back()->type;
  if (call.name() != "transform_keys") return call.Make(Type::Map(fields[0].type, result));
  if (!IsOrderable(result)) return call.Mismatch(1, "of a type that a key can have");
  return CheckingKeys(call.Make(Type::Map(result, fields[1].type, fields[1].nullable)));
}

StatusOr<ExprPtr> BindWithCondition(Call& call) {
  HEARTH_RETURN_IF_ERROR(ExpectLambda(call, 1, TypeId::kBoolean));
  return call.Make(call.name().ends_with("filter") ? call.type(0) : TypeId::kBoolean);
}

StatusOr<ExprPtr> BindReduce(Call& call) {
  HEARTH_RETURN_IF_ERROR(ExpectLambda(call, 2, call.type(1)));
  if (call.count() == 4) HEARTH_RETURN_IF_ERROR(ExpectLambda(call, 3));
  return call.Make(WithNullableFields(call.args.back()->type));
}

StatusOr<ExprPtr> BindSort(Call& call) {
  HEARTH_RETURN_IF_ERROR(call.count() == 1 ? call.Coerce(0, kOrderableArray) : ExpectLambda(call, 1, TypeId::kInt));
  return call.MakeAs(call.count() == 1 ? "sort_nulls_last" : "array_sort", call.type(0));
}

constexpr Definition kOnArray = Takes(kArray, kAny).BoundBy(BindWithCondition);
constexpr Definition kOnMap = Takes(kMap, kAny).WithLambda(OfferEntry).BoundBy(BindToEntries);

constexpr Builtin kFunctions[] = {
    {"let", kInternal.SeesNulls().ByKernel(KernelOf<Let>)},
    {"transform",
     kOnArray.WithLambda(OfferIndexed).BoundBy(BindToElements).ByKernel(KernelOf<TransformElements>),
     {"Applies a lambda to each element, and optionally its index.", "transform(array(5, 6), (x, i) -> x * i)",
      "[0, 6]"}},
    {"filter",
     kOnArray.WithLambda(OfferIndexed).ByKernel(KernelOf<Filter<false>>),
     {"The elements that meet a condition.", "filter(array(1, 2, 3), x -> x > 1)", "[2, 3]"}},
    {"exists",
     kOnArray.WithLambda(OfferElement).ByKernel(KernelOf<Quantify<true>>),
     {"Whether any element meets a condition.", "exists(array(1, 2), x -> x > 1)", "true"}},
    {"forall",
     kOnArray.WithLambda(OfferElement).ByKernel(KernelOf<Quantify<false>>),
     {"Whether every element meets a condition.", "forall(array(1, 2), x -> x > 1)", "false"}},
    {"aggregate reduce",
     Takes(kArray, kAny, kAny, kAny)
         .Optional(1)
         .OrNull()
         .WithLambda(OfferState)
         .BoundBy(BindReduce)
         .ByKernel(KernelOf<Reduce>),
     {"Folds the elements into a start value, with an optional last step.",
      "aggregate(array(1, 2, 3), 0, (s, x) -> s + x, s -> -s)", "-6"}},
    {"zip_with",
     Takes(kArray, kArray, kAny).WithLambda(OfferTwoElements).BoundBy(BindToElements).ByKernel(KernelOf<ZipWith>),
     {"Combines two arrays by position.", "zip_with(array(1, 2), array(10), (a, b) -> a + b)", "[11, null]"}},
    {"array_sort",
     kOnArray.Optional(1).WithLambda(OfferTwoElements).BoundBy(BindSort).ByKernel(KernelOf<SortWith>),
     {"Ascending with NULLs last, or by a comparator.", "array_sort(array(1, 3, 2), (a, b) -> b - a)", "[3, 2, 1]"}},
    {"transform_keys",
     kOnMap.ByKernel(KernelOf<TransformEntries<0>>),
     {"Gives each entry a new key.", "transform_keys(map(1, 'a'), (k, v) -> k + 1)", "{2 -> a}"}},
    {"transform_values",
     kOnMap.ByKernel(KernelOf<TransformEntries<1>>),
     {"Gives each entry a new value.", "transform_values(map(1, 'a'), (k, v) -> upper(v))", "{1 -> A}"}},
    {"map_filter",
     kOnMap.BoundBy(BindWithCondition).ByKernel(KernelOf<Filter<true>>),
     {"The entries that meet a condition.", "map_filter(map(1, 'a', 2, 'b'), (k, v) -> k > 1)", "{2 -> b}"}},
    {"map_zip_with",
     Takes(kMap, kMap, kAny).WithLambda(OfferTwoValues).BoundBy(BindToEntries).ByKernel(KernelOf<MapZipWith>),
     {"Combines two maps by key.", "map_zip_with(map(1, 5), map(1, 6, 2, 7), (k, a, b) -> a + b)",
      "{1 -> 11, 2 -> null}"}},
};

}  // namespace

Family LambdaFunctions() { return {"Functions with lambdas", kFunctions}; }

}  // namespace hearth
