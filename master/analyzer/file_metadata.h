#pragma once

#include "master/analyzer/scope.h"

namespace hearth::analysis {

inline constexpr std::string_view kMetadataColumn = "_metadata";

// A scan of files, and the same scan with the `_metadata` column, which is read only where a query names it.
struct MetadataScan {
  PlanPtr plain;
  PlanPtr with_metadata;

  const Attribute& column() const { return with_metadata->output.back(); }
};

// Those whose columns Expose can bring to the top of `plan`.
std::vector<MetadataScan> FindMetadataScans(const PlanPtr& plan);
bool ReadsFiles(const PlanPtr& plan);

}  // namespace hearth::analysis
