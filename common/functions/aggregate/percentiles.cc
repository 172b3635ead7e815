#include <hwy/contrib/sort/vqsort.h>

#include <algorithm>
#include <cmath>

#include "common/functions/aggregate/tally.h"
#include "common/functions/cast.h"
#include "common/functions/families.h"

namespace hearth {
namespace {

using enum Param;

// The calls here have the arguments value, fractions, weight and descending, of which the second and last are literals.

class Percentiles final : public Tally {
 public:
  explicit Percentiles(const Expr& call)
      : Tally(call.args[0]->type),
        call_(call),
        discrete_(call.name == "percentile_approx" || call.name == "percentile_disc"),
        descending_(call.args[3]->value.integer() != 0) {
    const Value& fractions = call.args[1]->value;
    if (!call.type.Is(TypeId::kArray)) fractions_.push_back(fractions.real());
    for (const Value& fraction : fractions.items()) fractions_.push_back(fraction.real());
  }

  Status Update(std::span<const ColumnPtr> args, Rows groups) override {
    const bool weighs_one = args[2]->is_constant() && !args[2]->IsNull(0) && args[2]->IntegerAt(0) == 1;
    Add(args[0], weighs_one ? nullptr : args[2], groups);
    return OkStatus();
  }

  StatusOr<ColumnPtr> Finish(size_t begin, size_t count) const override {
    const Groups& groups = InOrder();
    const bool several = call_.type.Is(TypeId::kArray);
    Picks picks;
    Array<int64_t> keys;
    Array<Counted> distinct;
    Array<Offset> offsets(1, 0);
    Array<uint8_t> nulls;
    Array<RowIndex> places;
    for (size_t group = begin; group < begin + count; ++group) {
      const std::span<const int64_t> single = groups.single.Of(group);
      if (!groups.counted.Of(group).empty()) {
        groups.Distinct(group, keys, distinct);
        PickFromCounted(distinct, picks);
      } else if (!single.empty()) {
        keys.Clear();
        keys.Append(single.data(), single.size());
        PickFromSingle(keys, picks);
      }
      nulls.Push(picks.ranks.size() == offsets.end()[-1]);
      places.Push(offsets.end()[-1]);
      offsets.Push(picks.ranks.size());
    }
    ColumnPtr results = ResultsOf(std::move(picks));
    if (several) return MakeList(count, offsets.Release(), std::move(results), nulls.Release());
    return MakeDictionary(results, MakeNarrowIntegers(count, sizeof(RowIndex), places.Release(), nulls.Release()));
  }

 private:
  // Where each percentile lies in its group, and the keys on either side of that.
  struct Picks {
    Array<double> ranks;
    Array<int64_t> below, above;
    Array<double> totals;  // Scratch.
  };

  double RankOf(double fraction, double total) const {
    return discrete_ ? std::max(std::ceil(fraction * total) - 1, 0.0) : fraction * (total - 1);
  }

  void PickFromSingle(std::span<int64_t> keys, Picks& picks) const {
    constexpr size_t kFewKeys = 256, kFewFractions = 4;
    const bool sorts = keys.size() <= kFewKeys || fractions_.size() > kFewFractions;
    if (sorts) SortKeys(keys);
    for (const double fraction : fractions_) {
      const double rank = RankOf(fraction, static_cast<double>(keys.size()));
      const auto whole = static_cast<size_t>(rank);
      const bool between = rank > static_cast<double>(whole);
      const size_t lower = descending_ ? keys.size() - 1 - whole - between : whole;
      if (!sorts) hwy::VQSelect(keys.data(), keys.size(), lower, hwy::SortAscending());
      const int64_t upper = !between ? keys[lower]
                            : sorts  ? keys[lower + 1]
                                     : std::ranges::min(keys.subspan(lower + 1));
      picks.ranks.Push(rank);
      picks.below.Push(descending_ ? upper : keys[lower]);
      picks.above.Push(descending_ ? keys[lower] : upper);
    }
  }

  void PickFromCounted(std::span<Counted> distinct, Picks& picks) const {
    if (descending_) std::ranges::reverse(distinct);
    Array<double>& totals = picks.totals;
    totals.Resize(distinct.size());
    double total = 0;
    for (size_t i = 0; i < distinct.size(); ++i) totals[i] = total += static_cast<double>(distinct[i].count);
    const auto key_at = [&](double rank) {
      return distinct[std::upper_bound(totals.begin(), totals.end() - 1, rank) - totals.begin()].key;
    };
    for (const double fraction : fractions_) {
      const double rank = RankOf(fraction, total);
      picks.ranks.Push(rank);
      picks.below.Push(key_at(std::floor(rank)));
      picks.above.Push(key_at(std::ceil(rank)));
    }
  }

  ColumnPtr ResultsOf(Picks picks) const {
    ColumnPtr lows = ValuesOf(std::move(picks.below));
    if (call_.name == "percentile_approx") return lows;
    const ColumnPtr highs = ValuesOf(std::move(picks.above));
    const Type& input = call_.args[0]->type;
    const auto number_at = [&](const Column& values, size_t i) {
      return input.IsReal() ? values.RealAt(i) : DecimalToDouble({values.IntegerAt(i), input.scale()});
    };
    ColumnBuilder out(call_.type.Is(TypeId::kArray) ? call_.type.element() : call_.type);
    for (size_t i = 0; i < picks.ranks.size(); ++i) {
      const double rank = picks.ranks[i], below = std::floor(rank), above = std::ceil(rank);
      const double low = number_at(*lows, i), high = number_at(*highs, i);
      const double result = below == above || low == high ? low : (above - rank) * low + (rank - below) * high;
      IsAnsiInterval(input) ? out.AppendInteger(SaturatingLong(result)) : out.AppendReal(result);
    }
    return out.Finish();
  }

  const Expr call_;
  const bool discrete_;
  const bool descending_;
  std::vector<double> fractions_;
};

StatusOr<std::unique_ptr<Accumulator>> MakePercentiles(const Expr& call, const EvalContext&) {
  return std::make_unique<Percentiles>(call);
}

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
    Takes(kNumericOrInterval, kAny, kBoolean).Optional(1).Aggregate(MakePercentiles).BoundBy(BindOrdered);

constexpr Builtin kFunctions[] = {
    {"check_weight", Vectorize<CheckWeight>().Internal()},
    {"median",
     Takes(kNumericOrInterval).Aggregate(MakePercentiles).BoundBy(BindPercentile),
     {"The middle value.", "median(x)", "2.0"}},
    {"percentile",
     Takes(kNumericOrInterval, kAny, kIntegral).Optional(1).Aggregate(MakePercentiles).BoundBy(BindPercentile),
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
     Takes(kAny, kAny, kIntegral).Optional(1).Aggregate(MakePercentiles).BoundBy(BindApproximate),
     {"The first value at or past a fraction, or each of an array. It is exact.", "percentile_approx(x, array(0, 0.5))",
      "[1, 2]"}},
};

}  // namespace

Family PercentileAggregates() { return {"Percentiles", kFunctions}; }

}  // namespace hearth
