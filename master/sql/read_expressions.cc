#include "absl/strings/ascii.h"
#include "master/sql/grammar.h"

namespace hearth::sql {
namespace {

using ast::Call;
using ast::ExpressionKind;
using ast::ExpressionPtr;
using ast::Expressions;

constexpr ErrorClass kTrailingComma{"TRAILING_COMMA_IN_SELECT", "42601", ErrorKind::kParse};

// From the loosest to the tightest.
enum Precedence : uint8_t {
  kOr,
  kAnd,
  kNot,
  kPredicate,
  kComparison,
  kBitOr,
  kBitXor,
  kBitAnd,
  kShift,
  kSum,
  kProduct,
  kUnary,
};

struct BinaryOperator {
  std::string_view phrase;
  std::string_view function;
  Precedence precedence;
  bool negated = false;
};

constexpr BinaryOperator kBinaryOperators[] = {
    {"=", "=", kComparison},
    {"+", "+", kSum},
    {"-", "-", kSum},
    {"*", "*", kProduct},
    {"/", "/", kProduct},
    {"%", "%", kProduct},
    {"DIV", "div", kProduct},
    {"||", "concat", kSum},
    {"<<", "<<", kShift},
    {"> > >", ">>>", kShift},
    {"> >", ">>", kShift},
    {"&", "&", kBitAnd},
    {"^", "^", kBitXor},
    {"|", "|", kBitOr},
    {"==", "=", kComparison},
    {"<>", "=", kComparison, true},
    {"!=", "=", kComparison, true},
    {"<", "<", kComparison},
    {"<=", "<=", kComparison},
    {"!>", "<=", kComparison},
    {">", ">", kComparison},
    {">=", ">=", kComparison},
    {"!<", ">=", kComparison},
    {"<=>", "<=>", kComparison},
};

ExpressionPtr ReadOperators(Cursor& in, int loosest);

ExpressionPtr NegateIf(bool negate, ExpressionPtr condition) {
  const ast::Position position = condition->position;
  return negate ? Call("not", {std::move(condition)}, position) : condition;
}

ExpressionPtr MakeNode(ExpressionKind kind, ast::Position position, Expressions args, ast::Name name = {}) {
  return ast::Share({.kind = kind, .position = position, .name = std::move(name), .args = std::move(args)});
}

ExpressionPtr ReadSubquery(Cursor& in, ExpressionKind kind, Expressions args = {}) {
  const ast::Position position = in.position();
  ast::RelationPtr query = ReadParenthesizedQuery(in);
  return ast::Share({.kind = kind, .position = position, .args = std::move(args), .subquery = std::move(query)});
}

ExpressionPtr ReadCase(Cursor& in, ast::Position position) {
  const ExpressionPtr subject = in.At("WHEN") ? nullptr : ReadExpression(in);
  const size_t subject_size = subject ? in.RuleSize() : 0;
  Expressions args;
  do {
    in.Expect("WHEN");
    in.Repeat(subject_size);
    const ExpressionPtr test = ReadExpression(in);
    args.push_back(subject ? Call("=", {subject, test}, test->position) : test);
    in.Expect("THEN");
    args.push_back(ReadExpression(in));
  } while (in.At("WHEN"));
  if (in.Accept("ELSE")) args.push_back(ReadExpression(in));
  in.Expect("END");
  return Call("when", std::move(args), position);
}

ExpressionPtr ReadStar(Cursor& in, ast::Name qualifier, ast::Position position) {
  Expressions excluded;
  if (in.At("EXCEPT (") && !in.AtQuery(1)) {
    in.Next();
    for (ast::Name& name : ReadParenthesizedList(in, ReadName)) {
      excluded.push_back(ast::ColumnRef(std::move(name), position));
    }
  }
  return MakeNode(ExpressionKind::kStar, position, std::move(excluded), std::move(qualifier));
}

ExpressionPtr ReadLambda(Cursor& in, ast::Position position) {
  ast::Name variables = in.At("(") ? ReadIdentifierList(in) : ast::Name{ReadIdentifier(in)};
  in.Expect("->");
  return MakeNode(ExpressionKind::kLambda, position, {ReadExpression(in)}, std::move(variables));
}

ExpressionPtr ReadParenthesized(Cursor& in, ast::Position position) {
  if (in.AtQuery()) return ReadSubquery(in, ExpressionKind::kScalarSubquery);
  if (in.At("->", in.PastParentheses())) return ReadLambda(in, position);
  Expressions fields = ReadParenthesizedList(in, ReadNamedExpression);
  if (fields.size() > 1) return Call("struct", std::move(fields), position);
  if (fields[0]->kind == ExpressionKind::kAlias) {
    in.Fail(SqlError(kSyntaxError, "Syntax error: one value in parentheses cannot have an alias."), position);
  }
  return fields[0];
}

ExpressionPtr ReadIdentifierClause(Cursor& in, ast::Position position) {
  const ExpressionPtr text = ReadExpression(in);
  in.Expect(")");
  std::optional<ast::Name> name = NameInLiteral(in, *text);
  if (!name) return MakeNode(ExpressionKind::kIdentifier, position, {text});
  return in.At("(") ? ReadCall(in, *std::move(name), position) : ast::ColumnRef(*std::move(name), position);
}

ExpressionPtr ReadFromName(Cursor& in, ast::Position position) {
  if (in.At("->", 1)) return ReadLambda(in, position);
  if (in.Accept("IDENTIFIER (")) return ReadIdentifierClause(in, position);
  ast::Name name = ReadName(in);
  if (in.Accept(". *")) return ReadStar(in, std::move(name), position);
  return in.At("(") ? ReadCall(in, std::move(name), position) : ast::ColumnRef(std::move(name), position);
}

ExpressionPtr ReadPrimary(Cursor& in) {
  const ast::Position position = in.position();
  if (ExpressionPtr literal = TryReadLiteral(in)) return literal;
  if (in.At("(")) return ReadParenthesized(in, position);
  if (in.Accept("*")) return ReadStar(in, {}, position);
  if (in.At("CASE") && !in.AtAny(", ) . = FROM AS", 1) && in.Accept("CASE")) return ReadCase(in, position);
  if (in.At("EXISTS (") && in.AtQuery(1) && in.Accept("EXISTS")) return ReadSubquery(in, ExpressionKind::kExists);
  // Any keyword may name a column, but this one is far more often a slip.
  if (in.At("FROM") && in.IsIdentifier(1) && !in.AtAny("FROM AS IS IN NOT LIKE BETWEEN AND OR ASC DESC", 1)) {
    in.Fail(SqlError(kTrailingComma, "A column is missing before FROM. Is there a comma too many?"));
  }
  if (in.IsIdentifier()) return ReadFromName(in, position);
  in.FailExpecting("an expression");
  return ast::Star();
}

// Null if no subscript, field or cast follows.
ExpressionPtr TryReadPostfix(Cursor& in, const ExpressionPtr& value) {
  if (in.Accept("::")) return ast::Cast(value, ReadType(in), std::nullopt, value->position);
  if (in.Accept(".")) {
    return MakeNode(ExpressionKind::kExtract, value->position, {value, ast::StringLiteral(ReadIdentifier(in))});
  }
  if (in.Accept("[")) {
    const ExpressionPtr index = ReadExpression(in);
    in.Expect("]");
    return MakeNode(ExpressionKind::kExtract, value->position, {value, index});
  }
  if (in.At("COLLATE") && in.IsIdentifier(1)) in.FailUnsupported("collations");
  return nullptr;
}

ExpressionPtr ReadOperand(Cursor& in) {
  const ast::Position position = in.position();
  if (in.AcceptAny("NOT !")) return Call("not", {ReadOperators(in, kNot)}, position);
  if (in.Accept("+")) return Call("positive", {ReadOperators(in, kUnary)}, position);
  if (in.Accept("~")) return Call("~", {ReadOperators(in, kUnary)}, position);
  if (!in.Is(TokenKind::kNumber, 1) && in.Accept("-")) return Call("negative", {ReadOperators(in, kUnary)}, position);
  return ReadPrimary(in);
}

ExpressionPtr ReadIs(Cursor& in, const ExpressionPtr& value) {
  const bool negated = in.Accept("NOT");
  if (in.AcceptAny("NULL UNKNOWN")) return Call(negated ? "isnotnull" : "isnull", {value}, value->position);
  if (in.AtAny("TRUE FALSE")) return NegateIf(negated, Call("<=>", {value, TryReadLiteral(in)}, value->position));
  if (!in.Accept("DISTINCT FROM")) in.FailExpecting("NULL, TRUE, FALSE, UNKNOWN or DISTINCT FROM");
  return NegateIf(!negated, Call("<=>", {value, ReadValueExpression(in)}, value->position));
}

ExpressionPtr ReadIn(Cursor& in, const ExpressionPtr& value) {
  if (in.AtQuery()) return ReadSubquery(in, ExpressionKind::kInSubquery, FieldsOfRow(value));
  Expressions args = ReadParenthesizedList(in, ReadExpression);
  args.insert(args.begin(), value);
  return Call("in", std::move(args), value->position);
}

ExpressionPtr ReadLike(Cursor& in, const ExpressionPtr& value, bool negated) {
  const std::string function = absl::AsciiStrToLower(in.Next().value);
  if (in.AtAny("ANY SOME ALL") && in.At("(", 1)) {
    const bool all = in.Next().value == "ALL";
    const size_t value_size = in.RuleSize();
    Expressions tests = ReadParenthesizedList(in, ReadExpression);
    in.Repeat(value_size * tests.size());
    for (ExpressionPtr& test : tests) test = NegateIf(negated, Call(function, {value, test}, value->position));
    return tests.size() == 1 ? tests[0] : Call(all ? "and" : "or", std::move(tests), value->position);
  }
  Expressions args = {value, ReadValueExpression(in)};
  if (in.Is(TokenKind::kString, 1) && in.Accept("ESCAPE")) args.push_back(TryReadLiteral(in));
  return NegateIf(negated, Call(function, std::move(args), value->position));
}

ExpressionPtr TryReadPredicate(Cursor& in, const ExpressionPtr& value) {
  if (in.Accept("IS")) return ReadIs(in, value);
  if (!in.AtAny("IN BETWEEN LIKE ILIKE RLIKE REGEXP", in.At("NOT"))) return nullptr;
  const bool negated = in.Accept("NOT");
  if (in.Accept("IN")) return NegateIf(negated, ReadIn(in, value));
  if (in.AtAny("LIKE ILIKE")) return ReadLike(in, value, negated);
  const bool between = in.Next().value == "BETWEEN";
  Expressions args = {value, ReadValueExpression(in)};
  if (between) {
    in.Expect("AND");
    args.push_back(ReadValueExpression(in));
  }
  return NegateIf(negated, Call(between ? "between" : "rlike", std::move(args), value->position));
}

// One call holds the whole chain, however long.
ExpressionPtr ReadChain(Cursor& in, const ExpressionPtr& first, Precedence precedence) {
  Expressions terms = {first};
  while (in.Accept(precedence == kAnd ? "AND" : "OR")) terms.push_back(ReadOperators(in, precedence + 1));
  return Call(precedence == kAnd ? "and" : "or", std::move(terms), first->position);
}

ExpressionPtr TryReadInfix(Cursor& in, const ExpressionPtr& left, int loosest) {
  if (in.AtAny(", )") || in.At("| >")) return nullptr;
  for (const BinaryOperator& op : kBinaryOperators) {
    if (!in.At(op.phrase)) continue;
    if (op.precedence < loosest) return nullptr;
    in.Accept(op.phrase);
    const ExpressionPtr right = ReadOperators(in, op.precedence + 1);
    return NegateIf(op.negated, Call(std::string(op.function), {left, right}, left->position));
  }
  if (loosest <= kAnd && in.At("AND")) return ReadChain(in, left, kAnd);
  if (loosest <= kOr && in.At("OR")) return ReadChain(in, left, kOr);
  return loosest <= kPredicate ? TryReadPredicate(in, left) : nullptr;
}

ExpressionPtr ReadOperators(Cursor& in, int loosest) {
  Cursor::Nested nested(in);
  ExpressionPtr value = ReadOperand(in);
  while (ExpressionPtr longer = TryReadPostfix(in, value)) {
    value = std::move(longer);
    nested.Wrap();
  }
  while (ExpressionPtr longer = TryReadInfix(in, value, loosest)) {
    value = std::move(longer);
    nested.Wrap();
  }
  return value;
}

// A keyword is an alias too, unless it starts the clause that it is known for.
bool AtBareAlias(const Cursor& in) {
  if (!in.IsIdentifier()) return false;
  if (in.AtAny("GROUP ORDER SORT CLUSTER DISTRIBUTE")) return !in.At("BY", 1);
  if (in.At("INSERT")) return !in.AtAny("INTO OVERWRITE", 1);
  if (in.AtAny("FROM WHERE HAVING LIMIT OFFSET UNION INTERSECT EXCEPT MINUS LATERAL SELECT")) {
    return in.AtAny(", ) FROM", 1);
  }
  if (in.At("WINDOW")) return !in.At("AS", 2);
  return !in.At("FOR") || in.AtAny(", ) FROM", 1);
}

}  // namespace

ExpressionPtr ReadExpression(Cursor& in) { return ReadOperators(in, kOr); }

ExpressionPtr ReadValueExpression(Cursor& in) { return ReadOperators(in, kComparison); }

std::optional<std::string> TryReadAlias(Cursor& in) {
  if (in.Accept("AS") || AtBareAlias(in)) return ReadIdentifier(in);
  return std::nullopt;
}

ExpressionPtr ReadNamedExpression(Cursor& in) {
  ExpressionPtr value = ReadExpression(in);
  if (in.At("AS (") && in.Accept("AS")) {
    return MakeNode(ExpressionKind::kAlias, value->position, {value}, ReadIdentifierList(in));
  }
  std::optional<std::string> alias = TryReadAlias(in);
  return alias ? ast::As(std::move(value), *std::move(alias)) : value;
}

Expressions FieldsOfRow(const ExpressionPtr& row) {
  if (row->kind != ExpressionKind::kCall || row->name != ast::Name{"struct"} || row->args.empty()) return {row};
  Expressions fields = row->args;
  for (ExpressionPtr& field : fields) {
    if (field->kind == ExpressionKind::kAlias) field = ExpressionPtr(field->args[0]);
  }
  return fields;
}

}  // namespace hearth::sql
