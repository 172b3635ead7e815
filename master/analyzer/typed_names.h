#pragma once

#include "master/sql/ast.h"

namespace hearth::analysis {

// The call that Spark names `call` after, where that depends on the types of its bound `args`: date + 1 is named as
// date_add(date, 1). Null if it is named after itself.
ast::ExpressionPtr NamedAfter(const ast::Expression& call, std::string_view function, const Exprs& args);

}  // namespace hearth::analysis
