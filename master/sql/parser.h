#pragma once

#include <string_view>

#include "master/sql/commands.h"

namespace hearth {

// Each of these reads the whole of `sql`. Errors are of ErrorKind::kParse and give a line and position.

// Parameter markers are replaced by their values in `parameters`. Of `dialect`, only the switches count.
StatusOr<ast::Statement> ParseStatement(std::string_view sql, const ast::WithParameters& parameters = {},
                                        const EvalContext& dialect = {});
StatusOr<ast::RelationPtr> ParseQuery(std::string_view sql);
// With an optional alias, as selectExpr takes it.
StatusOr<ast::ExpressionPtr> ParseExpression(std::string_view sql, const EvalContext& dialect = {});
StatusOr<Type> ParseDataType(std::string_view sql);
// "a INT, b STRING" as a struct, or else any data type.
StatusOr<Type> ParseSchemaOrDataType(std::string_view sql);
// "a INT, b STRING" or "STRUCT<a: INT, b: STRING>".
StatusOr<Schema> ParseSchema(std::string_view sql);
// "db.`my table`"
StatusOr<ast::Name> ParseMultipartName(std::string_view sql);
// A DataFrame's column name, which is split at dots outside backticks and may hold any other character.
StatusOr<ast::Name> ParseAttributeName(std::string_view name);

struct SplitScript {
  std::vector<std::string_view> statements;  // Without their semicolons. Those of only comments are left out.
  std::string_view rest;                     // What follows the last semicolon, unless that is only comments.
};
// Cuts at the semicolons that are outside quotes and comments.
SplitScript SplitStatements(std::string_view script);

}  // namespace hearth
