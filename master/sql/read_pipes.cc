// The steps after |>.

#include "master/sql/grammar.h"

namespace hearth::sql {
namespace {

using ast::ExpressionKind;
using ast::ExpressionPtr;
using ast::MakeRelation;
using ast::RelationPtr;

// The keys come first in the result, and may be given names.
ast::Select ReadAggregate(Cursor& in) {
  const ast::Expressions aggregates = in.At("GROUP BY") ? ast::Expressions() : ReadList(in, ReadNamedExpression);
  ast::Select select{.group_by = ast::Grouping()};
  if (in.Accept("GROUP BY")) select.columns = ReadList(in, ReadNamedExpression);
  for (const ExpressionPtr& key : select.columns) {
    if (key->kind == ExpressionKind::kLiteral) in.FailUnsupported("a position or a constant as a key of |> AGGREGATE");
    select.group_by->items.push_back({.sets = {{key->kind == ExpressionKind::kAlias ? key->args[0] : key}}});
  }
  select.columns.append_range(aggregates);
  return select;
}

ast::Select ReadExtend(Cursor& in) {
  ast::Select select{.columns = {ast::Star()}};
  select.columns.append_range(ReadList(in, ReadNamedExpression));
  return select;
}

ast::Select ReadDropColumns(Cursor& in) {
  ast::Expression star{.kind = ExpressionKind::kStar, .position = in.position()};
  for (ast::Name& name : ReadList(in, ReadName)) star.args.push_back(ast::ColumnRef(std::move(name), star.position));
  return {.columns = {ast::Share(std::move(star))}};
}

// Each assignment sees the ones before it.
RelationPtr ReadAssignments(Cursor& in, RelationPtr query, Cursor::Nested& nested) {
  do {
    const ast::Position position = in.position();
    const std::string name = ReadIdentifier(in);
    in.Expect("=");
    // This names the column, so that a slip is an error and not a new column. It is true for every row.
    const ExpressionPtr column = ast::ColumnRef({name}, position);
    const ExpressionPtr exists = ast::Call("isnotnull", {ast::Call("typeof", {column})});
    query = MakeRelation(ast::Filter{exists}, {query}, position);
    query = MakeRelation(ast::WithColumns{{ast::As(ReadExpression(in), name)}}, {query}, position);
    nested.Wrap();
    nested.Wrap();
  } while (in.Accept(","));
  return query;
}

RelationPtr ReadStep(Cursor& in, const RelationPtr& query, Cursor::Nested& nested) {
  const ast::Position position = in.position();
  const auto over = [&](ast::RelationNode node) { return MakeRelation(std::move(node), {query}, position); };
  if (in.Accept("AGGREGATE")) return over(ReadAggregate(in));
  if (in.Accept("EXTEND")) return over(ReadExtend(in));
  if (in.Accept("DROP")) return over(ReadDropColumns(in));
  if (in.Accept("SET")) return ReadAssignments(in, query, nested);
  if (in.Accept("AS")) return over(ast::Alias{.name = ReadIdentifier(in)});
  if (in.Accept("WHERE")) return over(ast::Filter{ReadExpression(in)});
  if (in.At("SELECT")) return ReadSelectOver(in, query);
  if (in.At("TABLESAMPLE")) return ReadSample(in, query);
  if (in.AtAny("UNION INTERSECT EXCEPT MINUS")) return ReadSetOperationsAfter(in, query);
  if (in.AtAny("ORDER SORT CLUSTER DISTRIBUTE LIMIT OFFSET")) return ReadLimit(in, ReadOrdering(in, query));
  if (RelationPtr extended = in.At(",") ? nullptr : TryReadExtension(in, query)) return extended;
  in.FailExpecting("a step such as SELECT, WHERE, AGGREGATE or JOIN");
  return query;
}

}  // namespace

RelationPtr ReadPipes(Cursor& in, RelationPtr query) {
  if (!in.At("| >")) return query;
  Cursor::Nested nested(in);
  while (in.Accept("| >")) {
    query = ReadStep(in, query, nested);
    nested.Wrap();
  }
  return query;
}

}  // namespace hearth::sql
