#include "common/functions/coercion.h"

#include <algorithm>

#include <functional>
#include "absl/strings/match.h"
#include "common/functions/call.h"
#include "common/functions/decimal.h"
#include "common/functions/text/dates.h"

namespace hearth {
namespace {

constexpr ErrorClass kNoSuchCast{"DATATYPE_MISMATCH.CAST_WITHOUT_SUGGESTION", "42K09", ErrorKind::kAnalysis};
constexpr ErrorClass kUnsafeStore{"INCOMPATIBLE_DATA_FOR_TABLE.CANNOT_SAFELY_CAST", "KD000", ErrorKind::kAnalysis};

bool IsDateTime(const Type& type) { return type.Is(TypeId::kDate) || IsAnyTimestamp(type); }

// A type of the same kind as the nested `type`, with other fields.
Type WithFields(const Type& type, Schema fields) {
  if (type.Is(TypeId::kArray)) return Type::Array(fields[0].type, fields[0].nullable);
  if (type.Is(TypeId::kMap)) return Type::Map(fields[0].type, fields[1].type, fields[1].nullable);
  return Type::Struct(std::move(fields));
}

template <typename Test>
bool AllFields(const Type& a, const Type& b, Test test) {
  return a.id() == b.id() && std::equal(a.fields().begin(), a.fields().end(), b.fields().begin(), b.fields().end(),
                                        [&](const Field& x, const Field& y) { return test(x.type, y.type); });
}

Type CommonNumericType(const Type& a, const Type& b, bool ansi) {
  if (a.IsReal() || b.IsReal()) {
    const TypeId wider = std::max(a.id(), b.id());
    return wider == TypeId::kFloat && (!ansi || a == b) ? TypeId::kFloat : TypeId::kDouble;
  }
  if (a.IsIntegral() && b.IsIntegral()) return std::max(a.id(), b.id());
  const Type x = AsDecimalType(a), y = AsDecimalType(b);
  const int whole = std::max(x.precision() - x.scale(), y.precision() - y.scale());
  const int scale = std::min(std::max(x.scale(), y.scale()), Type::kMaxPrecision - whole);
  return Type::Decimal(whole + scale, scale);
}

std::optional<Type> CommonTypeWithString(const Type& other, bool ansi) {
  if (other.IsNested() || other.Is(TypeId::kCalendarInterval)) return std::nullopt;
  if (!ansi) {
    return other.Is(TypeId::kBoolean) || other.Is(TypeId::kBinary) ? std::nullopt
                                                                   : std::optional<Type>(TypeId::kString);
  }
  if (IsAnsiInterval(other)) return std::nullopt;
  return other.IsIntegral() ? TypeId::kLong : other.IsNumeric() ? TypeId::kDouble : other.id();
}

std::optional<Type> CommonNestedType(const Type& a, const Type& b, bool ansi) {
  if (a.id() != b.id() || a.fields().size() != b.fields().size()) return std::nullopt;
  Schema fields;
  for (size_t i = 0; i < a.fields().size(); ++i) {
    const Field &x = a.fields()[i], &y = b.fields()[i];
    const std::optional<Type> type = CommonType(x.type, y.type, ansi);
    if (!type || !absl::EqualsIgnoreCase(x.name, y.name)) return std::nullopt;
    fields.push_back({x.name, *type, x.nullable || y.nullable});
  }
  return WithFields(a, std::move(fields));
}

bool CanCast(const Type& from, const Type& to, bool ansi) {
  if (from == to || from.Is(TypeId::kVoid) || to.Is(TypeId::kString)) return true;
  if (from.IsNested() || to.IsNested()) {
    return AllFields(from, to, [ansi](const Type& a, const Type& b) { return CanCast(a, b, ansi); });
  }
  if (to.Is(TypeId::kVoid)) return false;
  if (from.Is(TypeId::kString) || from.id() == to.id() || (IsDateTime(from) && IsDateTime(to))) return true;
  if (IsAnsiInterval(from) || IsAnsiInterval(to)) return from.IsExactNumeric() || to.IsExactNumeric();
  if (to.Is(TypeId::kBinary)) return !ansi && from.IsIntegral();
  const auto is_number = [](const Type& type) { return type.IsNumeric() || type.Is(TypeId::kBoolean); };
  if (is_number(from) && is_number(to)) return true;
  if (to.Is(TypeId::kTimestamp)) return ansi ? from.IsNumeric() : is_number(from);
  if (from.Is(TypeId::kTimestamp)) return ansi ? to.IsNumeric() : is_number(to);
  return !ansi && from.Is(TypeId::kDate) && is_number(to);
}

// Whether a cast that gives NULL where it fails would read a map's keys from text.
bool MayLoseMapKeys(const Type& from, const Type& to) {
  if (!from.IsNested() || !to.IsNested()) return false;
  if (from.Is(TypeId::kMap) && from.fields()[0].type.Is(TypeId::kString) &&
      to.fields()[0].type.storage() != Storage::kText) {
    return true;
  }
  return !AllFields(from, to, std::not_fn(MayLoseMapKeys));
}

// The converted literal, in the cases that are common and cannot fail; otherwise null.
ExprPtr ConvertLiteral(const Expr& literal, const Type& to) {
  const Type& from = literal.type;
  if (literal.value.is_null()) return MakeNull(to);
  if (from.Is(TypeId::kString) && to.Is(TypeId::kDate)) {
    const std::optional<int32_t> days = ParseDate(literal.value.text());
    return days ? MakeLiteral(to, Value::Integer(*days)) : nullptr;
  }
  if (!from.IsExactNumeric()) return nullptr;
  const Decimal value{literal.value.integer(), from.scale()};
  if (to.Is(TypeId::kDouble)) return MakeLiteral(to, Value::Real(DecimalToDouble(value)));
  if (!to.IsExactNumeric() || to.scale() < from.scale()) return nullptr;
  const std::optional<Int128> scaled = Rescale(value, to.scale());
  return scaled && to.range().Contains({*scaled, *scaled}) ? MakeLiteral(to, Value::Integer(*scaled)) : nullptr;
}

}  // namespace

std::optional<Type> CommonType(const Type& a, const Type& b, bool ansi) {
  if (a.Is(TypeId::kVoid) || b.Is(TypeId::kVoid)) return WithoutCharLengths(a.Is(TypeId::kVoid) ? b : a);
  if (a.IsNumeric() && b.IsNumeric()) return CommonNumericType(a, b, ansi);
  if (a.IsNested()) return CommonNestedType(a, b, ansi);
  if (a.id() == b.id()) {
    if (!IsAnsiInterval(a)) return a.id();
    return Type::Interval(std::min(a.start_unit(), b.start_unit()), std::max(a.end_unit(), b.end_unit()));
  }
  if (a.Is(TypeId::kString) || b.Is(TypeId::kString)) return CommonTypeWithString(a.Is(TypeId::kString) ? b : a, ansi);
  if (!IsDateTime(a) || !IsDateTime(b)) return std::nullopt;
  return a.Is(TypeId::kTimestamp) || b.Is(TypeId::kTimestamp) ? TypeId::kTimestamp : TypeId::kTimestampNtz;
}

std::optional<Type> CommonType(std::span<const Type> types, bool ansi) {
  std::optional<Type> common = Type();
  // Without ANSI, strings go first: an INT and a DATE have no common type, but each has one with a STRING.
  const auto is_string = [](const Type& type) { return type.Is(TypeId::kString); };
  if (!ansi && std::any_of(types.begin(), types.end(), is_string)) common = TypeId::kString;
  for (size_t i = 0; common && i < types.size(); ++i) common = CommonType(*common, types[i], ansi);
  return common;
}

ExprPtr ImplicitCast(ExprPtr input, const Type& type, bool ansi) {
  if (input->type == type) return input;
  if (ExprPtr converted = input->is_literal() ? ConvertLiteral(*input, type) : nullptr) return converted;
  // A cast that cannot fail is the same in both modes, and only the ANSI one is known to give no new NULLs.
  const bool widens = input->type.IsNumeric() && CommonType(input->type, type, false) == type;
  return MakeCast(std::move(input), type, ansi || widens ? EvalMode::kAnsi : EvalMode::kLegacy);
}

StatusOr<ExprPtr> BindCast(ExprPtr input, const Type& type, EvalMode mode) {
  if (!CanCast(input->type, type, mode != EvalMode::kLegacy)) {
    return SqlError(kNoSuchCast, "{} cannot be cast to {}.", input->type.ToSql(), type.ToSql());
  }
  if (mode != EvalMode::kAnsi && MayLoseMapKeys(input->type, type)) {
    return SqlError(kNoSuchCast, "A cast of {} to {} could make a map key NULL.", input->type.ToSql(), type.ToSql());
  }
  // Between numbers and intervals, overflow is always an error.
  if (mode == EvalMode::kLegacy &&
      (IsAnsiInterval(type) ? input->type.IsExactNumeric() : IsAnsiInterval(input->type) && type.IsIntegral())) {
    mode = EvalMode::kAnsi;
  }
  // Next to a decimal, CAST(1 AS INT) counts ten digits where the literal counts one.
  if (input->is_literal() && type.IsIntegral() && input->type == type)
    return MakeCall("cast", type, {input}, input->nullable);
  const Type plain = WithoutCharLengths(type);
  return MakeCast(std::move(input), mode == EvalMode::kAnsi ? plain : WithNullableFields(plain), mode);
}

bool CanStore(const Type& from, const Type& to) {
  if (from.Is(TypeId::kVoid)) return true;
  if (from.IsNested() || to.IsNested()) return AllFields(from, to, CanStore);
  return from.id() == to.id() || to.Is(TypeId::kString) || (from.IsNumeric() && to.IsNumeric()) ||
         (IsDateTime(from) && IsDateTime(to));
}

StatusOr<ExprPtr> BindStoreAssignment(ExprPtr input, const Field& column, std::string_view table) {
  if (!CanStore(input->type, column.type)) {
    return SqlError(kUnsafeStore, "Column `{}` of {} is {}, and cannot safely take {}. Add a CAST.", column.name, table,
                    column.type.ToSql(), input->type.ToSql());
  }
  const Type plain = WithoutCharLengths(column.type);
  const bool checks = plain != column.type || (input->nullable && !column.nullable);
  if (!checks && input->type == plain) return input;
  const bool nullable = input->nullable && column.nullable;
  // The second argument is an empty array, whose type carries the column to the workers.
  return MakeCall("store_in_column", plain,
                  {std::move(input), MakeLiteral(Type::Array(Type::Struct({column})), Value::List({}))}, nullable);
}

Type WithoutCharLengths(const Type& type) {
  if (!type.IsNested()) return type.Is(TypeId::kString) ? TypeId::kString : type;
  Schema fields = type.fields();
  for (Field& field : fields) field.type = WithoutCharLengths(field.type);
  return WithFields(type, std::move(fields));
}

Type WithNullableFields(const Type& type) {
  if (!type.IsNested()) return type;
  Schema fields = type.fields();
  for (Field& field : fields) field = {field.name, WithNullableFields(field.type), true};
  return WithFields(type, std::move(fields));
}

Type WithNamesOf(const Type& model, const Type& type) {
  if (model.id() != type.id() || model.fields().size() != type.fields().size()) return type;
  if (type.Is(TypeId::kArray)) return Type::Array(WithNamesOf(model.element(), type.element()));
  if (!type.Is(TypeId::kStruct)) return type;
  Schema fields = type.fields();
  for (size_t i = 0; i < fields.size(); ++i) {
    fields[i].name = model.fields()[i].name;
    fields[i].type = WithNamesOf(model.fields()[i].type, fields[i].type);
  }
  return Type::Struct(std::move(fields));
}

bool IsOrderable(const Type& type) {
  return !type.Is(TypeId::kMap) && !type.Is(TypeId::kCalendarInterval) &&
         std::all_of(type.fields().begin(), type.fields().end(),
                     [](const Field& field) { return IsOrderable(field.type); });
}

}  // namespace hearth
