#include "common/functions/tabulate.h"

#include <numeric>

#include "common/column/reshape.h"
#include "common/simd/kernels.h"

namespace hearth {
namespace {

class DateTable {
 public:
  DateTable(Kernel kernel, size_t date_arg) : kernel_(std::move(kernel)), date_arg_(date_arg) {}

  StatusOr<ColumnPtr> operator()(const KernelInput& input) {
    const ColumnPtr& dates = input.args[date_arg_];
    if (!dates->is_flat() || !Cover(input, dates->range)) return kernel_(input);
    Array<RowIndex> entries(input.rows);
    Simd().multiply_add(WithWidth(dates, sizeof(RowIndex))->data.data(), sizeof(RowIndex), input.rows, 1, -range_.min,
                        entries.data());
    return AddNulls(Take(results_, entries), dates->nulls);
  }

 private:
  static constexpr size_t kMaxDays = 1 << 17;

  // Extends the table once as many rows have missed it as it would have entries.
  bool Cover(const KernelInput& input, Range wanted) {
    if (results_ && range_.Contains(wanted)) return true;
    if (results_) wanted = wanted.Union(range_);
    rows_missed_ += input.rows;
    if (wanted.Span() >= kMaxDays || wanted.Span() >= rows_missed_) return false;
    rows_missed_ = 0;
    const size_t count = wanted.Span() + 1;
    Array<int64_t> days(count);
    std::iota(days.begin(), days.end(), static_cast<int64_t>(wanted.min));
    Columns args;
    for (const ColumnPtr& arg : input.args) args.push_back(RepeatRow(arg, 0, count));
    args[date_arg_] = MakeIntegers(count, sizeof(int64_t), wanted, days.Release());
    // A day that no row has must not fail the query.
    const StatusOr<ColumnPtr> results = kernel_({args, count});
    if (!results.ok()) return false;
    results_ = *results;
    range_ = wanted;
    return true;
  }

  Kernel kernel_;
  size_t date_arg_;
  size_t rows_missed_ = 0;
  Range range_;
  ColumnPtr results_;
};

}  // namespace

Kernel TabulateDates(Kernel kernel, const Expr& call) {
  std::vector<size_t> varying;
  for (size_t i = 0; i < call.args.size(); ++i) {
    if (!call.args[i]->is_literal()) varying.push_back(i);
  }
  if (varying.size() != 1 || !call.args[varying[0]]->type.Is(TypeId::kDate)) return kernel;
  return DateTable(std::move(kernel), varying[0]);
}

}  // namespace hearth
