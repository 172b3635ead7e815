#include "master/analyzer/file_metadata.h"

#include "common/plan/walk.h"

namespace hearth::analysis {
namespace {

// Null unless `plan` is a scan of files.
PlanPtr WithMetadata(const PlanPtr& plan) {
  const Scan* plain = plan->As<Scan>();
  if (!plain) return nullptr;
  if (!plain->output.empty() && plain->output.back().name == kMetadataColumn) return plan;
  Scan scan = *plain;
  scan.source = plain->source->WithMetadataColumn();
  if (!scan.source) return nullptr;
  const Schema& schema = scan.source->schema();
  scan.fields.push_back(static_cast<int>(schema.size() - 1));
  scan.output.push_back(AttributesOf({schema.back()})[0]);
  return MakePlan(std::move(scan));
}

}  // namespace

std::vector<MetadataScan> FindMetadataScans(const PlanPtr& plan) {
  if (PlanPtr with_metadata = WithMetadata(plan)) return {{plan, std::move(with_metadata)}};
  std::vector<MetadataScan> scans;
  for (const PlanPtr& input : ExposableInputs(*plan)) scans.append_range(FindMetadataScans(input));
  return scans;
}

bool ReadsFiles(const PlanPtr& plan) {
  bool reads = false;
  VisitPlan(plan, [&](const PlanPtr& node) { reads = reads || WithMetadata(node); });
  return reads;
}

}  // namespace hearth::analysis
