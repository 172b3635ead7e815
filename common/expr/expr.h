#pragma once

#include <functional>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "common/types/type.h"
#include "common/types/value.h"

namespace hearth {

// Names a column throughout a query, on the master and on the workers.
using ColumnId = int64_t;
// Unique in this process. Thread-safe.
ColumnId NewColumnId();

struct Attribute {
  ColumnId id = 0;
  std::string name;
  Type type;
  bool nullable = true;
};
using Attributes = std::vector<Attribute>;

enum class ExprKind : uint8_t {
  kColumn,
  kLiteral,
  kCall,       // The scalar function `name`. A cast is the call "cast", to the expression's type.
  kLambda,     // args[0] in terms of `parameters`. Only as an argument of a call.
  kAggregate,  // Only in the Aggregate and Window nodes of a plan. Includes "rank", "lag" and their kin.
  kSubquery,   // Only until the optimizer has run. `name` is "scalar", "exists" or "in", which tests `args`.
};

// What overflow or bad input does: fail, act as Spark 3 does, or give NULL.
enum class EvalMode : uint8_t { kAnsi, kLegacy, kTry };

struct Expr;
struct Plan;
using ExprPtr = std::shared_ptr<const Expr>;
using Exprs = std::vector<ExprPtr>;

// A resolved and typed expression. Immutable.
struct Expr {
  ExprKind kind = ExprKind::kLiteral;
  Type type;
  bool nullable = true;
  bool deterministic = true;  // Of this node alone.
  EvalMode mode = EvalMode::kAnsi;
  std::string name;  // Of the function. A column's is only for display.
  Exprs args;
  ColumnId column = 0;
  Value value;
  Attributes parameters;
  bool distinct = false;  // Aggregates only, like the next two.
  bool ignore_nulls = false;
  ExprPtr filter;
  std::shared_ptr<const Plan> subquery;  // It refers to the outer query by columns that it does not produce.

  bool IsCall(std::string_view function) const { return kind == ExprKind::kCall && name == function; }
  bool is_column() const { return kind == ExprKind::kColumn; }
  bool is_literal() const { return kind == ExprKind::kLiteral; }
};

// The evaluator and the optimizer know these calls by name. Operands of one call have one type, unless noted.
//   "and", "or"                        Two or more operands. Later ones cannot fail on rows already decided.
//   "not", "isnull", "isnotnull"
//   "=", "<>", "<", "<=", ">", ">=", "<=>"
//   "in"                               The value, then the list.
//   "case"                             Condition, result, ..., and always an ELSE last.
//   "coalesce"
//   "add", "subtract", "multiply"      Two reals, or two exact numbers of any precision and scale.
//   "divide"
//   "like"                             Text and a pattern whose escape character is a backslash.
//   "spark_partition_id", "monotonically_increasing_id"
// And these aggregates: "count" (of rows with no NULL argument), "sum", "min", "max" and "first".

ExprPtr MakeColumnRef(const Attribute& attribute);
ExprPtr MakeLiteral(Type type, Value value);
ExprPtr MakeBoolean(bool value);
ExprPtr MakeInt(int32_t value);
ExprPtr MakeLong(int64_t value);
ExprPtr MakeString(std::string_view value);
// These check and coerce nothing; users' calls go through FunctionRegistry::Bind.
ExprPtr MakeCall(std::string name, Type type, Exprs args, bool nullable, EvalMode mode = EvalMode::kAnsi);
// A boolean call from the list above, with its nullability worked out.
ExprPtr MakePredicate(std::string name, Exprs args);
// `input` itself if it has that type.
ExprPtr MakeCast(ExprPtr input, Type type, EvalMode mode = EvalMode::kAnsi);
ExprPtr MakeAggregateCall(std::string name, Type type, Exprs args, bool nullable, EvalMode mode = EvalMode::kAnsi);
ExprPtr MakeLambda(Attributes parameters, ExprPtr body);
// TRUE for no terms, the term itself for one.
ExprPtr MakeAnd(Exprs terms);
// The terms of nested ANDs. None for a null pointer or TRUE.
Exprs Conjuncts(const ExprPtr& condition);

// These walk `args` and `filter`, and never into a subquery's plan.

// Rebuilds bottom-up. Where `rewrite` returns its argument throughout, so does this.
ExprPtr Transform(const ExprPtr& expr, const std::function<ExprPtr(const ExprPtr&)>& rewrite);
bool AnyNode(const Expr& expr, const std::function<bool(const Expr&)>& test);
bool IsDeterministic(const Expr& expr);
// The columns that it reads, each once, in order of appearance. A lambda's parameters are not among them.
Attributes FreeColumns(const Expr& expr);
// Whether both are written alike. Subqueries must be the same object.
bool SameExpr(const Expr& a, const Expr& b);
// Equal for expressions that SameExpr accepts.
size_t HashExpr(const Expr& expr);

}  // namespace hearth
