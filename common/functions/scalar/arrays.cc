#include <algorithm>

#include "common/expr/switches.h"
#include "common/functions/coercion.h"
#include "common/functions/families.h"
#include "common/functions/lists.h"
#include "common/functions/loops.h"
#include "common/functions/scalar/date_units.h"
#include "common/functions/scalar/maps.h"

namespace hearth {
namespace {

using enum Param;

constexpr ErrorClass kInvalidElementIndex{"INVALID_ARRAY_INDEX_IN_ELEMENT_AT", "22003", ErrorKind::kArrayIndex};
constexpr ErrorClass kInvalidSequence{"INVALID_SEQUENCE_BOUNDS", "22023", ErrorKind::kIllegalArgument};

void AppendAll(const Elements& elements, ColumnBuilder& lists) {
  const Column& column = elements.column;
  ColumnBuilder& out = lists.child(0);
  if (column.storage == Storage::kInteger && !column.may_have_nulls()) {
    for (size_t i = elements.begin; i < elements.end; ++i) out.AppendInteger(column.IntegerAt(i));
  } else {
    for (size_t i = elements.begin; i < elements.end; ++i) out.AppendFrom(column, i);
  }
}

StatusOr<ExprPtr> BindArray(Call& call) {
  HEARTH_ASSIGN_OR_RETURN(const Type element, call.Unify());
  return call.MakeNeverNull(Type::Array(element, call.AnyNullable()));
}

StatusOr<Kernel> MakeArrayKernel(const Expr& call, const EvalContext&) {
  return [type = call.type](const KernelInput& input) {
    const size_t count = input.args.size();
    if (count == 0) return MakeConstant(type, Value::List({}), input.rows);
    const ColumnPtr all = Concatenate(input.args);
    Array<Offset> offsets(input.rows + 1);
    Array<RowIndex> order(all->size);
    for (size_t row = 0; row <= input.rows; ++row) offsets[row] = row * count;
    for (size_t row = 0; row < input.rows; ++row) {
      for (size_t arg = 0; arg < count; ++arg) order[row * count + arg] = arg * input.rows + row;
    }
    return MakeList(input.rows, offsets.Release(), Take(all, order));
  };
}

StatusOr<ExprPtr> BindSize(Call& call) {
  if (!call.Is(0, TypeId::kMap)) HEARTH_RETURN_IF_ERROR(call.Coerce(0, kArray));
  const ExprPtr size = call.MakeAs("array_size", TypeId::kInt);
  return call.ansi() || call.context().Has(Switch::kSizeOfNullIsNull)
             ? size
             : MakeCall("coalesce", TypeId::kInt, {size, MakeInt(-1)}, false);
}

int32_t Size(const Row& row) { return static_cast<int32_t>(row.List(0).size()); }

ColumnPtr Sizes(Args args) {
  const ColumnPtr& lists = args[0];
  return ColumnOf(lists->size, NullsOf(lists), [&, ends = lists->flat().offsets.data<Offset>()](size_t row) {
    return ends[lists->FlatRow(row) + 1] - ends[lists->FlatRow(row)];
  });
}

bool FailsOutside(const Expr& call, const EvalContext& context) {
  return context.ansi && call.name != "get" && call.name != "try_element_at";
}

template <bool kFromOne>
ColumnPtr AllElementsAt(const Expr& call, const EvalContext& context, Args args) {
  const Column& lists = *args[0];
  const ColumnPtr indexes = Widened<int64_t>(args[1]);
  const Buffer nulls = CombinedNulls(args);
  const bool fails = FailsOutside(call, context);
  Array<int64_t> picked(lists.size);
  for (size_t row = 0; row < lists.size; ++row) {
    const Offset* ends = lists.flat().offsets.data<Offset>() + lists.FlatRow(row);
    const int64_t given = indexes->data.data<int64_t>()[row];
    const uint64_t size = ends[1] - ends[0], index = !kFromOne ? given : given > 0 ? given - 1 : given + size;
    const bool is_null = nulls && nulls.data()[row], inside = index < size;
    if (((fails & !inside) | (kFromOne & (given == 0))) & !is_null) return nullptr;
    picked[row] = inside & !is_null ? static_cast<int64_t>(ends[0] + index) : kNoRow;
  }
  return TakeOrNull(lists.flat().children[0], picked);
}

Status AppendElement(const Row& row, int64_t index, const ErrorClass& error, ColumnBuilder& out) {
  const Elements elements = row.List(0);
  if (index >= 0 && index < elements.size()) {
    out.AppendFrom(elements.column, elements.begin + index);
  } else if (FailsOutside(row.call(), row.context())) {
    return SqlError(error,
                    "The index {} is outside an array of {} elements. Use get or try_element_at to get NULL instead.",
                    row.Int(1), elements.size());
  } else {
    out.AppendNull();
  }
  return OkStatus();
}

Status ItemAt(const Row& row, ColumnBuilder& out) { return AppendElement(row, row.Int(1), kInvalidIndex, out); }

Status ElementAt(const Row& row, ColumnBuilder& out) {
  if (row.Int(1) == 0) return SqlError(kIndexOfZero, "The elements of an array count from 1, or back from -1.");
  return AppendElement(row, row.Int(1) + (row.Int(1) > 0 ? -1 : Size(row)), kInvalidElementIndex, out);
}

StatusOr<ExprPtr> BindElementAccess(Call& call) {
  if (call.Is(0, TypeId::kMap) && call.name() != "get") {
    const Type key = call.type(0).fields()[0].type;
    if (call.Is(1, TypeId::kString) != key.Is(TypeId::kString) && !key.IsNested() && !call.type(1).IsNested()) {
      HEARTH_ASSIGN_OR_RETURN(call.args[1], BindCast(call.args[1], key, call.session_mode()));
    }
    HEARTH_RETURN_IF_ERROR(UnifyWithElements(call, 1));
    return call.MakeAs("map_value", call.type(0).fields()[1].type);
  }
  if (!call.Is(0, TypeId::kArray)) return call.Mismatch(0, "an ARRAY");
  HEARTH_RETURN_IF_ERROR(call.Coerce(1, call.name() == "getitem" && !call.Is(1, TypeId::kString) ? kIntegral : kInt));
  return call.Make(call.type(0).element());
}

Status Slice(const Row& row, ColumnBuilder& out) {
  if (row.Int(1) == 0 || row.Int(2) < 0)
    return SqlError(kInvalidParameter, "`slice` needs a start other than 0, and a length that is not negative.");
  const Elements all = row.List(0);
  const int64_t start = row.Int(1) + (row.Int(1) > 0 ? -1 : Size(row));
  if (start >= 0)
    AppendAll({all.column, all.begin + start, std::min<size_t>(all.end, all.begin + start + row.Int(2))}, out);
  out.CloseNested();
  return OkStatus();
}

void ConcatArrays(const Row& row, ColumnBuilder& out) {
  for (size_t i = 0; i < row.count(); ++i) AppendAll(row.List(i), out);
  out.CloseNested();
}

void ReverseArray(const Row& row, ColumnBuilder& out) {
  const Elements elements = row.List(0);
  for (size_t i = elements.end; i-- > elements.begin;) out.child(0).AppendFrom(elements.column, i);
  out.CloseNested();
}

StatusOr<ExprPtr> BindFlatten(Call& call) {
  if (!call.type(0).element().Is(TypeId::kArray)) return call.Mismatch(0, "an ARRAY of arrays");
  return call.Make(call.type(0).element());
}

void FlattenArrays(const Row& row, ColumnBuilder& out) {
  const Elements arrays = row.List(0);
  if (arrays.HasNull()) return out.AppendNull();
  for (size_t i = arrays.begin; i < arrays.end; ++i) AppendAll(ElementsAt(arrays.column, i), out);
  out.CloseNested();
}

void CompactArray(const Row& row, ColumnBuilder& out) {
  const Elements elements = row.List(0);
  for (size_t i = elements.begin; i < elements.end; ++i) {
    if (!elements.column.IsNull(i)) out.child(0).AppendFrom(elements.column, i);
  }
  out.CloseNested();
}

StatusOr<ExprPtr> BindInsert(Call& call) {
  if (call.count() == 2) call.args.insert(call.args.begin() + 1, MakeInt(call.name() == "array_append" ? -1 : 1));
  HEARTH_RETURN_IF_ERROR(UnifyWithElements(call, 2));
  return call.MakeAs("array_insert", Type::Array(call.type(2)));
}

// A position beyond either end is reached by padding with NULLs.
Status Insert(const Row& row, ColumnBuilder& out) {
  if (row.IsNull(0) || row.IsNull(1)) {
    out.AppendNull();
    return OkStatus();
  }
  if (row.Int(1) == 0) return SqlError(kIndexOfZero, "The positions of `array_insert` count from 1, or back from -1.");
  HEARTH_RETURN_IF_ERROR(CheckElementCount(std::abs(row.Int(1))));
  const Elements old = row.List(0);
  const int64_t size = Size(row), before = row.Int(1) > 0 ? row.Int(1) - 1 : size + row.Int(1) + 1;
  const auto copy = [&](int64_t from, int64_t to) {
    for (int64_t i = from; i < to; ++i)
      i >= 0 && i < size ? out.child(0).AppendFrom(old.column, old.begin + i) : out.child(0).AppendNull();
  };
  copy(0, before);
  out.child(0).AppendFrom(row.column(2), row.index());
  copy(before, size);
  out.CloseNested();
  return OkStatus();
}

StatusOr<ExprPtr> BindRepeat(Call& call) {
  return call.MakeAs(call.name(), Type::Array(call.type(0), call.args[0]->nullable), call.args[1]->nullable,
                     EvalMode::kAnsi);
}

Status Repeat(const Row& row, ColumnBuilder& out) {
  const int64_t count = row.IsNull(1) ? 0 : row.Int(1);
  HEARTH_RETURN_IF_ERROR(CheckElementCount(count));
  for (int64_t i = 0; i < count; ++i) out.child(0).AppendFrom(row.column(0), row.index());
  row.IsNull(1) ? out.AppendNull() : out.CloseNested();
  return OkStatus();
}

std::string_view Join(const Row& row) {
  const Elements parts = row.List(0);
  std::string& text = row.scratch();
  std::string_view separator;
  for (size_t i = parts.begin; i < parts.end; ++i) {
    if (parts.column.IsNull(i) && row.count() < 3) continue;
    text.append(std::exchange(separator, row.Text(1)))
        .append(parts.column.IsNull(i) ? row.Text(2) : parts.column.TextAt(i));
  }
  return text;
}

StatusOr<ExprPtr> BindZip(Call& call) {
  Schema fields;
  for (const ExprPtr& arg : call.args)
    fields.push_back({NameOf(*arg).value_or(absl::StrCat(fields.size())), arg->type.element()});
  return call.Make(Type::Array(Type::Struct(std::move(fields)), false));
}

void Zip(const Row& row, ColumnBuilder& out) {
  size_t longest = 0;
  for (size_t arg = 0; arg < row.count(); ++arg) longest = std::max(longest, row.List(arg).size());
  for (size_t i = 0; i < longest; ++i) {
    for (size_t arg = 0; arg < row.count(); ++arg) {
      const Elements list = row.List(arg);
      ColumnBuilder& field = out.child(0).child(arg);
      i < list.size() ? field.AppendFrom(list.column, list.begin + i) : field.AppendNull();
    }
    out.child(0).CloseNested();
  }
  out.CloseNested();
}

StatusOr<ExprPtr> BindSequence(Call& call) {
  const bool by_interval = call.count() == 3 && IsInterval(call.type(2));
  const ExprPtr step = call.args.back();
  if (by_interval) call.args.pop_back();
  HEARTH_ASSIGN_OR_RETURN(const Type type, call.Unify());
  if (by_interval) call.args.push_back(step);
  const bool is_time = type.Is(TypeId::kDate) || IsAnyTimestamp(type);
  if (is_time ? call.count() == 3 && !by_interval : !type.IsIntegral() || by_interval) {
    return SqlError(kUnexpectedInputType,
                    "`sequence` takes integers, or dates or timestamps with an interval as the step.");
  }
  return call.Make(Type::Array(type, false));
}

Status WrongDirection(const Row& row) {
  return SqlError(kInvalidSequence, "The step of `sequence` does not lead from {} to {}.", row.Describe(0),
                  row.Describe(1));
}

Status IntegerSequence(const Row& row, ColumnBuilder& out) {
  const Int128 start = row.Int(0), distance = row.Int(1) - start,
               step = row.count() == 3 ? row.Int(2)
                      : distance < 0   ? -1
                                       : 1;
  if (distance != 0 && distance * (step > 0 ? 1 : step < 0 ? -1 : 0) <= 0) return WrongDirection(row);
  const Int128 count = distance == 0 ? 1 : distance / step + 1;
  HEARTH_RETURN_IF_ERROR(CheckElementCount(count));
  for (int64_t i = 0; i < count; ++i) out.child(0).AppendInteger(start + i * step);
  out.CloseNested();
  return OkStatus();
}

// Each element is reckoned from the start, so that a short month does not pull the later ones back.
Status TimeSequence(const Row& row, ColumnBuilder& out) {
  const bool dates = row.type(0).Is(TypeId::kDate);
  const Int128 unit = dates ? kMicrosPerDay : 1, start = row.Int(0) * unit, stop = row.Int(1) * unit;
  const CalendarInterval step =
      row.count() == 3 ? ReadInterval(row, 2) : CalendarInterval{.days = stop < start ? -1 : 1};
  const Int128 estimate = (Int128{step.months} * 28 + step.days) * kMicrosPerDay + step.micros;
  if (start != stop && (estimate == 0 || (estimate > 0) != (stop > start))) return WrongDirection(row);
  if (dates && step.months == 0 && step.days == 0)
    return SqlError(kInvalidSequence, "The step between dates must be at least a day.");
  const Int128 most = start == stop ? 1 : (stop - start) / estimate + 2;
  HEARTH_RETURN_IF_ERROR(CheckElementCount(most));
  const Int128 wall = dates ? start : row.WallClock(0);
  const int64_t first_day = dates ? row.Int(0) : FloorDivide(row.WallClock(0), kMicrosPerDay);
  for (int64_t i = 0; i < most; ++i) {
    const int64_t months = std::clamp<int64_t>(i * step.months, INT32_MIN, INT32_MAX);
    Int128 time = wall + Int128{AddMonths(first_day, months) - first_day + i * step.days} * kMicrosPerDay;
    if (row.type(0).Is(TypeId::kTimestamp) && CheckedTimestamp(time).ok())
      time = time == wall ? start : FromWallClock(static_cast<int64_t>(time), row.zone());
    time += Int128{i} * step.micros;
    if (estimate > 0 ? time > stop : time < stop) break;
    out.child(0).AppendInteger(DivideRounding(time, unit, Rounding::kFloor));
  }
  out.CloseNested();
  return OkStatus();
}

Status Sequence(const Row& row, ColumnBuilder& out) {
  return row.type(0).IsIntegral() ? IntegerSequence(row, out) : TimeSequence(row, out);
}

constexpr Definition kElementAccess = Takes(kAny, kAny).OrNull().BoundBy(BindElementAccess);

constexpr Builtin kFunctions[] = {
    {"concat_arrays", kInternal.ByRow<ConcatArrays>()},
    {"reverse_array", kInternal.ByRow<ReverseArray>()},
    {"array",
     kTakesAnything.BoundBy(BindArray).ByKernel(MakeArrayKernel).SeesNulls(),
     {"An array of the arguments.", "array(1, NULL, 2.5)", "[1.0, null, 2.5]"}},
    {"size cardinality",
     Takes(kAny).BoundBy(BindSize),
     {"How many elements an array or a map has.", "size(map('a', 1))", "1"}},
    {"array_size",
     Takes(kArray).Gives(kInt).ByKernel(OnColumns<Sizes>),
     {"How many elements an array has.", "array_size(array(1, 2))", "2"}},
    {"getitem",
     kElementAccess.ByRow<ItemAt>().Trying(AllElementsAt<false>),
     {"The subscript of an array, from 0, or of a map.", "array('a', 'b')[1]", "b"}},
    {"get",
     kElementAccess.ByRow<ItemAt>().Trying(AllElementsAt<false>),
     {"An element, counted from 0, or NULL if there is none.", "get(array('a'), 1)", "NULL"}},
    {"element_at",
     kElementAccess.ByRow<ElementAt>().Trying(AllElementsAt<true>),
     {"An element, counted from 1 or back from -1, or the value of a key.", "element_at(array('a', 'b'), -1)", "b"}},
    {"try_element_at",
     kElementAccess.ByRow<ElementAt>().Trying(AllElementsAt<true>),
     {"The same, or NULL if there is none.", "try_element_at(array('a'), 2)", "NULL"}},
    {"slice",
     Takes(kArray, kInt, kInt).ByRow<Slice>(),
     {"The elements from a position, up to a length.", "slice(array(1, 2, 3), 2, 5)", "[2, 3]"}},
    {"flatten",
     Takes(kArray).OrNull().BoundBy(BindFlatten).ByRow<FlattenArrays>(),
     {"Joins an array of arrays.", "flatten(array(array(1), array(2, 3)))", "[1, 2, 3]"}},
    {"array_compact",
     Takes(kArray).ByRow<CompactArray>(),
     {"Without the NULLs.", "array_compact(array(1, NULL))", "[1]"}},
    {"array_append",
     Takes(kArray, kAny).BoundBy(BindInsert),
     {"With one more element at the end.", "array_append(array(1), 2)", "[1, 2]"}},
    {"array_prepend",
     Takes(kArray, kAny).BoundBy(BindInsert),
     {"With one more element at the start.", "array_prepend(array(1), 2)", "[2, 1]"}},
    {"array_insert",
     Takes(kArray, kInt, kAny).BoundBy(BindInsert).ByRow<Insert>().SeesNulls(),
     {"With one more element at a position.", "array_insert(array(1), 3, 9)", "[1, null, 9]"}},
    {"array_repeat",
     Takes(kAny, kInt).BoundBy(BindRepeat).ByRow<Repeat>().SeesNulls(),
     {"A value, n times.", "array_repeat('a', 2)", "[a, a]"}},
    {"array_join",
     Takes(kStringArray, kString, kString).Optional(1).ByRow<Join>(),
     {"The elements with a separator, and optional text for NULLs.", "array_join(array('a', NULL, 'b'), '-')", "a-b"}},
    {"arrays_zip",
     Takes(kArray).Optional(1).Variadic().BoundBy(BindZip).ByRow<Zip>(),
     {"Structs of the elements at each position.", "arrays_zip(array(1, 2), array('a'))", "[{1, a}, {2, null}]"}},
    {"sequence",
     Takes(kAny, kAny, kAny).Optional(1).BoundBy(BindSequence).ByRow<Sequence>(),
     {"The integers, dates or timestamps from a start to a stop, by an optional step.",
      "sequence(DATE '2024-01-31', DATE '2024-03-31', INTERVAL 1 MONTH)", "[2024-01-31, 2024-02-29, 2024-03-31]"}},
};

}  // namespace

Family ArrayFunctions() { return {"Arrays", kFunctions}; }

}  // namespace hearth
