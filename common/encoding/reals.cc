#include <bit>
#include <cmath>
#include <optional>

#include "common/column/reshape.h"
#include "common/encoding/numbers.h"
#include "common/simd/kernels.h"

namespace hearth {
namespace {

// The integer that gives back exactly `value` when divided by `divisor`, if there is one.
std::optional<int64_t> Unscale(double value, double divisor) {
  // Adding and taking away this number rounds to an integer.
  constexpr double kRounder = 0x1.8p52, kLargest = 0x1p51;
  const double scaled = value * divisor;
  if (!(std::abs(scaled) < kLargest)) return std::nullopt;
  const auto digits = static_cast<int64_t>(scaled + kRounder - kRounder);
  if (std::bit_cast<uint64_t>(digits / divisor) != std::bit_cast<uint64_t>(value)) return std::nullopt;
  return digits;
}

// The smallest power of ten that suits nearly all of a sample.
std::optional<double> ChooseDivisor(std::span<const double> values) {
  constexpr size_t kSample = 64, kToleratedMisses = 3;
  const size_t stride = values.size() / kSample + 1;
  for (double divisor = 1; divisor <= 1e15; divisor *= 10) {
    size_t misses = 0;
    for (size_t i = 0; i < values.size(); i += stride) misses += !Unscale(values[i], divisor);
    if (misses * kSample <= kToleratedMisses * (values.size() / stride)) return divisor;
  }
  return std::nullopt;
}

// Doubles that were written as decimals, kept as their digits, with a list of exceptions (after ALP).
class DecimalReals : public EncodedColumn {
 public:
  DecimalReals(std::span<const double> values, double divisor, ByteWriter& out) : divisor_(divisor) {
    Array<int64_t> digits(values.size());
    Array<RowIndex> exception_rows;
    Array<double> exceptions;
    std::optional<int64_t> filler;
    for (size_t i = 0; i < values.size(); ++i) {
      if (const std::optional<int64_t> unscaled = Unscale(values[i], divisor)) {
        filler = digits[i] = *unscaled;
      } else {
        exception_rows.Push(i);
        exceptions.Push(values[i]);
      }
    }
    for (const RowIndex row : exception_rows) digits[row] = filler.value_or(0);
    digits_ = EncodeArray(std::move(digits), out);
    exception_rows_ = out.Write(exception_rows.data(), exception_rows.size() * sizeof(RowIndex));
    exceptions_ = out.Write(exceptions.data(), exceptions.size() * sizeof(double));
  }

  ColumnPtr Decode(const ColumnBytes& bytes, const Selection& rows) const override {
    if (exceptions_.size == 0) return ToReals(digits_->Decode(bytes, rows));
    const ColumnPtr all = ToReals(digits_->Decode(bytes, Selection(rows.total())));
    const RowIndex* at = exception_rows_.In(bytes).data<RowIndex>();
    const double* exceptions = exceptions_.In(bytes).data<double>();
    for (size_t i = 0; i < exceptions_.size / sizeof(double); ++i) all->data.data<double>()[at[i]] = exceptions[i];
    return rows.Apply(all);
  }
  std::string_view name() const override { return "decimal"; }

 private:
  ColumnPtr ToReals(const ColumnPtr& digits) const {
    const ColumnPtr flat = Flatten(digits);
    Buffer values = Buffer::Allocate(flat->size * sizeof(double));
    Simd().to_reals(flat->data.data(), flat->width, flat->size, divisor_, values.data<double>());
    return MakeReals(flat->size, std::move(values));
  }

  double divisor_;
  EncodedPtr digits_;
  Region exception_rows_;
  Region exceptions_;
};

}  // namespace

EncodedPtr EncodeReals(const Column& column, ByteWriter& out) {
  const std::span<const double> values(column.data.data<double>(), column.size);
  if (const std::optional<double> divisor = ChooseDivisor(values))
    return std::make_unique<DecimalReals>(values, *divisor, out);
  EncodedPtr dictionary =
      TryNumberDictionary(Column{.storage = Storage::kReal, .width = 8, .size = column.size, .data = column.data}, out);
  return dictionary ? std::move(dictionary) : EncodePlainNumbers(column, out);
}

}  // namespace hearth
