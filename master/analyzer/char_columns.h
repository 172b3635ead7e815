#pragma once

#include "master/analyzer/scope.h"

namespace hearth::analysis {

struct Environment;

// Which columns come unchanged from a CHAR(n). Their type is STRING, but comparisons ignore their padding.
class CharColumns {
 public:
  bool empty() const { return lengths_.empty(); }
  // Looks only at nodes that it has not met.
  void Note(const PlanPtr& plan);
  // If `function` compares such columns with each other or with constants, pads all to the same length.
  Status PadComparison(std::string_view function, Exprs& args, const Environment& env) const;

 private:
  void Inherit(const Attribute& column, ColumnId from);

  absl::flat_hash_set<PlanPtr> seen_;
  absl::flat_hash_map<ColumnId, int> lengths_;
};

}  // namespace hearth::analysis
