#pragma once

#include <optional>
#include <string>
#include <type_traits>

#include "common/column/builder.h"
#include "common/expr/function.h"
#include "common/functions/calendar.h"
#include "common/functions/decimal.h"

namespace hearth {

// Computing a function one row at a time.

inline constexpr ErrorClass kDivideByZero{"DIVIDE_BY_ZERO", "22012", ErrorKind::kArithmetic};
inline constexpr ErrorClass kIndexOfZero{"INVALID_INDEX_OF_ZERO", "22003", ErrorKind::kRuntime};
inline constexpr ErrorClass kInvalidIndex{"INVALID_ARRAY_INDEX", "22003", ErrorKind::kArrayIndex};
inline constexpr ErrorClass kNullMapKey{"NULL_MAP_KEY", "2200E", ErrorKind::kRuntime};

// Some rows of a column that holds the elements of arrays, or the keys or values of maps.
struct Elements {
  const Column& column;
  size_t begin;
  size_t end;

  size_t size() const { return end - begin; }
  bool HasNull() const;
};

// Of one row of a list column.
Elements ElementsAt(const Column& lists, size_t row);

// The arguments of one call at one row. Belongs to one kernel, and so to one thread.
class Row {
 public:
  Row(Expr call, EvalContext context);

  const Expr& call() const { return call_; }
  const EvalContext& context() const { return context_; }
  const absl::TimeZone& zone() const { return context_.time_zone; }
  bool ansi() const { return call_.mode != EvalMode::kLegacy; }
  const Range& result_range() const { return result_range_; }
  size_t count() const { return args_.size(); }
  const Type& type(size_t arg) const { return call_.args[arg]->type; }
  const Column& column(size_t arg) const { return *args_[arg].column; }
  size_t index() const { return index_; }

  bool IsNull(size_t arg) const { return args_[arg].nulls && args_[arg].nulls[index_ & args_[arg].mask]; }
  // For types whose values fit in 64 bits.
  int64_t Int(size_t arg) const { return static_cast<const int64_t*>(args_[arg].values)[index_ & args_[arg].mask]; }
  Int128 Wide(size_t arg) const { return args_[arg].values ? Int(arg) : column(arg).IntegerAt(index_); }
  Decimal Exact(size_t arg) const { return {Wide(arg), type(arg).scale()}; }
  double Real(size_t arg) const { return static_cast<const double*>(args_[arg].values)[index_ & args_[arg].mask]; }
  std::string_view Text(size_t arg) const {
    const Offset* bounds = BoundsOf(arg);
    return {static_cast<const char*>(args_[arg].values) + bounds[0], bounds[1] - bounds[0]};
  }
  // An array's elements, or a map's entries.
  Elements List(size_t arg) const {
    const Offset* bounds = BoundsOf(arg);
    return {*static_cast<const Column*>(args_[arg].values), bounds[0], bounds[1]};
  }
  Elements Keys(size_t arg) const { return MapPart(arg, 0); }
  Elements Values(size_t arg) const { return MapPart(arg, 1); }
  // A TIMESTAMP as the session's clocks show it, or a TIMESTAMP_NTZ as it is.
  int64_t WallClock(size_t arg) const {
    return type(arg).Is(TypeId::kTimestamp) ? ToWallClock(Int(arg), zone()) : Int(arg);
  }
  // The value as SQL, for an error message.
  std::string Describe(size_t arg) const;

  // Something that the function keeps from row to row, such as a compiled pattern. Always ask for the same type.
  template <typename T>
  T& State() const {
    if (!state_) state_ = std::make_shared<T>();
    return *static_cast<T*>(state_.get());
  }

  // An empty string that keeps its capacity from row to row.
  std::string& scratch() const {
    scratch_.clear();
    return scratch_;
  }

  void Load(std::span<const ColumnPtr> columns);
  void Unload() { args_.clear(); }
  void MoveTo(size_t index) { index_ = index; }

 private:
  struct Argument {
    ColumnPtr column;
    size_t mask = 0;  // Of the row number: none of it counts for a constant.
    const uint8_t* nulls = nullptr;
    const void* values = nullptr;  // Numbers, characters, or the column of a list's elements.
    const Offset* offsets = nullptr;
    const RowIndex* codes = nullptr;
    ColumnPtr widened;  // Holds the integers or the codes.
  };
  const Offset* BoundsOf(size_t arg) const {
    const Argument& argument = args_[arg];
    return argument.offsets + (argument.codes ? argument.codes[index_] : index_ & argument.mask);
  }
  Elements MapPart(size_t arg, size_t part) const;

  Expr call_;
  EvalContext context_;
  Range result_range_;
  std::vector<Argument> args_;
  size_t index_ = 0;
  mutable std::shared_ptr<void> state_;
  mutable std::string scratch_;
};

// Appends the results for the rows from row.index() up to `end`. On an error, `row` is at the culprit, for which
// nothing has been appended.
using RowLoop = Status (*)(Row& row, size_t end, ColumnBuilder& out);

// Runs `loop` on the rows without a NULL argument, or on all if it `sees_nulls`. Unless the call's mode is kAnsi, a
// row that fails gives NULL.
Kernel MakeRowKernel(RowLoop loop, const Expr& call, const EvalContext& context, bool sees_nulls = false);

// Computes a whole batch at once, where that is simple. Null for any other batch, and whenever a row would fail.
using Shortcut = ColumnPtr (*)(const Expr& call, const EvalContext& context, std::span<const ColumnPtr> args);
Kernel WithShortcut(Shortcut shortcut, Kernel otherwise, const Expr& call, const EvalContext& context);

// Strings and arrays that functions build may not pass these sizes.
inline constexpr int64_t kMaxTextBytes = int64_t{1} << 30;
inline constexpr int64_t kMaxElements = int64_t{1} << 28;
Status CheckTextSize(Int128 bytes);
Status CheckElementCount(Int128 count);

// Whether a text column is flat, and its bytes are its characters.
bool IsFlatAscii(const Column& column);

// SQL types that C++ would not tell apart.
struct Date {
  int64_t days;
};
struct Timestamp {
  int64_t micros;
};
struct WallClock {  // Either kind of timestamp, as Row::WallClock gives it.
  int64_t micros;
};
struct Bytes {
  std::string_view view;
};
struct OwnedBytes {
  std::string bytes;
};

template <typename T>
inline constexpr bool kIsOptional = false;
template <typename T>
inline constexpr bool kIsOptional<std::optional<T>> = true;
template <typename T>
inline constexpr bool kIsStatusOr = false;
template <typename T>
inline constexpr bool kIsStatusOr<StatusOr<T>> = true;

template <typename T>
void AppendResult(const T& result, ColumnBuilder& out) {
  if constexpr (kIsOptional<T>) {
    result ? AppendResult(*result, out) : out.AppendNull();
  } else if constexpr (std::is_same_v<T, double>) {
    out.AppendReal(result);
  } else if constexpr (std::is_same_v<T, Date>) {
    out.AppendInteger(result.days);
  } else if constexpr (std::is_same_v<T, Timestamp>) {
    out.AppendInteger(result.micros);
  } else if constexpr (std::is_same_v<T, OwnedBytes>) {
    out.AppendText(result.bytes);
  } else if constexpr (std::is_convertible_v<T, std::string_view>) {
    out.AppendText(result);
  } else {
    out.AppendInteger(result);
  }
}

// The RowLoop of a function of the row that either returns its result (T, std::optional<T> or a StatusOr of those)
// or appends it to a builder (returning nothing or a Status).
template <auto F>
Status LoopOver(Row& row, size_t end, ColumnBuilder& out) {
  for (size_t index = row.index(); index < end; row.MoveTo(++index)) {
    if constexpr (std::is_invocable_r_v<Status, decltype(F), const Row&, ColumnBuilder&>) {
      HEARTH_RETURN_IF_ERROR(F(row, out));
    } else if constexpr (std::is_invocable_v<decltype(F), const Row&, ColumnBuilder&>) {
      F(row, out);
    } else if constexpr (kIsStatusOr<decltype(F(row))>) {
      const auto result = F(row);
      if (!result.ok()) return result.status();
      AppendResult(*result, out);
    } else {
      AppendResult(F(row), out);
    }
  }
  return OkStatus();
}

// Keeps what `Compile` made of the text that it was last given, as a pattern rarely changes from row to row.
template <typename T>
class LastCompiled {
 public:
  template <typename Compile>
  StatusOr<T*> Get(std::string_view text, Compile compile) {
    if (compiled_ && text == text_) return &*compiled_;
    HEARTH_ASSIGN_OR_RETURN(compiled_, compile(text));
    text_ = text;
    return &*compiled_;
  }

 private:
  std::string text_;
  std::optional<T> compiled_;
};

}  // namespace hearth
