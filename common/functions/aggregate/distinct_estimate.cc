#include "common/functions/aggregate/distinct_estimate.h"

#include <algorithm>
#include <array>
#include <cmath>

namespace hearth {
namespace {

constexpr int kLeastPrecision = 4;
constexpr int kTabulatedPrecision = 9;
constexpr size_t kMostSparse = 256;

// The two tables are measurements from the appendix of Heule, Nunkesser and Hall, "HyperLogLog in Practice", as Spark
// has them. Up to these counts, by precision, the empty registers give the best estimate.
constexpr double kLinearUpTo[] = {10, 20, 40, 80, 220, 400, 900, 1800, 3100, 6500, 15500, 20000, 50000, 120000, 350000};
// The mean raw estimate at the default precision, for true counts that rise in 200 steps to five times the registers.
// Only those from kFirstStep on are ever needed.
constexpr size_t kFirstStep = 88;
// clang-format off
constexpr double kRawEstimates[] = {
    1169.4060, 1181.5342, 1193.2834, 1203.8954, 1216.3286, 1226.2146, 1239.6684, 1251.9946, 1262.1230, 1275.4338,
    1285.7378, 1296.0760, 1308.9692, 1320.4964, 1333.0998, 1343.9864, 1357.7754, 1368.3208, 1380.4838, 1392.7388,
    1406.0758, 1416.9098, 1428.9728, 1440.9228, 1453.9292, 1462.6170, 1476.0500, 1490.2996, 1500.6128, 1513.7392,
    1524.5174, 1536.6322, 1548.2584, 1562.3766, 1572.4230, 1587.1232, 1596.5164, 1610.5938, 1622.5972, 1633.1222,
    1647.7674, 1658.5044, 1671.5700, 1683.7044, 1695.4142, 1708.7102, 1720.6094, 1732.6522, 1747.8410, 1756.4072,
    1769.9786, 1782.3276, 1797.5216, 1808.3186, 1819.0694, 1834.3540, 1844.5750, 1856.2808, 1871.1288, 1880.7852,
    1893.9622, 1906.3418, 1920.6548, 1932.9302, 1945.8584, 1955.4730, 1968.8248, 1980.6446, 1995.9598, 2008.3490,
    2019.8556, 2033.0334, 2044.0206, 2059.3956, 2069.9174, 2082.6084, 2093.7036, 2106.6108, 2118.9124, 2132.3010,
    2144.7628, 2159.8422, 2171.0212, 2183.1010, 2193.5112, 2208.0520, 2221.3194, 2233.3282, 2247.2950, 2257.7222,
    2273.3420, 2286.5638, 2299.6786, 2310.8114, 2322.3312, 2335.5160, 2349.8740, 2363.5968, 2373.8650, 2387.1918,
    2401.8328, 2414.8496, 2424.5440, 2436.7592, 2447.1682, 2464.1958, 2474.3438, 2489.0006, 2497.4526, 2513.6586,
    2527.1900, 2540.7028, 2553.7680,
};
// clang-format on

// The mean error of the six nearest measurements.
double TabulatedBias(double raw) {
  constexpr size_t kNeighbours = 6;
  size_t first = 0;
  while (first + kNeighbours < std::size(kRawEstimates) &&
         std::abs(kRawEstimates[first + kNeighbours] - raw) < std::abs(kRawEstimates[first] - raw))
    ++first;
  double sum = 0;
  for (size_t i = first; i < first + kNeighbours; ++i) {
    const size_t true_count = 1 + (kFirstStep + i) * 2559 / 200;
    sum += kRawEstimates[i] - static_cast<double>(true_count);
  }
  return sum / kNeighbours;
}

// `ranks` counts the registers that have each value.
double Estimate(const std::array<uint32_t, 66>& ranks, int precision) {
  const double size = std::ldexp(1, precision);
  double harmonic = 0;
  for (int rank = 0; rank < std::ssize(ranks); ++rank) harmonic += std::ldexp(ranks[rank], -rank);
  const double raw = HyperLogLogAlpha(precision) * size * size / harmonic;
  const bool has_tables = precision - kLeastPrecision < std::ssize(kLinearUpTo);
  if (ranks[0] > 0) {
    const double linear = size * std::log(size / ranks[0]);
    if (raw <= 2.5 * size || (has_tables && linear <= kLinearUpTo[precision - kLeastPrecision])) return linear;
  }
  // The bias grows in step with the number of registers.
  const double scale = std::ldexp(1, precision - kTabulatedPrecision);
  return has_tables && raw < 5 * size ? raw - scale * TabulatedBias(raw / scale) : raw;
}

int PrecisionOf(const Expr& call) { return static_cast<int>(call.args[2]->value.int64()); }

}  // namespace

double HyperLogLogAlpha(int precision) {
  if (precision > 6) return 0.7213 / (1 + 1.079 / std::ldexp(1, precision));
  return std::array{0.673, 0.697, 0.709}[precision - kLeastPrecision];
}

void DistinctEstimate::RaiseSparse(uint32_t index, uint8_t rank, int precision) {
  const uint32_t entry = index << 8 | rank;
  const auto place = std::ranges::lower_bound(sparse_, index << 8);
  if (place != sparse_.end() && *place >> 8 == index) {
    *place = std::max(*place, entry);
    return;
  }
  sparse_.insert(place, entry);
  if (sparse_.size() < std::min(kMostSparse, size_t{1} << (precision - 4))) return;
  registers_.resize(size_t{1} << precision);
  for (const uint32_t known : std::exchange(sparse_, {})) registers_[known >> 8] = known & 0xFF;
}

void DistinctEstimate::Merge(DistinctEstimate& other, const Expr& call) {
  if (other.registers_.size() > registers_.size()) std::swap(*this, other);
  for (const uint32_t entry : other.sparse_) Raise(entry >> 8, entry & 0xFF, PrecisionOf(call));
  for (size_t i = 0; i < other.registers_.size(); ++i) registers_[i] = std::max(registers_[i], other.registers_[i]);
}

void DistinctEstimate::Finish(const Expr& call, ColumnBuilder& out) const {
  std::array<uint32_t, 66> ranks{};
  if (registers_.empty()) ranks[0] = (size_t{1} << PrecisionOf(call)) - sparse_.size();
  for (const uint32_t entry : sparse_) ++ranks[entry & 0xFF];
  for (const uint8_t rank : registers_) ++ranks[rank];
  out.AppendInteger(std::llround(Estimate(ranks, PrecisionOf(call))));
}

}  // namespace hearth
