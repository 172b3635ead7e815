// Every entry to the SQL parser. Nothing is run.

#include "master/sql/parser.h"
#include "tests/fuzz/fuzz.h"

void hearth::Fuzz(std::string_view input) {
  const Status whole = ParseStatement(input).status();
  CheckNotInternal(whole);
  CheckNotInternal(ParseExpression(input).status());
  CheckNotInternal(ParseSchemaOrDataType(input).status());
  CheckNotInternal(ParseMultipartName(input).status());
  if (const StatusOr<ast::Name> name = ParseAttributeName(input); name.ok()) {
    CHECK(ParseAttributeName(ast::QuoteName(*name)) == name);
  }
  for (const std::string_view statement : SplitStatements(input).statements) {
    CHECK(SplitStatements(statement).statements.empty());
  }
}
