#include "common/functions/builtins.h"

#include <algorithm>

#include "common/expr/accumulator.h"
#include "common/functions/definition.h"
#include "common/functions/families.h"

namespace hearth {
namespace {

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
    if (call.args[i]->kind == ExprKind::kLambda && !definition.lambda_typer)
      return call.Mismatch(i, "a value, not a lambda");
    HEARTH_RETURN_IF_ERROR(call.Coerce(i, definition.params[std::min(i, declared - 1)]));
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
  if (definition.accumulator_maker) function.make_accumulator = definition.accumulator_maker;
  if (definition.lambda_typer) function.lambda_parameters = definition.lambda_typer;
  function.propagates_nulls = function.make_kernel && !definition.sees_nulls && !definition.lambda_typer;
  return function;
}

void AddBuiltin(const Builtin& builtin, FunctionRegistry& registry) {
  std::string_view names = builtin.names;
  const std::string_view name = names.substr(0, names.find(' '));
  registry.Add(std::string(name), ToFunction(name, builtin.definition), builtin.doc);
  for (size_t space = 0; (space = names.find(' ')) != std::string_view::npos;) {
    names.remove_prefix(space + 1);
    registry.AddAlias(std::string(names.substr(0, names.find(' '))), name);
  }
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
                                     DatePartFunctions(),
                                     DateArithmeticFunctions(),
                                     DateConversionFunctions(),
                                     IntervalFunctions(),
                                     ArrayFunctions(),
                                     ArraySetFunctions(),
                                     MapFunctions(),
                                     StructFunctions(),
                                     LambdaFunctions(),
                                     MiscellaneousFunctions(),
                                     BasicAggregates(),
                                     StatisticalAggregates(),
                                     CollectingAggregates(),
                                     PercentileAggregates(),
                                     WindowFunctions()};
  return kFamilies;
}

const FunctionRegistry& Builtins() {
  static const FunctionRegistry* const kRegistry = [] {
    auto* registry = new FunctionRegistry;
    for (const Family& family : Families()) {
      for (const Builtin& builtin : family.functions) AddBuiltin(builtin, *registry);
    }
    return registry;
  }();
  return *kRegistry;
}

}  // namespace hearth
