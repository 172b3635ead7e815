#include "absl/container/flat_hash_set.h"
#include "absl/strings/ascii.h"
#include "common/base/shared_errors.h"
#include "common/expr/switches.h"
#include "master/sql/grammar.h"

namespace hearth::sql {
namespace {

using ast::Expressions;
using ast::MakeRelation;
using ast::RelationPtr;
using GroupingKind = ast::Grouping::Kind;
using GroupingSets = std::vector<Expressions>;
using SetKind = ast::SetOperation::Kind;

constexpr ErrorClass kDuplicateWindow{"INVALID_SQL_SYNTAX.REPETITIVE_WINDOW_DEFINITION", "42000", ErrorKind::kParse};
// Of a CUBE or ROLLUP inside GROUPING SETS, which is spelt out here.
constexpr size_t kMaxNestedGroupingItems = 12;

Expressions ReadGroupingSet(Cursor& in) {
  if (in.Accept("( )")) return {};
  if (in.At("(") && !in.AtQuery() && in.AtAny(", )", in.PastParentheses())) {
    return ReadParenthesizedList(in, ReadExpression);
  }
  return {ReadExpression(in)};
}

GroupingSets SpellOutRollupOrCube(Cursor& in) {
  const bool cube = in.Next().value == "CUBE";
  const GroupingSets items = ReadParenthesizedList(in, ReadGroupingSet);
  if (items.size() > kMaxNestedGroupingItems) {
    in.Fail(SqlError(kLimitExceeded, "A nested CUBE or ROLLUP takes at most {} items.", kMaxNestedGroupingItems));
    return {};
  }
  GroupingSets sets;
  // A bit is set for each item that is left out, the last item's being the lowest.
  for (size_t absent = 0; absent < size_t{1} << items.size(); absent = cube ? absent + 1 : absent * 2 + 1) {
    Expressions& set = sets.emplace_back();
    for (size_t i = 0; i < items.size(); ++i) {
      if ((absent >> (items.size() - 1 - i) & 1) == 0) set.append_range(items[i]);
    }
  }
  return sets;
}

// After GROUPING SETS.
GroupingSets ReadGroupingSets(Cursor& in) {
  const Cursor::Nested nested(in);
  GroupingSets sets;
  in.Expect("(");
  do {
    if (in.Accept("GROUPING SETS")) {
      sets.append_range(ReadGroupingSets(in));
    } else if (in.At("ROLLUP (") || in.At("CUBE (")) {
      sets.append_range(SpellOutRollupOrCube(in));
    } else {
      sets.push_back(ReadGroupingSet(in));
    }
  } while (in.Accept(","));
  in.Expect(")");
  return sets;
}

ast::Grouping::Item ReadGroupingItem(Cursor& in) {
  if (in.Accept("GROUPING SETS")) return {GroupingKind::kSets, ReadGroupingSets(in)};
  if (!in.At("ROLLUP (") && !in.At("CUBE (")) return {GroupingKind::kPlain, {{ReadExpression(in)}}};
  const GroupingKind kind = in.Next().value == "CUBE" ? GroupingKind::kCube : GroupingKind::kRollup;
  return {kind, ReadParenthesizedList(in, ReadGroupingSet)};
}

ast::Grouping ReadGrouping(Cursor& in) {
  if (in.At("ALL") && (!in.Is(TokenKind::kSymbol, 1) || in.AtAny(") ;", 1))) {
    in.Next();
    return {.items = {{.kind = GroupingKind::kAll}}};
  }
  ast::Grouping grouping{.items = ReadList(in, ReadGroupingItem)};
  if (!in.At("WITH ROLLUP") && !in.At("WITH CUBE") && !in.At("GROUPING SETS")) return grouping;
  GroupingSets keys;
  for (const ast::Grouping::Item& item : grouping.items) {
    if (item.kind != GroupingKind::kPlain) in.FailExpecting("a comma");
    keys.append_range(item.sets);
  }
  if (in.Accept("WITH ROLLUP")) return {.items = {{GroupingKind::kRollup, std::move(keys)}}};
  if (in.Accept("WITH CUBE")) return {.items = {{GroupingKind::kCube, std::move(keys)}}};
  for (const Expressions& key : keys) grouping.keys.append_range(key);
  grouping.items = {ReadGroupingItem(in)};
  return grouping;
}

void ReadNamedWindows(Cursor& in, ast::Select& select) {
  absl::flat_hash_set<std::string> names;
  do {
    std::string name = ReadIdentifier(in);
    if (!names.insert(name).second) in.Fail(SqlError(kDuplicateWindow, "The window `{}` is defined twice.", name));
    in.Expect("AS");
    select.windows.emplace_back(std::move(name), ReadWindowSpec(in));
  } while (in.Accept(","));
}

std::vector<ast::Hint> ReadHints(Cursor& in) {
  std::vector<ast::Hint> hints;
  while (in.Accept("/*+")) {
    do {
      hints.push_back({.name = ReadIdentifier(in)});
      if (in.At("(")) hints.back().args = ReadArguments(in);
    } while (in.Accept(",") || in.IsIdentifier());
    in.Expect("*/");
  }
  return hints;
}

// `from` is set if FROM came first.
RelationPtr ReadSelect(Cursor& in, RelationPtr from) {
  Cursor::Nested nested(in);
  const ast::Position position = in.Next().position;
  std::vector<ast::Hint> hints = ReadHints(in);
  ast::Select select{.distinct = in.Accept("DISTINCT"), .ordinals = true};
  if (!select.distinct && !in.AtAny(", FROM", 1)) in.Accept("ALL");
  select.columns = ReadList(in, ReadNamedExpression);
  if (!from) from = ReadFrom(in);
  if (in.Accept("WHERE")) {
    const ast::ExpressionPtr condition = ReadExpression(in);
    from = MakeRelation(ast::Filter{condition}, {from}, condition->position);
  }
  if (in.Accept("GROUP BY")) select.group_by = ReadGrouping(in);
  if (in.Accept("HAVING")) select.having = ReadExpression(in);
  if (in.Accept("WINDOW")) ReadNamedWindows(in, select);
  const bool filters = !select.group_by && in.dialect().Has(Switch::kHavingIsWhere);
  const ast::ExpressionPtr filter = filters ? std::exchange(select.having, nullptr) : nullptr;
  RelationPtr query = MakeRelation(std::move(select), {from}, position);
  if (filter) query = MakeRelation(ast::Filter{filter}, {query}, filter->position);
  // The first hint ends up on top, where it wins.
  for (; !hints.empty() && in.status().ok(); hints.pop_back()) {
    query = MakeRelation(std::move(hints.back()), {query}, position);
    nested.Wrap();
  }
  return query;
}

RelationPtr ReadQueryPrimary(Cursor& in) {
  if (in.At("SELECT")) return ReadSelect(in, nullptr);
  if (in.At("(")) return ReadParenthesizedQuery(in);
  if (in.Accept("VALUES")) return ReadInlineTable(in);
  if (in.Accept("TABLE")) return ReadTableName(in);
  if (!in.At("FROM")) in.FailExpecting("a query");
  RelationPtr from = ReadFrom(in);
  return in.At("SELECT") ? ReadSelect(in, std::move(from)) : from;
}

// INTERSECT binds tighter than UNION and EXCEPT. `left` is null unless the first operand has been read.
RelationPtr ReadSetOperations(Cursor& in, bool only_intersect, RelationPtr left = nullptr) {
  Cursor::Nested nested(in);
  const bool in_order = in.dialect().Has(Switch::kSetOperationsInOrder);
  const auto read_operand = [&] {
    return only_intersect || in_order ? ReadQueryPrimary(in) : ReadSetOperations(in, true);
  };
  if (!left) left = read_operand();
  while (in.AtAny(only_intersect ? "INTERSECT" : "UNION EXCEPT MINUS INTERSECT")) {
    const Token& word = in.Next();
    const SetKind kind = word.value == "UNION"       ? SetKind::kUnion
                         : word.value == "INTERSECT" ? SetKind::kIntersect
                                                     : SetKind::kExcept;
    const bool all = in.At("ALL");
    in.AcceptAny("ALL DISTINCT");
    ast::Relations inputs = {left, read_operand()};
    while (kind == SetKind::kUnion && in.At("UNION") && in.At("ALL", 1) == all) {
      in.Next();
      in.AcceptAny("ALL DISTINCT");
      inputs.push_back(read_operand());
    }
    left = MakeRelation(ast::SetOperation{.kind = kind, .all = all}, std::move(inputs), word.position);
    nested.Wrap();
  }
  return left;
}

// A WINDOW clause after ORDER BY belongs to the SELECT below it.
RelationPtr ReadLateWindows(Cursor& in, const RelationPtr& query) {
  if (const auto* select = query->As<ast::Select>()) {
    ast::Select with_windows = *select;
    ReadNamedWindows(in, with_windows);
    return MakeRelation(std::move(with_windows), query->inputs, query->position);
  }
  if (query->inputs.size() == 1) {
    return MakeRelation(query->node, {ReadLateWindows(in, query->input())}, query->position);
  }
  in.FailUnsupported("a WINDOW clause that belongs to no one SELECT");
  return query;
}

}  // namespace

RelationPtr ReadOrdering(Cursor& in, RelationPtr query) {
  const ast::Position position = in.position();
  if (in.Accept("ORDER BY")) {
    return MakeRelation(ast::Sort{.keys = ReadList(in, ReadSortOrder), .ordinals = true}, {query}, position);
  }
  const bool cluster = in.Accept("CLUSTER BY");
  if (cluster || in.Accept("DISTRIBUTE BY")) {
    std::vector<ast::SortOrder> keys;
    for (ast::ExpressionPtr& key : ReadList(in, ReadExpression)) keys.push_back({.expr = std::move(key)});
    query = MakeRelation(ast::Repartition{.keys = keys}, {query}, position);
    if (cluster) return MakeRelation(ast::Sort{.keys = std::move(keys), .global = false}, {query}, position);
  }
  if (!in.Accept("SORT BY")) return query;
  return MakeRelation(ast::Sort{.keys = ReadList(in, ReadSortOrder), .global = false, .ordinals = true}, {query},
                      position);
}

RelationPtr ReadLimit(Cursor& in, RelationPtr query) {
  const ast::Position position = in.position();
  ast::Limit limit;
  if (in.Accept("LIMIT ALL")) {
    query = MakeRelation(ast::Limit{}, {query}, position);
  } else if (in.Accept("LIMIT")) {
    limit.count = ReadExpression(in);
  }
  if (in.Accept("OFFSET")) limit.offset = ReadExpression(in);
  return limit.count || limit.offset ? MakeRelation(std::move(limit), {query}, position) : query;
}

ast::With ReadCommonTables(Cursor& in) {
  ast::With with{.recursive = !in.AtAny("AS (", 1) && in.Accept("RECURSIVE")};
  absl::flat_hash_set<std::string> names;
  do {
    ast::CommonTable table{.name = ReadIdentifier(in)};
    if (!names.insert(table.name).second) {
      in.Fail(SqlError(kDuplicateCommonTable, "WITH defines the name `{}` twice.", table.name));
    }
    if (in.At("(") && !in.AtQuery()) table.columns = ReadIdentifierList(in);
    if (in.Accept("MAX RECURSION LEVEL")) {
      if (!with.recursive) in.Fail(SqlError(kInvalidSyntax, "MAX RECURSION LEVEL needs WITH RECURSIVE."));
      table.max_levels = ReadInteger(in);
    }
    in.Accept("AS");
    table.query = ReadParenthesizedQuery(in);
    with.tables.push_back(std::move(table));
  } while (in.Accept(","));
  return with;
}

RelationPtr ReadSetOperationsAfter(Cursor& in, const RelationPtr& left) { return ReadSetOperations(in, false, left); }

RelationPtr ReadSelectOver(Cursor& in, const RelationPtr& from) {
  if (!in.At("SELECT")) in.FailExpecting("SELECT");
  return ReadLimit(in, ReadOrdering(in, ReadSelect(in, from)));
}

RelationPtr ReadQuery(Cursor& in) {
  const ast::Position position = in.position();
  std::optional<ast::With> with;
  if (in.Accept("WITH")) with = ReadCommonTables(in);
  RelationPtr query = ReadOrdering(in, ReadSetOperations(in, false));
  if (in.Accept("WINDOW")) query = ReadLateWindows(in, query);
  query = ReadPipes(in, ReadLimit(in, query));
  return with ? MakeRelation(*std::move(with), {query}, position) : query;
}

RelationPtr ReadParenthesizedQuery(Cursor& in) {
  const Cursor::Nested nested(in);
  in.Expect("(");
  RelationPtr query = ReadQuery(in);
  in.Expect(")");
  return query;
}

}  // namespace hearth::sql
