#pragma once

#include <string>
#include <vector>

#include "common/expr/function.h"

namespace hearth {

// Taking nested values apart and putting them together.

// Field `ordinal` of a struct: the call "get_field", whose second argument is the ordinal as an INT literal.
// Of an array of structs, it gives the array of that field.
ExprPtr MakeFieldAccess(ExprPtr input, size_t ordinal);
// array[index], counted from 0, or map[key].
StatusOr<ExprPtr> BindSubscript(ExprPtr input, ExprPtr key, const EvalContext& context);
// The call "make_struct", with a name for each field. It is never NULL.
ExprPtr MakeStructCall(const std::vector<std::string>& names, Exprs fields);

}  // namespace hearth
