#pragma once

#include "common/base/shared_errors.h"
#include "common/functions/call.h"

namespace hearth {

// What the binders of operators share.

// Converts the operands of a binary operator that are NULL or strings as the other operand requires.
void PromoteOperands(Call& call);
Status OperandMismatch(const Call& call);

// Converts the arguments to one type in which they can be compared.
Status CoerceForComparison(Call& call);

// Whether an operand is a date, a timestamp or an interval, so that one of the next three applies.
bool HasTemporalOperand(const Call& call);
StatusOr<ExprPtr> BindTemporalAdd(Call& call);
StatusOr<ExprPtr> BindTemporalSubtract(Call& call);
// An interval times, or divided by, a number.
StatusOr<ExprPtr> BindIntervalScaling(Call& call, bool divide);

}  // namespace hearth
