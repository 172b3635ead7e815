#include <algorithm>
#include <cmath>

#include "absl/strings/escaping.h"
#include "absl/strings/strip.h"
#include "common/base/shared_errors.h"
#include "common/expr/switches.h"
#include "common/functions/calendar.h"
#include "common/functions/text/intervals.h"
#include "common/functions/text/numbers.h"
#include "master/sql/grammar.h"

namespace hearth::sql {
namespace {

constexpr ErrorClass kOutOfRange{"INVALID_NUMERIC_LITERAL_RANGE", "22003", ErrorKind::kParse};
constexpr ErrorClass kTooManyDigits{"DECIMAL_PRECISION_EXCEEDS_MAX_PRECISION", "22003", ErrorKind::kParse};
constexpr ErrorClass kUnsupportedLiteral{"UNSUPPORTED_TYPED_LITERAL", "0A000", ErrorKind::kParse};
constexpr ErrorClass kInvalidInterval{"INVALID_INTERVAL_FORMAT", "22006", ErrorKind::kParse};

struct Constant {
  Type type;
  Value value;
};

Status OutOfRange(std::string_view digits, const Type& type) {
  return SqlError(kOutOfRange, "The number {} is outside the range of {}.", digits, type.ToSql());
}

StatusOr<Constant> IntegerConstant(std::string_view digits, const Type& type) {
  const std::optional<int64_t> value = ParseInteger(digits);
  if (!value || !type.range().Contains({*value, *value})) return OutOfRange(digits, type);
  return Constant{type, Value::Integer(*value)};
}

StatusOr<Constant> RealConstant(std::string_view digits, const Type& type) {
  const double value = type.Is(TypeId::kFloat) ? ParseFloat(digits).value_or(NAN) : ParseDouble(digits).value_or(NAN);
  if (!std::isfinite(value)) return OutOfRange(digits, type);
  return Constant{type, Value::Real(value)};
}

StatusOr<Constant> DecimalConstant(std::string_view digits) {
  const std::optional<DecimalShape> shape = DecimalShapeOf(digits);
  if (!shape || shape->precision > Type::kMaxPrecision) {
    return SqlError(kTooManyDigits, "The number {} needs more than the 38 digits of a DECIMAL.", digits);
  }
  return Constant{Type::Decimal(shape->precision, shape->scale),
                  Value::Integer(ParseDecimal(digits, shape->precision, shape->scale).value_or(0))};
}

StatusOr<Constant> NumberConstant(std::string_view text, const EvalContext& dialect) {
  if (absl::ConsumeSuffix(&text, "BD")) return DecimalConstant(text);
  if (absl::ConsumeSuffix(&text, "Y")) return IntegerConstant(text, TypeId::kByte);
  if (absl::ConsumeSuffix(&text, "S")) return IntegerConstant(text, TypeId::kShort);
  if (absl::ConsumeSuffix(&text, "L")) return IntegerConstant(text, TypeId::kLong);
  if (absl::ConsumeSuffix(&text, "F")) return RealConstant(text, TypeId::kFloat);
  if (absl::ConsumeSuffix(&text, "D") || (text.contains('E') && !dialect.Has(Switch::kExponentsAreDecimal))) {
    return RealConstant(text, TypeId::kDouble);
  }
  const std::optional<int64_t> value = ParseInteger(text);
  if (!value) return DecimalConstant(text);
  return Constant{Range{*value, *value}.FitsIn<int32_t>() ? TypeId::kInt : TypeId::kLong, Value::Integer(*value)};
}

StatusOr<Constant> BinaryConstant(const std::string& hex) {
  std::string bytes;
  if (!absl::HexStringToBytes(hex.size() % 2 == 1 ? "0" + hex : hex, &bytes)) {
    return SqlError(kInvalidTypedLiteral, "The value of the typed literal \"X\" is invalid: '{}'.", hex);
  }
  return Constant{TypeId::kBinary, Value::Text(bytes)};
}

// `invalid` is the class for text that is not amounts with units.
StatusOr<Constant> IntervalWithUnits(std::string_view text, const ErrorClass& invalid) {
  const std::optional<ParsedInterval> parsed = ParseIntervalWithUnits(text);
  if (!parsed) return SqlError(invalid, "'{}' is not an interval, such as '1 day 2 hours', or is too large.", text);
  if (parsed->largest <= IntervalUnit::kMonth && parsed->smallest > IntervalUnit::kMonth) {
    return SqlError(kInvalidInterval, "The interval '{}' mixes years or months with smaller units.", text);
  }
  const Type type = Type::Interval(parsed->largest, parsed->smallest);
  if (type.Is(TypeId::kYearMonthInterval)) return Constant{type, Value::Integer(parsed->value.months)};
  const Int128 micros = Int128{parsed->value.days} * kMicrosPerDay + parsed->value.micros;
  if (!Range{micros, micros}.FitsIn<int64_t>()) {
    return SqlError(kIntervalOverflow, "The interval '{}' is too large.", text);
  }
  return Constant{type, Value::Integer(micros)};
}

// After INTERVAL: [-]'1-2' YEAR TO MONTH.
StatusOr<Constant> ReadUnitToUnit(Cursor& in) {
  const bool negative = in.At("-");
  in.AcceptAny("+ -");
  std::string text = ReadString(in);
  if (negative) text = text.starts_with('-') ? text.substr(1) : absl::StrCat("-", absl::StripPrefix(text, "+"));
  const std::optional<IntervalUnit> start = ParseIntervalUnit(in.Next().value);
  in.Expect("TO");
  const std::optional<IntervalUnit> end = ParseIntervalUnit(in.Next().value);
  if (!start || !end || *start >= *end || (*start <= IntervalUnit::kMonth && *end > IntervalUnit::kMonth)) {
    return SqlError(kInvalidInterval, "An interval goes from YEAR to MONTH, or from DAY, HOUR or MINUTE to less.");
  }
  const Type type = Type::Interval(*start, *end);
  const std::optional<int64_t> value = ParseInterval(text, type);
  if (!value) return SqlError(kInvalidInterval, "'{}' is not an {}, or is too large.", text, type.ToSql());
  return Constant{type, Value::Integer(*value)};
}

// How many tokens an amount with its unit takes, or 0 if there is none.
size_t AmountWithUnitAt(const Cursor& in, size_t ahead) {
  const size_t amount = ahead + in.AtAny("+ -", ahead);
  if (!in.Is(TokenKind::kNumber, amount) && !in.Is(TokenKind::kString, amount)) return 0;
  const bool has_unit = in.Is(TokenKind::kWord, amount + 1) && (ParseIntervalUnit(in.Peek(amount + 1).value) ||
                                                                in.AtAny("NANOSECOND NANOSECONDS", amount + 1));
  return has_unit ? amount + 2 - ahead : 0;
}

// After INTERVAL: 1 DAY '2' HOURS.
StatusOr<Constant> ReadAmountsWithUnits(Cursor& in) {
  std::string text;
  while (AmountWithUnitAt(in, 0) > 0) {
    bool negative = in.At("-");
    in.AcceptAny("+ -");
    std::string_view amount = TrimBlanks(in.Next().value);
    if (std::ranges::any_of(amount, absl::ascii_isalpha)) {
      return SqlError(kInvalidInterval, "The amount of an interval must be a number, not '{}'.", amount);
    }
    negative ^= absl::ConsumePrefix(&amount, "-");
    absl::StrAppend(&text, text.empty() ? "" : " ", negative ? "-" : "", amount, " ", in.Next().text);
  }
  return IntervalWithUnits(text, kInvalidInterval);
}

std::optional<StatusOr<Constant>> TryReadInterval(Cursor& in) {
  const size_t length = AmountWithUnitAt(in, 1);
  if (length == 0 && !in.Is(TokenKind::kString, 1)) return std::nullopt;
  in.Next();
  if (length == 0) return IntervalWithUnits(ReadString(in), kInvalidTypedLiteral);
  return in.At("TO", length) ? ReadUnitToUnit(in) : ReadAmountsWithUnits(in);
}

std::optional<StatusOr<Constant>> TryReadConstant(Cursor& in) {
  if (in.Is(TokenKind::kNumber)) return NumberConstant(in.Next().value, in.dialect());
  if (in.Is(TokenKind::kNumber, 1) && in.Accept("-")) return NumberConstant("-" + in.Next().value, in.dialect());
  if (in.Is(TokenKind::kString)) return Constant{TypeId::kString, Value::Text(ReadString(in))};
  if (in.Accept("NULL")) return Constant{};
  if (in.AtAny("TRUE FALSE")) return Constant{TypeId::kBoolean, Value::Integer(in.Next().value == "TRUE")};
  if (in.At("INTERVAL")) return TryReadInterval(in);
  if (in.Is(TokenKind::kString, 1) && in.Accept("X")) return BinaryConstant(ReadString(in));
  return std::nullopt;
}

ast::ExpressionPtr TryReadTypedLiteral(Cursor& in) {
  if (!in.Is(TokenKind::kWord) || !in.Is(TokenKind::kString, 1) || in.AtAny("CASE NOT")) return nullptr;
  const ast::Position position = in.position();
  if (!in.AtAny("DATE TIMESTAMP TIMESTAMP_LTZ TIMESTAMP_NTZ TIME")) {
    in.Fail(SqlError(kUnsupportedLiteral, "Literals of the type \"{}\" are not supported.", in.Peek().value));
  }
  Type type = ReadType(in);
  return ast::Share({.kind = ast::ExpressionKind::kTypedLiteral,
                     .position = position,
                     .type = std::move(type),
                     .value = Value::Text(ReadString(in))});
}

}  // namespace

ast::ExpressionPtr TryReadLiteral(Cursor& in) {
  const ast::Position position = in.position();
  if (in.Accept("?")) return in.BindParameter("", position);
  if (in.IsIdentifier(1) && in.Accept(":")) return in.BindParameter(ReadIdentifier(in), position);
  std::optional<StatusOr<Constant>> read = TryReadConstant(in);
  if (!read) return TryReadTypedLiteral(in);
  if (!read->ok()) in.Fail(read->status(), position);
  Constant constant = std::move(*read).value_or(Constant{});
  return ast::Literal(std::move(constant.type), std::move(constant.value), position);
}

}  // namespace hearth::sql
