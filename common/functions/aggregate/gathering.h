#pragma once

#include "common/expr/accumulator.h"
#include "common/expr/function.h"

namespace hearth {

// COLLECT_LIST and LISTAGG.
StatusOr<std::unique_ptr<Accumulator>> GatherAll(const Expr& call, const EvalContext& context);
// COLLECT_SET, whose values ascend, and MODE.
StatusOr<std::unique_ptr<Accumulator>> GatherDistinct(const Expr& call, const EvalContext& context);

}  // namespace hearth
