#include "master/sql/parser.h"

#include "master/sql/grammar.h"

namespace hearth {
namespace {

constexpr ErrorClass kInvalidAttributeName{"INVALID_ATTRIBUTE_NAME_SYNTAX", "42601", ErrorKind::kAnalysis};

template <typename Read>
auto ParseAll(std::string_view text, Read read, const ast::WithParameters& parameters = {},
              const EvalContext& dialect = {}) -> StatusOr<std::invoke_result_t<Read, sql::Cursor&>> {
  sql::Cursor in(text, parameters, dialect);
  auto result = read(in);
  in.ExpectEnd();
  if (!in.status().ok()) return in.status();
  return result;
}

// Unlike ReadName it takes no IDENTIFIER(...), so that one cannot hold another without end.
ast::Name ReadPlainName(sql::Cursor& in) {
  ast::Name name = {sql::ReadIdentifier(in)};
  while (in.Accept(".")) name.push_back(sql::ReadIdentifier(in));
  return name;
}

// Takes one part from the front of `name`. Nothing if its backticks are out of place.
std::optional<std::string> TakeAttributePart(std::string_view& name) {
  if (!name.starts_with('`')) {
    const std::string_view part = name.substr(0, name.find('.'));
    name.remove_prefix(part.size());
    if (part.empty() || part.contains('`')) return std::nullopt;
    return std::string(part);
  }
  std::string part;
  for (size_t i = 1; i < name.size(); ++i) {
    if (name[i] == '`' && !name.substr(++i).starts_with('`')) {
      name.remove_prefix(i);
      return part;
    }
    part += name[i];
  }
  return std::nullopt;
}

}  // namespace

StatusOr<ast::Statement> ParseStatement(std::string_view sql, const ast::WithParameters& parameters,
                                        const EvalContext& dialect) {
  return ParseAll(sql, [](sql::Cursor& in) { return ast::Statement{sql::ReadStatement(in)}; }, parameters, dialect);
}

StatusOr<ast::RelationPtr> ParseQuery(std::string_view sql) { return ParseAll(sql, sql::ReadQuery); }

StatusOr<ast::ExpressionPtr> ParseExpression(std::string_view sql, const EvalContext& dialect) {
  return ParseAll(sql, sql::ReadNamedExpression, {}, dialect);
}

StatusOr<Type> ParseDataType(std::string_view sql) { return ParseAll(sql, sql::ReadType); }

StatusOr<Type> ParseSchemaOrDataType(std::string_view sql) {
  StatusOr<Type> type = ParseDataType(sql);
  if (type.ok()) return type;
  StatusOr<Type> fields = ParseAll(sql, [](sql::Cursor& in) { return Type::Struct(ReadList(in, sql::ReadField)); });
  // Text that starts as a nested type was meant as one.
  const std::vector<sql::Token> tokens = sql::Tokenize(sql);
  return !fields.ok() && tokens.size() > 1 && tokens[1].text == "<" ? type : fields;
}

StatusOr<Schema> ParseSchema(std::string_view sql) {
  HEARTH_ASSIGN_OR_RETURN(const Type type, ParseSchemaOrDataType(sql));
  if (type.Is(TypeId::kStruct)) return type.fields();
  return SqlError(sql::kSyntaxError, "A schema has names and types, as in 'id INT, name STRING', not '{}'.", sql);
}

StatusOr<ast::Name> ParseMultipartName(std::string_view sql) { return ParseAll(sql, ReadPlainName); }

StatusOr<ast::Name> ParseAttributeName(std::string_view name) {
  if (name.empty()) return ast::Name{""};
  ast::Name parts;
  std::string_view rest = name;
  while (std::optional<std::string> part = TakeAttributePart(rest)) {
    parts.push_back(*std::move(part));
    if (rest.empty()) return parts;
    if (rest[0] != '.') break;
    rest.remove_prefix(1);
  }
  return SqlError(kInvalidAttributeName, "The column name {} has a dot or a backtick out of place.", name);
}

SplitScript SplitStatements(std::string_view script) {
  SplitScript split;
  std::optional<std::string_view> statement;
  sql::ForEachToken(script, [&](const sql::Token& token) {
    if (token.text != ";") {
      statement.emplace(statement.value_or(token.text).begin(), token.text.end());
    } else if (statement) {
      split.statements.push_back(*statement);
      statement.reset();
    }
  });
  if (statement) split.rest = {statement->begin(), script.end()};
  return split;
}

}  // namespace hearth
