#include <algorithm>
#include <cmath>

#include "absl/container/flat_hash_map.h"
#include "common/column/compare.h"
#include "common/functions/aggregate/distinct_estimate.h"
#include "common/functions/families.h"
#include "common/functions/murmur3.h"
#include "common/functions/random_generators.h"

namespace hearth {
namespace {

using enum Param;

constexpr ErrorClass kBadTopK{"APPROX_TOP_K_NON_POSITIVE_ARG", "22023", ErrorKind::kRuntime};
constexpr int64_t kMostCounters = int64_t{1} << 26;

StatusOr<ExprPtr> BindDistinctEstimate(Call& call) {
  HEARTH_ASSIGN_OR_RETURN(const Value deviation, call.count() == 2 ? call.Constant(1) : Value::Real(0.05));
  const double precision = std::ceil(2 * std::log(1.106 / deviation.real()) / std::log(2));
  if (!(deviation.real() >= 1e-9 && precision >= 4))
    return SqlError(kValueOutOfRange, "The relative error must be above 0, and at most 0.39.");
  HEARTH_ASSIGN_OR_RETURN(ExprPtr hash, call.Bind("xxhash64", {call.args[0]}));
  call.args = {call.args[0], std::move(hash), MakeInt(std::min(static_cast<int>(precision), 24))};
  return call.MakeAggregate(TypeId::kLong, false);
}

// Counts every value, which meets any accuracy.
class TopValues {
 public:
  void Add(const Row& row) {
    std::string& key = row.scratch();
    AppendOrderedKey(row.column(0), row.index(), key);
    Entry& entry = entries_[CountedString(key)];
    if (entry.count++ == 0) PackValue(row.column(0), row.index(), entry.value);
  }

  void Merge(TopValues& other, const Expr&) {
    entries_.merge(other.entries_);
    for (const auto& [key, entry] : std::exchange(other.entries_, {})) entries_[key].count += entry.count;
  }

  void Finish(const Expr& call, ColumnBuilder& out) const {
    CountedVector<const Counted*> top;
    for (const Counted& counted : entries_) top.push_back(&counted);
    const size_t wanted = std::min<size_t>(top.size(), call.args[1]->value.int64());
    std::ranges::partial_sort(top, top.begin() + static_cast<ptrdiff_t>(wanted),
                              [](const Counted* a, const Counted* b) {
                                return std::tie(b->second.count, a->first) < std::tie(a->second.count, b->first);
                              });
    for (const Counted* counted : std::span(top).first(wanted)) {
      std::string_view bytes = counted->second.value;
      UnpackValue(bytes, call.args[0]->type, out.child(0).child(0));
      out.child(0).child(1).AppendInteger(counted->second.count);
      out.child(0).CloseNested();
    }
    out.CloseNested();
  }

 private:
  struct Entry {
    CountedString value;
    int64_t count = 0;
  };
  using Counted = std::pair<const CountedString, Entry>;

  absl::flat_hash_map<CountedString, Entry, absl::Hash<std::string_view>, std::equal_to<>, CountingAllocator<Counted>>
      entries_;
};

StatusOr<ExprPtr> BindTopValues(Call& call) {
  if (call.count() == 1) call.args.push_back(MakeInt(5));
  for (size_t i = 1; i < call.count(); ++i) {
    HEARTH_ASSIGN_OR_RETURN(const Value count, call.Constant(i));
    if (count.integer() <= 0) return SqlError(kBadTopK, "Argument {} of `approx_top_k` must be positive.", i + 1);
  }
  return call.MakeAggregate(Type::Array(Type::Struct({{"item", call.type(0)}, {"count", TypeId::kLong, false}})),
                            false);
}

// Ben-Haim and Tom-Tov's streaming histogram: past the wanted number of bins, the nearest two become one.
class Histogram {
 public:
  void Add(const Row& row) {
    if (row.IsNull(0)) return;
    const double x = row.type(0).IsReal() ? row.Real(0) : DecimalToDouble(row.Exact(0));
    const auto place = std::ranges::lower_bound(bins_, x, IsLess, &Bin::x);
    if (place != bins_.end() && CompareReals(place->x, x) == 0) {
      ++place->height;
    } else {
      bins_.insert(place, {x, 1});
      Trim(row.Int(1));
    }
  }

  void Merge(Histogram& other, const Expr& call) {
    bins_.append_range(other.bins_);
    std::ranges::stable_sort(bins_, IsLess, &Bin::x);
    Trim(call.args[1]->value.int64());
  }

  void Finish(const Expr& call, ColumnBuilder& out) const {
    if (bins_.empty()) return out.AppendNull();
    const Type& type = call.args[0]->type;
    ColumnBuilder& bins = out.child(0);
    for (const auto& [x, height] : bins_) {
      if (type.IsReal()) {
        bins.child(0).AppendReal(type.Is(TypeId::kFloat) ? static_cast<float>(x) : x);
      } else {
        const double unscaled = type.Is(TypeId::kDecimal) ? std::round(x * std::pow(10, type.scale())) : x;
        bins.child(0).AppendInteger(std::clamp(static_cast<Int128>(unscaled), type.range().min, type.range().max));
      }
      bins.child(1).AppendReal(height);
      bins.CloseNested();
    }
    out.CloseNested();
  }

 private:
  struct Bin {
    double x;
    double height;
  };

  static bool IsLess(double a, double b) { return CompareReals(a, b) < 0; }

  void Trim(size_t wanted) {
    while (bins_.size() > wanted) {
      const auto gap = [&](size_t i) { return bins_[i + 1].x - bins_[i].x; };
      size_t nearest = 0;
      for (size_t i = 1, ties = 1; i + 1 < bins_.size(); ++i) {
        if (gap(i) < gap(nearest)) {
          nearest = i;
          ties = 1;
        } else if (gap(i) == gap(nearest) && DrawFraction(tie_breaker_) <= 1.0 / static_cast<double>(++ties)) {
          nearest = i;
        }
      }
      const Bin low = bins_[nearest], high = bins_[nearest + 1];
      const double height = low.height + high.height;
      bins_[nearest] = {low.x * (low.height / height) + high.x / height * high.height, height};
      bins_.erase(bins_.begin() + static_cast<ptrdiff_t>(nearest) + 1);
    }
  }

  CountedVector<Bin> bins_;
  JavaRandom tie_breaker_{31183};  // Spark's seed.
};

StatusOr<ExprPtr> BindHistogram(Call& call) {
  if (!call.Is(0, TypeId::kDate) && !IsAnyTimestamp(call.type(0)))
    HEARTH_RETURN_IF_ERROR(call.Coerce(0, kNumericOrInterval));
  HEARTH_ASSIGN_OR_RETURN(const Value bins, call.Constant(1));
  if (bins.integer() < 2) return SqlError(kValueOutOfRange, "`histogram_numeric` needs at least 2 bins.");
  return call.MakeAggregate(Type::Array(Type::Struct({{"x", call.type(0)}, {"y", TypeId::kDouble}})));
}

// In the layout of Spark's CountMinSketch. The call's arguments are the value, the width, and a multiplier for each
// row.
class CountMinSketch {
 public:
  void Add(const Row& row) {
    if (row.IsNull(0)) return;
    const int64_t width = row.Int(1);
    const size_t depth = row.count() - 2;
    counters_.resize(depth * width);
    ++total_;
    const bool is_text = row.column(0).storage == Storage::kText;
    const uint64_t first = is_text ? Murmur3(row.Text(0), 0) : 0, step = is_text ? Murmur3(row.Text(0), first) : 0;
    for (size_t i = 0; i < depth; ++i) {
      const int64_t hash = is_text ? static_cast<int32_t>(first + i * step) : HashOfNumber(row.Int(0), row.Int(2 + i));
      ++counters_[i * width + std::abs(hash % width)];
    }
  }

  void Merge(CountMinSketch& other, const Expr&) {
    counters_.resize(std::max(counters_.size(), other.counters_.size()));
    for (size_t i = 0; i < other.counters_.size(); ++i) counters_[i] += other.counters_[i];
    total_ += other.total_;
  }

  void Finish(const Expr& call, ColumnBuilder& out) const {
    const auto width = static_cast<int32_t>(call.args[1]->value.int64());
    const auto depth = static_cast<int32_t>(call.args.size() - 2);
    CountedString bytes;
    const auto append = [&](auto number) {
      number = std::byteswap(number);
      bytes.append(reinterpret_cast<const char*>(&number), sizeof(number));
    };
    append(int32_t{1});  // The layout's version.
    append(total_);
    append(depth);
    append(width);
    for (const ExprPtr& multiplier : std::span(call.args).subspan(2)) append(multiplier->value.int64());
    for (int32_t i = 0; i < depth * width; ++i) append(counters_.empty() ? int64_t{0} : counters_[i]);
    out.AppendText(bytes);
  }

 private:
  static int64_t HashOfNumber(uint64_t value, uint64_t multiplier) {
    const uint64_t product = value * multiplier;
    return static_cast<int64_t>((product + (product >> 32)) & INT32_MAX);
  }

  CountedVector<int64_t> counters_;
  int64_t total_ = 0;
};

StatusOr<ExprPtr> BindCountMinSketch(Call& call) {
  if (!call.type(0).IsIntegral() && call.type(0).storage() != Storage::kText)
    return call.Mismatch(0, "an integer, STRING or BINARY");
  HEARTH_ASSIGN_OR_RETURN(const Value error, call.Constant(1));
  HEARTH_ASSIGN_OR_RETURN(const Value confidence, call.Constant(2));
  HEARTH_ASSIGN_OR_RETURN(const Value seed, call.Constant(3));
  const double width = std::ceil(2 / error.real()), depth = std::ceil(-std::log1p(-confidence.real()) / std::log(2));
  if (!(width >= 1 && depth >= 1 && width * depth <= kMostCounters) || seed.is_null()) {
    return SqlError(kValueOutOfRange,
                    "`count_min_sketch` needs a seed, and a positive error and a confidence between 0 and 1 that take "
                    "at most {} counters.",
                    kMostCounters);
  }
  call.args = {call.args[0], MakeLong(static_cast<int64_t>(width))};
  JavaRandom generator(static_cast<int32_t>(seed.int64()));
  for (int row = 0; row < depth; ++row) call.args.push_back(MakeLong(DrawBelow(INT32_MAX, generator)));
  return call.MakeAggregate(TypeId::kBinary, false);
}

constexpr Builtin kFunctions[] = {
    {"approx_count_distinct",
     Takes(kAny, kDouble).Optional(1).Aggregate(Accumulate<DistinctEstimate>).BoundBy(BindDistinctEstimate),
     {"About how many distinct values there are, to an optional relative error.", "approx_count_distinct(x)", "3"}},
    {"approx_top_k",
     Takes(kOrderable, kInt, kInt).Optional(2).Aggregate(Accumulate<TopValues>).BoundBy(BindTopValues),
     {"The commonest values with their counts, five unless a number is given. It is exact.", "approx_top_k(x % 2, 1)",
      "[{0, 2}]"}},
    {"histogram_numeric",
     Takes(kAny, kInt).Aggregate(Accumulate<Histogram>).BoundBy(BindHistogram),
     {"The centres and heights of so many bins.", "histogram_numeric(x, 2)", "[{1, 2.0}, {6, 1.0}]"}},
    {"count_min_sketch",
     Takes(kAny, kDouble, kDouble, kIntegral).Aggregate(Accumulate<CountMinSketch>).BoundBy(BindCountMinSketch),
     {"Spark's count-min sketch, for an error, a confidence and a seed.", "length(count_min_sketch(x, 0.5d, 0.5d, 1))",
      "60"}},
};

}  // namespace

Family ApproximateAggregates() { return {"Approximate aggregates", kFunctions}; }

}  // namespace hearth
