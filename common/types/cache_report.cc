#include "common/types/cache_report.h"

#include <algorithm>
#include <cmath>

namespace hearth {

void DistinctSketch::Merge(const DistinctSketch& other) {
  for (size_t i = 0; i < registers.size(); ++i) registers[i] = std::max(registers[i], other.registers[i]);
}

double DistinctSketch::Estimate() const {
  const double count = registers.size();
  double inverse_sum = 0;
  for (const uint8_t zeros : registers) inverse_sum += std::ldexp(1.0, -zeros);
  const double estimate = 0.7213 / (1 + 1.079 / count) * count * count / inverse_sum;
  // Few values are better told from how many registers they left untouched.
  const double untouched = std::ranges::count(registers, 0);
  return estimate <= 2.5 * count && untouched > 0 ? count * std::log(count / untouched) : estimate;
}

void CachedColumnReport::Merge(const CachedColumnReport& other) {
  if (min.is_null() || (!other.min.is_null() && other.min < min)) min = other.min;
  if (max < other.max) max = other.max;
  nulls += other.nulls;
  raw_bytes += other.raw_bytes;
  stored_bytes += other.stored_bytes;
  for (const auto& [name, batches] : other.encodings) encodings[name] += batches;
  distinct.Merge(other.distinct);
}

}  // namespace hearth
