#include "common/plan/recursion.h"

#include "absl/strings/str_cat.h"
#include "common/plan/fingerprint.h"
#include "common/plan/walk.h"

namespace hearth {

Recursion::Recursion(Definition definition)
    : StandInSource(definition.previous->schema()), definition_(std::move(definition)) {
  identity_ = absl::StrCat("recursion ", definition_.time_zone);
  for (const PlanPtr& part : {definition_.anchor, definition_.step}) {
    absl::StrAppend(&identity_, " ", Fingerprinter().Of(part).ToString());
    VisitPlan(part, [&](const PlanPtr& node) {
      if (const Scan* scan = node->As<Scan>()) locations_.append_range(scan->source->Locations());
    });
  }
}

PlanPtr WithSource(const Plan& plan, SourcePtr source) {
  Scan scan = *plan.As<Scan>();
  scan.source = std::move(source);
  return MakePlan(std::move(scan));
}

}  // namespace hearth
