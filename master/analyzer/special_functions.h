#pragma once

#include "master/analyzer/environment.h"

namespace hearth::analysis {

// The registry binds most calls. These add the ones that need the session, the parser or syntax of their own.
// Names are in lower case.

StatusOr<ExprPtr> BindScalarFunction(std::string_view name, Exprs args, const Environment& env);

bool TakesWithinGroup(std::string_view name);
// `order` is from WITHIN GROUP. The result may be a tree with several kAggregates.
StatusOr<ExprPtr> BindAggregateFunction(std::string_view name, Exprs args, const std::vector<SortKey>& order,
                                        bool distinct, const Environment& env);

// The arguments by position, or nothing if none is passed by name.
StatusOr<std::optional<ast::Expressions>> PlaceNamedArguments(std::string_view name, const ast::Expressions& args);

}  // namespace hearth::analysis
