#include "common/functions/tabulate.h"

#include "common/functions/call.h"
#include "common/functions/loops.h"
#include "common/simd/kernels.h"

namespace hearth {
namespace {

class Table {
 public:
  Table(Kernel kernel, size_t arg) : kernel_(std::move(kernel)), arg_(arg) {}

  // The results for `keys`, which stand in for the argument. Null if the table does not have them all.
  ColumnPtr LookUp(const KernelInput& input, const ColumnPtr& keys) {
    if (!keys->is_flat() || !keys->range.FitsIn<int64_t>() || !Cover(input, keys->range)) return nullptr;
    const int width = std::max<int>(keys->width, sizeof(RowIndex));
    Buffer distances = Buffer::Allocate(input.rows * width);
    Simd().multiply_add(WithWidth(keys, width)->data.data(), width, input.rows, 1, -range_.min, distances.data());
    const ColumnPtr entries =
        WithWidth(MakeIntegers(input.rows, width, {0, kMostEntries}, distances), sizeof(RowIndex));
    return AddNulls(Take(results_, Rows(entries->data.data<RowIndex>(), input.rows)), keys->nulls);
  }

 private:
  static constexpr size_t kMostEntries = 1 << 17;

  // Extends the table once more rows have missed it than it would have entries.
  bool Cover(const KernelInput& input, Range wanted) {
    if (results_ && range_.Contains(wanted)) return true;
    if (results_) wanted = wanted.Union(range_);
    rows_missed_ += input.rows;
    if (wanted.Span() >= kMostEntries || 2 * wanted.Span() >= rows_missed_) return false;
    rows_missed_ = 0;
    const size_t count = wanted.Span() + 1;
    Array<int64_t> keys(count);
    for (size_t i = 0; i < count; ++i) keys[i] = static_cast<int64_t>(wanted.min + i);
    Columns args;
    for (const ColumnPtr& arg : input.args) args.push_back(RepeatRow(arg, 0, count));
    args[arg_] = MakeIntegers(count, sizeof(int64_t), wanted, keys.Release());
    // A value that no row has must not fail the query.
    const StatusOr<ColumnPtr> results = kernel_({args, count});
    if (!results.ok()) return false;
    results_ = *results;
    range_ = wanted;
    return true;
  }

  Kernel kernel_;
  size_t arg_;
  size_t rows_missed_ = 0;
  Range range_;
  ColumnPtr results_;
};

std::optional<size_t> OnlyVaryingArgument(const Expr& call) {
  std::vector<size_t> varying;
  for (size_t i = 0; i < call.args.size(); ++i) {
    if (!call.args[i]->is_literal()) varying.push_back(i);
  }
  return call.deterministic && varying.size() == 1 ? std::optional(varying[0]) : std::nullopt;
}

// Keeps clear of the ends of time, where a day may begin before the first timestamp.
bool IsOrdinaryTime(const Column& micros) { return Range{INT64_MIN / 4, INT64_MAX / 4}.Contains(micros.range); }

}  // namespace

Kernel Tabulate(Kernel kernel, const Expr& call) {
  const std::optional<size_t> arg = OnlyVaryingArgument(call);
  if (!arg || call.args[*arg]->type.storage() != Storage::kInteger) return kernel;
  // An integer may be the size of the result, as in repeat().
  const bool small_results = call.type.storage() < Storage::kText || call.name == "cast" ||
                             (call.args[*arg]->type.Is(TypeId::kDate) && !call.type.IsNested());
  if (!small_results) return kernel;
  return [kernel, arg, table = Table(kernel, *arg)](const KernelInput& input) mutable -> StatusOr<ColumnPtr> {
    if (ColumnPtr results = table.LookUp(input, input.args[*arg])) return results;
    return kernel(input);
  };
}

Kernel TabulateByDay(Kernel kernel, const Expr& call, const EvalContext& context, DayResult result) {
  const std::optional<size_t> arg = OnlyVaryingArgument(call);
  if (!arg || !IsAnyTimestamp(call.args[*arg]->type)) return kernel;
  const bool is_wall_clock = ShowsWallClock(call.args[*arg]->type, context);
  const absl::TimeZone zone = is_wall_clock ? absl::UTCTimeZone() : context.time_zone;
  const Kernel at_midnight = [kernel, arg, zone](const KernelInput& input) {
    Columns args(input.args.begin(), input.args.end());
    args[*arg] =
        MapNumbers<int64_t>(args[*arg], [zone](int64_t day) { return FromWallClock(day * kMicrosPerDay, zone); });
    return kernel({args, input.rows});
  };
  return [=, table = Table(at_midnight, *arg)](const KernelInput& input) mutable -> StatusOr<ColumnPtr> {
    const ColumnPtr& times = input.args[*arg];
    if (!IsOrdinaryTime(*times)) return kernel(input);
    const ColumnPtr days = MapNumbers<int64_t>(times, [is_wall_clock, zone](int64_t micros) {
      return FloorDivide(is_wall_clock ? micros : ToWallClock(micros, zone), kMicrosPerDay);
    });
    ColumnPtr results = table.LookUp(input, days);
    if (results && result == DayResult::kFixed) return results;
    if (!results || !IsOrdinaryTime(*results)) return kernel(input);
    return MapNumbers<int64_t>(
        results, times, [](int64_t start, int64_t micros) { return start + FloorModulo(micros, kMicrosPerDay); });
  };
}

}  // namespace hearth
