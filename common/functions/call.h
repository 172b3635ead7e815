#pragma once

#include <string_view>

#include "common/expr/function.h"

namespace hearth {

// What an argument may be. Where Spark would, it is converted to that.
enum class Param : uint8_t {
  kAny,
  kBoolean,
  kInt,
  kLong,
  kDouble,
  kString,
  kBinary,
  kDate,
  kTimestamp,
  kTimestampNtz,
  kAnyTimestamp,  // With or without a time zone.
  kText,          // STRING or BINARY.
  kIntegral,
  kNumeric,
  kNumericOrInterval,
  kOrderable,
  kArray,
  kOrderableArray,
  kStringArray,
  kMap,
};

inline constexpr ErrorClass kWrongArgumentCount{"WRONG_NUM_ARGS.WITHOUT_SUGGESTION", "42605", ErrorKind::kAnalysis};
inline constexpr ErrorClass kUnexpectedInputType{"DATATYPE_MISMATCH.UNEXPECTED_INPUT_TYPE", "42K09",
                                                 ErrorKind::kAnalysis};
inline constexpr ErrorClass kDifferentTypes{"DATATYPE_MISMATCH.DATA_DIFF_TYPES", "42K09", ErrorKind::kAnalysis};
inline constexpr ErrorClass kValueOutOfRange{"DATATYPE_MISMATCH.VALUE_OUT_OF_RANGE", "42K09", ErrorKind::kAnalysis};
inline constexpr ErrorClass kInvalidParameter{"INVALID_PARAMETER_VALUE", "22023", ErrorKind::kRuntime};

// The type that an argument is converted to if it is not acceptable as it is.
Type DefaultType(Param param);
bool IsAnsiInterval(const Type& type);
bool IsInterval(const Type& type);
bool IsAnyTimestamp(const Type& type);
// Whether it has one value throughout a query.
bool IsFoldable(const Expr& expr);
// The name of the column or struct field that it reads, if that is all it does.
std::optional<std::string> NameOf(const Expr& expr);
ExprPtr MakeNull(const Type& type);
// CASE WHEN condition THEN then ELSE otherwise END, for results of one type.
ExprPtr MakeIf(ExprPtr condition, ExprPtr then, ExprPtr otherwise);

// A user's call while it is being checked and bound.
class Call {
 public:
  Call(std::string_view name, Exprs args, const EvalContext& context, EvalMode mode, bool may_give_null);
  ~Call();

  std::string_view name() const { return name_; }
  const EvalContext& context() const { return context_; }
  bool ansi() const { return context_.ansi; }
  // kTry for a try_ function; otherwise what the ANSI setting says.
  EvalMode session_mode() const;
  size_t count() const { return args.size(); }
  const Type& type(size_t arg) const { return args[arg]->type; }
  bool Is(size_t arg, TypeId id) const { return type(arg).Is(id); }
  bool AnyNullable() const;

  Status CheckCount(size_t least, size_t most) const;
  Status Coerce(size_t arg, Param param);
  // Converts without asking whether Spark would.
  void Convert(size_t arg, const Type& type);
  // Converts every `step`th argument from `first` to their common type.
  StatusOr<Type> Unify(size_t first = 0, size_t step = 1);
  // The value of an argument that must be foldable, which becomes a literal.
  StatusOr<Value> Constant(size_t arg);
  // `expected` completes "must be ...".
  Status Mismatch(size_t arg, std::string_view expected) const;

  // This call on `args`, under its own name or another. It is nullable if the definition or an argument says so.
  ExprPtr Make(const Type& type) const { return MakeAs(name_, type); }
  ExprPtr MakeAs(std::string_view name, const Type& type) const;
  ExprPtr MakeAs(std::string_view name, const Type& type, bool nullable, EvalMode mode) const;
  ExprPtr MakeNeverNull(const Type& type) const { return MakeAs(name_, type, false, mode_); }
  ExprPtr MakeAggregate(const Type& type, bool nullable = true) const;
  // An aggregate of the first argument's type. Argument `flag`, if it is given, stands for IGNORE NULLS.
  StatusOr<ExprPtr> MakeSkippingNulls(size_t flag);
  // For a binder whose result uses the first argument several times. If that is random, or so large that nested
  // copies would pile up, the result computes it only once.
  StatusOr<ExprPtr> SharingFirst(StatusOr<ExprPtr> (*bind)(Call&));
  // Binds a call of another function, in the same context.
  StatusOr<ExprPtr> Bind(std::string_view name, std::initializer_list<ExprPtr> others) const;

  Exprs args;

 private:
  std::string_view name_;
  const EvalContext& context_;
  EvalMode mode_;
  bool may_give_null_;
};

}  // namespace hearth
