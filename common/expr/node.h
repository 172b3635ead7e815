#pragma once

#include <deque>
#include <optional>

#include "common/column/integer_set.h"
#include "common/expr/function.h"
#include "common/expr/narrow_arithmetic.h"

namespace hearth::eval {

// What a node gave for the entries of the dictionary that it met last.
struct DictionaryMemo {
  ColumnPtr base;
  size_t rows_seen = 0;
  bool failed = false;  // Some entry, which no row need use, is an error.
  ColumnPtr results;
  std::optional<IntegerBitmap> true_codes;  // For booleans without NULLs.
};

// One step of the evaluator's program. Equal subexpressions are one node.
struct Node {
  enum class Op : uint8_t { kInput, kLiteral, kCall, kAnd, kOr, kCase, kCoalesce };
  static constexpr int kNoInput = -1, kManyInputs = -2;

  Op op = Op::kCall;
  Type type;
  std::vector<Node*> args;
  int input = kNoInput;  // The one column of the batch that it depends on.
  bool deterministic = true;
  // Costs so little for each row that computing rows nobody needs beats picking out the others.
  bool cheap = true;
  bool blends = false;  // A CASE or COALESCE of numbers, whose branches are few and cheap.
  ColumnPtr literal;
  NarrowKernel narrow;
  Kernel kernel;
  DictionaryMemo memo;
  std::optional<bool> null_for_null;  // Whether a NULL in `input` gives NULL, once known.
};

struct Program {
  std::deque<Node> nodes;
  std::vector<Node*> results;
};

Status Compile(const Exprs& exprs, std::span<const ColumnId> input, const EvalContext& context, Program& program);

}  // namespace hearth::eval
