#include "master/analyzer/char_columns.h"

#include <algorithm>

#include "common/expr/switches.h"
#include "master/analyzer/environment.h"

namespace hearth::analysis {

void CharColumns::Inherit(const Attribute& column, ColumnId from) {
  if (const auto found = lengths_.find(from); found != lengths_.end()) lengths_.emplace(column.id, int{found->second});
}

void CharColumns::Note(const PlanPtr& plan) {
  if (!seen_.insert(plan).second) return;
  for (const PlanPtr& input : plan->inputs) Note(input);
  if (const Scan* scan = plan->As<Scan>()) {
    for (size_t i = 0; i < scan->fields.size(); ++i) {
      const Type& type = scan->source->schema()[scan->fields[i]].type;
      if (type.is_char()) lengths_[scan->output[i].id] = type.length();
    }
  } else if (const Project* project = plan->As<Project>()) {
    for (const NamedExpr& column : project->columns) Inherit(column.attribute, column.expr->column);
  } else if (plan->As<Shared>() || plan->As<Union>()) {
    for (size_t i = 0; i < plan->output.size(); ++i) {
      const auto length_in = [&](const PlanPtr& input) {
        const auto found = lengths_.find(input->output[i].id);
        return found == lengths_.end() ? -1 : found->second;
      };
      const auto differs = [&](const PlanPtr& input) { return length_in(input) != length_in(plan->input()); };
      if (std::ranges::none_of(plan->inputs, differs)) Inherit(plan->output[i], plan->input()->output[i].id);
    }
  }
}

Status CharColumns::PadComparison(std::string_view function, Exprs& args, const Environment& env) const {
  constexpr std::string_view kComparisons[] = {"=", "==", "!=", "<=>", "<", "<=", ">", ">=", "in", "between"};
  const auto is_char = [&](const ExprPtr& arg) { return lengths_.contains(arg->column); };
  if (empty() || env.eval().Has(Switch::kCharsAreStrings) || !std::ranges::contains(kComparisons, function) ||
      std::ranges::none_of(args, is_char))
    return OkStatus();
  std::vector<int> lengths;
  for (const ExprPtr& arg : args) {
    if (is_char(arg)) {
      lengths.push_back(lengths_.at(arg->column));
    } else if (IsConstant(*arg) && (arg->type.Is(TypeId::kString) || arg->type.Is(TypeId::kVoid))) {
      HEARTH_ASSIGN_OR_RETURN(const ExprPtr length, env.Fold(env.Call("length", {arg})));
      lengths.push_back(static_cast<int>(length->value.int64()));
    } else {
      return OkStatus();
    }
  }
  const int longest = std::ranges::max(lengths);
  for (size_t i = 0; i < args.size(); ++i) {
    if (lengths[i] == longest) continue;
    HEARTH_ASSIGN_OR_RETURN(args[i], env.Call("rpad", {args[i], MakeInt(longest)}));
  }
  return OkStatus();
}

}  // namespace hearth::analysis
