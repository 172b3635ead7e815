#include "master/analyzer/special_functions.h"

#include <algorithm>

#include "absl/strings/match.h"
#include "common/functions/access.h"
#include "common/settings/spark_keys.h"
#include "master/analyzer/errors.h"
#include "master/analyzer/fields.h"
#include "master/analyzer/windows.h"
#include "master/sql/parser.h"

namespace hearth::analysis {
namespace {

constexpr ErrorClass kSchemaNotString = AnalysisError("INVALID_SCHEMA.NON_STRING_LITERAL", "42K07");
constexpr ErrorClass kOrderMissing = AnalysisError("INVALID_WITHIN_GROUP_EXPRESSION.WITHIN_GROUP_MISSING", "42K0K");
constexpr ErrorClass kOrderCount = AnalysisError("INVALID_WITHIN_GROUP_EXPRESSION.WRONG_NUM_ORDERINGS", "42K0K");
constexpr ErrorClass kOrderWithDistinct =
    AnalysisError("INVALID_WITHIN_GROUP_EXPRESSION.DISTINCT_UNSUPPORTED", "42K0K");
constexpr ErrorClass kOrderNotOfDistinct =
    AnalysisError("INVALID_WITHIN_GROUP_EXPRESSION.MISMATCH_WITH_DISTINCT_INPUT", "42K0K");
constexpr ErrorClass kUnknownParameter = AnalysisError("UNRECOGNIZED_PARAMETER_NAME", "4274K");
constexpr ErrorClass kPositionalAfterNamed = AnalysisError("UNEXPECTED_POSITIONAL_ARGUMENT", "4274K");
constexpr ErrorClass kParameterTwice = AnalysisError("DUPLICATE_ROUTINE_PARAMETER_ASSIGNMENT", "4274K");
constexpr ErrorClass kParameterMissing = AnalysisError("REQUIRED_PARAMETER_NOT_FOUND", "4274K");

std::optional<std::string> SessionValue(std::string_view name, const AnalysisContext& context) {
  if (name == "current_database" || name == "current_schema") return context.catalog.current_database();
  if (name == "current_user" || name == "session_user" || name == "user") return context.user;
  if (name == "current_catalog") return "spark_catalog";
  return std::nullopt;
}

// The registry takes a schema as a NULL of that type.
StatusOr<ExprPtr> ParseSchemaArgument(const ExprPtr& arg, const Environment& env) {
  if (arg->is_literal() && arg->type.IsNested() && arg->value.is_null()) return arg;
  HEARTH_ASSIGN_OR_RETURN(const ExprPtr text, IsConstant(*arg) ? env.Fold(arg) : arg);
  if (!text->is_literal() || !text->type.Is(TypeId::kString) || text->value.is_null()) {
    return SqlError(kSchemaNotString, "A schema must be a constant string, such as 'a INT, b STRING'.");
  }
  HEARTH_ASSIGN_OR_RETURN(Type type, ParseSchemaOrDataType(text->value.text()));
  return MakeLiteral(std::move(type), {});
}

// The last instant of a time window.
StatusOr<ExprPtr> BindWindowTime(const Exprs& args, const Environment& env) {
  if (args.size() != 1) return SqlError(kWrongArgumentCount, "`window_time` takes 1 argument.");
  return env.Call("-", {AccessField(args[0], "end", env), MakeLiteral(TypeId::kDayTimeInterval, Value::Integer(1))});
}

// Collects the values with their keys, sorts them and joins them.
StatusOr<ExprPtr> BindOrderedList(std::string_view name, const Exprs& args, const std::vector<SortKey>& order,
                                  bool distinct, const Environment& env) {
  HEARTH_ASSIGN_OR_RETURN(const ExprPtr unordered, env.CallWith(name, args));
  if (distinct && (order.size() > 1 || !SameExpr(*order[0].expr, *args[0]))) {
    return SqlError(kOrderNotOfDistinct, "With DISTINCT, `{}` can be ordered only by its own argument.", name);
  }
  NamedList fields;
  for (const SortKey& key : order) {
    HEARTH_RETURN_IF_ERROR(CheckOrderable(*key.expr));
    fields.push_back({key.expr, "key"});
  }
  HEARTH_ASSIGN_OR_RETURN(ExprPtr text, env.Cast(args[0], TypeId::kString));
  fields.push_back({text, "value"});
  const ExprPtr row = StructOf(fields);
  HEARTH_ASSIGN_OR_RETURN(const ExprPtr collected, env.Call("collect_list", {row}));
  Expr present = *collected;
  present.filter = MakePredicate("isnotnull", {std::move(text)});
  const ExprPtr rows = std::make_shared<const Expr>(std::move(present));
  HEARTH_ASSIGN_OR_RETURN(const ExprPtr sorted, env.Call("array_sort", {rows, Comparator(row->type, order)}));
  const StatusOr<ExprPtr> separator =
      env.Call("coalesce", {env.Cast(args.size() > 1 ? args[1] : MakeString(""), TypeId::kString), MakeString("")});
  const StatusOr<ExprPtr> joined = env.Call("array_join", {MakeFieldAccess(sorted, order.size()), separator});
  const StatusOr<ExprPtr> any = env.Call(">", {env.Call("size", {rows}), MakeInt(0)});
  return env.Cast(env.Call("when", {any, joined}), unordered->type);
}

struct Parameter {
  std::string_view name;
  ast::ExpressionPtr fallback;  // Null if it is required.
};

std::vector<Parameter> NamedParametersOf(std::string_view function) {
  if (function.starts_with("explode") || function.starts_with("posexplode")) return {{"collection"}};
  if (function.starts_with("inline")) return {{"input"}};
  if (function != "mask") return {};
  return {{"str"},
          {"upperChar", ast::StringLiteral("X")},
          {"lowerChar", ast::StringLiteral("x")},
          {"digitChar", ast::StringLiteral("n")},
          {"otherChar", ast::Literal(TypeId::kString, {})}};
}

}  // namespace

StatusOr<ExprPtr> BindScalarFunction(std::string_view name, Exprs args, const Environment& env) {
  if (const std::optional<std::string> value = SessionValue(name, env.context())) {
    if (args.empty()) return MakeString(*value);
    return SqlError(kWrongArgumentCount, "`{}` takes no arguments.", name);
  }
  if (name == "with_metadata" && args.size() == 2)
    return MakeCall("with_metadata", args[0]->type, args, args[0]->nullable);
  if (name == "to_csv" && !args.empty())
    args[0] = MakeCast(args[0], PrintedType(args[0]->type, env.context().settings));
  if (name == "window_time") return BindWindowTime(args, env);
  if ((name == "from_json" || name == "from_csv" || name == "from_xml") && args.size() > 1) {
    HEARTH_ASSIGN_OR_RETURN(args[1], ParseSchemaArgument(args[1], env));
  }
  if (name == "session_window") {
    return SqlError(kUnsupportedFeature, "`session_window` must be a key of a plain GROUP BY, or a whole column.");
  }
  return env.CallWith(name, std::move(args));
}

bool TakesWithinGroup(std::string_view name) {
  return name == "percentile_cont" || name == "percentile_disc" || name == "mode" || name == "listagg" ||
         name == "string_agg";
}

StatusOr<ExprPtr> BindAggregateFunction(std::string_view name, Exprs args, const std::vector<SortKey>& order,
                                        bool distinct, const Environment& env) {
  if (name == "count" && args.empty())
    return SqlError(kWrongArgumentCount, "`count` needs an argument, as in count(*).");
  const bool is_percentile = name == "percentile_cont" || name == "percentile_disc";
  if (distinct && (is_percentile || name == "mode"))
    return SqlError(kOrderWithDistinct, "`{}` cannot have DISTINCT.", name);
  if (order.empty()) {
    if (!is_percentile && !(name == "mode" && args.empty())) return env.CallWith(name, std::move(args));
    return SqlError(kOrderMissing, "`{}` needs WITHIN GROUP (ORDER BY ...).", name);
  }
  if (!is_percentile && name != "mode") return BindOrderedList(name, args, order, distinct, env);
  if (order.size() > 1 || (!is_percentile && !args.empty())) {
    return SqlError(kOrderCount, "`{}` takes its one value from WITHIN GROUP (ORDER BY value).", name);
  }
  if (!is_percentile) return env.Call(name, {order[0].expr, MakeBoolean(true), MakeBoolean(order[0].descending)});
  if (args.size() != 1) return SqlError(kWrongArgumentCount, "`{}` takes 1 argument, a fraction.", name);
  return env.Call(name, {order[0].expr, args[0], MakeBoolean(order[0].descending)});
}

StatusOr<std::optional<ast::Expressions>> PlaceNamedArguments(std::string_view name, const ast::Expressions& args) {
  const auto is_named = [](const ast::ExpressionPtr& arg) { return arg->kind == ast::ExpressionKind::kNamedArgument; };
  const auto first_named = std::ranges::find_if(args, is_named);
  if (first_named == args.end()) return std::nullopt;
  const std::vector<Parameter> parameters = NamedParametersOf(name);
  if (parameters.empty()) return std::nullopt;
  ast::Expressions placed(args.begin(), first_named);
  placed.resize(std::max(placed.size(), parameters.size()));
  for (const ast::ExpressionPtr& arg : std::span(first_named, args.end())) {
    if (!is_named(arg)) return SqlError(kPositionalAfterNamed, "Arguments by position must come before named ones.");
    const auto parameter = std::ranges::find(parameters, arg->name[0], &Parameter::name);
    if (parameter == parameters.end())
      return SqlError(kUnknownParameter, "`{}` has no parameter `{}`.", name, arg->name[0]);
    if (std::exchange(placed[parameter - parameters.begin()], arg->args[0])) {
      return SqlError(kParameterTwice, "The parameter `{}` is given twice.", parameter->name);
    }
  }
  for (size_t i = 0; i < parameters.size(); ++i) {
    if (!placed[i]) placed[i] = parameters[i].fallback;
    if (!placed[i]) return SqlError(kParameterMissing, "`{}` needs the parameter `{}`.", name, parameters[i].name);
  }
  return placed;
}

}  // namespace hearth::analysis
