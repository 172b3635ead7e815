#include "master/analyzer/binder.h"

#include "absl/strings/ascii.h"
#include "absl/strings/str_join.h"
#include "common/base/shared_errors.h"
#include "common/functions/access.h"
#include "common/functions/coercion.h"
#include "common/functions/text/dates.h"
#include "common/functions/text/values.h"
#include "master/analyzer/errors.h"
#include "master/analyzer/fields.h"
#include "master/analyzer/relations.h"
#include "master/sql/parser.h"

namespace hearth::analysis {
namespace {

using Kind = ast::ExpressionKind;

constexpr ErrorClass kUnboundParameter = AnalysisError("UNBOUND_SQL_PARAMETER", "42P02");
constexpr ErrorClass kMisplacedLambda =
    AnalysisError("INVALID_LAMBDA_FUNCTION_CALL.NON_HIGHER_ORDER_FUNCTION", "42K0D");
constexpr ErrorClass kNamedArgument = AnalysisError("NAMED_PARAMETERS_NOT_SUPPORTED", "4274K");
constexpr ErrorClass kSeveralAliases = AnalysisError("MULTI_ALIAS_WITHOUT_GENERATOR", "42K0E");
constexpr ErrorClass kInvalidFieldName = AnalysisError("INVALID_EXTRACT_FIELD_TYPE", "42000");
constexpr ErrorClass kNotConstant = AnalysisError("NON_FOLDABLE_ARGUMENT", "42K08");
constexpr ErrorClass kIdentifierNotString = AnalysisError("NOT_A_CONSTANT_STRING.WRONG_TYPE", "42601");
constexpr ErrorClass kScalarSubqueryWidth =
    AnalysisError("INVALID_SUBQUERY_EXPRESSION.SCALAR_SUBQUERY_RETURN_MORE_THAN_ONE_OUTPUT_COLUMN", "42823");
constexpr ErrorClass kInSubqueryWidth = AnalysisError("DATATYPE_MISMATCH.IN_SUBQUERY_LENGTH_MISMATCH", "42K09");
constexpr ErrorClass kInSubqueryTypes = AnalysisError("DATATYPE_MISMATCH.IN_SUBQUERY_DATA_TYPE_MISMATCH", "42K09");
constexpr ErrorClass kSubqueryInLambda =
    AnalysisError("UNSUPPORTED_SUBQUERY_EXPRESSION_CATEGORY.HIGHER_ORDER_FUNCTION", "0A000");

StatusOr<ExprPtr> BindTypedLiteral(const ast::Expression& literal, const Environment& env) {
  const std::string& text = literal.value.text();
  std::optional<int64_t> value;
  if (literal.type.Is(TypeId::kDate)) {
    value = ParseDate(text);
  } else {
    value = literal.type.Is(TypeId::kTimestamp) ? ParseTimestamp(text, env.eval().time_zone) : ParseTimestampNtz(text);
  }
  if (value) return MakeLiteral(literal.type, Value::Integer(*value));
  // A cast knows the words for times, such as 'today'.
  StatusOr<ExprPtr> special = env.Fold(BindCast(MakeString(text), literal.type, EvalMode::kAnsi));
  if (special.ok() && absl::ascii_isalpha(absl::StripAsciiWhitespace(text)[0])) return special;
  return SqlError(kInvalidTypedLiteral, "'{}' is not a valid {}.", text, literal.type.ToSql());
}

// Gives the tested values and the subquery's columns the same types.
Status CoerceInSubquery(Expr& in, const Environment& env) {
  const Attributes columns = in.subquery->output;
  if (in.args.size() == 1 && columns.size() > 1 && in.args[0]->IsCall("make_struct")) in.args = Exprs(in.args[0]->args);
  if (in.args.size() != columns.size()) {
    return SqlError(kInSubqueryWidth, "IN tests {} values, but its subquery has {} columns.", in.args.size(),
                    columns.size());
  }
  Project casts;
  bool needs_casts = false;
  for (size_t i = 0; i < columns.size(); ++i) {
    const std::optional<Type> type = CommonType(in.args[i]->type, columns[i].type, env.ansi());
    if (!type || !IsOrderable(*type)) {
      return SqlError(kInSubqueryTypes, "IN cannot compare {} with {}.", in.args[i]->type.ToSql(),
                      columns[i].type.ToSql());
    }
    in.args[i] = ImplicitCast(in.args[i], *type, env.ansi());
    casts.columns.push_back(NameExpr(columns[i].name, ImplicitCast(MakeColumnRef(columns[i]), *type, env.ansi())));
    needs_casts |= !casts.columns.back().expr->is_column();
    in.nullable |= in.args[i]->nullable || casts.columns.back().attribute.nullable;
  }
  if (needs_casts) in.subquery = MakePlan(std::move(casts), {in.subquery});
  return OkStatus();
}

const ast::Expression* GeneratorCall(const ast::Expression& item) {
  const ast::Expression& call = item.kind == Kind::kAlias ? *item.args[0] : item;
  const bool generates =
      call.kind == Kind::kCall && !call.window && IsGenerator(absl::AsciiStrToLower(call.name.back()));
  return generates ? &call : nullptr;
}

}  // namespace

StatusOr<ExprPtr> Binder::Bind(const ast::Expression& expression) {
  const Nesting nesting(env_.analysis);
  HEARTH_RETURN_IF_ERROR(nesting.Check());
  StatusOr<ExprPtr> bound = BindNode(expression);
  if (!bound.ok()) return AtPosition(bound.status(), expression.position);
  HEARTH_RETURN_IF_ERROR(AtPosition(env_.analysis.size_limits.Check(*bound), expression.position));
  return bound;
}

StatusOr<ExprPtr> Binder::BindNode(const ast::Expression& expression) {
  switch (expression.kind) {
    case Kind::kLiteral:
      return MakeLiteral(expression.type, expression.value);
    case Kind::kTypedLiteral: {
      HEARTH_ASSIGN_OR_RETURN(ExprPtr literal, BindTypedLiteral(expression, env_));
      name_hints_.texts[&expression] = ValueToSql(literal->value, literal->type, env_.eval().time_zone);
      return literal;
    }
    case Kind::kColumn:
    case Kind::kIdentifier: {
      HEARTH_ASSIGN_OR_RETURN(Named column, BindColumn(expression));
      return std::move(column.expr);
    }
    case Kind::kCall:
      return BindCall(expression);
    case Kind::kCast: {
      HEARTH_ASSIGN_OR_RETURN(ExprPtr input, Bind(*expression.args[0]));
      const Type type = WithoutCharLengths(expression.type);
      return expression.mode ? BindCast(std::move(input), type, *expression.mode) : env_.Cast(input, type);
    }
    case Kind::kAlias:
      if (expression.name.size() == 1) return Bind(*expression.args[0]);
      return SqlError(kSeveralAliases, "Only a generator can have several names, such as {}.",
                      QuoteAll(expression.name));
    case Kind::kExtract:
      return BindExtract(expression);
    case Kind::kUpdateField: {
      HEARTH_ASSIGN_OR_RETURN(const Exprs args, BindAll(expression.args));
      return UpdateField(args[0], expression.name, args.size() > 1 ? args[1] : nullptr, env_);
    }
    case Kind::kParameter:
      return BindParameter(expression);
    case Kind::kScalarSubquery:
    case Kind::kExists:
    case Kind::kInSubquery:
      return BindSubquery(expression);
    case Kind::kLambda:
      return SqlError(kMisplacedLambda, "A lambda can only be an argument of a function such as `transform`.");
    case Kind::kNamedArgument:
      return SqlError(kNamedArgument, "`{}` cannot be passed by name here. Pass it by position.", expression.name[0]);
    case Kind::kStar:
    case Kind::kRegexColumn:
      break;
  }
  return SqlError(kInvalidStar, "`*` cannot stand for one value.");
}

StatusOr<Exprs> Binder::BindAll(const ast::Expressions& expressions) {
  Exprs bound;
  for (const ast::ExpressionPtr& expression : expressions) {
    HEARTH_ASSIGN_OR_RETURN(bound.emplace_back(), Bind(*expression));
  }
  return bound;
}

StatusOr<ExprPtr> Binder::BindCondition(const ast::Expression& expression, const ErrorClass& if_not_boolean) {
  HEARTH_ASSIGN_OR_RETURN(ExprPtr condition, Bind(expression));
  if (condition->type.Is(TypeId::kBoolean)) return condition;
  return AtPosition(SqlError(if_not_boolean, "The condition \"{}\" is of type {}, not BOOLEAN.",
                             ColumnName(expression, name_hints_, env_.eval()), condition->type.ToSql()),
                    expression.position);
}

StatusOr<Named> Binder::BindOneNamed(const ast::Expression& expression) {
  if (expression.kind == Kind::kColumn || expression.kind == Kind::kIdentifier) return BindColumn(expression);
  HEARTH_ASSIGN_OR_RETURN(ExprPtr value, Bind(expression));
  return Named{std::move(value), ColumnName(expression, name_hints_, env_.eval())};
}

StatusOr<NamedList> Binder::BindNamed(const ast::Expression& expression) {
  const auto bind = [&]() -> StatusOr<NamedList> {
    if (expression.kind == Kind::kStar) return ExpandStar(expression);
    if (IsRegex(expression)) return ExpandRegex(expression.name);
    HEARTH_ASSIGN_OR_RETURN(Named value, BindOneNamed(expression));
    return NamedList{std::move(value)};
  };
  StatusOr<NamedList> values = bind();
  if (!values.ok()) return AtPosition(values.status(), expression.position);
  return values;
}

StatusOr<NamedList> Binder::BindAllNamed(const ast::Expressions& expressions) {
  NamedList all;
  for (const ast::ExpressionPtr& expression : expressions) {
    HEARTH_ASSIGN_OR_RETURN(NamedList values, BindNamed(*expression));
    std::ranges::move(values, std::back_inserter(all));
  }
  return all;
}

Status Binder::AddItem(const ast::Expression& expression) {
  NamedList values;
  if (const ast::Expression* call = GeneratorCall(expression)) {
    HEARTH_ASSIGN_OR_RETURN(Generator generator, BindGenerator(call->name, call->args));
    if (call != &expression) HEARTH_RETURN_IF_ERROR(NameColumns(expression.name, generator));
    block_.generators.push_back(std::move(generator.node));
    values = std::move(generator.columns);
  } else {
    HEARTH_ASSIGN_OR_RETURN(values, BindNamed(expression));
  }
  const std::vector<size_t> reads = TakeItemsRead();
  for (const Named& value : values) block_.Add(value, reads);
  return OkStatus();
}

StatusOr<ExprPtr> Binder::BindParameter(const ast::Expression& parameter) {
  const ast::Expression* value = nullptr;
  if (const ast::WithParameters* given = env_.parameters; given && parameter.name.empty()) {
    if (parameter.value.integer() < given->positional.size()) value = given->positional[parameter.value.int64()].get();
  } else if (given) {
    if (const auto found = given->named.find(parameter.name[0]); found != given->named.end())
      value = found->second.get();
  }
  if (!value) {
    return SqlError(kUnboundParameter, "The parameter {} was given no value.",
                    parameter.name.empty() ? absl::StrCat("? number ", parameter.value.int64() + 1)
                                           : absl::StrCat(":", parameter.name[0]));
  }
  name_hints_.texts[&parameter] = ColumnName(*value, {}, env_.eval());
  return BindAlone(*value, {.analysis = env_.analysis});
}

StatusOr<ExprPtr> Binder::BindExtract(const ast::Expression& extract) {
  HEARTH_ASSIGN_OR_RETURN(const Exprs args, BindAll(extract.args));
  const Type& type = args[0]->type;
  const bool by_name = args[1]->is_literal() && args[1]->type.Is(TypeId::kString) && !args[1]->value.is_null();
  const bool has_fields = type.Is(TypeId::kStruct) || (type.Is(TypeId::kArray) && type.element().Is(TypeId::kStruct));
  if (by_name && has_fields) name_hints_.field_accesses.insert(&extract);
  if (by_name) return AccessField(args[0], args[1]->value.text(), env_);
  if (type.Is(TypeId::kStruct)) return SqlError(kInvalidFieldName, "A struct's field is named by a string literal.");
  return BindSubscript(args[0], args[1], env_.eval());
}

StatusOr<ExprPtr> Binder::BindSubquery(const ast::Expression& expression) {
  if (!lambda_variables_.empty()) return SqlError(kSubqueryInLambda, "A lambda cannot contain a subquery.");
  Expr subquery{.kind = ExprKind::kSubquery, .type = TypeId::kBoolean, .nullable = false};
  HEARTH_ASSIGN_OR_RETURN(subquery.args, BindAll(expression.args));
  Environment inner = env_;
  inner.outer = this;
  inner.hints = nullptr;
  HEARTH_ASSIGN_OR_RETURN(const ScopePtr scope, Resolve(*expression.subquery, inner));
  subquery.subquery = scope->plan;
  if (expression.kind == Kind::kExists) {
    subquery.name = "exists";
  } else if (expression.kind == Kind::kInSubquery) {
    subquery.name = "in";
    HEARTH_RETURN_IF_ERROR(CoerceInSubquery(subquery, env_));
  } else if (scope->columns.size() == 1) {
    subquery.name = "scalar";
    subquery.type = scope->columns[0].type();
    subquery.nullable = true;
  } else {
    return SqlError(kScalarSubqueryWidth, "A scalar subquery must have one column, not {}.", scope->columns.size());
  }
  name_hints_.outer_names[&expression] = absl::StrJoin(std::exchange(read_by_subquery_, {}), ", ");
  if (block_.grouped) subquery.subquery = block_.MatchSubquery(subquery.subquery, clause_ == Clause::kGroupBy);
  return std::make_shared<const Expr>(std::move(subquery));
}

StatusOr<ExprPtr> BindAlone(const ast::Expression& expression, const Environment& env) {
  if (expression.kind == Kind::kLiteral) return MakeLiteral(expression.type, expression.value);
  Block block(ScopeOf(nullptr, {}));
  return Binder(env, block, Clause::kOther).Bind(expression);
}

StatusOr<ExprPtr> BindConstant(const ast::Expression& expression, std::string_view what, const Environment& env) {
  HEARTH_ASSIGN_OR_RETURN(const ExprPtr value, BindAlone(expression, env));
  if (IsConstant(*value)) return env.Fold(value);
  return AtPosition(SqlError(kNotConstant, "{} must be a constant.", what), expression.position);
}

StatusOr<ast::Name> BindIdentifier(const ast::Expression& expression, const Environment& env) {
  HEARTH_ASSIGN_OR_RETURN(const ExprPtr text, BindConstant(expression, "The argument of IDENTIFIER", env));
  if (!text->type.Is(TypeId::kString) || text->value.is_null()) {
    return SqlError(kIdentifierNotString, "The argument of IDENTIFIER must be a string, and not NULL.");
  }
  return ParseMultipartName(text->value.text());
}

}  // namespace hearth::analysis
