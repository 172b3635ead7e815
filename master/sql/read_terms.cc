// Names, strings and data types.

#include <limits>

#include "absl/strings/numbers.h"
#include "common/expr/switches.h"
#include "common/functions/text/intervals.h"
#include "master/sql/grammar.h"
#include "master/sql/parser.h"

namespace hearth::sql {
namespace {

constexpr ErrorClass kUnsupportedType{"UNSUPPORTED_DATATYPE", "0A000", ErrorKind::kParse};
constexpr ErrorClass kMissingSize{"DATATYPE_MISSING_SIZE", "42K01", ErrorKind::kParse};
constexpr ErrorClass kIncompleteType{"INCOMPLETE_TYPE_DEFINITION", "42K01", ErrorKind::kParse};
constexpr ErrorClass kPrecisionTooLarge{"DECIMAL_PRECISION_EXCEEDS_MAX_PRECISION", "22003", ErrorKind::kArithmetic};
constexpr ErrorClass kNotAConstantString{"NOT_A_CONSTANT_STRING", "42601", ErrorKind::kAnalysis};

constexpr std::pair<std::string_view, TypeId> kPlainTypes[] = {
    {"INT INTEGER", TypeId::kInt},
    {"STRING", TypeId::kString},
    {"BIGINT LONG", TypeId::kLong},
    {"DOUBLE", TypeId::kDouble},
    {"BOOLEAN", TypeId::kBoolean},
    {"TINYINT BYTE", TypeId::kByte},
    {"SMALLINT SHORT", TypeId::kShort},
    {"FLOAT REAL", TypeId::kFloat},
    {"DATE", TypeId::kDate},
    {"TIMESTAMP TIMESTAMP_LTZ", TypeId::kTimestamp},
    {"TIMESTAMP_NTZ", TypeId::kTimestampNtz},
    {"BINARY", TypeId::kBinary},
    {"VOID", TypeId::kVoid},
};

std::optional<std::string> ConstantText(const ast::Expression& text) {
  if (text.kind == ast::ExpressionKind::kLiteral && text.type.Is(TypeId::kString) && !text.value.is_null()) {
    return text.value.text();
  }
  if (text.kind != ast::ExpressionKind::kCall || text.name != ast::Name{"concat"}) return std::nullopt;
  std::string joined;
  for (const ast::ExpressionPtr& arg : text.args) {
    const std::optional<std::string> part = ConstantText(*arg);
    if (!part) return std::nullopt;
    joined += *part;
  }
  return joined;
}

int ReadSize(Cursor& in) {
  const int64_t size = ReadInteger(in);
  if (size <= std::numeric_limits<int32_t>::max()) return static_cast<int>(size);
  in.Fail(SqlError(kUnsupportedType, "The size {} is too large for a type.", size));
  return 1;
}

Type ReadDecimalType(Cursor& in) {
  if (!in.Accept("(")) return Type::Decimal(10, 0);
  const int precision = ReadSize(in);
  const int scale = in.Accept(",") ? ReadSize(in) : 0;
  if (precision > Type::kMaxPrecision) {
    in.Fail(SqlError(kPrecisionTooLarge, "Decimal precision {} exceeds max precision 38.", precision));
  } else if (scale > precision) {
    in.Fail(SqlError(kUnsupportedType, "Decimal scale {} cannot be greater than precision {}.", scale, precision));
  }
  in.Expect(")");
  return in.status().ok() ? Type::Decimal(precision, scale) : Type();
}

Type ReadSizedText(Cursor& in) {
  const Token& word = in.Next();
  if (!in.Accept("(")) in.Fail(SqlError(kMissingSize, "{} needs a length, as in {}(10).", word.value, word.value));
  const int length = ReadSize(in);
  in.Expect(")");
  if (in.dialect().Has(Switch::kCharsAreStrings)) return TypeId::kString;
  return word.value == "VARCHAR" ? Type::Varchar(length) : Type::Char(length);
}

Type ReadIntervalType(Cursor& in) {
  constexpr std::string_view kUnits = "YEAR MONTH DAY HOUR MINUTE SECOND";
  if (!in.AtAny(kUnits)) return TypeId::kCalendarInterval;
  const IntervalUnit start = ParseIntervalUnit(in.Next().value).value_or(IntervalUnit::kYear);
  if (!in.Accept("TO")) return Type::Interval(start, start);
  const IntervalUnit end = in.AtAny(kUnits) ? ParseIntervalUnit(in.Peek().value).value_or(start) : start;
  if (end <= start || (start <= IntervalUnit::kMonth && end > IntervalUnit::kMonth)) {
    in.FailExpecting("a smaller unit of the same kind of interval");
    return {};
  }
  in.Next();
  return Type::Interval(start, end);
}

Type ReadNestedType(Cursor& in) {
  const std::string& word = in.Next().value;
  if (word == "STRUCT" && (in.Accept("<>") || in.Accept("< >"))) return Type::Struct({});
  if (!in.Accept("<")) in.Fail(SqlError(kIncompleteType, "{} needs the types that it holds: {}<...>.", word, word));
  Type type;
  if (word == "STRUCT") {
    type = Type::Struct(ReadList(in, ReadField));
  } else if (word == "ARRAY") {
    type = Type::Array(ReadType(in));
  } else {
    Type key = ReadType(in);
    in.Expect(",");
    type = Type::Map(std::move(key), ReadType(in));
  }
  in.Expect(">");
  return type;
}

Type ReadBareType(Cursor& in) {
  if (in.Accept("TIMESTAMP WITHOUT TIME ZONE")) return TypeId::kTimestampNtz;
  if (in.Accept("TIMESTAMP WITH LOCAL TIME ZONE")) return TypeId::kTimestamp;
  for (const auto& [names, id] : kPlainTypes) {
    if (in.AcceptAny(names)) return id;
  }
  if (in.AcceptAny("DECIMAL DEC NUMERIC")) return ReadDecimalType(in);
  if (in.AtAny("CHAR CHARACTER VARCHAR")) return ReadSizedText(in);
  if (in.Accept("INTERVAL")) return ReadIntervalType(in);
  if (in.AtAny("ARRAY MAP STRUCT")) return ReadNestedType(in);
  if (in.AtAny("VARIANT TIME GEOMETRY GEOGRAPHY")) {
    in.FailUnsupported(absl::StrCat("the type ", in.Peek().value));
  } else if (in.IsIdentifier()) {
    in.Fail(SqlError(kUnsupportedType, "Unsupported data type \"{}\".", in.Peek().value));
  } else {
    in.FailExpecting("a data type");
  }
  return {};
}

}  // namespace

std::string ReadIdentifier(Cursor& in) {
  if (!in.IsIdentifier()) in.FailExpecting("a name");
  const Token& token = in.Next();
  return token.kind == TokenKind::kWord ? std::string(token.text) : token.value;
}

ast::Identifiers ReadIdentifierList(Cursor& in) { return ReadParenthesizedList(in, ReadIdentifier); }

std::optional<ast::Name> NameInLiteral(Cursor& in, const ast::Expression& text) {
  const std::optional<std::string> constant = ConstantText(text);
  if (!constant) return std::nullopt;
  StatusOr<ast::Name> name = ParseMultipartName(*constant);
  if (name.ok()) return *std::move(name);
  in.Fail(SqlError(kSyntaxError, "IDENTIFIER was given '{}', which is not a name.", *constant));
  return ast::Name{""};
}

ast::Name ReadName(Cursor& in) {
  if (in.Accept("IDENTIFIER (")) {
    const std::optional<ast::Name> name = NameInLiteral(in, *ReadExpression(in));
    if (!name) in.Fail(SqlError(kNotAConstantString, "Here IDENTIFIER needs string literals or parameters."));
    in.Expect(")");
    return name.value_or(ast::Name{""});
  }
  ast::Name name = {ReadIdentifier(in)};
  while (in.At(".") && in.IsIdentifier(1)) {
    in.Next();
    name.push_back(ReadIdentifier(in));
  }
  return name;
}

std::string ReadString(Cursor& in) {
  if (!in.Is(TokenKind::kString)) in.FailExpecting("a string in quotes");
  std::string text;
  while (in.Is(TokenKind::kString)) text += in.Next().value;
  return text;
}

int64_t ReadInteger(Cursor& in) {
  int64_t value = 0;
  if (!in.Is(TokenKind::kNumber) || !absl::SimpleAtoi(in.Peek().value, &value)) in.FailExpecting("an integer");
  in.Next();
  return value;
}

Type ReadType(Cursor& in) {
  const Cursor::Nested nested(in);
  Type type = ReadBareType(in);
  if (in.Accept("COLLATE") && !in.Accept("UTF8_BINARY")) in.FailUnsupported("collations");
  return type;
}

Field ReadField(Cursor& in) {
  Field field{.name = ReadIdentifier(in)};
  in.Accept(":");
  field.type = ReadType(in);
  field.nullable = !in.Accept("NOT NULL");
  if (in.Accept("COMMENT")) ReadString(in);
  return field;
}

}  // namespace hearth::sql
