#include "common/functions/call.h"

#include <algorithm>
#include <utility>

#include "common/expr/evaluator.h"
#include "common/functions/builtins.h"
#include "common/functions/coercion.h"

namespace hearth {
namespace {

constexpr ErrorClass kNotFoldable{"DATATYPE_MISMATCH.NON_FOLDABLE_INPUT", "42K09", ErrorKind::kAnalysis};

bool Accepts(Param param, const Type& type) {
  switch (param) {
    case Param::kAny:
      return true;
    case Param::kString:
      return type.Is(TypeId::kString);
    case Param::kAnyTimestamp:
      return IsAnyTimestamp(type);
    case Param::kText:
      return type.storage() == Storage::kText;
    case Param::kIntegral:
      return type.IsIntegral();
    case Param::kNumeric:
      return type.IsNumeric();
    case Param::kNumericOrInterval:
      return type.IsNumeric() || IsAnsiInterval(type);
    case Param::kOrderable:
      return IsOrderable(type);
    case Param::kArray:
      return type.Is(TypeId::kArray);
    case Param::kOrderableArray:
      return type.Is(TypeId::kArray) && IsOrderable(type);
    case Param::kMap:
      return type.Is(TypeId::kMap);
    default:
      return type == DefaultType(param);
  }
}

bool Converts(Param param, const Type& from) {
  const Type to = DefaultType(param);
  if (from.Is(TypeId::kVoid)) return true;
  if (param == Param::kIntegral || param == Param::kOrderable) return false;
  if (param == Param::kStringArray) return from.Is(TypeId::kArray) && !from.element().IsNested();
  if (from.IsNested() || to.IsNested()) return false;
  return from.Is(TypeId::kString) || CanStore(from, to);
}

std::string Describe(Param param) {
  switch (param) {
    case Param::kText:
      return "STRING or BINARY";
    case Param::kIntegral:
      return "an integer";
    case Param::kNumeric:
      return "a number";
    case Param::kNumericOrInterval:
      return "a number or an interval";
    case Param::kOrderable:
      return "of a type that can be compared";
    case Param::kArray:
      return "an ARRAY";
    case Param::kOrderableArray:
      return "an ARRAY of values that can be compared";
    case Param::kMap:
      return "a MAP";
    default:
      return DefaultType(param).ToSql();
  }
}

}  // namespace

Type DefaultType(Param param) {
  static constexpr TypeId kIds[] = {TypeId::kVoid,      TypeId::kBoolean,      TypeId::kInt,       TypeId::kLong,
                                    TypeId::kDouble,    TypeId::kString,       TypeId::kBinary,    TypeId::kDate,
                                    TypeId::kTimestamp, TypeId::kTimestampNtz, TypeId::kTimestamp, TypeId::kString,
                                    TypeId::kInt,       TypeId::kDouble,       TypeId::kDouble,    TypeId::kVoid};
  if (param < Param::kArray) return kIds[static_cast<int>(param)];
  if (param == Param::kMap) return Type::Map(TypeId::kVoid, TypeId::kVoid);
  return Type::Array(param == Param::kStringArray ? TypeId::kString : TypeId::kVoid);
}

bool IsAnsiInterval(const Type& type) {
  return type.Is(TypeId::kYearMonthInterval) || type.Is(TypeId::kDayTimeInterval);
}
bool IsInterval(const Type& type) { return IsAnsiInterval(type) || type.Is(TypeId::kCalendarInterval); }
bool IsAnyTimestamp(const Type& type) { return type.Is(TypeId::kTimestamp) || type.Is(TypeId::kTimestampNtz); }

bool IsFoldable(const Expr& expr) {
  const auto varies = [](const Expr& node) {
    return !node.deterministic || node.kind == ExprKind::kAggregate || node.kind == ExprKind::kSubquery;
  };
  return expr.is_literal() || (!AnyNode(expr, varies) && FreeColumns(expr).empty());
}

std::optional<std::string> NameOf(const Expr& expr) {
  if (expr.is_column()) return expr.name;
  if (!expr.IsCall("get_field")) return std::nullopt;
  const Type& input = expr.args[0]->type;
  return (input.Is(TypeId::kArray) ? input.element() : input).fields()[expr.args[1]->value.int64()].name;
}

ExprPtr MakeNull(const Type& type) { return MakeLiteral(type, Value()); }

ExprPtr MakeIf(ExprPtr condition, ExprPtr then, ExprPtr otherwise) {
  const bool nullable = then->nullable || otherwise->nullable;
  Type type = then->type;
  return MakeCall("case", std::move(type), {std::move(condition), std::move(then), std::move(otherwise)}, nullable);
}

Call::Call(std::string_view name, Exprs args, const EvalContext& context, EvalMode mode, bool may_give_null)
    : args(std::move(args)), name_(name), context_(context), mode_(mode), may_give_null_(may_give_null) {}
Call::~Call() = default;

EvalMode Call::session_mode() const {
  return mode_ == EvalMode::kTry ? mode_ : ansi() ? EvalMode::kAnsi : EvalMode::kLegacy;
}

bool Call::AnyNullable() const {
  return std::any_of(args.begin(), args.end(), [](const ExprPtr& arg) { return arg->nullable; });
}

Status Call::CheckCount(size_t least, size_t most) const {
  if (count() >= least && count() <= most) return OkStatus();
  const std::string expected = least == most      ? absl::StrCat(least)
                               : most == SIZE_MAX ? absl::StrCat("at least ", least)
                                                  : absl::StrCat(least, " to ", most);
  return SqlError(kWrongArgumentCount, "`{}` takes {} argument{}, but was given {}.", name_, expected,
                  most == 1 || (least == 1 && most == SIZE_MAX) ? "" : "s", count());
}

Status Call::Coerce(size_t arg, Param param) {
  if (Accepts(param, type(arg))) return OkStatus();
  if (!Converts(param, type(arg))) return Mismatch(arg, Describe(param));
  Convert(arg, DefaultType(param));
  return OkStatus();
}

void Call::Convert(size_t arg, const Type& type) { args[arg] = ImplicitCast(args[arg], type, ansi()); }

StatusOr<Type> Call::Unify(size_t first, size_t step) {
  std::vector<Type> types;
  for (size_t i = first; i < count(); i += step) types.push_back(type(i));
  const std::optional<Type> common = CommonType(types, ansi());
  if (!common) {
    std::string list;
    for (const Type& type : types) absl::StrAppend(&list, list.empty() ? "" : ", ", type.ToSql());
    return SqlError(kDifferentTypes, "`{}` needs values of one type, but was given {}. Add a CAST.", name_, list);
  }
  for (size_t i = first; i < count(); i += step) Convert(i, *common);
  return *common;
}

StatusOr<Value> Call::Constant(size_t arg) {
  if (args[arg]->is_literal()) return args[arg]->value;
  if (!IsFoldable(*args[arg])) return SqlError(kNotFoldable, "Argument {} of `{}` must be a constant.", arg + 1, name_);
  HEARTH_ASSIGN_OR_RETURN(Value value, EvaluateConstant(args[arg], context_));
  args[arg] = MakeLiteral(type(arg), value);
  return value;
}

Status Call::Mismatch(size_t arg, std::string_view expected) const {
  return SqlError(kUnexpectedInputType, "Argument {} of `{}` must be {}, but is {}.", arg + 1, name_, expected,
                  type(arg).ToSql());
}

ExprPtr Call::MakeAs(std::string_view name, const Type& type) const {
  return MakeAs(name, type, may_give_null_ || mode_ != EvalMode::kAnsi || AnyNullable(), mode_);
}

ExprPtr Call::MakeAs(std::string_view name, const Type& type, bool nullable, EvalMode mode) const {
  return MakeCall(std::string(name), type, args, nullable, mode);
}

ExprPtr Call::MakeAggregate(const Type& type, bool nullable) const {
  return MakeAggregateCall(std::string(name_), type, args, nullable, session_mode());
}

StatusOr<ExprPtr> Call::MakeSkippingNulls(size_t flag) {
  Value skip;
  if (count() > flag) {
    HEARTH_ASSIGN_OR_RETURN(skip, Constant(flag));
    args.pop_back();
  }
  Expr result = *MakeAggregate(type(0));
  result.ignore_nulls = skip.integer() != 0;
  return std::make_shared<const Expr>(std::move(result));
}

StatusOr<ExprPtr> Call::SharingFirst(StatusOr<ExprPtr> (*bind)(Call&)) {
  constexpr int kMostCopiedNodes = 200;
  int nodes = 0;
  if (!AnyNode(*args[0], [&nodes](const Expr& node) { return !node.deterministic || ++nodes > kMostCopiedNodes; }))
    return bind(*this);
  const Attribute parameter{NewColumnId(), "value", type(0)};
  const ExprPtr value = std::exchange(args[0], MakeColumnRef(parameter));
  HEARTH_ASSIGN_OR_RETURN(const ExprPtr body, bind(*this));
  return MakeCall("let", body->type, {value, MakeLambda({parameter}, body)}, true);
}

StatusOr<ExprPtr> Call::Bind(std::string_view name, std::initializer_list<ExprPtr> others) const {
  return Builtins().Bind(name, others, context_);
}

}  // namespace hearth
