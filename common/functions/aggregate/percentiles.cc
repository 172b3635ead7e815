#include <algorithm>
#include <cmath>

#include "common/column/hash.h"
#include "common/functions/aggregate/states.h"
#include "common/functions/cast.h"
#include "common/functions/families.h"

namespace hearth {
namespace {

using enum Param;

// The calls here have the arguments value, fractions, weight and descending, of which the second and last are literals.

// A value as an integer in the same order, with how often it occurs.
struct [[gnu::packed, gnu::aligned(8)]] Sample {
  Int128 key;
  int64_t weight;
};

double KeyToReal(Int128 key) {
  const auto bits = static_cast<int64_t>(key);
  return std::bit_cast<double>(bits < 0 ? bits ^ INT64_MAX : bits);
}

// Sorts, and merges equal values.
void Condense(CountedVector<Sample>& samples) {
  std::sort(samples.begin(), samples.end(), [](const Sample& a, const Sample& b) { return a.key < b.key; });
  size_t kept = 0;
  for (const Sample& sample : samples) {
    if (kept > 0 && samples[kept - 1].key == sample.key) {
      samples[kept - 1].weight =
          static_cast<int64_t>(std::min<Int128>(Int128{samples[kept - 1].weight} + sample.weight, INT64_MAX));
    } else {
      samples[kept++] = sample;
    }
  }
  samples.resize(kept);
}

class Distribution {
 public:
  Distribution(CountedVector<Sample> samples, const Expr& call) : samples_(std::move(samples)), call_(call) {
    Condense(samples_);
    if (call.args[3]->value.integer() != 0) std::reverse(samples_.begin(), samples_.end());
    for (const Sample& sample : samples_) total_ += static_cast<double>(sample.weight);
  }

  void AppendPercentile(double fraction, ColumnBuilder& out) const {
    const double discrete_rank = std::max(std::ceil(fraction * total_) - 1, 0.0);
    const Type& input = call_.args[0]->type;
    if (call_.name == "percentile_approx") {
      return input.IsReal() ? out.AppendReal(KeyToReal(KeyAt(discrete_rank))) : out.AppendInteger(KeyAt(discrete_rank));
    }
    const double rank = call_.name == "percentile_disc" ? discrete_rank : fraction * (total_ - 1);
    const double below = std::floor(rank), above = std::ceil(rank), low = NumberAt(below), high = NumberAt(above);
    const double result = below == above || low == high ? low : (above - rank) * low + (rank - below) * high;
    IsAnsiInterval(input) ? out.AppendInteger(SaturatingLong(result)) : out.AppendReal(result);
  }

 private:
  Int128 KeyAt(double rank) const {
    for (const Sample& sample : samples_) {
      if ((rank -= static_cast<double>(sample.weight)) < 0) return sample.key;
    }
    return samples_.back().key;
  }
  double NumberAt(double rank) const {
    const Type& input = call_.args[0]->type;
    return input.IsReal() ? KeyToReal(KeyAt(rank)) : DecimalToDouble({KeyAt(rank), input.scale()});
  }

  CountedVector<Sample> samples_;
  const Expr& call_;
  double total_ = 0;
};

class Samples {
 public:
  void Add(const Row& row) {
    if (row.IsNull(0) || row.IsNull(2) || row.Int(2) <= 0) return;
    // Condensing before the vector grows keeps memory in step with the distinct values.
    if (samples_.size() >= 4096 && samples_.size() == samples_.capacity()) {
      Condense(samples_);
      samples_.reserve(4 * samples_.size());
    }
    samples_.push_back({row.column(0).storage == Storage::kReal ? OrderedBits(row.Real(0)) : row.Wide(0), row.Int(2)});
  }

  void Merge(Samples& other, const Expr&) {
    samples_.insert(samples_.end(), other.samples_.begin(), other.samples_.end());
    other.samples_ = CountedVector<Sample>();
  }

  void Finish(const Expr& call, ColumnBuilder& out) const {
    const Value& fractions = call.args[1]->value;
    const bool several = call.type.Is(TypeId::kArray);
    if (samples_.empty() || (several && fractions.items().empty())) return out.AppendNull();
    const Distribution distribution(samples_, call);
    if (!several) return distribution.AppendPercentile(fractions.real(), out);
    for (const Value& fraction : fractions.items()) distribution.AppendPercentile(fraction.real(), out.child(0));
    out.CloseNested();
  }

 private:
  CountedVector<Sample> samples_;
};

Status CheckFractions(Call& call) {
  if (call.Is(1, TypeId::kArray) && (call.type(1).element().IsNumeric() || call.type(1).element().Is(TypeId::kVoid))) {
    call.Convert(1, Type::Array(TypeId::kDouble));
  } else {
    HEARTH_RETURN_IF_ERROR(call.Coerce(1, kDouble));
  }
  HEARTH_ASSIGN_OR_RETURN(const Value fractions, call.Constant(1));
  const auto is_valid = [](const Value& value) { return !value.is_null() && value.real() >= 0 && value.real() <= 1; };
  if (is_valid(fractions) && std::all_of(fractions.items().begin(), fractions.items().end(), is_valid))
    return OkStatus();
  return SqlError(kValueOutOfRange, "The percentage of `{}` must be from 0 to 1.", call.name());
}

StatusOr<ExprPtr> MakePercentile(Call& call, ExprPtr weight, bool descending, const Type& result) {
  HEARTH_RETURN_IF_ERROR(CheckFractions(call));
  call.args = {call.args[0], call.args[1], std::move(weight), MakeBoolean(descending)};
  return call.MakeAggregate(call.Is(1, TypeId::kArray) ? Type::Array(result, false) : result);
}

Type ExactResult(const Call& call) { return IsAnsiInterval(call.type(0)) ? call.type(0).id() : TypeId::kDouble; }

StatusOr<int64_t> CheckWeight(int64_t weight) {
  if (weight >= 0) return weight;
  return SqlError(kInvalidParameter, "A weight of `percentile` is {}, and may not be negative.", weight);
}

StatusOr<ExprPtr> BindPercentile(Call& call) {
  if (call.count() == 1) call.args.push_back(MakeLiteral(TypeId::kDouble, Value::Real(0.5)));
  if (call.count() == 2) return MakePercentile(call, MakeLong(1), false, ExactResult(call));
  return MakePercentile(call, MakeCall("check_weight", TypeId::kLong, {call.args[2]}, true), false, ExactResult(call));
}

StatusOr<ExprPtr> BindOrdered(Call& call) {
  HEARTH_ASSIGN_OR_RETURN(const Value descending, call.count() == 3 ? call.Constant(2) : Value());
  return MakePercentile(call, MakeLong(1), descending.integer() != 0, ExactResult(call));
}

// The exact answer meets any accuracy.
StatusOr<ExprPtr> BindApproximate(Call& call) {
  if (!call.Is(0, TypeId::kDate) && !IsAnyTimestamp(call.type(0)))
    HEARTH_RETURN_IF_ERROR(call.Coerce(0, kNumericOrInterval));
  HEARTH_ASSIGN_OR_RETURN(const Value accuracy, call.count() == 3 ? call.Constant(2) : Value::Integer(1));
  if (accuracy.integer() <= 0 || accuracy.integer() > INT32_MAX)
    return SqlError(kValueOutOfRange, "The accuracy must be a positive INT.");
  return MakePercentile(call, MakeLong(1), false, Type(call.type(0)));
}

constexpr Definition kOrdered =
    Takes(kNumericOrInterval, kAny, kBoolean).Optional(1).Aggregate(Accumulate<Samples>).BoundBy(BindOrdered);

constexpr Builtin kFunctions[] = {
    {"check_weight", Vectorize<CheckWeight>().Internal()},
    {"median",
     Takes(kNumericOrInterval).Aggregate(Accumulate<Samples>).BoundBy(BindPercentile),
     {"The middle value.", "median(x)", "2.0"}},
    {"percentile",
     Takes(kNumericOrInterval, kAny, kIntegral).Optional(1).Aggregate(Accumulate<Samples>).BoundBy(BindPercentile),
     {"The interpolated value at a fraction, or at each of an array, with optional weights.", "percentile(x, 0.75)",
      "4.0"}},
    {"percentile_cont",
     kOrdered,
     {"The interpolated value at a fraction of an order.", "percentile_cont(0.25) WITHIN GROUP (ORDER BY x DESC)",
      "4.0"}},
    {"percentile_disc",
     kOrdered,
     {"The first value at or past a fraction of an order.", "percentile_disc(0.75) WITHIN GROUP (ORDER BY x)", "6.0"}},
    {"percentile_approx approx_percentile",
     Takes(kAny, kAny, kIntegral).Optional(1).Aggregate(Accumulate<Samples>).BoundBy(BindApproximate),
     {"The first value at or past a fraction, or each of an array. It is exact.", "percentile_approx(x, array(0, 0.5))",
      "[1, 2]"}},
};

}  // namespace

Family PercentileAggregates() { return {"Percentiles", kFunctions}; }

}  // namespace hearth
