#pragma once

#include "common/plan/plan.h"
#include "common/sources/source.h"

namespace hearth {

// A source whose Scan the engine replaces before it optimizes, so that no worker ever reads it.
class StandInSource : public Source {
 public:
  explicit StandInSource(Schema schema) : schema_(std::move(schema)) {}

  const Schema& schema() const override { return schema_; }
  std::string Identity() const override { return "previous step " + Type::Struct(schema_).ToString(); }
  std::string Describe() const override { return "the previous step"; }
  std::vector<std::string> Locations() const override { return {}; }
  Statistics EstimateStatistics() const override { return {}; }
  // Gives no splits, which lets EXPLAIN show a plan without running its recursions.
  StatusOr<PlannedScan> PlanScan(const ScanRequest&, const SourceContext&) const override { return PlannedScan{}; }

 private:
  Schema schema_;
};

// A recursive WITH: the rows of `anchor`, then what `step` makes of those, and so on until a step yields none.
class Recursion final : public StandInSource {
 public:
  struct Definition {
    std::string name;
    PlanPtr anchor;
    PlanPtr step;        // With the anchor's types.
    SourcePtr previous;  // What `step` scans for the rows of the step before.
    std::string time_zone;
    int64_t max_levels = -1;  // -1 means any number, here and below.
    int64_t max_rows = -1;
  };

  explicit Recursion(Definition definition);

  const Definition& definition() const { return definition_; }
  std::string Identity() const override { return identity_; }
  std::string Describe() const override { return "recursive " + definition_.name; }
  std::vector<std::string> Locations() const override { return locations_; }

 private:
  Definition definition_;
  std::string identity_;
  std::vector<std::string> locations_;
};

// The source of `plan`, if that is a Scan of a T. Otherwise null.
template <typename T>
const T* ScannedAs(const Plan& plan) {
  const Scan* scan = plan.As<Scan>();
  return scan ? dynamic_cast<const T*>(scan->source.get()) : nullptr;
}

// `plan`, which is a Scan, with another source of the same columns.
PlanPtr WithSource(const Plan& plan, SourcePtr source);

}  // namespace hearth
