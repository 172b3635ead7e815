#pragma once

#include "master/sql/commands.h"
#include "master/sql/cursor.h"

// The rules of the grammar that more than one file needs. No pointer that they return is null, unless they say so.
namespace hearth::sql {

// read_terms.cc
std::string ReadIdentifier(Cursor& in);
ast::Identifiers ReadIdentifierList(Cursor& in);
// a.b.c, or IDENTIFIER('a.b.c').
ast::Name ReadName(Cursor& in);
// The name that IDENTIFIER(text) stands for, if `text` is made of string literals.
std::optional<ast::Name> NameInLiteral(Cursor& in, const ast::Expression& text);
// Also joins the strings that follow it.
std::string ReadString(Cursor& in);
int64_t ReadInteger(Cursor& in);
Type ReadType(Cursor& in);
// A name, a type, and perhaps NOT NULL and a comment.
Field ReadField(Cursor& in);

// read_literals.cc. Null if there is no literal or parameter next.
ast::ExpressionPtr TryReadLiteral(Cursor& in);

// read_expressions.cc
ast::ExpressionPtr ReadExpression(Cursor& in);
// Stops before AND, OR, IN, BETWEEN, LIKE and IS.
ast::ExpressionPtr ReadValueExpression(Cursor& in);
// With an optional alias.
ast::ExpressionPtr ReadNamedExpression(Cursor& in);
// Reads [AS] name, if it is there.
std::optional<std::string> TryReadAlias(Cursor& in);
// The fields of (a, b), or else the expression alone.
ast::Expressions FieldsOfRow(const ast::ExpressionPtr& row);

// read_calls.cc. From the "(" after a function's name.
ast::ExpressionPtr ReadCall(Cursor& in, ast::Name name, ast::Position position);
ast::Expressions ReadArguments(Cursor& in);
ast::SortOrder ReadSortOrder(Cursor& in);
ast::WindowSpec ReadWindowSpec(Cursor& in);

// read_queries.cc
ast::RelationPtr ReadQuery(Cursor& in);
ast::RelationPtr ReadParenthesizedQuery(Cursor& in);
// These two give `query` itself if no such clause is next.
ast::RelationPtr ReadOrdering(Cursor& in, ast::RelationPtr query);
ast::RelationPtr ReadLimit(Cursor& in, ast::RelationPtr query);
ast::RelationPtr ReadSetOperationsAfter(Cursor& in, const ast::RelationPtr& left);
// A SELECT whose input has been read.
ast::RelationPtr ReadSelectOver(Cursor& in, const ast::RelationPtr& from);
// After WITH.
ast::With ReadCommonTables(Cursor& in);

// read_from.cc
// One row if there is no FROM.
ast::RelationPtr ReadFrom(Cursor& in);
ast::RelationPtr ReadSample(Cursor& in, const ast::RelationPtr& relation);
// A join, LATERAL VIEW, PIVOT or UNPIVOT. Null if none follows.
ast::RelationPtr TryReadExtension(Cursor& in, const ast::RelationPtr& left);
// After VALUES.
ast::RelationPtr ReadInlineTable(Cursor& in);
ast::RelationPtr ReadTableName(Cursor& in);

// read_pipes.cc. `query` itself if no |> is next.
ast::RelationPtr ReadPipes(Cursor& in, ast::RelationPtr query);

// read_definitions.cc. Each after its first word.
ast::StatementNode ReadCreate(Cursor& in);
ast::StatementNode ReadAlter(Cursor& in);
ast::StatementNode ReadDrop(Cursor& in);
// (key = 'value', ...), with the keys in lower case.
Options ReadOptions(Cursor& in);
// Empty unless PARTITION is next.
ast::PartitionSpec ReadPartitionSpec(Cursor& in);

// read_statements.cc
ast::StatementNode ReadStatement(Cursor& in);

}  // namespace hearth::sql
