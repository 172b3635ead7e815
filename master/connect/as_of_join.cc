// The join behind merge_asof: each left row meets the nearest right row, as a lateral join with a limit.
#include "master/connect/errors.h"
#include "master/connect/translator.h"
#include "master/sql/parser.h"

namespace hearth::connect {
namespace {

using ast::Call;
using ast::ExpressionPtr;

ExpressionPtr ColumnOf(const pb::Relation& frame, const ast::Name& name) {
  return ast::Share({.kind = ast::ExpressionKind::kColumn, .name = name, .plan_id = frame.common().plan_id()});
}

}  // namespace

StatusOr<ast::RelationPtr> Translator::AsOfJoin(const pb::AsOfJoin& join) {
  const bool backward = join.direction() == "backward", nearest = join.direction() == "nearest";
  const bool keeps_unmatched = join.join_type() != "inner";
  if ((!backward && !nearest && join.direction() != "forward") ||
      (keeps_unmatched && join.join_type() != "left" && join.join_type() != "leftouter" &&
       join.join_type() != "left_outer")) {
    return SqlError(kInvalidPlan, "An as-of join is inner or left, and looks backward, forward or to the nearest.");
  }
  HEARTH_ASSIGN_OR_RETURN(const ExpressionPtr left, Expression(join.left_as_of()));
  HEARTH_ASSIGN_OR_RETURN(const ExpressionPtr right, Expression(join.right_as_of()));
  const bool exact = join.allow_exact_matches();
  const ExpressionPtr earlier = nearest ? Call("least", {left, right}) : backward ? right : left;
  const ExpressionPtr later = nearest ? Call("greatest", {left, right}) : backward ? left : right;
  const std::string up_to = exact ? "<=" : "<";
  ast::Expressions terms = {Call("isnotnull", {left}), Call("isnotnull", {right}), Call(up_to, {earlier, later})};
  if (join.has_tolerance()) {
    HEARTH_ASSIGN_OR_RETURN(const ExpressionPtr tolerance, Expression(join.tolerance()));
    terms.push_back(Call(up_to, {later, Call("+", {earlier, tolerance})}));
  }
  if (join.has_join_expr()) {
    HEARTH_ASSIGN_OR_RETURN(terms.emplace_back(), Expression(join.join_expr()));
  }
  for (const std::string& column : join.using_columns()) {
    HEARTH_ASSIGN_OR_RETURN(const ast::Name name, ParseAttributeName(column));
    terms.push_back(Call("=", {ColumnOf(join.left(), name), ColumnOf(join.right(), name)}));
  }
  HEARTH_ASSIGN_OR_RETURN(const ast::RelationPtr rows, Relation(join.left()));
  HEARTH_ASSIGN_OR_RETURN(ast::RelationPtr match, Over(join.right(), ast::Filter{Call("and", std::move(terms))}));
  match = ast::MakeRelation(ast::Sort{.keys = {{Call("-", {later, earlier})}}}, {match});
  match = ast::MakeRelation(ast::Limit{.count = IntLiteral(1)}, {match});
  using Kind = ast::Join::Kind;
  return ast::MakeRelation(ast::Join{.kind = keeps_unmatched ? Kind::kLeft : Kind::kInner, .lateral = true},
                           {rows, match});
}

}  // namespace hearth::connect
