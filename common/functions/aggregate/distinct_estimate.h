#pragma once

#include "common/functions/aggregate/states.h"

namespace hearth {

// What corrects the harmonic mean of 2^precision registers.
double HyperLogLogAlpha(int precision);

// The State of approx_count_distinct: HyperLogLog++ with Spark's hash and constants, and so with its estimates. The
// call's arguments are the value, its xxhash64 and the precision, a literal.
class DistinctEstimate {
 public:
  void Add(const Row& row) {
    if (row.IsNull(0)) return;
    const auto hash = static_cast<uint64_t>(row.Int(1));
    const auto precision = static_cast<int>(row.Int(2));
    Raise(hash >> (64 - precision), std::countl_zero(hash << precision | uint64_t{1} << (precision - 1)) + 1,
          precision);
  }
  void Merge(DistinctEstimate& other, const Expr& call);
  void Finish(const Expr& call, ColumnBuilder& out) const;

 private:
  void Raise(uint32_t index, uint8_t rank, int precision) {
    if (registers_.empty()) return RaiseSparse(index, rank, precision);
    registers_[index] = std::max(registers_[index], rank);
  }
  void RaiseSparse(uint32_t index, uint8_t rank, int precision);

  // A small group keeps only the registers that are set, ascending, each as its index and then a byte of rank.
  CountedVector<uint32_t> sparse_;
  CountedVector<uint8_t> registers_;
};

}  // namespace hearth
