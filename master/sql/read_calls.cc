// Function calls, with the special syntax that some have, and windows.

#include "absl/strings/ascii.h"
#include "master/sql/grammar.h"

namespace hearth::sql {
namespace {

using ast::Expression;
using ast::ExpressionKind;
using ast::ExpressionPtr;
using BoundKind = ast::FrameBound::Kind;

constexpr ErrorClass kInvalidUnit{"INVALID_PARAMETER_VALUE.DATETIME_UNIT", "22023", ErrorKind::kParse};

ExpressionPtr ReadArgument(Cursor& in) {
  if (in.At("TABLE (")) in.FailUnsupported("tables as arguments");
  if (!in.At("=>", 1)) return ReadExpression(in);
  Expression argument{.kind = ExpressionKind::kNamedArgument, .position = in.position(), .name = {ReadIdentifier(in)}};
  in.Next();
  argument.args = {ReadExpression(in)};
  return ast::Share(std::move(argument));
}

void ReadCastArguments(Cursor& in, Expression& call) {
  if (call.name[0] == "try_cast") call.mode = EvalMode::kTry;
  call.kind = ExpressionKind::kCast;
  call.name.clear();
  call.args = {ReadExpression(in)};
  in.Expect("AS");
  call.type = ReadType(in);
}

void ReadTrimArguments(Cursor& in, Expression& call) {
  const bool has_side = in.AtAny("BOTH LEADING TRAILING") && !in.AtAny(", )", 1);
  if (has_side && in.At("LEADING")) call.name = {"ltrim"};
  if (has_side && in.At("TRAILING")) call.name = {"rtrim"};
  if (has_side) in.Next();
  if (!in.At("FROM")) call.args.push_back(ReadExpression(in));
  if (in.Accept("FROM") || (!has_side && in.Accept(","))) call.args.push_back(ReadExpression(in));
}

// For calls whose arguments may have `keywords`, in that order, in place of commas.
void ReadKeywordArguments(Cursor& in, Expression& call, std::initializer_list<std::string_view> keywords) {
  call.args = {*keywords.begin() == "IN" ? ReadValueExpression(in) : ReadArgument(in)};
  for (const std::string_view keyword : keywords) {
    if (!in.Accept(keyword)) break;
    // Spark names the column after the function that does the work.
    if (call.name[0] == "substr") call.name = {"substring"};
    if (call.name[0] == "position") call.name = {"locate"};
    call.args.push_back(ReadExpression(in));
  }
  while (in.Accept(",")) call.args.push_back(ReadArgument(in));
}

void ReadNullTreatment(Cursor& in, Expression& call) {
  if (in.Accept("IGNORE NULLS")) {
    call.ignore_nulls = true;
  } else if (in.Accept("RESPECT NULLS")) {
    call.ignore_nulls = false;
  }
}

void ReadPlainArguments(Cursor& in, Expression& call) {
  if (in.AtAny("DISTINCT ALL") && !in.AtAny(", )", 1)) call.distinct = in.Next().value == "DISTINCT";
  call.args = ReadList(in, ReadArgument);
  ReadNullTreatment(in, call);
}

void ReadCallArguments(Cursor& in, Expression& call) {
  const std::string function = call.name.size() == 1 ? call.name[0] : "";
  if (function == "cast" || function == "try_cast") {
    ReadCastArguments(in, call);
  } else if (function == "struct") {
    call.args = ReadList(in, ReadNamedExpression);
  } else if (function == "extract" && in.IsIdentifier() && in.At("FROM", 1)) {
    call.args = {ast::StringLiteral(ReadIdentifier(in), call.position)};
    in.Next();
    call.args.push_back(ReadExpression(in));
  } else if (function == "trim") {
    ReadTrimArguments(in, call);
  } else if (function == "substring" || function == "substr") {
    ReadKeywordArguments(in, call, {"FROM", "FOR"});
  } else if (function == "position") {
    ReadKeywordArguments(in, call, {"IN"});
  } else if (function == "overlay") {
    ReadKeywordArguments(in, call, {"PLACING", "FROM", "FOR"});
  } else {
    ReadPlainArguments(in, call);
  }
}

// In date_add(DAY, 1, d) and its kin the first argument is a unit, and no column.
void TakeUnitArgument(Cursor& in, Expression& call) {
  if (call.args.size() != 3 || call.name.size() != 1) return;
  const std::string& function = call.name[0];
  const bool adds = function == "timestampadd" || function == "dateadd" || function == "date_add";
  if (!adds && function != "timestampdiff" && function != "datediff" && function != "date_diff" &&
      function != "timediff") {
    return;
  }
  if (call.args[0]->kind != ExpressionKind::kColumn || call.args[0]->name.size() != 1) {
    in.Fail(SqlError(kInvalidUnit, "The first argument of `{}` is a unit without quotes, such as DAY.", function),
            call.position);
    return;
  }
  call.args[0] = ast::StringLiteral(call.args[0]->name[0], call.position);
  call.name = {adds ? "timestampadd" : "timestampdiff"};
}

bool IsCountOfRows(const Expression& call) {
  return call.name == ast::Name{"count"} && !call.distinct && call.args.size() == 1 &&
         call.args[0]->kind == ExpressionKind::kStar && call.args[0]->name.empty() && call.args[0]->args.empty();
}

void ReadCallClauses(Cursor& in, Expression& call) {
  if (in.Accept("WITHIN GROUP")) {
    in.Expect("( ORDER BY");
    call.within_group = ReadList(in, ReadSortOrder);
    in.Expect(")");
  }
  if (in.Accept("FILTER (")) {
    in.Expect("WHERE");
    call.filter = ReadExpression(in);
    in.Expect(")");
  }
  ReadNullTreatment(in, call);
  if (in.At("OVER") && !in.AtAny(", ) FROM", 1) && !in.AtEnd(1)) {
    in.Next();
    call.window = std::make_shared<const ast::WindowSpec>(ReadWindowSpec(in));
  }
}

ast::FrameBound ReadFrameBound(Cursor& in) {
  if (in.Accept("UNBOUNDED PRECEDING")) return {.kind = BoundKind::kUnboundedPreceding};
  if (in.Accept("UNBOUNDED FOLLOWING")) return {.kind = BoundKind::kUnboundedFollowing};
  if (in.Accept("CURRENT ROW")) return {};
  ExpressionPtr offset = ReadValueExpression(in);
  if (in.Accept("PRECEDING")) return {BoundKind::kPreceding, std::move(offset)};
  if (!in.Accept("FOLLOWING")) in.FailExpecting("PRECEDING or FOLLOWING");
  return {BoundKind::kFollowing, std::move(offset)};
}

ast::WindowFrame ReadFrame(Cursor& in) {
  ast::WindowFrame frame{.range = in.Next().value == "RANGE"};
  const bool has_end = in.Accept("BETWEEN");
  frame.start = ReadFrameBound(in);
  if (has_end) {
    in.Expect("AND");
    frame.end = ReadFrameBound(in);
  }
  return frame;
}

}  // namespace

ExpressionPtr ReadCall(Cursor& in, ast::Name name, ast::Position position) {
  // On the heap, as calls nest deeply.
  const auto call = std::make_shared<Expression>(ExpressionKind::kCall, position, std::move(name));
  absl::AsciiStrToLower(&call->name.back());
  in.Expect("(");
  if (!in.At(")")) ReadCallArguments(in, *call);
  in.Expect(")");
  if (call->kind == ExpressionKind::kCast) return call;
  TakeUnitArgument(in, *call);
  if (IsCountOfRows(*call)) call->args = {ast::Literal(TypeId::kInt, Value::Integer(1), position)};
  ReadCallClauses(in, *call);
  return call;
}

ast::Expressions ReadArguments(Cursor& in) {
  return in.Accept("( )") ? ast::Expressions{} : ReadParenthesizedList(in, ReadArgument);
}

ast::SortOrder ReadSortOrder(Cursor& in) {
  ast::SortOrder order{.expr = ReadExpression(in), .descending = in.At("DESC")};
  in.AcceptAny("ASC DESC");
  order.nulls_first = !order.descending;
  if (in.Accept("NULLS")) {
    order.nulls_first = in.Accept("FIRST");
    if (!order.nulls_first) in.Expect("LAST");
  }
  return order;
}

ast::WindowSpec ReadWindowSpec(Cursor& in) {
  ast::WindowSpec window;
  if (!in.Accept("(")) return {.reference = ReadIdentifier(in)};
  if (in.IsIdentifier() && in.At(")", 1)) {
    window.reference = ReadIdentifier(in);
  } else if (in.Accept("CLUSTER BY") || in.Accept("PARTITION BY") || in.Accept("DISTRIBUTE BY")) {
    window.partition_by = ReadList(in, ReadExpression);
  }
  if (in.Accept("ORDER BY") || in.Accept("SORT BY")) window.order_by = ReadList(in, ReadSortOrder);
  if (in.AtAny("ROWS RANGE")) window.frame = ReadFrame(in);
  in.Expect(")");
  return window;
}

}  // namespace hearth::sql
