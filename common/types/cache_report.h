#pragma once

#include <array>
#include <map>
#include <string>
#include <vector>

#include "common/types/value.h"

namespace hearth {

// Estimates how many distinct values there are, to about 3% (HyperLogLog).
struct DistinctSketch {
  std::array<uint8_t, 1024> registers{};

  void Add(uint64_t hash) {
    uint8_t& longest = registers[hash % registers.size()];
    const uint8_t zeros = __builtin_clzll(hash | registers.size()) + 1;
    if (zeros > longest) longest = zeros;
  }
  void Merge(const DistinctSketch& other);
  double Estimate() const;
};

struct CachedColumnReport {
  Value min;  // NULL unless the column holds numbers, dates or the like.
  Value max;
  int64_t nulls = 0;
  int64_t raw_bytes = 0;  // With numbers at their type's full width.
  int64_t stored_bytes = 0;
  std::map<std::string, int64_t> encodings;  // How many batches have each.
  DistinctSketch distinct;

  void Merge(const CachedColumnReport& other);
};

struct CachedPartitionReport {
  int32_t partition = 0;
  int64_t rows = 0;
  int64_t batches = 0;
  int64_t stored_bytes = 0;
  int32_t slot = 0;  // The number under which the worker that made it keeps it.
};

// What one task put into a cache.
struct CacheFillReport {
  std::vector<CachedPartitionReport> partitions;
  std::vector<CachedColumnReport> columns;
};

}  // namespace hearth
