#include "common/functions/builtins.h"

#include <algorithm>

#include "absl/strings/str_split.h"
#include "common/expr/accumulator.h"
#include "common/functions/definition.h"
#include "common/functions/families.h"

namespace hearth {

namespace {

// Spark has these, so a user should not be told that they are misspelt.
constexpr std::string_view kUnsupported =
    "approx_top_k_accumulate approx_top_k_combine approx_top_k_estimate collate collation current_time from_avro "
    "from_protobuf is_variant_null java_method make_time parse_json reflect schema_of_avro schema_of_variant "
    "schema_of_variant_agg sentences st_asbinary st_geogfromwkb st_geomfromwkb st_setsrid st_srid time_diff time_trunc "
    "to_avro to_protobuf to_time to_variant_object try_parse_json try_reflect try_to_time try_variant_get time "
    "variant_explode variant_explode_outer unwrap_udt "
    "variant_get kll_sketch_to_string_bigint kll_sketch_to_string_double kll_sketch_to_string_float";

StatusOr<ExprPtr> BindDefinition(std::string_view name, const Definition& definition, Exprs args,
                                 const EvalContext& context) {
  using enum Definition::Forgives;
  const EvalMode mode = definition.forgives == kAlways                         ? EvalMode::kTry
                        : definition.forgives == kWithoutAnsi && !context.ansi ? EvalMode::kLegacy
                                                                               : EvalMode::kAnsi;
  Call call(name, std::move(args), context, mode, definition.may_give_null);
  const size_t declared = definition.param_count;
  HEARTH_RETURN_IF_ERROR(
      call.CheckCount(declared - definition.optional_count, definition.variadic ? SIZE_MAX : declared));
  for (size_t i = 0; i < call.count(); ++i) {
    const Param param = definition.params[std::min(i, declared - 1)];
    if (call.args[i]->kind == ExprKind::kLambda && (!definition.lambda_typer || param != Param::kAny)) {
      return SqlError(kUnexpectedInputType, "Argument {} of `{}` cannot be a lambda.", i + 1, name);
    }
    HEARTH_RETURN_IF_ERROR(call.Coerce(i, param));
  }
  if (definition.binder) return definition.binder(call);
  const Type type = definition.result == Param::kAny ? call.type(0) : DefaultType(definition.result);
  return definition.kind == FunctionKind::kScalar ? call.Make(type) : call.MakeAggregate(type);
}

Function ToFunction(std::string_view name, const Definition& definition) {
  Function function{.kind = definition.kind};
  if (!definition.internal) {
    function.bind = [name, &definition](Exprs args, const EvalContext& context) {
      return BindDefinition(name, definition, std::move(args), context);
    };
  }
  if (definition.kernel_maker) {
    function.make_kernel = definition.kernel_maker;
  } else if (definition.loop) {
    function.make_kernel = [&definition](const Expr& call, const EvalContext& context) -> StatusOr<Kernel> {
      return MakeRowKernel(definition.loop, call, context, definition.sees_nulls);
    };
  }
  if (definition.shortcut) {
    function.make_kernel = [&definition, make = std::move(function.make_kernel)](
                               const Expr& call, const EvalContext& context) -> StatusOr<Kernel> {
      HEARTH_ASSIGN_OR_RETURN(Kernel otherwise, make(call, context));
      return WithShortcut(definition.shortcut, std::move(otherwise), call, context);
    };
  }
  if (definition.accumulator_maker) function.make_accumulator = definition.accumulator_maker;
  if (definition.lambda_typer) function.lambda_parameters = definition.lambda_typer;
  function.propagates_nulls = function.make_kernel && !definition.sees_nulls && !definition.lambda_typer;
  return function;
}

void AddBuiltin(const Builtin& builtin, FunctionRegistry& registry) {
  const std::string_view name = builtin.names.substr(0, builtin.names.find(' '));
  registry.Add(std::string(name), ToFunction(name, builtin.definition), builtin.doc);
  for (const std::string_view alias : absl::StrSplit(builtin.names.substr(name.size()), ' ', absl::SkipEmpty())) {
    registry.AddAlias(std::string(alias), name);
  }
}

void AddUnsupported(std::string_view name, FunctionRegistry& registry) {
  registry.Add(std::string(name), {.bind = [name](Exprs, const EvalContext&) -> StatusOr<ExprPtr> {
                 return SqlError(kUnsupportedFeature, "Spark's function `{}` is not supported yet.", name);
               }});
}

}  // namespace

std::span<const Family> Families() {
  static const Family kFamilies[] = {ArithmeticOperators(),
                                     Predicates(),
                                     Conditionals(),
                                     Casts(),
                                     MathFunctions(),
                                     RoundingFunctions(),
                                     BitFunctions(),
                                     StringFunctions(),
                                     SubstringFunctions(),
                                     SearchFunctions(),
                                     RegexFunctions(),
                                     FormattingFunctions(),
                                     EncodingFunctions(),
                                     DatePartFunctions(),
                                     DateArithmeticFunctions(),
                                     DateConversionFunctions(),
                                     IntervalFunctions(),
                                     ArrayFunctions(),
                                     ArraySetFunctions(),
                                     MapFunctions(),
                                     StructFunctions(),
                                     LambdaFunctions(),
                                     JsonPathFunctions(),
                                     JsonFunctions(),
                                     CsvFunctions(),
                                     XmlFunctions(),
                                     XPathFunctions(),
                                     HashFunctions(),
                                     UrlFunctions(),
                                     EncryptionFunctions(),
                                     RandomFunctions(),
                                     MiscellaneousFunctions(),
                                     BasicAggregates(),
                                     StatisticalAggregates(),
                                     CollectingAggregates(),
                                     PercentileAggregates(),
                                     ApproximateAggregates(),
                                     BitmapAggregates(),
                                     HllAggregates(),
                                     ThetaAggregates(),
                                     KllAggregates(),
                                     WindowFunctions()};
  return kFamilies;
}

const FunctionRegistry& Builtins() {
  static const FunctionRegistry* const kRegistry = [] {
    auto* registry = new FunctionRegistry;
    for (const Family& family : Families()) {
      for (const Builtin& builtin : family.functions) AddBuiltin(builtin, *registry);
    }
    for (const std::string_view name : absl::StrSplit(kUnsupported, ' ')) AddUnsupported(name, *registry);
    return registry;
  }();
  return *kRegistry;
}

}  // namespace hearth
