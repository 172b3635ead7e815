#pragma once

#include "master/analyzer/environment.h"

namespace hearth::analysis {

// A function that turns one row into many.
struct Generator {
  Generate node;
  NamedList columns;  // In terms of what `node` adds.
};

// `function` is in lower case.
bool IsGenerator(std::string_view function);
StatusOr<Generator> MakeGenerator(std::string_view function, const Exprs& args, bool outer, const Environment& env);
// `names` are none, or one for each column.
Status NameColumns(const std::vector<std::string>& names, Generator& generator);

// Repeats each row `count` times.
StatusOr<PlanPtr> RepeatRows(const PlanPtr& plan, const ExprPtr& count, const Environment& env);

// window(time, duration[, slide[, start]]): its one column has each window that holds the time.
StatusOr<Generator> MakeTimeWindows(const Exprs& args, const Environment& env);

}  // namespace hearth::analysis
