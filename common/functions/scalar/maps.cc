#include "common/functions/scalar/maps.h"

#include <algorithm>

#include "absl/container/flat_hash_map.h"
#include "common/column/compare.h"
#include "common/column/reshape.h"
#include "common/expr/switches.h"
#include "common/functions/coercion.h"
#include "common/functions/elements.h"
#include "common/functions/families.h"
#include "common/functions/lists.h"
#include "common/functions/loops.h"
#include "common/functions/text/values.h"

namespace hearth {
namespace {

using enum Param;

constexpr ErrorClass kDuplicateKey{"DUPLICATED_MAP_KEY", "23505", ErrorKind::kRuntime};
constexpr ErrorClass kInvalidKeyType{"DATATYPE_MISMATCH.INVALID_MAP_KEY_TYPE", "42K09", ErrorKind::kAnalysis};
constexpr ErrorClass kLengthsDiffer{"MAP_KEY_VALUE_DIFF_SIZES", "22000", ErrorKind::kRuntime};

void AppendEntry(const Column& keys, size_t key, const Column& values, size_t value, ColumnBuilder& maps) {
  ColumnBuilder& entries = maps.child(0);
  entries.child(0).AppendFrom(keys, key);
  entries.child(1).AppendFrom(values, value);
  entries.CloseNested();
}

// A repeated key stays where it first came, with its last value.
Status KeepLastValues(const Row& row, ColumnBuilder& out) {
  const Elements keys = row.Keys(0), values = row.Values(0);
  if (keys.HasNull()) return SqlError(kNullMapKey, "A map key cannot be NULL.");
  absl::flat_hash_map<std::string, size_t> places;
  std::vector<std::pair<size_t, size_t>> entries;
  for (size_t i = 0; i < keys.size(); ++i) {
    std::string key;
    AppendOrderedKey(keys.column, keys.begin + i, key);
    const auto [place, is_new] = places.try_emplace(std::move(key), entries.size());
    if (is_new) entries.emplace_back(i, i);
    entries[place->second].second = i;
  }
  for (const auto& [key, value] : entries) {
    AppendEntry(keys.column, keys.begin + key, values.column, values.begin + value, out);
  }
  out.CloseNested();
  return OkStatus();
}

StatusOr<Kernel> MakeKeyChecker(const Expr& call, const EvalContext& context) {
  if (context.Has(Switch::kLastMapKeyWins)) return MakeRowKernel(LoopOver<KeepLastValues>, call, context);
  return [type = call.type.fields()[0].type](const KernelInput& input) -> StatusOr<ColumnPtr> {
    const DenseLists maps = Densify(input.args[0]);
    const ColumnPtr keys = FieldOf(maps.elements, 0);
    const Array<int64_t> identities = IdentitiesOf(keys);
    IdentitySet seen;
    for (size_t row = 0; row < maps.rows; ++row) {
      seen.Clear();
      for (size_t i = maps.begin(row); i < maps.end(row); ++i) {
        if (keys->IsNull(i)) return SqlError(kNullMapKey, "A map key cannot be NULL.");
        if (seen.Add(identities[i])) continue;
        return SqlError(
            kDuplicateKey,
            "A map has the key {} twice. Set spark.sql.mapKeyDedupPolicy to LAST_WIN to keep its last value.",
            ValueToSql(keys->ValueAt(i), type, absl::UTCTimeZone()));
      }
    }
    return input.args[0];
  };
}

StatusOr<ExprPtr> MakeMapCall(Call& call, const Field& key, const Field& value) {
  if (!IsOrderable(key.type)) return SqlError(kInvalidKeyType, "The key of a map cannot be {}.", key.type.ToSql());
  const Type type = Type::Map(key.type, value.type, value.nullable);
  return CheckingKeys(call.name() == "map" ? call.MakeNeverNull(type) : call.Make(type));
}

StatusOr<ExprPtr> BindMap(Call& call) {
  if (call.count() % 2 != 0) return SqlError(kWrongArgumentCount, "`map` takes keys and values in turn.");
  HEARTH_ASSIGN_OR_RETURN(const Type key, call.Unify(0, 2));
  HEARTH_ASSIGN_OR_RETURN(const Type value, call.Unify(1, 2));
  return MakeMapCall(call, {"", key}, {"", value, call.AnyNullable()});
}

void Map(const Row& row, ColumnBuilder& out) {
  for (size_t i = 0; i < row.count(); i += 2)
    AppendEntry(row.column(i), row.index(), row.column(i + 1), row.index(), out);
  out.CloseNested();
}

StatusOr<ExprPtr> BindFromArrays(Call& call) {
  return MakeMapCall(call, call.type(0).fields()[0], call.type(1).fields()[0]);
}

Status FromArrays(const Row& row, ColumnBuilder& out) {
  const Elements keys = row.List(0), values = row.List(1);
  if (keys.size() != values.size())
    return SqlError(kLengthsDiffer, "A map cannot have {} keys and {} values.", keys.size(), values.size());
  for (size_t i = 0; i < keys.size(); ++i)
    AppendEntry(keys.column, keys.begin + i, values.column, values.begin + i, out);
  out.CloseNested();
  return OkStatus();
}

StatusOr<ExprPtr> BindFromEntries(Call& call) {
  const Type entry = call.type(0).element();
  if (!entry.Is(TypeId::kStruct) || entry.fields().size() != 2)
    return call.Mismatch(0, "an ARRAY of structs with two fields");
  return MakeMapCall(call, entry.fields()[0], entry.fields()[1]);
}

void FromEntries(const Row& row, ColumnBuilder& out) {
  row.List(0).HasNull() ? out.AppendNull() : out.AppendFrom(row.column(0), row.index());
}

StatusOr<ExprPtr> BindMapConcat(Call& call) {
  if (call.count() == 0) return MakeLiteral(Type::Map(TypeId::kString, TypeId::kString), Value::List({}));
  HEARTH_ASSIGN_OR_RETURN(const Type type, call.Unify());
  return CheckingKeys(call.MakeAs("concat_arrays", type));
}

template <size_t kPart>
StatusOr<ExprPtr> BindPart(Call& call) {
  return call.Make(Type::Array(call.type(0).fields()[kPart].type));
}

template <size_t kPart>
StatusOr<Kernel> MakePartKernel(const Expr&, const EvalContext&) {
  return [](const KernelInput& input) -> StatusOr<ColumnPtr> {
    const DenseLists maps = Densify(input.args[0]);
    return maps.With(FieldOf(maps.elements, kPart));
  };
}

StatusOr<ExprPtr> BindEntries(Call& call) { return call.Make(Type::Array(call.type(0).element(), false)); }

StatusOr<Kernel> MakeEntriesKernel(const Expr&, const EvalContext&) {
  return [](const KernelInput& input) -> StatusOr<ColumnPtr> { return input.args[0]; };
}

StatusOr<ExprPtr> BindContainsKey(Call& call) {
  if (call.Is(1, TypeId::kVoid)) return call.Mismatch(1, "a typed value");
  HEARTH_RETURN_IF_ERROR(UnifyWithElements(call, 1));
  return call.Make(TypeId::kBoolean);
}

ColumnPtr ContainsKey(Args args) {
  const DenseLists maps = Densify(args[0]);
  const Array<int64_t> found = FindInEach(maps, FieldOf(maps.elements, 0), args[1]);
  return ColumnOf(maps.rows, CombinedNulls(args), [&](size_t row) { return found[row] != kNoRow; });
}

ColumnPtr ValueOfKey(Args args) {
  const DenseLists maps = Densify(args[0]);
  return TakeOrNull(FieldOf(maps.elements, 1), FindInEach(maps, FieldOf(maps.elements, 0), args[1]));
}

constexpr Builtin kFunctions[] = {
    {"check_map_keys", kInternal.ByKernel(MakeKeyChecker)},
    {"map_value", kInternal.ByKernel(OnColumns<ValueOfKey>)},
    {"map create_map",
     kTakesAnything.BoundBy(BindMap).ByRow<Map>().SeesNulls(),
     {"A map, from keys and values in turn.", "map('a', 1, 'b', 2)", "{a -> 1, b -> 2}"}},
    {"map_from_arrays",
     Takes(kArray, kArray).BoundBy(BindFromArrays).ByRow<FromArrays>(),
     {"A map, from an array of keys and one of values.", "map_from_arrays(array('a'), array(1))", "{a -> 1}"}},
    {"map_from_entries",
     Takes(kArray).OrNull().BoundBy(BindFromEntries).ByRow<FromEntries>(),
     {"A map, from an array of pairs.", "map_from_entries(array(struct('a', 1)))", "{a -> 1}"}},
    {"map_concat",
     Takes(kMap).Optional(1).Variadic().BoundBy(BindMapConcat),
     {"The entries of several maps.", "map_concat(map('a', 1), map('b', 2))", "{a -> 1, b -> 2}"}},
    {"map_keys",
     Takes(kMap).BoundBy(BindPart<0>).ByKernel(MakePartKernel<0>),
     {"The keys.", "map_keys(map('a', 1))", "[a]"}},
    {"map_values",
     Takes(kMap).BoundBy(BindPart<1>).ByKernel(MakePartKernel<1>),
     {"The values.", "map_values(map('a', 1))", "[1]"}},
    {"map_entries",
     Takes(kMap).BoundBy(BindEntries).ByKernel(MakeEntriesKernel),
     {"The entries, as structs.", "map_entries(map('a', 1))", "[{a, 1}]"}},
    {"map_contains_key",
     Takes(kMap, kAny).BoundBy(BindContainsKey).ByKernel(OnColumns<ContainsKey>),
     {"Whether a map has a key.", "map_contains_key(map('a', 1), 'b')", "false"}},
};

}  // namespace

ExprPtr CheckingKeys(ExprPtr map) { return MakeCall("check_map_keys", map->type, {map}, map->nullable); }

void ConvertElements(Call& call, size_t arg, const Type& type) {
  const Schema fields = call.type(arg).fields();
  call.Convert(arg, fields.size() == 1 ? Type::Array(type, fields[0].nullable)
                                       : Type::Map(type, fields[1].type, fields[1].nullable));
}

Status UnifyWithElements(Call& call, size_t value) {
  const Type element = call.type(0).fields()[0].type;
  const bool promotes_string = element.Is(TypeId::kString) != call.Is(value, TypeId::kString) &&
                               !element.Is(TypeId::kVoid) && !call.Is(value, TypeId::kVoid);
  const std::optional<Type> common = CommonType(element, call.type(value), call.ansi());
  if (!common || promotes_string) return call.Mismatch(value, element.ToSql());
  ConvertElements(call, 0, *common);
  call.Convert(value, *common);
  return OkStatus();
}

Family MapFunctions() { return {"Maps", kFunctions}; }

}  // namespace hearth
