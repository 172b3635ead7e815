#include <algorithm>
#include <cmath>

#include "common/functions/aggregate/states.h"
#include "common/functions/families.h"

namespace hearth {
namespace {

using enum Param;
using Result = std::optional<double>;

// Sums of powers of the distances from the mean. Updating these, and not raw sums, avoids cancellation.
// Only skewness and kurtosis need the higher ones.
template <bool kHigher>
struct Moments {
  double n = 0, mean = 0, m2 = 0, m3 = 0, m4 = 0;

  void Merge(const Moments& b) {
    if (b.n == 0) return;
    const Moments a = *this;
    n = a.n + b.n;
    const double delta = b.mean - a.mean, step = delta / n;
    mean = a.mean + step * b.n;
    m2 = a.m2 + b.m2 + delta * step * a.n * b.n;
    if (!kHigher) return;
    m3 = a.m3 + b.m3 + step * step * delta * a.n * b.n * (a.n - b.n) + 3 * step * (a.n * b.m2 - b.n * a.m2);
    m4 = a.m4 + b.m4 + step * step * step * delta * a.n * b.n * (a.n * a.n - a.n * b.n + b.n * b.n) +
         6 * step * step * (a.n * a.n * b.m2 + b.n * b.n * a.m2) + 4 * step * (a.n * b.m3 - b.n * a.m3);
  }

  void Add(const Row& row) {
    if (row.IsNull(0)) return;
    const double delta = row.Real(0) - mean, step = delta / ++n;
    mean += step;
    m2 += delta * (delta - step);
    if (!kHigher) return;
    m3 += delta * (delta * delta - step * step) - 3 * step * m2;
    m4 += delta * (delta * delta * delta - step * step * step) - 4 * step * m3 - 6 * step * step * m2;
  }
  void Merge(Moments& other, const Expr&) { Merge(other); }
  void Finish(const Expr& call, ColumnBuilder& out) const;
};

// The same for pairs. Regression takes y first.
struct CoMoments {
  double n = 0, y_mean = 0, x_mean = 0, yy = 0, xx = 0, xy = 0;

  void Add(const Row& row) {
    if (row.IsNull(0) || row.IsNull(1)) return;
    const double y = row.Real(0), x = row.Real(1), dy = y - y_mean, dx = x - x_mean;
    y_mean += dy / ++n;
    x_mean += dx / n;
    yy += dy * (y - y_mean);
    xx += dx * (x - x_mean);
    xy += dy * (x - x_mean);
  }
  void Merge(const CoMoments& b) {
    if (b.n == 0) return;
    const double dy = b.y_mean - y_mean, dx = b.x_mean - x_mean, share = b.n / (n + b.n);
    yy += b.yy + dy * dy * n * share;
    xx += b.xx + dx * dx * n * share;
    xy += b.xy + dx * dy * n * share;
    y_mean += dy * share;
    x_mean += dx * share;
    n += b.n;
  }
  Status Finish(const Expr& call, ColumnBuilder& out) const;
};

// Rounding must not make it negative.
double SquaresAboutMean(double squares, double sum, double n) { return std::max(squares - sum * (sum / n), 0.0); }

// Past its first rows, which are taken as Spark takes them, a State adds up plain distances from the mean so far, and
// so divides only each time its rows have doubled. Distances has:
//   void Add(const Row& row, const State& so_far);
//   State Summary(const State& so_far) const;  // Of its own rows.
template <typename State, typename Distances>
struct Deferred {
  static constexpr double kFirstRows = 1024;
  State settled;
  Distances pending;

  void Add(const Row& row) {
    if (settled.n < kFirstRows) return settled.Add(row);
    pending.Add(row, settled);
    if (pending.n >= settled.n) [[unlikely]]
      *this = {Whole()};
  }
  void Merge(Deferred& other, const Expr&) {
    *this = {Whole()};
    settled.Merge(other.Whole());
  }
  auto Finish(const Expr& call, ColumnBuilder& out) const { return Whole().Finish(call, out); }

  State Whole() const {
    State whole = settled;
    if (pending.n > 0) whole.Merge(pending.Summary(settled));
    return whole;
  }
};

struct Distances {
  double n = 0, sum = 0, squares = 0;

  void Add(const Row& row, const Moments<false>& so_far) {
    if (row.IsNull(0)) return;
    const double distance = row.Real(0) - so_far.mean;
    ++n;
    sum += distance;
    squares += distance * distance;
  }
  Moments<false> Summary(const Moments<false>& so_far) const {
    return {.n = n, .mean = so_far.mean + sum / n, .m2 = SquaresAboutMean(squares, sum, n)};
  }
};

struct CoDistances {
  double n = 0, y = 0, x = 0, yy = 0, xx = 0, xy = 0;

  void Add(const Row& row, const CoMoments& so_far) {
    if (row.IsNull(0) || row.IsNull(1)) return;
    const double dy = row.Real(0) - so_far.y_mean, dx = row.Real(1) - so_far.x_mean;
    ++n;
    y += dy;
    x += dx;
    yy += dy * dy;
    xx += dx * dx;
    xy += dy * dx;
  }
  CoMoments Summary(const CoMoments& so_far) const {
    return {n,
            so_far.y_mean + y / n,
            so_far.x_mean + x / n,
            SquaresAboutMean(yy, y, n),
            SquaresAboutMean(xx, x, n),
            xy - y * (x / n)};
  }
};

struct Product {
  Result product;

  void Add(const Row& row) {
    if (!row.IsNull(0)) product = product.value_or(1) * row.Real(0);
  }
  void Merge(Product& other, const Expr&) {
    if (other.product) product = product.value_or(1) * *other.product;
  }
  void Finish(const Expr&, ColumnBuilder& out) const { AppendResult(product, out); }
};

Result Ratio(double a, double b) { return b == 0 ? Result() : a / b; }

template <bool kHigher>
Result StatisticOf(const Moments<kHigher>& m, std::string_view name) {
  if (name == "skewness") return Ratio(std::sqrt(m.n) * m.m3, std::sqrt(m.m2 * m.m2 * m.m2));
  if (name == "kurtosis") return m.m2 == 0 ? Result() : m.n * m.m4 / (m.m2 * m.m2) - 3;
  const Result variance = Ratio(m.m2, name.ends_with("pop") ? m.n : m.n - 1);
  return variance && name.starts_with("std") ? std::sqrt(*variance) : variance;
}

Result StatisticOf(const CoMoments& m, std::string_view name) {
  if (name == "corr") return Ratio(m.xy, std::sqrt(m.xx * m.yy));
  if (name.starts_with("covar")) return Ratio(m.xy, name.ends_with("pop") ? m.n : m.n - 1);
  if (name == "regr_sxx") return m.xx;
  if (name == "regr_syy") return m.yy;
  if (name == "regr_sxy") return m.xy;
  if (m.xx == 0) return std::nullopt;
  if (name == "regr_r2") return m.yy == 0 ? 1 : m.xy * m.xy / (m.xx * m.yy);
  return name == "regr_slope" ? m.xy / m.xx : m.y_mean - m.xy / m.xx * m.x_mean;
}

template <bool kHigher>
void Moments<kHigher>::Finish(const Expr& call, ColumnBuilder& out) const {
  AppendResult(n == 0 ? Result() : StatisticOf(*this, call.name), out);
}

Status CoMoments::Finish(const Expr& call, ColumnBuilder& out) const {
  if (call.name == "corr" && call.mode == EvalMode::kAnsi && n > 1 && xx * yy == 0) {
    return SqlError(kDivideByZero, "`corr` divides by zero, as one of its arguments never varies.");
  }
  AppendResult(n == 0 ? Result() : StatisticOf(*this, call.name), out);
  return OkStatus();
}

constexpr Definition kOfOne = Takes(kDouble).Aggregate(Accumulate<Deferred<Moments<false>, Distances>>);
constexpr Definition kOfShape = Takes(kDouble).Aggregate(Accumulate<Moments<true>>);
constexpr Definition kOfTwo = Takes(kDouble, kDouble).Aggregate(Accumulate<Deferred<CoMoments, CoDistances>>);

constexpr Builtin kFunctions[] = {
    {"stddev_samp stddev std", kOfOne, {"The sample standard deviation.", "stddev(y)", "10.0"}},
    {"stddev_pop", kOfOne, {"The population standard deviation.", "round(stddev_pop(y), 2)", "8.16"}},
    {"var_samp variance", kOfOne, {"The sample variance.", "variance(x)", "7.0"}},
    {"var_pop", kOfOne, {"The population variance.", "round(var_pop(x), 2)", "4.67"}},
    {"skewness", kOfShape, {"The skewness.", "round(skewness(x), 2)", "0.6"}},
    {"kurtosis", kOfShape, {"The excess kurtosis.", "round(kurtosis(x), 2)", "-1.5"}},
    {"product", Takes(kDouble).Aggregate(Accumulate<Product>), {"The product.", "product(x)", "12.0"}},
    {"corr", kOfTwo, {"Pearson's correlation.", "round(corr(x, y), 2)", "0.94"}},
    {"covar_samp", kOfTwo, {"The sample covariance.", "covar_samp(x, y)", "25.0"}},
    {"covar_pop", kOfTwo, {"The population covariance.", "round(covar_pop(x, y), 2)", "16.67"}},
    {"regr_slope",
     kOfTwo,
     {"The slope of the line that best gives the first value from the second.", "regr_slope(x, y)", "0.25"}},
    {"regr_intercept", kOfTwo, {"That line's intercept.", "regr_intercept(x, y)", "-2.0"}},
    {"regr_r2", kOfTwo, {"That line's coefficient of determination.", "round(regr_r2(x, y), 2)", "0.89"}},
    {"regr_sxx", kOfTwo, {"The sum of the second value's squared deviations.", "regr_sxx(y, x)", "14.0"}},
    {"regr_syy", kOfTwo, {"The sum of the first value's squared deviations.", "regr_syy(y, x)", "200.0"}},
    {"regr_sxy", kOfTwo, {"The sum of the products of the deviations.", "regr_sxy(y, x)", "50.0"}},
};

}  // namespace

Family StatisticalAggregates() { return {"Statistical aggregates", kFunctions}; }

}  // namespace hearth
