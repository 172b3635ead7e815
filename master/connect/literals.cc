// Literals, from the protocol and back.
#include "common/functions/text/numbers.h"
#include "master/connect/data_types.h"
#include "master/connect/errors.h"
#include "master/connect/translator.h"

namespace hearth::connect {
namespace {

using Literal = pb::Expression::Literal;

StatusOr<ast::ExpressionPtr> IntegerLiteral(const Type& type, Int128 value) {
  if (!type.range().Contains({value, value}))
    return SqlError(kInvalidPlan, "A literal is too large for {}.", type.ToSql());
  return ast::Literal(type, Value::Integer(value));
}

// PySpark declares too little precision for most values, so that is only a minimum.
StatusOr<ast::ExpressionPtr> DecimalLiteral(const Literal::Decimal& decimal) {
  const std::optional<DecimalShape> shape = DecimalShapeOf(decimal.value());
  if (!shape) return SqlError(kInvalidPlan, "`{}` is not a decimal number.", decimal.value());
  const int scale = std::max(shape->scale, decimal.scale());
  const int precision = std::max({shape->precision - shape->scale + scale, decimal.precision(), 1});
  const auto unscaled = scale >= 0 && scale <= precision && precision <= Type::kMaxPrecision
                            ? ParseDecimal(decimal.value(), precision, scale)
                            : std::nullopt;
  if (!unscaled) return SqlError(kInvalidPlan, "The decimal {} has more than 38 digits.", decimal.value());
  return ast::Literal(Type::Decimal(precision, scale), Value::Integer(*unscaled));
}

// A call of `constructor`, cast to the declared type if there is one.
StatusOr<ast::ExpressionPtr> Construct(std::string constructor, ast::Expressions args, const Literal& literal) {
  ast::ExpressionPtr call = ast::Call(std::move(constructor), std::move(args));
  Type type;
  if (literal.has_data_type()) {
    HEARTH_ASSIGN_OR_RETURN(type, TypeFromProto(literal.data_type()));
  } else if (literal.array().has_element_type()) {
    HEARTH_ASSIGN_OR_RETURN(const Type element, TypeFromProto(literal.array().element_type()));
    type = Type::Array(element);
  } else if (literal.struct_().has_struct_type()) {
    HEARTH_ASSIGN_OR_RETURN(type, TypeFromProto(literal.struct_().struct_type()));
  } else {
    return call;
  }
  return ast::Cast(std::move(call), std::move(type));
}

StatusOr<ast::ExpressionPtr> NestedLiteral(const Literal& literal) {
  if (literal.has_map()) {
    HEARTH_ASSIGN_OR_RETURN(ast::Expressions keys, TranslateLiterals(literal.map().keys()));
    HEARTH_ASSIGN_OR_RETURN(ast::Expressions values, TranslateLiterals(literal.map().values()));
    return Construct("map_from_arrays", {ast::Call("array", std::move(keys)), ast::Call("array", std::move(values))},
                     literal);
  }
  HEARTH_ASSIGN_OR_RETURN(
      ast::Expressions items,
      TranslateLiterals(literal.has_array() ? literal.array().elements() : literal.struct_().elements()));
  return Construct(literal.has_array() ? "array" : "struct", std::move(items), literal);
}

}  // namespace

ast::ExpressionPtr IntLiteral(int32_t value) { return ast::Literal(TypeId::kInt, Value::Integer(value)); }

ast::ExpressionPtr LongLiteral(int64_t value) { return ast::Literal(TypeId::kLong, Value::Integer(value)); }

StatusOr<ast::ExpressionPtr> TranslateLiteral(const Literal& literal) {
  switch (literal.literal_type_case()) {
    case Literal::kNull: {
      HEARTH_ASSIGN_OR_RETURN(Type type, TypeFromProto(literal.null()));
      return ast::Literal(std::move(type), Value());
    }
    case Literal::kBinary:
      return ast::Literal(TypeId::kBinary, Value::Text(literal.binary()));
    case Literal::kString:
      return ast::StringLiteral(literal.string());
    case Literal::kBoolean:
      return IntegerLiteral(TypeId::kBoolean, literal.boolean());
    case Literal::kByte:
      return IntegerLiteral(TypeId::kByte, literal.byte());
    case Literal::kShort:
      return IntegerLiteral(TypeId::kShort, literal.short_());
    case Literal::kInteger:
      return IntLiteral(literal.integer());
    case Literal::kLong:
      return LongLiteral(literal.long_());
    case Literal::kFloat:
      return ast::Literal(TypeId::kFloat, Value::Real(literal.float_()));
    case Literal::kDouble:
      return ast::Literal(TypeId::kDouble, Value::Real(literal.double_()));
    case Literal::kDecimal:
      return DecimalLiteral(literal.decimal());
    case Literal::kDate:
      return IntegerLiteral(TypeId::kDate, literal.date());
    case Literal::kTimestamp:
      return IntegerLiteral(TypeId::kTimestamp, literal.timestamp());
    case Literal::kTimestampNtz:
      return IntegerLiteral(TypeId::kTimestampNtz, literal.timestamp_ntz());
    case Literal::kYearMonthInterval:
      return IntegerLiteral(TypeId::kYearMonthInterval, literal.year_month_interval());
    case Literal::kDayTimeInterval:
      return IntegerLiteral(TypeId::kDayTimeInterval, literal.day_time_interval());
    case Literal::kCalendarInterval: {
      const Literal::CalendarInterval& parts = literal.calendar_interval();
      return IntegerLiteral(TypeId::kCalendarInterval,
                            CalendarInterval{parts.months(), parts.days(), parts.microseconds()}.Pack());
    }
    case Literal::kArray:
    case Literal::kMap:
    case Literal::kStruct:
      return NestedLiteral(literal);
    default:
      return SqlError(kInvalidPlan, "A literal has no value.");
  }
}

Status LiteralToProto(const Type& type, const Value& value, Literal& out) {
  const auto narrow = static_cast<int32_t>(value.int64());
  switch (value.is_null() ? TypeId::kVoid : type.id()) {
    case TypeId::kVoid:
      TypeToProto(type, *out.mutable_null());
      break;
    case TypeId::kBoolean:
      out.set_boolean(narrow != 0);
      break;
    case TypeId::kByte:
      out.set_byte(narrow);
      break;
    case TypeId::kShort:
      out.set_short_(narrow);
      break;
    case TypeId::kInt:
      out.set_integer(narrow);
      break;
    case TypeId::kLong:
      out.set_long_(value.int64());
      break;
    case TypeId::kFloat:
      out.set_float_(static_cast<float>(value.real()));
      break;
    case TypeId::kDouble:
      out.set_double_(value.real());
      break;
    case TypeId::kString:
      out.set_string(value.text());
      break;
    case TypeId::kBinary:
      out.set_binary(value.text());
      break;
    case TypeId::kDate:
      out.set_date(narrow);
      break;
    case TypeId::kTimestamp:
      out.set_timestamp(value.int64());
      break;
    case TypeId::kTimestampNtz:
      out.set_timestamp_ntz(value.int64());
      break;
    case TypeId::kDayTimeInterval:
      out.set_day_time_interval(value.int64());
      break;
    case TypeId::kDecimal:
      out.mutable_decimal()->set_value(DecimalToString(value.integer(), type.scale()));
      out.mutable_decimal()->set_precision(type.precision());
      out.mutable_decimal()->set_scale(type.scale());
      break;
    case TypeId::kArray:
      TypeToProto(type.element(), *out.mutable_array()->mutable_element_type());
      for (const Value& item : value.items()) {
        HEARTH_RETURN_IF_ERROR(LiteralToProto(type.element(), item, *out.mutable_array()->add_elements()));
      }
      break;
    case TypeId::kMap:
      TypeToProto(type.fields()[0].type, *out.mutable_map()->mutable_key_type());
      TypeToProto(type.fields()[1].type, *out.mutable_map()->mutable_value_type());
      for (const Value& entry : value.items()) {
        HEARTH_RETURN_IF_ERROR(LiteralToProto(type.fields()[0].type, entry.items()[0], *out.mutable_map()->add_keys()));
        HEARTH_RETURN_IF_ERROR(
            LiteralToProto(type.fields()[1].type, entry.items()[1], *out.mutable_map()->add_values()));
      }
      break;
    case TypeId::kStruct:
      TypeToProto(type, *out.mutable_struct_()->mutable_struct_type());
      for (size_t i = 0; i < value.items().size(); ++i) {
        HEARTH_RETURN_IF_ERROR(
            LiteralToProto(type.fields()[i].type, value.items()[i], *out.mutable_struct_()->add_elements()));
      }
      break;
    default:
      return SqlError(kUnsupportedFeature, "Hearth cannot send a value of type {} as a metric.", type.ToSql());
  }
  return OkStatus();
}

StatusOr<ast::Expressions> TranslateLiterals(const Repeated<Literal>& literals) {
  ast::Expressions all;
  for (const Literal& literal : literals) {
    HEARTH_ASSIGN_OR_RETURN(all.emplace_back(), TranslateLiteral(literal));
  }
  return all;
}

}  // namespace hearth::connect
