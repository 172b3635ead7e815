#pragma once

#include <array>
#include <utility>

#include "common/functions/call.h"
#include "common/functions/row.h"

namespace hearth {

// Describes a function as constant data, so that a family's table costs no code:
//
//   {"factorial", Vectorize<Factorial>(), {"The product of 1 to n.", "factorial(5)", "120"}},
//   {"slice", Takes(kArray, kInt, kInt).ByRow<Slice>(), {...}},

using Binder = StatusOr<ExprPtr> (*)(Call& call);
using KernelMaker = StatusOr<Kernel> (*)(const Expr& call, const EvalContext& context);
using AccumulatorMaker = StatusOr<std::unique_ptr<Accumulator>> (*)(const Expr& call, const EvalContext& context);
using LambdaTyper = StatusOr<std::vector<Type>> (*)(const Exprs& earlier_args, size_t count);

// The SQL type of a C++ parameter or result.
template <typename T>
constexpr Param ParamOf() {
  if constexpr (kIsOptional<T> || kIsStatusOr<T>) return ParamOf<typename T::value_type>();
  if (std::is_same_v<T, bool>) return Param::kBoolean;
  if (std::is_same_v<T, int32_t>) return Param::kInt;
  if (std::is_same_v<T, int64_t>) return Param::kLong;
  if (std::is_same_v<T, double>) return Param::kDouble;
  if (std::is_same_v<T, std::string_view> || std::is_same_v<T, std::string>) return Param::kString;
  if (std::is_same_v<T, Bytes> || std::is_same_v<T, OwnedBytes>) return Param::kBinary;
  if (std::is_same_v<T, Date>) return Param::kDate;
  if (std::is_same_v<T, Timestamp>) return Param::kTimestamp;
  return std::is_same_v<T, WallClock> ? Param::kAnyTimestamp : Param::kAny;
}

template <typename T>
constexpr bool MayBeNull() {
  if constexpr (kIsStatusOr<T>) return MayBeNull<typename T::value_type>();
  return kIsOptional<T>;
}

struct Definition {
  // When a row that fails gives NULL instead.
  enum class Forgives : uint8_t { kNever, kWithoutAnsi, kAlways };

  FunctionKind kind = FunctionKind::kScalar;
  std::array<Param, 8> params{};
  uint8_t param_count = 0;
  uint8_t optional_count = 0;
  bool variadic = false;       // The last parameter may repeat.
  Param result = Param::kAny;  // Which stands for the type of the first argument.
  bool may_give_null = false;  // For arguments that are not NULL.
  bool sees_nulls = false;
  bool internal = false;  // Only binders make calls of it.
  Forgives forgives = Forgives::kNever;
  Binder binder = nullptr;  // Gets arguments that match `params`.
  RowLoop loop = nullptr;
  Shortcut shortcut = nullptr;  // Tried before the loop or the kernel.
  KernelMaker kernel_maker = nullptr;
  AccumulatorMaker accumulator_maker = nullptr;
  LambdaTyper lambda_typer = nullptr;

  template <typename Member, typename T>
  constexpr Definition With(Member Definition::* member, T value) const {
    Definition copy = *this;
    copy.*member = value;
    return copy;
  }
  constexpr Definition Optional(int count) const { return With(&Definition::optional_count, count); }
  constexpr Definition Variadic() const { return With(&Definition::variadic, true); }
  constexpr Definition Gives(Param type) const { return With(&Definition::result, type); }
  constexpr Definition OrNull() const { return With(&Definition::may_give_null, true); }
  constexpr Definition SeesNulls() const { return With(&Definition::sees_nulls, true); }
  constexpr Definition Internal() const { return With(&Definition::internal, true); }
  constexpr Definition FailsOnlyInAnsi() const { return With(&Definition::forgives, Forgives::kWithoutAnsi); }
  constexpr Definition Try() const { return With(&Definition::forgives, Forgives::kAlways); }
  constexpr Definition BoundBy(Binder bind) const { return With(&Definition::binder, bind); }
  constexpr Definition ByKernel(KernelMaker maker) const { return With(&Definition::kernel_maker, maker); }
  constexpr Definition Trying(Shortcut first) const { return With(&Definition::shortcut, first); }
  constexpr Definition WithLambda(LambdaTyper typer) const { return With(&Definition::lambda_typer, typer); }
  constexpr Definition Window() const { return With(&Definition::kind, FunctionKind::kWindow); }
  constexpr Definition Aggregate(AccumulatorMaker maker = nullptr) const {
    return With(&Definition::kind, FunctionKind::kAggregate).With(&Definition::accumulator_maker, maker);
  }
  // F is as LoopOver takes it. What it returns gives the result's type; one that appends must say OrNull if it may.
  template <auto F>
  constexpr Definition ByRow() const {
    Definition copy = With(&Definition::loop, &LoopOver<F>);
    if constexpr (std::is_invocable_v<decltype(F), const Row&>) {
      copy.result = ParamOf<std::invoke_result_t<decltype(F), const Row&>>();
      copy.may_give_null |= MayBeNull<std::invoke_result_t<decltype(F), const Row&>>();
    }
    return copy;
  }
};

template <typename... Params>
constexpr Definition Takes(Params... params) {
  return {.params = {params...}, .param_count = sizeof...(params)};
}
inline constexpr Definition kTakesAnything = Takes(Param::kAny).Optional(1).Variadic();
inline constexpr Definition kInternal = Takes().Internal();

template <Binder kBind>
StatusOr<ExprPtr> SharingFirst(Call& call) {
  return call.SharingFirst(kBind);
}

template <typename T>
T ReadArgument(const Row& row, size_t arg) {
  if constexpr (kIsOptional<T>) {
    return arg < row.count() ? T(ReadArgument<typename T::value_type>(row, arg)) : std::nullopt;
  } else if constexpr (std::is_same_v<T, double>) {
    return row.Real(arg);
  } else if constexpr (std::is_same_v<T, std::string_view> || std::is_same_v<T, Bytes>) {
    return T{row.Text(arg)};
  } else if constexpr (std::is_same_v<T, WallClock>) {
    return {row.WallClock(arg)};
  } else {
    return static_cast<T>(row.Int(arg));
  }
}

template <auto F, typename... Args>
auto CallWithArguments(const Row& row) {
  return [&]<size_t... I>(std::index_sequence<I...>) {
    return F(ReadArgument<Args>(row, I)...);
  }(std::index_sequence_for<Args...>());
}

template <auto F, typename Result, typename... Args>
constexpr Definition DefineFromSignature(Result (*)(Args...)) {
  return Takes(ParamOf<Args>()...)
      .Optional((0 + ... + kIsOptional<Args>))
      .template ByRow<CallWithArguments<F, Args...>>();
}

// Reads the SQL signature from the C++ one, and gives NULL for NULL. A std::optional parameter may be left out.
template <auto F>
constexpr Definition Vectorize() {
  return DefineFromSignature<F>(+F);
}

struct Builtin {
  std::string_view names;  // The name, and then any aliases, with spaces between.
  Definition definition;
  FunctionDoc doc;
};

struct Family {
  std::string_view title;
  std::span<const Builtin> functions;
};

// In the order of the function reference.
std::span<const Family> Families();

}  // namespace hearth
