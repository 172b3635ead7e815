#include "master/analyzer/typed_names.h"

#include "common/functions/call.h"

namespace hearth::analysis {
namespace {

bool IsDateOrTime(const Type& type) { return type.Is(TypeId::kDate) || IsAnyTimestamp(type); }

ast::ExpressionPtr NamedSum(const ast::Expression& call, bool adds, const Exprs& args) {
  const size_t first = adds && (IsDateOrTime(args[1]->type) || args[1]->type.Is(TypeId::kString));
  const Type &start = args[first]->type, &amount = args[1 - first]->type;
  const ast::Expressions operands = {call.args[first], call.args[1 - first]};
  if (start.Is(TypeId::kDate) && amount.IsIntegral()) return ast::Call(adds ? "date_add" : "date_sub", operands);
  if (start.Is(TypeId::kDate) && amount == Type::Interval(IntervalUnit::kDay, IntervalUnit::kDay)) {
    const ast::ExpressionPtr days = ast::Call("extractansiintervaldays", {operands[1]});
    return ast::Call("date_add", {operands[0], adds ? days : ast::Call("negative", {days}, {.line = 1})});
  }
  const bool moves_time = IsInterval(amount) && (IsDateOrTime(start) || start.Is(TypeId::kString));
  return moves_time ? ast::Call(adds ? "time +" : "time -", operands) : nullptr;
}

}  // namespace

ast::ExpressionPtr NamedAfter(const ast::Expression& call, std::string_view function, const Exprs& args) {
  if (args.size() != 2 || call.args.size() != 2) return nullptr;
  if (function == "+" || function == "-") return NamedSum(call, function == "+", args);
  if ((function == "to_char" || function == "to_varchar") && IsDateOrTime(args[0]->type))
    return ast::Call("date_format", call.args);
  if ((function == "lpad" || function == "rpad") && args[0]->type.Is(TypeId::kBinary)) {
    const ast::ExpressionPtr zero = ast::Literal(TypeId::kBinary, Value::Text({"\0", 1}));
    return ast::Call(std::string(function), {call.args[0], call.args[1], zero});
  }
  return nullptr;
}

}  // namespace hearth::analysis
