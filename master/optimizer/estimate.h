#pragma once

#include "absl/container/flat_hash_map.h"
#include "common/plan/plan.h"

namespace hearth {

// What is known or guessed of one column of a plan.
struct ColumnEstimate {
  double distinct = 1;
  double domain = 1;      // Distinct values, were no rows dropped on account of other columns.
  double table_rows = 1;  // Of the table that it comes from.
  double null_fraction = 0;
  double bytes = 8;        // Of one decoded value.
  double min = 0;          // As stored, so decimals are unscaled.
  double max = -1;         // Less than `min` when unknown.
  bool guessed = true;     // `distinct` is only an upper bound.
  bool from_scan = false;  // A join's filter on it can be tested in a scan.

  bool has_range() const { return min <= max; }
};

struct Estimate {
  double rows = 1;
  std::vector<ColumnEstimate> columns;  // One for each column of the output.
  // The nanoseconds that it takes: the part that a filter in its scans would shrink, and the rest.
  double reducible_work = 0;
  double fixed_work = 0;

  // Decoded, over all rows and columns.
  double bytes() const;
};

// Guesses how much plans yield. It remembers every subtree, so asking about all nodes of a plan takes linear time.
// Not thread-safe.
class Estimator {
 public:
  // Says what `plan`, usually a StageInput, really yields. Call it before asking about any plan above that one.
  // `origin`, if given, is the plan that made those rows, and tells what its columns are like.
  void SetActual(const PlanPtr& plan, double rows, double bytes, const PlanPtr& origin = nullptr);

  // Valid as long as this object.
  const Estimate& Of(const PlanPtr& plan);

 private:
  Estimate Compute(const Plan& plan);

  absl::flat_hash_map<PlanPtr, std::unique_ptr<Estimate>> known_;
  absl::flat_hash_map<std::shared_ptr<const Source>, std::shared_ptr<const Statistics>> source_statistics_;
};

}  // namespace hearth
