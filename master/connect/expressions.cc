// Column expressions.
#include <limits>

#include "absl/strings/ascii.h"
#include "master/connect/column_metadata.h"
#include "master/connect/data_types.h"
#include "master/connect/errors.h"
#include "master/connect/translator.h"
#include "master/sql/parser.h"

namespace hearth::connect {
namespace {

using ast::ExpressionKind;
using Literal = pb::Expression::Literal;
using Frame = pb::Expression::Window::WindowFrame;

template <typename Message>
std::optional<int64_t> PlanIdOf(const Message& message) {
  return message.has_plan_id() ? std::optional(message.plan_id()) : std::nullopt;
}

StatusOr<ast::ExpressionPtr> Attribute(const pb::Expression::UnresolvedAttribute& attribute) {
  HEARTH_ASSIGN_OR_RETURN(ast::Name name, ParseAttributeName(attribute.unparsed_identifier()));
  if (attribute.is_metadata_column()) return ast::ColumnRef(std::move(name));
  return ast::Share({.kind = ExpressionKind::kColumn, .name = std::move(name), .plan_id = PlanIdOf(attribute)});
}

StatusOr<ast::ExpressionPtr> Star(const pb::Expression::UnresolvedStar& star) {
  ast::Name qualifier;
  if (std::string_view target = star.unparsed_target(); star.has_unparsed_target()) {
    if (!target.ends_with(".*")) return SqlError(kInvalidPlan, "The target of a star must end in .*: {}.", target);
    HEARTH_ASSIGN_OR_RETURN(qualifier, ParseAttributeName(target.substr(0, target.size() - 2)));
  }
  return ast::Share({.kind = ExpressionKind::kStar, .name = std::move(qualifier), .plan_id = PlanIdOf(star)});
}

// Only a name in backticks is a pattern.
StatusOr<ast::ExpressionPtr> RegexColumn(const pb::Expression::UnresolvedRegex& regex) {
  const std::string& text = regex.col_name();
  if (text.size() < 3 || text.front() != '`' || text.back() != '`') return NamedColumn(text);
  return ast::Share({.kind = ExpressionKind::kRegexColumn, .name = {text.substr(1, text.size() - 2)}});
}

StatusOr<ast::Name> VariableName(const pb::Expression::UnresolvedNamedLambdaVariable& variable) {
  if (variable.name_parts().empty()) return SqlError(kInvalidPlan, "A lambda's variable has no name.");
  return Strings(variable.name_parts());
}

// Offsets are signed: -1 is 1 PRECEDING.
StatusOr<ast::FrameBound> FrameBound(const Frame::FrameBoundary& boundary, ast::FrameBound::Kind unbounded) {
  using Kind = ast::FrameBound::Kind;
  if (boundary.has_current_row()) return ast::FrameBound{Kind::kCurrentRow};
  if (boundary.has_unbounded()) return ast::FrameBound{unbounded};
  const Literal& literal = boundary.value().literal();
  const int64_t offset = literal.has_integer() ? literal.integer() : literal.long_();
  if ((!literal.has_integer() && !literal.has_long_()) || offset == std::numeric_limits<int64_t>::min()) {
    return SqlError(kInvalidPlan, "A window frame's bound must be an integer.");
  }
  const int64_t distance = std::abs(offset);
  const bool narrow = distance <= std::numeric_limits<int32_t>::max();
  return ast::FrameBound{offset < 0 ? Kind::kPreceding : Kind::kFollowing,
                         narrow ? IntLiteral(static_cast<int32_t>(distance)) : LongLiteral(distance)};
}

// The parsing functions take their schema as DDL, and clients may send it as JSON.
Status RespellSchema(ast::ExpressionPtr& argument) {
  const std::string& text = argument->value.text();
  if (argument->kind != ExpressionKind::kLiteral || !text.starts_with('{')) return OkStatus();
  HEARTH_ASSIGN_OR_RETURN(const Type type, TypeFromText(text));
  argument = ast::StringLiteral(TypeToDdl(type));
  return OkStatus();
}

}  // namespace

StatusOr<ast::ExpressionPtr> NamedColumn(std::string_view name) {
  HEARTH_ASSIGN_OR_RETURN(ast::Name parts, ParseAttributeName(name));
  return ast::ColumnRef(std::move(parts));
}

StatusOr<ast::ExpressionPtr> Translator::Expression(const pb::Expression& expression) {
  switch (expression.expr_type_case()) {
    case pb::Expression::kLiteral:
      return TranslateLiteral(expression.literal());
    case pb::Expression::kUnresolvedAttribute:
      return Attribute(expression.unresolved_attribute());
    case pb::Expression::kUnresolvedFunction:
      return Function(expression.unresolved_function());
    case pb::Expression::kCallFunction: {
      HEARTH_ASSIGN_OR_RETURN(ast::Name name, ParseMultipartName(expression.call_function().function_name()));
      HEARTH_ASSIGN_OR_RETURN(ast::Expressions args, Expressions(expression.call_function().arguments()));
      absl::AsciiStrToLower(&name.back());
      return ast::Share({.kind = ExpressionKind::kCall, .name = std::move(name), .args = std::move(args)});
    }
    case pb::Expression::kExpressionString:
      return ParseExpression(request_.session().settings().Substitute(expression.expression_string().expression()),
                             request_.eval());
    case pb::Expression::kUnresolvedStar:
      return Star(expression.unresolved_star());
    case pb::Expression::kUnresolvedRegex:
      return RegexColumn(expression.unresolved_regex());
    case pb::Expression::kAlias:
      return Alias(expression.alias());
    case pb::Expression::kCast:
      return Cast(expression.cast());
    case pb::Expression::kWindow:
      return Window(expression.window());
    case pb::Expression::kSubqueryExpression:
      return Subquery(expression.subquery_expression());
    case pb::Expression::kUnresolvedExtractValue: {
      const auto& extract = expression.unresolved_extract_value();
      return WithArgs({.kind = ExpressionKind::kExtract}, {&extract.child(), &extract.extraction()});
    }
    case pb::Expression::kUpdateFields: {
      const auto& update = expression.update_fields();
      HEARTH_ASSIGN_OR_RETURN(ast::Name field, ParseMultipartName(update.field_name()));
      return WithArgs(
          {.kind = ExpressionKind::kUpdateField, .name = std::move(field)},
          {&update.struct_expression(), update.has_value_expression() ? &update.value_expression() : nullptr});
    }
    case pb::Expression::kLambdaFunction: {
      ast::Name variables;
      for (const auto& argument : expression.lambda_function().arguments()) {
        HEARTH_ASSIGN_OR_RETURN(const ast::Name name, VariableName(argument));
        variables.push_back(name[0]);
      }
      return WithArgs({.kind = ExpressionKind::kLambda, .name = std::move(variables)},
                      {&expression.lambda_function().function()});
    }
    case pb::Expression::kUnresolvedNamedLambdaVariable: {
      HEARTH_ASSIGN_OR_RETURN(ast::Name name, VariableName(expression.unresolved_named_lambda_variable()));
      return ast::ColumnRef(std::move(name));
    }
    case pb::Expression::kNamedArgumentExpression: {
      const auto& argument = expression.named_argument_expression();
      return WithArgs({.kind = ExpressionKind::kNamedArgument, .name = {argument.key()}}, {&argument.value()});
    }
    case pb::Expression::kSortOrder:
      return SqlError(kInvalidPlan, "asc() and desc() can be used only where rows are sorted.");
    default:
      return SqlError(kInvalidPlan, "An expression is missing.");
  }
}

StatusOr<ast::Expressions> Translator::Expressions(const Repeated<pb::Expression>& expressions) {
  ast::Expressions all;
  for (const pb::Expression& expression : expressions) {
    HEARTH_ASSIGN_OR_RETURN(all.emplace_back(), Expression(expression));
  }
  return all;
}

StatusOr<ast::ExpressionPtr> Translator::WithArgs(ast::Expression parent,
                                                  std::initializer_list<const pb::Expression*> args) {
  for (const pb::Expression* arg : args) {
    if (!arg) continue;
    HEARTH_ASSIGN_OR_RETURN(parent.args.emplace_back(), Expression(*arg));
  }
  return ast::Share(std::move(parent));
}

StatusOr<ast::ExpressionPtr> Translator::Function(const pb::Expression::UnresolvedFunction& function) {
  std::string name = absl::AsciiStrToLower(function.function_name());
  HEARTH_ASSIGN_OR_RETURN(ast::Expressions args, Expressions(function.arguments()));
  if (StatusOr<ast::ExpressionPtr> call = PandasFunction(name, args); !call.ok() || *call) return call;
  if (name == "!=") return ast::Call("not", {ast::Call("=", std::move(args))});
  if (name == "==") name = "=";
  if (name == "!") name = "not";
  if (name == "count" && !function.is_distinct() && args.size() == 1 && args[0]->kind == ExpressionKind::kStar &&
      args[0]->name.empty())
    args[0] = IntLiteral(1);
  if ((name == "from_json" || name == "from_xml") && args.size() > 1) HEARTH_RETURN_IF_ERROR(RespellSchema(args[1]));
  return ast::Share({.kind = ExpressionKind::kCall,
                     .name = {std::move(name)},
                     .args = std::move(args),
                     .distinct = function.is_distinct()});
}

StatusOr<ast::ExpressionPtr> Translator::Alias(const pb::Expression::Alias& alias) {
  if (alias.name().empty()) return SqlError(kInvalidPlan, "An alias has no name.");
  HEARTH_ASSIGN_OR_RETURN(ast::ExpressionPtr value, Expression(alias.expr()));
  if (!alias.metadata().empty()) value = WithMetadata(std::move(value), alias.metadata());
  return ast::Share({.kind = ExpressionKind::kAlias, .name = Strings(alias.name()), .args = {std::move(value)}});
}

StatusOr<ast::ExpressionPtr> Translator::Cast(const pb::Expression::Cast& cast) {
  HEARTH_ASSIGN_OR_RETURN(Type type, cast.has_type() ? TypeFromProto(cast.type()) : ParseDataType(cast.type_str()));
  std::optional<EvalMode> mode;
  if (cast.eval_mode() == pb::Expression::Cast::EVAL_MODE_LEGACY) mode = EvalMode::kLegacy;
  if (cast.eval_mode() == pb::Expression::Cast::EVAL_MODE_ANSI) mode = EvalMode::kAnsi;
  if (cast.eval_mode() == pb::Expression::Cast::EVAL_MODE_TRY) mode = EvalMode::kTry;
  return WithArgs({.kind = ExpressionKind::kCast, .type = std::move(type), .mode = mode}, {&cast.expr()});
}

StatusOr<ast::ExpressionPtr> Translator::Window(const pb::Expression::Window& window) {
  HEARTH_ASSIGN_OR_RETURN(const ast::ExpressionPtr function, Expression(window.window_function()));
  if (function->kind != ExpressionKind::kCall || function->window) {
    constexpr ErrorClass kNotForWindow{"UNSUPPORTED_EXPR_FOR_WINDOW", "42P20", ErrorKind::kAnalysis};
    return SqlError(kNotForWindow, "over() must follow a window function or an aggregate function directly.");
  }
  ast::WindowSpec spec;
  HEARTH_ASSIGN_OR_RETURN(spec.partition_by, Expressions(window.partition_spec()));
  HEARTH_ASSIGN_OR_RETURN(spec.order_by, SortOrders(window.order_spec()));
  if (window.has_frame_spec()) {
    const Frame& given = window.frame_spec();
    ast::WindowFrame& frame = spec.frame.emplace();
    frame.range = given.frame_type() == Frame::FRAME_TYPE_RANGE;
    HEARTH_ASSIGN_OR_RETURN(frame.start, FrameBound(given.lower(), ast::FrameBound::Kind::kUnboundedPreceding));
    HEARTH_ASSIGN_OR_RETURN(frame.end, FrameBound(given.upper(), ast::FrameBound::Kind::kUnboundedFollowing));
  }
  ast::Expression call = *function;
  call.window = std::make_shared<const ast::WindowSpec>(std::move(spec));
  return ast::Share(std::move(call));
}

StatusOr<ast::ExpressionPtr> Translator::Subquery(const pb::SubqueryExpression& subquery) {
  const auto frame = references_.find(subquery.plan_id());
  if (frame == references_.end()) return SqlError(kInvalidPlan, "A subquery names a plan that was not sent.");
  ast::Expression result{.subquery = frame->second};
  HEARTH_ASSIGN_OR_RETURN(result.args, Expressions(subquery.in_subquery_values()));
  switch (subquery.subquery_type()) {
    case pb::SubqueryExpression::SUBQUERY_TYPE_SCALAR:
      result.kind = ExpressionKind::kScalarSubquery;
      break;
    case pb::SubqueryExpression::SUBQUERY_TYPE_EXISTS:
      result.kind = ExpressionKind::kExists;
      break;
    case pb::SubqueryExpression::SUBQUERY_TYPE_IN:
      result.kind = ExpressionKind::kInSubquery;
      break;
    default:
      return SqlError(kUnsupportedFeature, "Hearth has no functions that take a table.");
  }
  return ast::Share(std::move(result));
}

StatusOr<ast::SortOrder> Translator::SortOrder(const pb::Expression::SortOrder& order) {
  HEARTH_ASSIGN_OR_RETURN(ast::ExpressionPtr key, Expression(order.child()));
  return ast::SortOrder{std::move(key), order.direction() != pb::Expression::SortOrder::SORT_DIRECTION_ASCENDING,
                        order.null_ordering() == pb::Expression::SortOrder::SORT_NULLS_FIRST};
}

StatusOr<std::vector<ast::SortOrder>> Translator::SortOrders(const Repeated<pb::Expression::SortOrder>& orders) {
  std::vector<ast::SortOrder> all;
  for (const pb::Expression::SortOrder& order : orders) {
    HEARTH_ASSIGN_OR_RETURN(all.emplace_back(), SortOrder(order));
  }
  return all;
}

}  // namespace hearth::connect
