#pragma once

#include <functional>
#include <map>

#include "absl/time/time.h"
#include "common/base/error.h"
#include "common/column/column.h"
#include "common/expr/expr.h"

namespace hearth {

class Accumulator;
class FunctionRegistry;
enum class Switch : uint8_t;  // See switches.h.

// What a query's expressions may depend on. The same on the master and on all workers.
struct EvalContext {
  const FunctionRegistry* functions = nullptr;
  absl::TimeZone time_zone;
  bool ansi = true;
  int64_t now_micros = 0;  // When the query started.
  uint64_t switches = 0;   // A bit for each Switch that is on.

  bool Has(Switch which) const { return (switches >> static_cast<int>(which) & 1) != 0; }
};

// Where some rows stand in their dataset, whichever thread or worker gets them.
struct RowPosition {
  int32_t partition = 0;
  int64_t morsel = 0;  // Counts from 0 within the partition.
  int64_t row = 0;     // Of the first row, within the morsel.
};

struct KernelInput {
  // Any layout. A lambda arrives as a struct of its FreeColumns.
  std::span<const ColumnPtr> args;
  size_t rows = 0;
  RowPosition position;
};

// Computes one call. Each thread has its own, so it may keep state. The evaluator has already reduced constant and
// dictionary input to its distinct values where that pays. NULLs are the kernel's to handle.
using Kernel = std::function<StatusOr<ColumnPtr>(const KernelInput&)>;

struct FunctionDoc {
  std::string_view doc;
  std::string_view example;  // An expression, which also runs as a test.
  std::string_view gives;    // Its value, cast to a string.
};

enum class FunctionKind : uint8_t { kScalar, kAggregate, kWindow, kGenerator };

struct Function {
  FunctionKind kind = FunctionKind::kScalar;
  // Checks and coerces a user's arguments. The result may be a tree of other calls, as AVG is SUM over COUNT, and the
  // analyzer puts DISTINCT, FILTER and OVER on every kAggregate in it. Unset if users cannot call the function.
  std::function<StatusOr<ExprPtr>(Exprs args, const EvalContext&)> bind;
  // For higher-order functions: the types of the `count` parameters of the lambda that follows `earlier_args`.
  std::function<StatusOr<std::vector<Type>>(const Exprs& earlier_args, size_t count)> lambda_parameters;
  // Unset if `bind` never yields this name, or if the evaluator or an operator computes it.
  std::function<StatusOr<Kernel>(const Expr& call, const EvalContext&)> make_kernel;
  std::function<StatusOr<std::unique_ptr<Accumulator>>(const Expr& call, const EvalContext&)> make_accumulator;
  // The result is NULL whenever an argument is.
  bool propagates_nulls = false;
  FunctionDoc doc;
};

// Functions by lower-case name. Filled once, and then read by any thread.
class FunctionRegistry {
 public:
  void Add(std::string name, Function function, FunctionDoc doc = {});
  void AddAlias(std::string alias, std::string_view name);
  // Null if there is none.
  const Function* Find(std::string_view name) const;
  // Fails with UNRESOLVED_ROUTINE, and the nearest names, if users can call nothing by that name.
  StatusOr<ExprPtr> Bind(std::string_view name, Exprs args, const EvalContext& context) const;
  const std::map<std::string, Function, std::less<>>& all() const { return functions_; }

 private:
  std::map<std::string, Function, std::less<>> functions_;
};

}  // namespace hearth
