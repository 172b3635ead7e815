// What a FROM clause may hold.

#include "absl/strings/numbers.h"
#include "common/expr/switches.h"
#include "master/sql/grammar.h"

namespace hearth::sql {
namespace {

using ast::ExpressionPtr;
using ast::Expressions;
using ast::MakeRelation;
using ast::RelationPtr;
using JoinKind = ast::Join::Kind;

constexpr ErrorClass kIncompatibleJoin{"INCOMPATIBLE_JOIN_TYPES", "42613", ErrorKind::kParse};
constexpr ErrorClass kLateralUsing{"UNSUPPORTED_FEATURE.LATERAL_JOIN_USING", "0A000", ErrorKind::kParse};
constexpr ErrorClass kInvalidSample{"INVALID_SQL_SYNTAX.SAMPLE_FRACTION", "42000", ErrorKind::kParse};

constexpr std::pair<std::string_view, JoinKind> kJoinKinds[] = {
    {"INNER", JoinKind::kInner},     {"CROSS", JoinKind::kCross},     {"LEFT SEMI", JoinKind::kSemi},
    {"SEMI", JoinKind::kSemi},       {"LEFT ANTI", JoinKind::kAnti},  {"ANTI", JoinKind::kAnti},
    {"LEFT OUTER", JoinKind::kLeft}, {"LEFT", JoinKind::kLeft},       {"RIGHT OUTER", JoinKind::kRight},
    {"RIGHT", JoinKind::kRight},     {"FULL OUTER", JoinKind::kFull}, {"FULL", JoinKind::kFull},
};

RelationPtr ReadJoins(Cursor& in);

bool AtJoin(const Cursor& in) { return in.AtAny("JOIN INNER CROSS LEFT RIGHT FULL SEMI ANTI NATURAL"); }
bool AtUnpivot(const Cursor& in) { return in.At("UNPIVOT") && in.AtAny("( INCLUDE EXCLUDE", 1); }

RelationPtr ReadTableAlias(Cursor& in, RelationPtr relation) {
  if (AtJoin(in) || in.AtAny("ON USING") || in.At("PIVOT (") || AtUnpivot(in)) return relation;
  const ast::Position position = in.position();
  std::optional<std::string> name = TryReadAlias(in);
  if (!name) return relation;
  ast::Alias alias{.name = *std::move(name)};
  if (in.At("(")) alias.columns = ReadIdentifierList(in);
  return MakeRelation(std::move(alias), {std::move(relation)}, position);
}

double ReadSampleFraction(Cursor& in) {
  if (in.Accept("BUCKET")) {
    const auto part = static_cast<double>(ReadInteger(in));
    in.Expect("OUT OF");
    return part / static_cast<double>(ReadInteger(in));
  }
  double percent = 0;
  if (!absl::SimpleAtod(in.Peek().value, &percent)) in.FailExpecting("a number");
  in.Next();
  in.Expect("PERCENT");
  return percent / 100;
}

RelationPtr ReadTableOrFunction(Cursor& in) {
  RelationPtr table = ReadTableName(in);
  if (in.At("VERSION AS OF") || in.At("TIMESTAMP AS OF") || in.At("FOR SYSTEM_TIME")) in.FailUnsupported("time travel");
  if (!in.At("(")) return table;
  return MakeRelation(ast::TableFunction{table->As<ast::Table>()->name, ReadArguments(in)}, {}, table->position);
}

RelationPtr ReadRelationPrimary(Cursor& in) {
  if (in.At("VALUES") && !in.AtEnd(1) && !in.AtAny(". , ) WHERE", 1) && in.Accept("VALUES")) return ReadInlineTable(in);
  if (!in.At("(")) return ReadTableAlias(in, ReadSample(in, ReadTableOrFunction(in)));
  if (in.AtQuery()) {
    const RelationPtr query = ReadSample(in, ReadParenthesizedQuery(in));
    const RelationPtr named = ReadTableAlias(in, query);
    if (named != query) return named;
    return MakeRelation(ast::Alias{.name = "__auto_generated_subquery_name"}, {query}, query->position);
  }
  in.Next();
  const RelationPtr joined = ReadJoins(in);
  in.Expect(")");
  return ReadTableAlias(in, ReadSample(in, joined));
}

void CheckJoin(Cursor& in, const ast::Join& join, ast::Position position) {
  if (join.lateral && !join.using_columns.empty()) {
    in.Fail(SqlError(kLateralUsing, "A LATERAL join cannot have USING."), position);
  } else if (join.natural && (join.lateral || join.kind == JoinKind::kCross || join.kind >= JoinKind::kSemi)) {
    in.Fail(SqlError(kIncompatibleJoin, "A NATURAL join cannot be CROSS, SEMI, ANTI or LATERAL."), position);
  }
}

// From a comma or the first word of a join.
RelationPtr ReadJoin(Cursor& in, const RelationPtr& left) {
  const ast::Position position = in.position();
  const bool comma = in.Accept(",");
  ast::Join join{.kind = JoinKind::kCross};
  if (!comma) {
    join = {.natural = in.Accept("NATURAL")};
    for (const auto& [phrase, kind] : kJoinKinds) {
      if (!in.Accept(phrase)) continue;
      join.kind = kind;
      break;
    }
    in.Expect("JOIN");
  }
  join.lateral = in.Accept("LATERAL");
  RelationPtr right = ReadRelationPrimary(in);
  Cursor::Nested nested(in);
  while (comma && !join.lateral && AtJoin(in) && in.dialect().Has(Switch::kJoinsBeforeCommas)) {
    right = ReadJoin(in, right);
    nested.Wrap();
  }
  if (!comma && !join.natural && in.Accept("ON")) {
    join.condition = ReadExpression(in);
  } else if (!comma && !join.natural && in.Accept("USING")) {
    join.using_columns = ReadIdentifierList(in);
  }
  CheckJoin(in, join, position);
  return MakeRelation(std::move(join), {left, right}, position);
}

ExpressionPtr ReadColumn(Cursor& in) {
  const ast::Position position = in.position();
  return ast::ColumnRef(ReadName(in), position);
}

Expressions ReadColumns(Cursor& in) {
  return in.At("(") ? ReadParenthesizedList(in, ReadColumn) : Expressions{ReadColumn(in)};
}

ast::Pivot ReadPivot(Cursor& in) {
  in.Expect("PIVOT (");
  ast::Pivot pivot{.aggregates = ReadList(in, ReadNamedExpression)};
  in.Expect("FOR");
  const Expressions columns = ReadColumns(in);
  pivot.column = columns.size() == 1 ? columns[0] : ast::Call("struct", columns, columns[0]->position);
  in.Expect("IN");
  pivot.values = ReadParenthesizedList(in, ReadNamedExpression);
  in.Expect(")");
  return pivot;
}

ast::Unpivot::Group ReadUnpivotGroup(Cursor& in) { return {ReadColumns(in), TryReadAlias(in)}; }

ast::Unpivot ReadUnpivot(Cursor& in) {
  in.Next();
  ast::Unpivot unpivot{.include_nulls = in.Accept("INCLUDE NULLS")};
  if (!unpivot.include_nulls) in.Accept("EXCLUDE NULLS");
  in.Expect("(");
  unpivot.value_columns = in.At("(") ? ReadIdentifierList(in) : ast::Identifiers{ReadIdentifier(in)};
  in.Expect("FOR");
  unpivot.name_column = ReadIdentifier(in);
  in.Expect("IN");
  unpivot.groups = ReadParenthesizedList(in, ReadUnpivotGroup);
  in.Expect(")");
  return unpivot;
}

ast::LateralView ReadLateralView(Cursor& in) {
  ast::LateralView view{.outer = in.Accept("OUTER")};
  const ast::Position position = in.position();
  view.generator = ReadCall(in, ReadName(in), position);
  if (!in.At("AS")) view.alias = TryReadAlias(in).value_or("");
  if (std::optional<std::string> first = TryReadAlias(in)) {
    view.columns = {*std::move(first)};
    while (in.Accept(",")) view.columns.push_back(ReadIdentifier(in));
  }
  return view;
}

// As in Spark, a comma binds as tightly as JOIN.
RelationPtr ReadJoins(Cursor& in) {
  Cursor::Nested nested(in);
  in.Accept("LATERAL");
  RelationPtr relation = ReadRelationPrimary(in);
  while (RelationPtr longer = TryReadExtension(in, relation)) {
    relation = std::move(longer);
    nested.Wrap();
  }
  return relation;
}

}  // namespace

RelationPtr ReadSample(Cursor& in, const RelationPtr& relation) {
  const ast::Position position = in.position();
  if (!in.Accept("TABLESAMPLE (")) return relation;
  if (!in.At("BUCKET") && !in.At("PERCENT", 1)) {
    const ExpressionPtr rows = ReadExpression(in);
    in.Expect("ROWS )");
    return MakeRelation(ast::Limit{.count = rows}, {relation}, position);
  }
  ast::Sample sample{.upper = ReadSampleFraction(in)};
  if (!(sample.upper <= 1)) in.Fail(SqlError(kInvalidSample, "A sample takes from 0 to 100 percent of the rows."));
  in.Expect(")");
  if (in.Accept("REPEATABLE (")) {
    sample.seed = ReadInteger(in);
    in.Expect(")");
  }
  return MakeRelation(sample, {relation}, position);
}

RelationPtr TryReadExtension(Cursor& in, const RelationPtr& left) {
  const ast::Position position = in.position();
  if (in.At(",") || AtJoin(in)) return ReadJoin(in, left);
  if (in.Accept("LATERAL VIEW")) return MakeRelation(ReadLateralView(in), {left}, position);
  if (in.At("PIVOT (")) return ReadTableAlias(in, MakeRelation(ReadPivot(in), {left}, position));
  if (AtUnpivot(in)) return ReadTableAlias(in, MakeRelation(ReadUnpivot(in), {left}, position));
  return nullptr;
}

RelationPtr ReadFrom(Cursor& in) {
  if (in.Accept("FROM")) return ReadJoins(in);
  Cursor::Nested nested(in);
  RelationPtr relation = MakeRelation(ast::OneRow{});
  while (in.At("LATERAL VIEW")) {
    relation = TryReadExtension(in, relation);
    nested.Wrap();
  }
  return relation;
}

RelationPtr ReadInlineTable(Cursor& in) {
  const ast::Position position = in.position();
  ast::InlineTable table{ReadList(in, [](Cursor& row) { return FieldsOfRow(ReadExpression(row)); })};
  return ReadTableAlias(in, MakeRelation(std::move(table), {}, position));
}

RelationPtr ReadTableName(Cursor& in) {
  const ast::Position position = in.position();
  ast::Table table;
  if (in.Accept("IDENTIFIER (")) {
    const ExpressionPtr text = ReadExpression(in);
    in.Expect(")");
    table.name = NameInLiteral(in, *text).value_or(ast::Name{});
    if (table.name.empty()) table.identifier = text;
    if (table.identifier && in.At("(")) in.FailUnsupported("a table function named by a computed IDENTIFIER");
  } else {
    table.name = ReadName(in);
  }
  if (in.At("WITH (") && in.Accept("WITH")) table.options = ReadOptions(in);
  return MakeRelation(std::move(table), {}, position);
}

}  // namespace hearth::sql
