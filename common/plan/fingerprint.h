#pragma once

#include <compare>

#include "absl/container/flat_hash_map.h"
#include "common/plan/plan.h"

namespace hearth {

// A 128-bit digest of what a plan computes. Plans with equal fingerprints yield the same columns in the same order,
// given the same EvalContext. Ids and names of columns play no part, nor do Hint and Shared nodes and projections that
// only rename. Outer references count by id. Random expressions count as they are written, so check IsDeterministic
// where that matters.
struct Fingerprint {
  uint64_t high = 0;
  uint64_t low = 0;

  auto operator<=>(const Fingerprint&) const = default;
  // 32 hexadecimal digits.
  std::string ToString() const;
  template <typename Hash>
  friend Hash AbslHashValue(Hash hash, const Fingerprint& fingerprint) {
    return Hash::combine(std::move(hash), fingerprint.low);
  }
};

// Remembers every subtree that it meets, so asking about all nodes of a plan takes linear time. Not thread-safe.
class Fingerprinter {
 public:
  Fingerprint Of(const PlanPtr& plan);

 private:
  // Outer references count here by their place in `outer`, so that a plan that defines them is free of their ids.
  struct Shape {
    Fingerprint fingerprint;
    std::vector<ColumnId> outer;
  };
  class NodeHasher;

  Shape ShapeOf(const PlanPtr& plan);

  absl::flat_hash_map<PlanPtr, Shape> known_;
};

}  // namespace hearth
