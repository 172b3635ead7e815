#pragma once

#include "master/analyzer/environment.h"

namespace hearth::analysis {

// If `select` calls session_window(), gives `input` a column of that name, and returns a SELECT that reads it instead.
StatusOr<std::optional<ast::Select>> ComputeSessionWindows(const ast::Select& select, ScopePtr& input,
                                                           const Environment& env);

}  // namespace hearth::analysis
